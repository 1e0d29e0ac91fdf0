"""The app as a person uses it, in Chromium with a fake camera and microphone."""

import zipfile

import pytest
from playwright.sync_api import expect

import demur
from demur.learning.datasets import load_dataset
from web_support import (
    MARKUP,
    TORN,
    chromium,
    ffmpeg,
    fits_a_phone,
    sample_video,
    save,
    save_study,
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


def start_coding(page, name: str) -> None:
    page.get_by_label("Who is coding?").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("#result[data-key] .view")).to_be_visible()


def press(page, *keys: str) -> None:
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#saving")).to_have_text("Saved")


def test_upload_seek_correct_reload_export_retrain(page, server, tmp_path):
    save_study(server, "Ana")
    page.goto("/")
    page.set_input_files("#files", sample_video(tmp_path / "old.avi", "-r", "5"))
    expect(page.locator(".score h2")).to_have_text("A/H likely")
    expect(page.locator(".view video")).to_have_js_property("videoWidth", 320)
    page.locator(".w", has_text="snacks").click()
    assert 6 < time_played(page) < 7

    page.get_by_role("button", name="Save for review").click()
    page.get_by_role("link", name="Review it").click()
    start_coding(page, "Ana")
    expect(page.locator(".view video")).to_have_js_property("videoWidth", 320)
    expect(page.locator("#marks small")).to_have_text(["to check"] * 2)
    press(page, "a", "r", "k", ".")
    page.locator(".w", has_text="walk").click()
    press(page, "m", "ArrowRight", "ArrowRight", "]", "x", "u")
    states = ["accepted", "accepted", "rejected"]
    page.reload()
    expect(page.locator("#marks small")).to_have_text(states)
    expect(page.locator("[data-label='1']")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#agreement tbody")).to_contain_text("Ana and the model13 of 13")

    with page.expect_download() as download:
        page.click("#export-mine")
    zipfile.ZipFile(download.value.path()).extractall(tmp_path / "export")
    manifest = tmp_path / "export/manifest.csv"
    (heard,) = (answer for answer in load_dataset(manifest) if answer.media)
    edges = [edge for span in heard.segments for edge in span]
    assert edges == pytest.approx([1.4, 2.0, 4.4, 9.7], abs=0.4)
    assert demur.train(manifest, out=tmp_path / "model").config.training.participants
    assert fits_a_phone(page)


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


def test_dragging_a_lost_connection_and_deleting(page, server):
    first, second = save(server, text=TORN), save(server, text=TORN)
    page.goto("/review")
    start_coding(page, MARKUP)

    def coding(key: str) -> dict:
        return server.get(f"/v1/review/answers/{key}", params={"coder": MARKUP}).json()["coding"]

    press(page, "x", "x")
    canvas = page.locator("canvas").bounding_box()
    for step, word in (("down", 2), ("up", 6), ("down", 6), ("up", 9)):
        x = canvas["x"] + 78 + (canvas["width"] - 78) * word / len(TORN.split())
        page.mouse.move(x, canvas["y"] + 40, steps=3)
        getattr(page.mouse, step)()
    press(page)
    assert coding(first) == {"label": 1, "marks": [{"start": 2, "end": 9, "state": "accepted"}]}

    page.keyboard.press("n")
    expect(page.locator("#result")).to_have_attribute("data-key", second)
    page.context.set_offline(True)
    page.keyboard.press("0")
    expect(page.get_by_role("alert")).to_contain_text("not saved")
    page.context.set_offline(False)
    press(page)
    assert coding(second)["label"] == 0

    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#delete")
    expect(page.locator("#done")).to_have_text("1 of 1 done")
    page.click("#delete-all")
    expect(page.get_by_text("Nothing to review yet")).to_be_visible()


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
