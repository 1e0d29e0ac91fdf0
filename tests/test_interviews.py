"""Choosing a speaker, keeping the others out, and the interview as a whole."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
from praatio import textgrid

import demur
from demur.signals.loading import load
from planted import CALM, TORN, write_rows
from web_support import serving

CASES = Path(__file__).parent / "data" / "transcripts"
TWO = CASES / "two.flac"
HIS = (
    "no i quit in march and i am done with it for good "
    "i never think about them i run every morning and i love it"
)
DIALOGUE = (
    f"Ana: How do you get to work?\nKim: {CALM[0]}\nAna: Mm-hmm.\nKim: {CALM[2]}\n"
    f"Ana: And how do you feel about your smoking?\nKim: {TORN}\nAna: Thank you for that."
)


def plain(text):
    return " ".join(re.findall(r"[a-z]+", text.lower()))


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_two_voices_and_no_choice_stop_with_a_list(cli):
    status, out, _ = cli("analyze", TWO, "--json")
    result = json.loads(out)
    assert (status, result["cause"], result["probability"]) == (1, "speaker", None)
    first, second = result["speakers"]
    assert (first["number"], first["seconds"]) == (1, pytest.approx(9.7, abs=1))
    assert plain(second["first_words"]).startswith("no i quit")


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"speaker": 2}, "Speaker 2"),
        ({"speaker": "participant", "speakers": 2}, "Speaker 2"),
        ({"speaker": "sam", "rttm": CASES / "two.rttm"}, "Sam"),
        ({"speaker": "2", "transcript": CASES / "two.rttm"}, "Sam"),
        ({"speaker": "Sam", "transcript": CASES / "two-rev.txt"}, "Sam Lee"),
        ({"text": HIS}, "Speaker 2"),
    ],
)
def test_only_the_chosen_voice_is_analysed(options, name):
    result = demur.analyze(TWO, **options)
    assert (result.speaker, plain(result.transcript), result.label) == (name, HIS, 0)
    # Nothing before his first turn, and nothing between his turns.
    assert [cue for cue in result.cues if cue.start < 5.7 or 9.8 < cue.end < 15.7] == []


def test_an_untimed_or_unnamed_transcript_lets_nothing_of_the_other_in():
    said = re.findall(r"(\w+) \w+ \(.*\):\n(.*)", (CASES / "two-rev.txt").read_text())
    named = demur.analyze(
        TWO, text="\n".join(f"{who}: {text}" for who, text in said), speaker="Sam"
    )
    unnamed = " ".join(text for _, text in said)
    assert demur.analyze(TWO, text=unnamed).cause == "speaker"
    for result in (named, demur.analyze(TWO, text=unnamed, speaker=2)):
        assert plain(result.transcript) == HIS
        assert [cue for cue in result.cues if cue.start < 5.7 or 9.8 < cue.end < 15.7] == []


def test_one_recordings_rttm_is_not_applied_to_others():
    with pytest.raises(demur.DemurError, match="goes with one recording"):
        demur.analyze([TWO, demur.SAMPLE], rttm=CASES / "two.rttm")


def test_a_stated_single_speaker_is_believed():
    assert demur.analyze(TWO, speakers=1).status == "ok"


def test_a_bystander_is_masked_and_noted(tmp_path, sample_result):
    (tmp_path / "a.rttm").write_text(
        "SPEAKER a 1 0 3.5 <NA> <NA> other <NA> <NA>\nSPEAKER a 1 4 8.4 <NA> <NA> own <NA> <NA>\n"
    )
    result = demur.analyze(demur.SAMPLE, rttm=tmp_path / "a.rttm", speakers=1)
    assert result.transcript == sample_result.transcript[sample_result.transcript.index("Um") :]
    assert "3.5 s of someone else's voice" in result.warnings[0]
    assert min(cue.start for cue in result.cues) >= 3.5


def test_no_cue_spans_the_interviewer():
    text = "Kim: I want to, I\nAna: Please take all the time that you need.\nKim: I can't, can't."
    cues = demur.analyze(text=text, speaker="Kim").cues
    assert [(cue.kind, cue.text, cue.first_word) for cue in cues] == [
        ("repetition", "can't, can't", 5)
    ]


def test_turns_show_what_drew_the_ambivalence_out():
    result = demur.analyze(text=DIALOGUE, speaker="participant")
    assert '"Kim"' in result.warnings[0]
    assert [turn.speaker for turn in result.turns] == ["Ana", "Kim", "Ana", "Kim", "Ana"]
    calm, torn = result.turns[1], result.turns[3]
    assert (calm.text, calm.probability < 0.5) == (f"{CALM[0]} {CALM[2]}", True)
    assert (torn.before, torn.probability) == (
        "And how do you feel about your smoking?",
        result.probability,
    )
    course = result.to_frame("course")
    assert (course.share.iloc[0], course.share.iloc[-1], course.word_count.sum()) == (0, 1, 19)


def test_an_unclear_participant_is_not_guessed():
    result = demur.analyze(text=f"Ana: {CALM[0]}\nKim: {CALM[0]}", speaker="participant")
    assert (result.cause, len(result.speakers)) == ("speaker", 2)


@pytest.mark.parametrize(("speaker", "notes"), [("participant", 0), ("all", 0), ("Kim", 1), (2, 1)])
def test_a_choice_does_not_fail_a_file_with_one_speaker(speaker, notes):
    (result,) = demur.analyze([demur.Answer("a", text=TORN)], speaker=speaker)
    assert (result.id, result.status, len(result.warnings)) == ("a", "ok", notes)


def test_all_speakers_through_a_results_folder_and_its_rerun(tmp_path):
    study = [
        {"id": "a", "participant": "p", "text": DIALOGUE},
        {"id": "b", "participant": "", "text": TORN},
    ]
    path = write_rows(tmp_path / "study.csv", study)
    first, again = (demur.analyze(path, speaker="all", out=tmp_path / "out") for _ in range(2))
    assert [(one.id, one.participant) for one in first] == [
        ("a: Ana", "p: Ana"),
        ("a: Kim", "p: Kim"),
        ("b", None),
    ]
    assert [one.to_dict() for one in again] == [one.to_dict() for one in first]
    assert [row["speaker"] for row in rows(tmp_path / "out/answers.csv")] == ["Ana", "Kim", ""]


def test_a_folder_of_interviews_to_tables_and_figures(tmp_path, cli):
    (folder := tmp_path / "interviews").mkdir()
    for path in (TWO, CASES / "two.rttm", CASES / "interview.docx"):
        shutil.copy(path, folder)
    status, _, err = cli(
        "analyze", folder, "--speaker", "participant", "--out", out := tmp_path / "r"
    )
    assert (status, "2 scored, 0 abstained, 0 failed, 0 skipped" in err) == (0, True)
    answers = rows(out / "answers.csv")
    assert (answers[1]["speaker"], answers[1]["moments_per_ten_minutes"]) == ("Sam", "0.0")
    assert [row["speaker"] for row in rows(out / "turns.csv")][4:] == ["Dana", "Sam"] * 2
    assert len(rows(out / "course.csv")) == 20
    assert [path.read_bytes()[:4] for path in out.glob("answers/*.course.pdf")] == [b"%PDF"] * 2
    assert len(list(out.glob("answers/*.course.svg"))) == 2
    (page,) = out.glob("answers/two*.html")
    assert page.read_text("utf-8").count('class="aside"') == 2
    (grid,) = out.glob("answers/two*.TextGrid")
    assert {"speaker: Dana", "speaker: Sam"} <= set(
        textgrid.openTextgrid(str(grid), False).tierNames
    )
    assert plain(demur.analyze(grid).transcript) == HIS


def test_the_server_lists_and_chooses_speakers(tmp_path):
    upload = {"file": ("talk.txt", DIALOGUE.encode())}
    with serving(tmp_path) as client:
        stopped, everyone = (
            client.post("/v1/analyze", files=upload, data=data) for data in ({}, {"speaker": "all"})
        )
    assert (stopped.status_code, stopped.json()["speakers"][1]["name"]) == (422, "Kim")
    assert [one["speaker"] for one in everyone.json()] == ["Ana", "Kim"]


def test_the_face_that_speaks_is_followed(real_data, run_ffmpeg, tmp_path):
    """Two talking heads side by side, each frozen while the other talks."""
    videos = [
        part for name in ("hill", "markey") for part in ("-i", real_data / f"video/hdtf_{name}.mp4")
    ]
    size = "trim=0:3,setpts=PTS-STARTPTS,fps=25,scale=320:320,setsar=1"
    graph = (
        f"[0:v]{size},tpad=stop_mode=clone:stop_duration=3[a];"
        f"[1:v]{size},tpad=start_mode=clone:start_duration=3[b];[a][b]hstack"
    )
    both = run_ffmpeg(*videos, "-filter_complex", graph, "-an", tmp_path / "both.mp4")
    left = run_ffmpeg("-i", both, "-vf", "crop=320:320:0:0", tmp_path / "left.mp4")
    (tmp_path / "a.srt").write_text(
        f"1\n00:00:00,000 --> 00:00:02,900\nAna: {CALM[0]}\n\n"
        f"2\n00:00:03,100 --> 00:00:06,000\nKim: {TORN}\n"
    )
    ana, kim = load(demur.Answer("a", both, tmp_path / "a.srt", speaker="all"), "")
    assert ana.sight.face.x[0] < 320 < kim.sight.face.x[0]
    unseen = demur.analyze(left, transcript=tmp_path / "a.srt", speaker="Kim")
    assert (unseen.face_coverage, "cannot be told" in unseen.warnings[-1]) == (None, True)
