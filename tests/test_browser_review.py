"""Review as coders use it, in Chromium."""

import zipfile

import pytest
from playwright.sync_api import expect

import demur
from demur.learning.datasets import load_dataset
from web_support import (
    MARKUP,
    TORN,
    chromium,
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
def browser():
    with chromium() as browser:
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
