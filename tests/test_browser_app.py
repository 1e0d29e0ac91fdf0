"""The app as a person uses it, in Chromium with a fake camera and microphone."""

import csv
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

import demur
from web_support import (
    MARKUP,
    SURE,
    TORN,
    chromium_with_devices,
    ffmpeg,
    fits_a_phone,
    save,
    serving,
    time_played,
    watched_page,
)

TALKS = Path(__file__).parent / "data" / "transcripts"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("app")) as client:
        yield client


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium_with_devices(tmp_path_factory.mktemp("microphone")) as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    server.delete("/v1/review/answers")
    with watched_page(browser, base_url=str(server.base_url)) as page:
        yield page


def row(page, name: str):
    return page.locator("#jobs > li").filter(has=page.locator(".what bdi", has_text=name))


def press(within, name: str) -> None:
    within.get_by_role("button", name=name, exact=True).click()


def fill(within, label: str, text: str) -> None:
    within.get_by_label(label).fill(text)
    within.get_by_label(label).press("Enter")


def downloaded(page, button, folder: Path) -> Path:
    with page.expect_download(timeout=120_000) as download:
        button.click()
    zipfile.ZipFile(download.value.path()).extractall(folder)
    return folder


def table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def files_of(folder: Path) -> dict[str, bytes]:
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    # A page holds copies of the dated files, and JSON does not tell 20 from 20.0.
    chance = re.compile(rb'data-packed="[^"]*"|(?<="rate":20)\.0')
    return {p.relative_to(folder).as_posix(): chance.sub(b"", p.read_bytes()) for p in paths}


