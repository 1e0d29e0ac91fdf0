"""The pages that open from disk, in Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

import demur
from demur.outputs.evaluation import write_evaluation
from demur.outputs.report import notebook_html, write_evaluation_page, write_index, write_report
from demur.records import Analysis, Moment, Word
from web_support import (
    MARKUP,
    SURE,
    TORN,
    chromium,
    fits_a_phone,
    invented,
    sample_video,
    time_played,
    watched_page,
)

PAINTED = "(c) => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page


def test_a_format_that_browsers_lack_plays_and_everything_follows(page, tmp_path):
    video = sample_video(tmp_path / "old.avi", "-c:v", "mpeg4", "-c:a", "mp2")
    write_report(invented(media=str(video)), tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "moved #1")
    page.goto(next(moved.glob("answers/*.html")).as_uri())
    expect(page.locator("video")).to_have_js_property("videoWidth", 320)

    page.locator(".w").nth(10).click()
    assert time_played(page) == pytest.approx(4.8, abs=0.01)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".now")).to_have_text("will")

    width = page.locator("canvas").bounding_box()["width"]
    page.locator("canvas").click(position={"x": 78 + (width - 78) * 8.6 / 12, "y": 50})
    assert time_played(page) == pytest.approx(8.6, abs=0.05)
    expect(page.locator(".readout")).to_contain_text("hedge · gaze away")
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    assert time_played(page) == 1

    page.locator(".moments .jump").first.click()
    expect(page.locator(".now")).to_have_text("today.")
    expect(page.locator("video")).to_have_js_property("paused", True)
    assert 3.15 <= time_played(page) < 12
    assert fits_a_phone(page)


def test_the_transcript_and_timeline_of_an_hour_follow_the_position(page, tmp_path):
    page.goto(write_report(invented(60), tmp_path).as_uri())
    page.get_by_role("slider").press("End")
    expect(page.locator(".w").last).to_contain_class("now")
    page.locator(".transcript").scroll_into_view_if_needed()
    expect(page.locator(".now")).to_be_in_viewport()
    scrolled = "(box) => box.scrollLeft + box.clientWidth >= box.scrollWidth - 50"
    assert page.get_by_role("slider").evaluate(scrolled)
    assert page.locator("canvas").evaluate(PAINTED)


def test_dark_follows_the_system_until_it_is_switched(page, tmp_path):
    page.emulate_media(color_scheme="dark")
    page.goto(write_report(invented(), tmp_path).as_uri())
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 21, 27)")
    dark = page.locator("canvas").evaluate("(canvas) => canvas.toDataURL()")
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")
    assert page.locator("canvas").evaluate("(canvas) => canvas.toDataURL()") != dark


def test_users_text_stays_text_on_every_page(page, tmp_path):
    fields = ("id", "participant", "question", "rationale", "transcript", "language", "model")
    analysis = Analysis(
        **dict.fromkeys(fields, MARKUP),
        status="ok",
        probability=0.9,
        label=1,
        threshold=0.5,
        warnings=(MARKUP,),
        words=(Word(MARKUP),),
        moments=(Moment(None, None, 0.9, MARKUP, 0, 0),),
    )
    write_report(analysis, tmp_path)
    page.goto(write_index([analysis], tmp_path).as_uri())
    assert (page.locator("img").count(), fits_a_phone(page)) == (0, True)
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator(".w")).to_have_text(MARKUP)
    assert (page.locator("img").count(), fits_a_phone(page)) == (0, True)

    page.goto("about:blank")
    page.set_content(notebook_html(analysis))
    frame = page.frame_locator("iframe")
    frame.locator(".w").click()
    expect(frame.locator(".now")).to_have_text(MARKUP)
    assert frame.locator("canvas").evaluate(PAINTED)


def test_the_index_sorts_filters_and_pages(page, tmp_path):
    one = invented()
    analyses = [
        replace(
            one, id=f"a{n}", participant=f"p{n % 50}", question=f"q{n % 2}", probability=n / 250
        )
        for n in range(250)
    ]
    page.goto(write_index([Analysis("bad", "error", "empty"), *analyses], tmp_path).as_uri())
    names = page.locator("tbody a")
    expect(names).to_have_count(200)
    page.click("#more")
    expect(names).to_have_count(251)
    for first in ("a249", "a0"):
        page.get_by_role("button", name="Probability").press("Enter")
        assert [names.first.inner_text(), names.last.inner_text()] == [first, "bad"]
    page.get_by_role("button", name="Participant").click()
    assert page.locator("tbody tr").nth(10).get_attribute("data-participant") == "p2"
    page.select_option("[name=participant]", "p7")
    page.fill("[name=least]", "0.5")
    expect(names).to_have_text(["a157", "a207"])
    page.select_option("[name=question]", "q0")
    expect(page.get_by_role("status")).to_have_text("No answer matches these filters.")


def test_the_evaluation_page(page, tmp_path):
    rows = [
        f'"{text}",{label},p{n},<b>q</b>'
        for n in range(3)
        for label, text in enumerate((SURE, TORN))
    ]
    (tmp_path / "study.csv").write_text("\n".join(["text,label,participant,question", *rows]))
    report = demur.evaluate(tmp_path / "study.csv", split="all")
    write_evaluation(report, tmp_path)
    page.goto(write_evaluation_page(report, tmp_path).as_uri())
    assert page.locator("img").evaluate("(image) => image.naturalWidth") > 0
    expect(page.locator("tbody tr").first).to_contain_text(f"macro-F1{report['macro_f1']:.3f}")
    expect(page.get_by_role("rowheader", name="<b>q</b>")).to_be_visible()
    assert fits_a_phone(page)
