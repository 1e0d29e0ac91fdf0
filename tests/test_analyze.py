import csv
import json
import os
import shutil
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

import demur
from demur.inputs.audio import audio_tracks
from demur.models.store import DATA
from planted import CALM, TORN, write_rows, write_wav


def test_the_json_object(cli):
    status, out, _ = cli("analyze", "--sample", "--json")
    result = json.loads(out)
    assert (status, result["status"], result["label"], result["used"]) == (0, "ok", 1, ["language"])
    assert set(result) >= {
        *("id", "reason", "probability", "threshold", "duration", "language", "transcript"),
        *("words", "moments", "cues", "warnings"),
    }
    assert {cue["kind"] for cue in result["cues"]} >= {"pause", "filler", "hedge", "contrast"}
    timed = [*result["words"], *result["moments"], *result["cues"]]
    assert all(0 <= item["start"] < item["end"] <= result["duration"] for item in timed)
    assert demur.Analysis.from_dict(result).to_dict() == result


def test_the_readme_shows_the_real_output(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    readme = (DATA.parents[2] / "README.md").read_text("utf-8")
    lines = cli("analyze", "--sample")[1].splitlines()
    # Digits are left out: the last ones can differ between processors.
    shape = str.maketrans("", "", "0123456789 ")
    assert [line for line in lines if line.translate(shape) not in readme.translate(shape)] == []


def test_text_stays_text(cli, tmp_path):
    text = "=cmd() I might \x1b[2J stop [/bold] soon"
    status, out, _ = cli("analyze", "--text", text, "--out", tmp_path)
    assert status == 0
    assert "\x1b" not in out
    (row,) = csv.DictReader((tmp_path / "answers.csv").open(encoding="utf-8"))
    assert row["transcript"].startswith("'=cmd()")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "no words"),
        ("Um, mm-hmm.", "too short"),
        ("Je ne sais pas trop quoi en penser.", '"fr"'),
    ],
)
def test_an_abstention_is_not_a_failure(text, reason, cli):
    status, out, _ = cli("analyze", "--text", text, "--json")
    assert (status, json.loads(out)["status"], json.loads(out)["probability"]) == (
        0,
        "abstained",
        None,
    )
    assert reason in json.loads(out)["reason"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "nothing to analyse"),
        (["--text", "a b", "--model", "nowhere"], 'no model at "nowhere"'),
        (["--text", "a b", "--set", "text_layers=3"], "was fixed when the model was trained"),
        (["--text", "a b", "--set", "transcribr=x"], 'did you mean "transcriber"'),
    ],
)
def test_a_wrong_call_gets_one_clear_line(arguments, cause, cli):
    status, out, err = cli("analyze", *arguments)
    assert (status, out) == (1, "")
    assert cause in err


def test_results_become_data_frames(tmp_path):
    manifest = write_rows(
        tmp_path / "m.csv", [{"id": "a", "text": TORN}, {"id": "b", "text": "Hm"}]
    )
    results = demur.analyze(manifest)
    answers = results.to_frame()
    assert answers["status"].tolist() == ["ok", "abstained"]
    assert str(answers["label"].dtype) == "Int64"
    assert "contrast" in results.to_frame("cues")["kind"].tolist()
    assert results[1].to_frame("moments").empty


def test_text_needs_neither_pytorch_nor_audio_libraries_and_sends_no_telemetry():
    demur.analyze(text=TORN)
    code = (
        "import os, sys, demur; assert demur.analyze(text='I might stop').status == 'ok';"
        "print(os.environ['ORT_DISABLE_TELEMETRY'],"
        "*{'torch', 'transformers', 'av', 'pandas', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "1"


def test_download_is_enough_to_work_offline(cli, monkeypatch, tmp_path):
    assert cli("download")[0] == 0
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    command = [sys.executable, "-m", "demur", "analyze", "--sample"]
    assert "A/H likely" in subprocess.check_output(command, text=True)


def test_a_model_from_a_newer_release_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"format_version": 99}')
    with pytest.raises(demur.DemurError, match="newer Demur"):
        demur.load(tmp_path)


def assert_parts_cover_the_words(result):
    bounds = [(part.first_word, part.last_word) for part in result.parts]
    assert (bounds[0][0], bounds[-1][1]) == (0, len(result.words) - 1)
    assert all(before[1] + 1 == after[0] for before, after in pairwise(bounds))
    assert max(last - first for first, last in bounds) < 120
    for moment in result.moments:
        assert result.words[moment.first_word].text == moment.text.split()[0]


def test_an_interview_is_split_at_the_participants_turns(tmp_path):
    calm = " ".join(CALM)
    turns = [("Are you torn about it, do you think?", TORN if n == 7 else calm) for n in range(20)]
    lines = "".join(
        f"Nurse: {question}\nPatient: {answer}\nNurse: Mm.\nPatient: So.\n"
        for question, answer in turns
    )
    (tmp_path / "a.txt").write_text(lines)
    result = demur.analyze(tmp_path / "a.txt", speaker="patient")
    assert [part.label for part in result.parts] == [n == 7 for n in range(20)]
    assert (result.label, "torn" in result.transcript) == (1, False)
    assert_parts_cover_the_words(result)


def test_a_long_recording_is_split_and_loses_no_speech(tmp_path):
    sample = next(audio_tracks(demur.SAMPLE, None, None)).read(0, 20) * 0.5
    result = demur.analyze(write_wav(tmp_path / "long.wav", np.tile(sample, 11)))
    assert result.transcript.count("snacks") == 11
    assert len(result.parts) > 1
    assert result.probability == max(part.probability for part in result.parts)
    assert_parts_cover_the_words(result)


@pytest.mark.parametrize(
    ("name", "speaker"), [("zoom.vtt", "Andrew"), ("primock57_patient.TextGrid", None)]
)
def test_real_long_transcripts(name, speaker, real_data):
    result = demur.analyze(real_data / "transcripts" / name, speaker=speaker)
    assert len(result.parts) > 5
    assert_parts_cover_the_words(result)


def test_a_narrow_locale_loses_no_result(tmp_path):
    shutil.copy(demur.SAMPLE, tmp_path / "caf\u00e9.flac")
    (tmp_path / "b.txt").write_text("I might give up the cr\u00eapes, I suppose.", "utf-8")
    narrow = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "demur", "analyze", tmp_path, "--out", tmp_path / "out"]
    done = subprocess.run(command, env=narrow, capture_output=True, check=True)
    assert done.stdout.count(b"A/H likely") == 2
    assert "cr\u00eapes" in (tmp_path / "out/answers.csv").read_text("utf-8")


def test_an_error_says_what_kind_it_is(tmp_path):
    answers = [demur.Answer("a", text="word " * 300_000), demur.Answer("b", tmp_path / "none.wav")]
    assert [result.cause for result in demur.analyze(answers)] == ["limit", "unreadable"]