def drop(page, *paths: Path) -> None:
    """As from a file manager, so that a folder arrives as one."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 200, "data": data})


def warns_on_leaving(page) -> bool:
    return not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def test_a_folder_of_interviews_ends_as_the_commands_results(page, server, cli, tmp_path):
    (folder := tmp_path / "interviews" / "site b").mkdir(parents=True)
    shutil.copy(TALKS / "otter.txt", folder / "面接.txt")
    shutil.copy(TALKS / "two.flac", (folder := folder.parent) / "Интервью.flac")
    shutil.copy(TALKS / "two.rttm", folder / "Интервью.rttm")
    shutil.copy(demur.SAMPLE, folder / "p2.flac")
    (folder / "p2.transcript.srt").write_text(f"1\n00:00:04,000 --> 00:00:10,000\n{TORN}\n")
    (folder / "consent.odt").write_text("signed")
    page.goto("/")
    drop(page, folder)
    expect(page.locator("#count")).to_have_text("1 of 3 done, 2 waiting for your choice")
    expect(page.locator("#skipped")).to_contain_text("interviews/consent.odt")
    assert "--" not in page.inner_text("main")

    listen = row(page, "Интервью").get_by_role("button", name="Listen to").last
    listen.click()
    expect(listen).to_have_attribute("aria-pressed", "true")
    expect(listen).to_have_attribute("aria-pressed", "false")  # it played to its end

    player = page.locator(".view audio")
    player.evaluate("(player) => { player.loop = true; return player.play(); }")
    page.click("#participants")
    expect(page.locator("#count")).to_have_text("3 of 3 done")
    expect(page.locator(".view h1")).to_have_text("p2.flac")
    expect(player).to_have_js_property("paused", False)
    press(page, "site b/面接.txt")
    expect(page.locator(".facts")).to_contain_text("面接.txt")
    assert warns_on_leaving(page)

    ours = files_of(downloaded(page, page.locator("#download-all"), tmp_path / "page"))
    assert cli("analyze", folder, "--speaker", "participant", "--out", tmp_path / "out")[0] == 0
    theirs = files_of(tmp_path / "out")
    assert ours.keys() == theirs.keys()
    dated = (".eaf", ".pdf", ".svg")
    assert [n for n in ours if ours[n] != theirs[n] and not n.endswith(dated)] == []
    assert not warns_on_leaving(page)
    assert server.get("/v1/review/answers").json() == []
    assert [path.suffix for path in server.engine.scratch.rglob("*")] == [".lock"]

    page.click("#save-all")
    expect(page.get_by_role("link", name="Review it")).to_have_count(3)
    saved = {one["id"] for one in server.get("/v1/review/answers").json()}
    assert saved == {"p2.flac", "site b/面接.txt", "Интервью.flac"}
    assert fits_a_phone(page)


def test_labels_and_speakers_belong_to_one_answer(page, server, tmp_path):
    page.goto("/")
    page.set_input_files("#files", TALKS / "control.srt")
    talk = row(page, "control.srt")
    fill(talk, "Participant", "p1")
    press(talk, "Robin Vale")
    expect(page.locator(".transcript .w").first).to_have_text("Some")
    fill(talk, "Question", "Cycling")
    expect(page.locator(".facts")).to_contain_text("Cycling")
    talk.locator("summary").click()
    press(talk, "Each of them, separately")
    expect(page.locator("#count")).to_have_text("2 of 2 done")

    page.fill("#text", SURE)
    press(page, "Analyse text")
    expect(page.locator(".view h1")).to_contain_text("I swim")
    expect(row(page, "I swim").get_by_label("Participant")).to_have_value("")
    kim = row(page, "Kim Ash")
    fill(kim, "Participant", "kim")
    fill(kim, "Question", "bah:4")  # which can change the score
    expect(kim.locator("progress")).to_be_hidden()
    expect(page.locator("#count")).to_have_text("3 of 3 done")
    press(kim, "Save for review")
    key = kim.get_by_role("link", name="Review it").get_attribute("href").partition("#")[2]
    saved = server.get(f"/v1/review/answers/{key}").json()
    assert (saved["participant"], saved["question"], saved["speaker"]) == (
        "kim",
        "bah:4",
        "Kim Ash",
    )
    one = downloaded(page, kim.get_by_role("button", name="Download results"), tmp_path)
    (answer,) = table(one / "answers.csv")
    assert (answer["id"], answer["participant"]) == ("control.srt: Kim Ash", "kim")
    assert float(answer["probability"]) == saved["probability"]


def test_tracks_and_channels_are_offered(page, tmp_path):
    apart = "aeval='val(0)*lt(t,3.7)|val(0)*gte(t,3.7)':c=stereo"
    inputs = ("-i", demur.SAMPLE, "-map", 0, "-map", 0, "-filter:a:0", apart, "-c:a", "flac")
    ffmpeg(*inputs, path := tmp_path / "call.mka")
    page.goto("/")
    page.set_input_files("#files", path)
    expect(page.get_by_role("button", name="Listen to")).to_have_count(4)
    press(page, "Left")
    expect(page.locator(".transcript")).to_contain_text("walk to work")
    expect(page.locator(".transcript")).not_to_contain_text("snacks")
    assert "--" not in page.inner_text("main")
    page.click(".choices summary")
    press(page, "Track 2")
    expect(page.locator(".transcript")).to_contain_text("snacks")


def test_a_survey_export_and_a_manifest(page, cli, tmp_path):
    survey = tmp_path / "survey.csv"
    survey.write_text(f'ResponseId,Age,Why\nR1,31,"{SURE}\n{TORN}"\nR2,58,N/A\nR1,40,{MARKUP}\n')
    page.goto("/")
    page.set_input_files("#files", survey)
    page.get_by_role("checkbox", name="Why").check()
    press(page, "Analyse these columns")
    expect(page.locator("#count")).to_have_text("3 of 3 done")
    ours = downloaded(page, page.locator("#download-all"), tmp_path / "page")
    cli("analyze", survey, "--text-column", "Why", "--out", theirs := tmp_path / "out")
    same = ("id", "participant", "question", "status", "reason", "transcript", "Age")
    for one, other in zip(*(table(f / "answers.csv") for f in (ours, theirs)), strict=True):
        assert [one[name] for name in same] == [other[name] for name in same]
    places = [[one["start_char"] for one in table(f / "curve.csv")] for f in (ours, theirs)]
    assert places[0] == places[1]

    (words := tmp_path / "a.txt").write_text(TORN)
    (manifest := tmp_path / "m.csv").write_text("id,transcript,participant\nA,a.txt,p7\nB,b.txt,\n")
    page.goto("/")
    page.set_input_files("#files", [words, manifest])
    expect(page.locator("#count")).to_have_text("1 of 2 done, 1 failed")
    expect(page.get_by_label("Participant").first).to_have_value("p7")
    expect(page.locator(".failed")).to_contain_text("b.txt did not come with the table")


def test_a_recording_outlives_a_failure_and_a_link(page):
    page.route_web_socket("**/v1/live*", lambda socket: socket.close())
    page.route("**/v1/analyze*", lambda route: route.abort(), times=1)
    page.goto("/")
    page.uncheck("#camera")
    page.click("#record")
    expect(page.locator("#problem")).to_contain_text("the recording goes on")
    expect(page.locator("#recording time")).not_to_have_text(re.compile("0:0[01]"))
    page.click("#record")
    expect(page.locator(".failed")).to_contain_text("cannot be reached")
    expect(page.locator("#problem")).to_be_hidden()
    expect(page.get_by_role("button", name="Download recording")).to_be_visible()
    assert warns_on_leaving(page)
    with page.context.expect_page() as other:
        page.get_by_role("link", name="API").click()
    other.value.close()
    press(page, "Remove")  # whose question is dismissed
    press(page, "Try again")
    press(page, "Save for review")
    expect(page.get_by_role("link", name="Review it")).to_be_visible()
    assert not warns_on_leaving(page)


def test_recording_shows_live_results_then_the_saved_recordings(page, tmp_path):
    page.goto("/")
    page.click("#record")
    expect(page.locator("#heard")).to_contain_text("walk to work")
    expect(page.locator("#heard")).to_be_in_viewport(ratio=1)
    expect(page.locator(".cue summary", has_text="Contrast")).to_be_visible()
    expect(page.locator(".probability")).to_be_visible()
    expect(page.locator("#record")).to_have_text("Stop recording")
    page.click("#record")
    expect(page.locator(".view h1")).to_contain_text("recording-")
    page.locator(".w", has_text="snacks").click()
    assert 4 < time_played(page) < 20

    with page.expect_download() as download:
        page.get_by_role("button", name="Download recording").click()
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
        [["broken.mp4", "not a film"], [f"{MARKUP.replace('/', '')}.txt", TORN]],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": dropped})
    expect(page.locator(".failed")).to_contain_text("not a readable audio or video file")
    expect(page.locator(".view h1")).to_contain_text("window.ran=1")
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
