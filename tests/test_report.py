"""The files of a report. test_browser_report.py has what they do on screen."""

import html
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import pytest

import demur
from demur.inputs.audio import audio_tracks
from demur.inputs.video import open_video
from demur.outputs.report import notebook_html, write_index, write_report
from demur.outputs.report.index import short_labels
from demur.outputs.report.playable import plan_playback, write_playable
from demur.outputs.report.view import clock, reasons
from demur.records import Analysis, Word
from web_support import MARKUP, ffmpeg, invented, real_data, sample_video


def test_every_id_gets_its_own_page_inside_the_folder(tmp_path):
    ids = ["a", "A", "a/b", "a-b", "../../up", "/etc/x", "CON", "", "語", "話", "\udcff", "\udcfe"]
    ids += ["x" * 999, "y" + "x" * 999]
    analyses = [Analysis(name, "error", "unreadable") for name in ids]
    with ThreadPoolExecutor(8) as pool:
        pages = list(pool.map(lambda one: write_report(one, tmp_path), analyses))
    assert len({page.name.casefold() for page in pages}) == len(ids)
    assert {page.parent for page in pages} == {tmp_path / "answers"}
    index = write_index(iter(analyses), tmp_path).read_text()
    assert [tmp_path / link for link in re.findall(r'href="(answers/[^"]+)', index)] == pages
    assert sorted(path.name for path in (tmp_path / "assets").iterdir()) == [
        "demur.css",
        "demur.js",
    ]


def test_the_page_explains_itself(tmp_path):
    analysis = invented(1.4, rationale="Wants to, and holds back.", warnings=("some is missing",))
    page = write_report(analysis, tmp_path).read_text()
    for shown in (
        *("A/H likely", "<b>Language</b> used", "<b>Face</b> shown only", "88% of the time"),
        *("Wants to, and holds back.", "some is missing", "Face: no face was found", "Gaze away"),
        *("Parts <small>2<", "Voice and face cues are shown", "does not detect lies"),
    ):
        assert shown in page


def test_reasons_admit_a_close_call_and_a_moment_against_the_verdict():
    first, second, *_ = reasons(invented(probability=0.45, label=0))
    assert "close call" in first
    assert second.startswith("One moment still stands out")


def test_questions_that_open_alike_are_told_apart():
    opening = "Please tell us, in your own words and in as much detail as you like, about "
    habit = "a habit that you have had for a long time and that you would "
    endings = ["", "your sleep", f"{habit}keep", f"{habit}drop"]
    questions = ["Why?", "語" * 90, "語" * 90 + "話", *(opening + end for end in endings)]
    labels = short_labels(questions)
    assert len(set(labels.values())) == len(questions)
    assert labels["Why?"] == "Why?"
    assert labels[opening + "your sleep"] == "Please tell us, in\u2026 your sleep"
    assert max(map(len, labels.values())) <= 61


def test_clock():
    assert [clock(t) for t in (0, 59.96, 61.24, 3600)] == [
        "0:00.0",
        "1:00.0",
        "1:01.2",
        "1:00:00.0",
    ]


def test_a_notebook_gets_no_recording_and_no_link():
    analysis = Analysis(MARKUP, "abstained", MARKUP, words=(Word(MARKUP),), media=str(demur.SAMPLE))
    outer = notebook_html(analysis)
    inner = html.unescape(re.search(r'srcdoc="([^"]*)"', outer)[1])
    assert "<script" not in outer
    assert not re.search(r"<(img|audio|link)\b", inner)
    assert "class View" in inner


def test_a_recording_that_has_gone_leaves_a_page_that_says_so(tmp_path):
    page = write_report(invented(media=str(tmp_path / "gone.mp4")), tmp_path).read_text()
    assert "There is no player: no such file" in page


def onset(path: Path) -> float:
    recording = next(audio_tracks(path, None, None))
    level = np.abs(recording.read_raw(0, recording.samples))
    return (level > 0.3 * level.max()).argmax() / 16000


@pytest.mark.parametrize(
    ("name", "options", "suffix", "work"),
    [
        ("a.mp4", "-c:v libx264 -preset ultrafast", ".mp4", "copy"),
        ("a.mkv", "-c:v libx264 -preset ultrafast -c:a aac", ".mp4", set()),
        ("a.ts", "-c:v libx264 -preset ultrafast -c:a aac", ".mp4", set()),
        ("a.mov", "-c:v libx264 -preset ultrafast -c:a pcm_s16le", ".mp4", {1}),
        ("live.webm", "-c:v libvpx -deadline realtime -c:a libopus -live 1", ".webm", set()),
        ("a.mpg", "-s 322x242 -ar 32000", ".mp4", {0, 1}),
        ("a.wma", "-vn -b:a 64k", ".m4a", {0}),
        ("a.aiff", "-vn", ".m4a", {0}),
        ("a.ogg", "-vn -c:a libopus", ".webm", set()),
        ("a.wav", "-vn", ".wav", "copy"),
    ],
)
def test_a_recording_gets_the_least_work_and_keeps_its_clock(tmp_path, name, options, suffix, work):
    source = sample_video(tmp_path / name, "-t", "3", *options.split())
    plan = plan_playback(source)
    assert (plan.suffix, "copy" if plan.as_it_is else plan.transcoded) == (suffix, work)
    playable = write_playable(source, tmp_path / "play", plan)
    assert plan_playback(playable).as_it_is
    assert onset(playable) == pytest.approx(onset(source), abs=0.06)


def test_a_transcoded_phone_video_is_upright(tmp_path):
    flat, turned = (
        sample_video(tmp_path / "flat.mov", "-t", "1", "-c:v", "mpeg4"),
        tmp_path / "t.mov",
    )
    with av.open(flat) as source, av.open(turned, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(90)
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                target.mux(packet)
    assert_same_picture(turned, write_playable(turned, tmp_path / "play", plan_playback(turned)))


def assert_same_picture(source: Path, playable: Path) -> None:
    import cv2

    with open_video(source) as before, open_video(playable) as after:
        one, other = next(before).rgb(), next(after).rgb()
    assert one.shape[0] / one.shape[1] == pytest.approx(other.shape[0] / other.shape[1], rel=0.02)
    small = [
        cv2.resize(p, (16, 16), interpolation=cv2.INTER_AREA).astype(int) for p in (one, other)
    ]
    assert np.abs(small[0] - small[1]).mean() < 8


def test_the_track_that_was_heard_is_the_one_played(tmp_path):
    source, silence = tmp_path / "two.mka", ("-f", "lavfi", "-t", "13", "-i", "anullsrc")
    ffmpeg(*silence, "-i", demur.SAMPLE, "-map", "0", "-map", "1", "-c:a", "aac", source)
    analysis = demur.analyze(source, text="I walk to work.")
    playable = write_report(analysis, tmp_path).with_suffix(".m4a")
    assert onset(playable) == pytest.approx(onset(demur.SAMPLE), abs=0.1)


@pytest.mark.parametrize(
    "name",
    [
        *("edge/iphone_selfie_rotated.mov", "edge/mediarecorder_chrome57.webm"),
        *("edge/nasa_multistream.mp4", "edge/webcam_dark_silent.mov", "video/grid_lwbsza.mpg"),
    ],
)
def test_real_recordings_become_playable(tmp_path, name):
    source = real_data(name)
    playable = write_playable(source, tmp_path / "play", plan_playback(source))
    assert plan_playback(playable).as_it_is
    assert_same_picture(source, playable)
