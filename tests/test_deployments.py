"""The app beyond Chromium on loopback: Firefox, Safari's recordings, and an HTTPS proxy."""

import atexit
import base64
import gc
import re
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

import demur
from web_support import (
    chromium_with_devices,
    ffmpeg,
    program,
    sample_analysis,
    sample_video,
    serving,
    watched_page,
)

TOKEN = "a-token-for-the-tests"
TALKS = Path(__file__).parent / "data" / "transcripts"
MANUAL = Path(__file__).parents[1] / "docs" / "server.md"
# Safari's MediaRecorder writes H.264 and AAC, a fragment a second, and states no length.
FRAGMENTED = (
    *(
        "-t",
        "12.4",
        "-r",
        "5",
        "-g",
        "5",
        "-c:v",
        "libx264",
        "-profile:v",
        "baseline",
        "-c:a",
        "aac",
    ),
    *("-ar", "48000", "-brand", "iso5", "-frag_duration", "1000000"),
    *("-movflags", "empty_moov+default_base_moof+skip_trailer"),
)
SAFARIS_RECORDER = """(content) => {
  const bytes = Uint8Array.from(atob(content), (byte) => byte.charCodeAt());
  window.MediaRecorder = class {
    start() {}
    stop() {
      for (let at = 0; at < bytes.length; at += 20000) {
        const data = new Blob([bytes.slice(at, at + 20000)], { type: "video/mp4" });
        this.ondataavailable({ data });
      }
      this.onstop();
    }
  };
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("store"), token=TOKEN) as client:
        yield client


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium_with_devices(tmp_path_factory.mktemp("microphone")) as browser:
        yield browser


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came"
        time.sleep(0.1)
    return found


def test_a_recording_as_safari_makes_it(browser, server, tmp_path):
    content = sample_video(tmp_path / "safari.mp4", *FRAGMENTED).read_bytes()
    assert content.count(b"moof") > 10
    with watched_page(browser) as page:
        page.goto(f"{server.base_url}/?token={TOKEN}")
        page.evaluate(SAFARIS_RECORDER, base64.b64encode(content).decode())
        page.click("#record")
        page.get_by_role("button", name="Stop recording").click()
        expect(page.locator(".view h1")).to_have_text(re.compile(r"recording-\d+\.mp4"))
        expect(page.locator(".view .note")).to_have_count(0)
        video = page.locator(".view video")
        expect(video).to_have_js_property("videoWidth", 320)
        assert video.evaluate("(player) => player.duration") == pytest.approx(12.4, abs=0.7)
        clicked = "(word) => (word.click(), document.querySelector('.view video').currentTime)"
        at = page.locator(".w", has_text="snacks").evaluate(clicked)
    (word,) = (word for word in sample_analysis().words if "snacks" in word.text)
    assert at == pytest.approx(word.start, abs=0.3)


@contextmanager
def nginx(folder: Path, upstream: int):
    """With the manual's configuration, on loopback, and a certificate of its own."""
    key, certificate, port = folder / "key.pem", folder / "cert.pem", free_port()
    making = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *making, *files], check=True, capture_output=True)
    (site,) = re.findall(r"```nginx\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    swaps = {
        "listen 443": f"listen 127.0.0.1:{port}",
        ":8000": f":{upstream}",
        "/etc/ssl/demur": folder,
    }
    for old, new in swaps.items():
        assert old in site
        site = site.replace(old, str(new))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    places = "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
    (settings := folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ {places} {site} }}"
    )

    def listening():
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([program("nginx"), "-e", "stderr", "-c", settings]) as process:
        try:
            until(listening, 20)
            yield f"https://localhost:{port}"
        finally:
            process.terminate()


def test_recording_through_an_https_proxy(browser, server, tmp_path):
    with (
        nginx(tmp_path, server.base_url.port) as address,
        watched_page(browser, ignore_https_errors=True) as page,
    ):
        assert page.goto(address).status == 401
        page.goto(f"{address}/?token={TOKEN}")
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        page.uncheck("#camera")
        with page.expect_websocket() as live:
            page.click("#record")
        assert live.value.url.startswith("wss://localhost:")
        expect(page.locator("#heard")).to_contain_text("walk to work")
        page.click("#record")
        expect(page.locator(".view h1")).to_contain_text("recording-")
        # Larger than nginx takes unless it is told to.
        ffmpeg("-i", demur.SAMPLE, "-ar", 48000, "-ac", 2, large := tmp_path / "large.wav")
        page.set_input_files("#files", large)
        expect(page.locator("#count")).to_have_text("2 of 2 done")
        with page.expect_download(timeout=120_000) as download:
            page.click("#download-all")
        assert download.value.path().stat().st_size > large.stat().st_size


@pytest.fixture
def loudspeaker(monkeypatch, tmp_path_factory):
    """A silent one of our own. Without any, Firefox does not run an AudioContext."""
    folder = tmp_path_factory.mktemp("pulse")
    modules = ("null-sink", f"native-protocol-unix auth-anonymous=1 socket={folder}/socket")
    command = [program("pulseaudio"), "-n", "--exit-idle-time=-1", "--use-pid-file=no"]
    command += [f"--load=module-{module}" for module in modules]
    monkeypatch.setenv("PULSE_SERVER", f"unix:{folder}/socket")
    with subprocess.Popen(command, env={"HOME": folder, "XDG_RUNTIME_DIR": folder}) as process:
        try:
            until((folder / "socket").exists, 20)
            yield
        finally:
            process.terminate()


@pytest.fixture
def firefox(loudspeaker, tmp_path):
    """Playwright drives only its own build, so this uses Mozilla's client."""
    path = program("firefox-esr")
    client = pytest.importorskip("marionette_driver.marionette")
    preferences = {
        "media.navigator.streams.fake": True,
        "media.navigator.permission.disabled": True,
        "media.autoplay.default": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(tmp_path),
    }
    options = {"headless": True, "gecko_log": str(tmp_path / "log"), "prefs": preferences}
    browser = client.Marionette(bin=path, port=free_port(), **options)
    try:
        browser.start_session()
        browser.timeout.implicit = 90
        yield browser
    finally:
        browser.cleanup()
        atexit.register(
            gc.collect
        )  # its profiles tidy up after themselves, which needs the modules


def test_firefox_uploads_chooses_records_and_downloads(firefox, server, tmp_path):
    def find(selector):
        return firefox.find_element("css selector", selector)

    firefox.navigate(f"{server.base_url}/?token={TOKEN}")
    find("#files").send_keys(f"{TALKS / 'two.flac'}\n{TALKS / 'two.rttm'}")
    find(".options li:nth-child(2) .listen").click()
    find(".options li:nth-child(2) button").click()
    assert "quit" in find(".transcript").text
    until(lambda: find(".view audio").get_property("duration"))
    firefox.find_element("xpath", "//span[contains(@class, 'w')][contains(., 'morning')]").click()
    assert find(".view audio").get_property("currentTime") > 5

    find("#record").click()
    until(lambda: find("#recording progress").get_property("value") > 0)
    until(lambda: find("#recording time").text >= "0:02")
    assert server.engine.live_sessions == 1
    assert not find("#problem").text
    find("#record").click()
    until(lambda: find("#count").text == "2 of 2 done")
    assert "recording-" in find(".view h1").text
    assert until(lambda: find(".view video").get_property("duration")) > 1
    find("#download-all").click()
    archive = tmp_path / "demur-results.zip"
    until(lambda: archive.exists() and b"answers.csv" in archive.read_bytes())
