"""Review as coders use it, in Chromium."""

import zipfile

import pytest
from playwright.sync_api import expect

import demur
from demur.learning.datasets import load_dataset
from demur.server.intake import add_to_review
from web_support import (
    MARKUP,
    TORN,
    chromium,
    code,
    fits_a_phone,
    sample_video,
    save,
    save_study,
    serving,
    watched_page,
)

ANSWERS = "/v1/review/answers"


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


def open_review(page, key: str = "", name: str = "Ana") -> None:
    page.goto(f"/review#{key}")
    start_coding(page, name)


def shows(page, key: str) -> None:
    expect(page.locator("#result")).to_have_attribute("data-key", key)


def stored(server, key: str, coder: str = "Ana") -> dict:
    return server.get(f"{ANSWERS}/{key}", params={"coder": coder}).json()["coding"]


def queued(server) -> list[str]:
    return [one["key"] for one in server.get(ANSWERS).json()]


def several(server, count: int) -> list[str]:
    """With equal scores, they stay in this order."""
    return [save(server, text=TORN, participant=f"p{number}") for number in range(count)]


def agree_to_dialogs(page) -> list[str]:
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    return asked


def press(page, *keys: str) -> None:
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#saving")).to_have_text("Saved")


def test_correct_reload_export_retrain(page, server, tmp_path):
    save_study(server, "Ana")
    key = save(server, sample_video(tmp_path / "old.avi", "-r", "5"))
    code(server, key, "Ana", None, (4.3, 9.6, "open"), (10, 12, "open"))
    open_review(page, key)
    expect(page.locator(".view video")).to_have_js_property("videoWidth", 320)
    expect(page.locator("#marks small")).to_have_text(["to check"] * 2)
    press(page, "a", "r", "k", ".")
    page.locator("canvas").click(position={"x": 300, "y": 10})
    press(page, "Home", "ArrowRight", "m", "ArrowRight", "]", "x", "u")
    states = ["accepted", "accepted", "rejected"]
    page.reload()
    expect(page.locator("#marks small")).to_have_text(states)
    expect(page.locator("[data-label='1']")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#agreement tbody")).to_contain_text(" of 13")

    with page.expect_download() as download:
        page.click("#export-mine")
    zipfile.ZipFile(download.value.path()).extractall(tmp_path / "export")
    manifest = tmp_path / "export/manifest.csv"
    (heard,) = (answer for answer in load_dataset(manifest) if answer.media)
    edges = [edge for span in heard.segments for edge in span]
    assert edges == pytest.approx([1, 2, 4.4, 9.7], abs=0.05)
    assert demur.train(manifest, out=tmp_path / "model").config.training.participants
    assert fits_a_phone(page)


def test_dragging_a_lost_connection_and_deleting(page, server):
    first, second = save(server, text=TORN), save(server, text=TORN)
    page.goto("/review")
    start_coding(page, MARKUP)

    press(page, "x", "x")
    canvas = page.locator("canvas").bounding_box()
    for step, word in (("down", 2), ("up", 6), ("down", 6), ("up", 9)):
        x = canvas["x"] + 78 + (canvas["width"] - 78) * word / len(TORN.split())
        page.mouse.move(x, canvas["y"] + 40, steps=3)
        getattr(page.mouse, step)()
    press(page)
    assert stored(server, first, MARKUP) == {
        "label": 1,
        "marks": [{"start": 2, "end": 9, "state": "accepted"}],
    }

    page.keyboard.press("n")
    expect(page.locator("#result")).to_have_attribute("data-key", second)
    page.context.set_offline(True)
    page.keyboard.press("0")
    expect(page.get_by_role("alert")).to_contain_text("not saved")
    page.context.set_offline(False)
    press(page)
    assert stored(server, second, MARKUP)["label"] == 0

    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#delete")
    expect(page.locator("#done")).to_have_text("1 of 1 done")
    page.click("#delete-all")
    expect(page.get_by_text("Nothing to review yet")).to_be_visible()


def test_after_a_failed_step_actions_apply_to_the_answer_on_screen(page, server):
    first, second, third = several(server, 3)
    open_review(page)
    page.context.set_offline(True)
    page.keyboard.press("n")
    expect(page.locator("#problem")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    press(page, "0")
    assert [stored(server, key)["label"] for key in (first, second)] == [0, None]
    asked = agree_to_dialogs(page)
    page.click("#delete")
    shows(page, second)
    assert "\u201cUm, I know I should" in asked[0]
    assert ("participant p0" in asked[0], queued(server)) == (True, [second, third])


def test_answers_that_a_colleague_deleted(page, server):
    _, second, third, fourth = several(server, 4)
    open_review(page)
    server.delete(f"{ANSWERS}/{second}")
    page.keyboard.press("n")
    shows(page, third)
    expect(page.locator("#problem")).to_contain_text("has been deleted")
    server.delete(f"{ANSWERS}/{third}")
    page.keyboard.press("1")
    shows(page, fourth)
    expect(page.locator("#problem")).to_contain_text("not saved")
    expect(page.locator("#done")).to_have_text("0 of 2 done")


def test_keys_wait_for_the_answer_that_they_were_meant_for(page, server):
    keys, held = several(server, 3), []
    page.route(lambda url: f"{keys[1]}?" in url, lambda route: held.append(route))  # noqa: PLW0108
    open_review(page)

    def type_while_loading():
        page.keyboard.type("n1n0")
        for _ in range(600):
            if not held:
                page.wait_for_timeout(50)
        return held.pop()

    type_while_loading().abort()
    expect(page.locator("#problem")).to_contain_text("cannot be reached")
    assert [stored(server, key)["label"] for key in keys] == [None] * 3
    type_while_loading().continue_()
    expect(page.locator("#done")).to_have_text("2 of 3 done")
    assert [stored(server, key)["label"] for key in keys] == [None, 1, 0]


def test_two_tabs_conflict_in_plain_sight(page, browser, server):
    first, _ = several(server, 2)
    open_review(page)
    with watched_page(browser, base_url=str(server.base_url)) as other:
        open_review(other, name="ANA")
        press(page, "m")
        drawn = stored(server, first)
        other.keyboard.type("1n")
        expect(other.locator("#conflict")).to_contain_text("A/H, 1 accepted moment")
        expect(other.locator("#saving")).to_have_text("Not saved")
        shows(other, first)
        assert stored(server, first) == drawn
        other.click("#take-theirs")
        expect(other.locator("#marks .accepted")).to_have_count(1)
        press(other, "0")
    page.keyboard.press("m")
    page.click("#keep-mine")
    press(page)
    assert [mark["state"] for mark in stored(server, first)["marks"]].count("accepted") == 2


def test_keys_keep_their_meaning_wherever_the_coder_clicked(page, server):
    key = save(server, demur.SAMPLE)
    code(server, key, "Ana", None, (1, 2, "open"), (4, 9, "open"))
    open_review(page)
    page.get_by_role("button", name="Accept A").click()
    press(page, " ")
    expect(page.locator(".view audio")).to_have_js_property("paused", False)
    expect(page.locator("#marks small")).to_have_text(["accepted", "to check"])

    page.fill("#end", "8.5")
    press(page, "Enter")
    expect(page.locator("#end")).not_to_be_focused()
    page.fill("#start", "5")
    press(page, "r")
    assert stored(server, key)["marks"][1] == {"start": 5, "end": 8.5, "state": "rejected"}
    page.locator("canvas").click(position={"x": 300, "y": 10})
    press(page, "-")
    assert stored(server, key)["label"] is None


def test_a_mistaken_0_loses_nothing(page, server):
    first, second = several(server, 2)
    code(server, first, "Ana", 1, (1, 3), (5, 6, "rejected"))
    drawn = stored(server, first)
    open_review(page, first)
    page.keyboard.type("0n")
    shows(page, second)
    page.keyboard.type("p")
    shows(page, first)
    press(page, "u")
    assert stored(server, first) == drawn
    press(page, "0")
    page.reload()
    shows(page, first)
    press(page, "1")
    assert stored(server, first) == drawn


def test_blind_coding_and_independent_agreement(page, server):
    keys = sorted(several(server, 2))
    code(server, keys[0], "Ben", 0)
    page.goto("/review")
    page.get_by_label("Code blind").check()
    start_coding(page, "Ana")
    shows(page, keys[0])
    expect(page.locator("#order")).to_have_text("In random order")
    expect(page.locator(".probability, .w.m, .w.c, #marks li")).to_have_count(0)
    press(page, "1")
    expect(page.locator("#agreement")).to_be_hidden()
    agree_to_dialogs(page)
    page.click("#reveal")
    expect(page.locator("#agreement tbody")).to_have_text("Ana and Ben0 of 10.00")
    assert fits_a_phone(page)

    page.click("#rename")
    expect(page.locator("#coders button")).to_have_text(["Ana (blind)", "Ben"])
    page.get_by_role("button", name="Ben").click()
    expect(page.locator(".probability")).to_be_visible()
    expect(page.locator("#agreement tbody")).not_to_contain_text("Ana")


def test_an_edited_answer_is_flagged_and_a_participant_withdraws(page, server, tmp_path):
    def serve_study(words: str) -> None:
        rows = f'id,participant,text\na,p1,"{words}"\nb,p1,Yes.\nc,p2,No.\n'
        (study := tmp_path / "study.csv").write_text(rows)
        add_to_review(demur.api.gather([study]), demur.load(), server.engine.settings.store)

    serve_study(TORN)
    (key,) = (one["key"] for one in server.get(ANSWERS).json() if one["id"] == "a")
    open_review(page, key)
    press(page, "m", "1")
    serve_study("I walk daily.")
    page.keyboard.press("0")
    expect(page.locator("#problem")).to_contain_text("has changed since it was opened")
    expect(page.locator(".transcript")).to_have_text("I walk daily.")
    expect(page.locator("#made-on")).to_have_text(TORN)
    expect(page.locator("#done")).to_have_text("0 of 3 done")
    page.click("#still-holds")
    expect(page.locator("#done")).to_have_text("1 of 3 done")
    expect(page.locator("#outdated")).to_be_hidden()

    agree_to_dialogs(page)
    page.click("#delete-participant")
    expect(page.locator("#queue span")).to_have_text(["c"])
