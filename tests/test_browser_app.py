"""The app as a person uses it, in Chromium with a fake camera and microphone."""

import pytest
from playwright.sync_api import expect

import demur
from web_support import (
    MARKUP,
    TORN,
    chromium,
    ffmpeg,
    fits_a_phone,
    save,
    serving,
    time_played,
    watched_page,
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("app")) as client:
        yield client


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    voice = tmp_path_factory.mktemp("microphone") / "voice.wav"
    ffmpeg("-i", demur.SAMPLE, "-af", "apad=pad_dur=2", "-ar", 48000, voice)
    fakes = ("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream=fps=5")
    with chromium(*fakes, f"--use-file-for-fake-audio-capture={voice}%noloop") as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    server.delete("/v1/review/answers")
    with watched_page(browser, base_url=str(server.base_url)) as page:
        yield page


def test_recording_shows_live_results_then_the_saved_recordings(page, tmp_path):
    page.goto("/")
    page.click("#record")
    expect(page.locator(".transcript")).to_contain_text("walk to work")
    expect(page.locator(".cue summary", has_text="Contrast")).to_be_visible()
    expect(page.locator(".probability")).to_be_visible()
    expect(page.locator("#record")).to_have_text("Stop recording")
    page.click("#record")
    expect(page.locator(".view h1")).to_contain_text("recording-")
    page.locator(".w", has_text="snacks").click()
    assert 4 < time_played(page) < 20

    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    download.value.save_as(tmp_path / "saved.webm")
    saved = demur.analyze(tmp_path / "saved.webm")
    expect(page.locator(".probability b")).to_have_text(f"{saved.probability:.2f}")
    expect(page.locator("#problem")).to_be_hidden()


def test_dropped_files_pasted_text_and_failures(page):
    page.goto("/")
    dropped = page.evaluate_handle(
        """(files) => {
          const transfer = new DataTransfer();
          for (const [name, text] of files) transfer.items.add(new File([text], name));
          return transfer;
        }""",
        [["broken.mp4", "not a film"], [f"{MARKUP}.txt", TORN]],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": dropped})
    expect(page.locator(".failed")).to_contain_text("not a readable audio or video file")
    expect(page.locator(".view h1")).to_contain_text("<img src=x")
    page.fill("#text", "I swim & I love it, 3 < 4.")
    page.get_by_role("button", name="Analyse text").click()
    expect(page.locator(".transcript")).to_have_text("I swim & I love it, 3 < 4.")
    assert (page.locator("img").count(), fits_a_phone(page)) == (0, True)
    page.goto("/docs")
    assert fits_a_phone(page)


def test_a_page_of_another_site_gets_nothing(browser, server, tmp_path):
    key = save(server, demur.SAMPLE, text=TORN)
    (tmp_path / "other.html").write_text("<p>Another site")
    page = browser.new_page()
    page.goto((tmp_path / "other.html").as_uri())
    outcomes = page.evaluate(
        """async ([base, key]) => {
          const settled = (thing, success) => new Promise((resolve) => {
            thing.addEventListener(success, () => resolve("allowed"));
            thing.onerror = () => resolve("refused");
          });
          const body = new URLSearchParams({ text: "Planted words here." });
          const post = { method: "POST", mode: "no-cors", body };
          await fetch(`${base}/v1/review/answers`, post).catch(() => {});
          return [
            await fetch(`${base}/v1/review/answers`).then(() => "allowed", () => "refused"),
            await settled(new WebSocket(`${base.replace("http", "ws")}/v1/live`), "open"),
            await settled(new Audio(`${base}/v1/review/answers/${key}/media`), "loadedmetadata"),
          ];
        }""",
        [str(server.base_url), key],
    )
    page.close()
    assert outcomes == ["refused"] * 3
    assert not any("Planted" in one["id"] for one in server.get("/v1/review/answers").json())
