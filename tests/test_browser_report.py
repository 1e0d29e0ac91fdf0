"""The pages that open from disk, in Chromium."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

import demur
from demur.outputs.evaluation import write_evaluation
from demur.outputs.report import notebook_html, write_evaluation_page, write_index, write_report
from demur.records import Analysis, Moment, SpeakerTurn, Word
from web_support import (
    MARKUP,
    SURE,
    TORN,
    chromium,
    ffmpeg,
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

    page.locator("video").evaluate("(video) => (video.playbackRate = 0)")
    page.locator(".w").nth(10).click()
    expect(page.locator("video")).to_have_js_property("paused", False)
    assert time_played(page) == pytest.approx(4.8, abs=0.01)
    page.keyboard.press("Space")
    page.locator("video").evaluate("(video) => (video.playbackRate = 1)")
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


@pytest.mark.parametrize(
    ("name", "width", "height"), [("a.webm", 1366, 650), ("a.webm", 360, 640), ("a.wav", 360, 640)]
)
def test_the_player_stays_in_sight(page, tmp_path, name, width, height):
    picture = ("-f", "lavfi", "-i", "color=size=32x24:rate=1") if name == "a.webm" else ()
    ffmpeg(*picture, "-f", "lavfi", "-i", "anullsrc=r=8000:cl=mono", "-t", 36, tmp_path / name)
    page.set_viewport_size({"width": width, "height": height})
    page.goto(write_report(invented(0.6, media=str(tmp_path / name)), tmp_path).as_uri())
    player = page.locator("audio, video")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(player).not_to_be_in_viewport(ratio=0.7)
    page.locator(".moments .jump").nth(1).click()
    expect(player).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Stop, and put the player back").click()
    expect(player).not_to_be_in_viewport(ratio=0.7)
    expect(player).to_have_js_property("paused", True)


def test_the_readout_follows_playback_and_another_speakers_turn_plays(page, tmp_path):
    turns = (SpeakerTurn("Ana", 0, 7, "", 0, 15), SpeakerTurn("Kim", 7.2, 8, "Go on."))
    page.goto(write_report(invented(media=str(demur.SAMPLE), turns=turns), tmp_path).as_uri())
    page.locator("canvas").hover(position={"x": 100, "y": 50})
    expect(page.locator(".readout")).to_contain_text("0:00.")
    page.locator(".aside").dispatch_event("click")
    assert time_played(page) >= 7.2
    expect(page.locator(".readout")).to_contain_text(re.compile(r"^0:(0[89]|1\d)\."))


def test_an_interview_leads_with_its_share_figure_and_strongest_moments(page, tmp_path):
    analysis = invented(3, share=0.42)
    shortest, *others = analysis.moments
    moments = (replace(shortest, end=1.0), *others[:-1], replace(others[-1], end=999.0))
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(write_report(replace(analysis, moments=moments), tmp_path).as_uri())
    expect(page.locator(".score h2")).to_have_text("A/H in 42% of the words")
    assert page.locator(".figure img").evaluate("(image) => image.naturalWidth") > 0
    scores = page.locator(".moments b:visible")
    strongest = sorted((f"{moment.probability:.2f}" for moment in moments), reverse=True)
    expect(scores).to_have_text(strongest[:5])
    expect(scores.last).to_be_in_viewport()
    page.get_by_role("button", name="Show all").click()
    expect(scores).to_have_text(strongest)
    page.get_by_label("Order of moments").select_option("earliest")
    expect(scores).to_have_text([f"{moment.probability:.2f}" for moment in moments])
    page.get_by_label("Order of moments").select_option("longest")
    expect(page.locator(".moments .jump").first).to_have_attribute("data-end", "999.0")
    expect(page.locator(".moments .jump").last).to_have_attribute("data-end", "1.0")
    assert fits_a_phone(page)


def test_a_moment_of_a_written_dialogue_is_shown_among_its_neighbours(page, tmp_path):
    turns = [
        turn
        for at in range(300)
        for turn in (
            SpeakerTurn("Kim", None, None, "Go on."),
            SpeakerTurn("Ana", None, None, "", at, at),
        )
    ]
    moments = (Moment(None, None, 0.9, "w150", 150, 150),)
    words = tuple(Word(f"w{at}") for at in range(300))
    analysis = invented(1.4, share=0.1, duration=None, words=words, moments=moments, cues=())
    page.goto(write_report(replace(analysis, turns=tuple(turns)), tmp_path).as_uri())
    page.locator(".moments .jump").click()
    page.wait_for_timeout(500)  # the paragraphs around it take their real heights
    expect(page.locator(".now")).to_have_text("w150")
    expect(page.locator(".now")).to_be_in_viewport(ratio=0.9, timeout=5000)


def test_every_file_is_saved_under_its_own_name(page, tmp_path):
    report = write_report(invented(1.4, share=0.4), tmp_path)
    page.goto(report.as_uri())
    links = page.locator(".files a").all()
    assert len(links) == 7
    for link in links:
        with page.expect_download() as started:
            link.click()
        original = report.with_name(started.value.suggested_filename)
        assert started.value.path().read_bytes() == original.read_bytes()


def test_a_printed_page_has_every_word_and_moment(page, tmp_path):
    analysis = invented(6, share=0.4)
    page.goto(write_report(analysis, tmp_path).as_uri())
    page.pdf(path=tmp_path / "page.pdf")
    printed = " ".join(one.extract_text() for one in PdfReader(tmp_path / "page.pdf").pages)
    assert printed.count("today.") == len(analysis.curve) + len(analysis.moments)
    assert page.get_by_role("slider").evaluate("(box) => box.scrollWidth > 1.4 * box.clientWidth")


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


def test_the_index_searches_whole_transcripts_and_filters_by_what_it_shows(page, tmp_path):
    said = {
        "early": "My sister smokes.",
        "late": "Well. " * 40 + "I don\u2019t. My sister quit (twice).",
    }
    analyses = [
        invented(id=name, transcript=text, probability=0.9151) for name, text in said.items()
    ]
    page.goto(write_index([*analyses, Analysis("bad", "error", "empty")], tmp_path).as_uri())
    names = page.locator("tbody a")
    for search, found in {
        "SISTER": ["early", "late"],
        "smokes  early": ["early"],
        '"quit sister"': [],
        "don't (twice": ["late"],
        "quit sister": ["late"],
    }.items():
        page.fill("[name=search]", search)
        expect(names).to_have_text(found)
    expect(page.locator("mark")).to_have_text("sister")
    page.click("#clear")
    page.fill("[name=most]", "0.92")
    page.fill("[name=least]", "0.92")
    expect(names).to_have_text(["early", "late"])


def test_the_index_is_found_as_it_was_left(page, tmp_path):
    one = invented()
    analyses = [replace(one, id=f"a{n}", probability=n / 300, question="q") for n in range(300)]
    write_report(analyses[60], tmp_path)
    page.goto(write_index(analyses, tmp_path).as_uri())
    page.fill("[name=least]", "0.1")
    page.select_option("[name=question]", "q")
    page.get_by_role("button", name="Probability").click()
    page.click("#more")
    link = page.get_by_role("link", name="a60", exact=True)
    for come_back in (page.get_by_role("link", name="All answers").click, page.go_back):
        link.click()
        expect(page.locator(".view")).to_be_visible()
        come_back()
        expect(link).to_be_in_viewport()
        expect(link).to_be_focused()
        expect(page.locator("tbody a").first).to_have_text("a299")
        expect(page.get_by_role("status")).to_have_text("Showing 271 of 271")
        expect(page.locator("[name=question]")).to_have_value("q")


def test_the_index_has_speakers_shares_and_the_studys_files(page, tmp_path, cli):
    (tmp_path / "talk.txt").write_text(f"Ana: {SURE}\nKim: {TORN}\n" * 2)
    options = ("--speaker", "all", "--by", "speaker", "--out", tmp_path / "out")
    assert cli("analyze", tmp_path / "talk.txt", *options)[0] == 0
    page.goto((tmp_path / "out/index.html").as_uri())
    expect(page.locator("[data-name=Speaker]")).to_have_text(["Ana", "Kim"])
    expect(page.locator("[data-name=Share]")).to_have_text([re.compile(r"\d+%")] * 2)
    assert page.locator(".groups img").evaluate("(image) => image.naturalWidth") > 0
    linked = page.locator(".files a").all_inner_texts()
    assert set(linked) == {"groups.png", *(path.name for path in tmp_path.glob("out/*.csv"))}
    with page.expect_download():
        page.get_by_role("link", name="answers.csv").click()
    assert fits_a_phone(page)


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
    expect(page.locator("h2").first).to_contain_text("too few participants")
    expect(page.locator("tbody tr").first).to_contain_text(f"this model{report['macro_f1']:.3f}")
    expect(page.locator("#terms")).to_contain_text("Average precision")
    expect(page.get_by_role("rowheader", name="<b>q</b>")).to_be_visible()
    assert fits_a_phone(page)
