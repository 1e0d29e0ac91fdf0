import io
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import demur
from demur.inputs.audio import audio_tracks
from planted import CALM, TORN, text_study


def test_a_data_frame_lines_up_with_its_results():
    frame = pd.DataFrame(
        {"why": [TORN, None, CALM[0]], "age": [31, 45, 27], "on": pd.to_datetime(["2026"] * 3)},
        index=pd.Index(["x", "y", "z"], name="who"),
    )
    results = demur.analyze(frame, text_column="why", id_column="who")
    answers = results.to_frame()
    assert answers["id"].tolist() == ["x", "y", "z"]
    assert answers["status"].tolist() == ["ok", "abstained", "ok"]
    assert answers["age"].equals(frame["age"].reset_index(drop=True))
    assert json.loads(json.dumps(results[0].to_dict()))["columns"]["on"].startswith("2026")
    assert len(demur.analyze(pd.DataFrame({"text": [TORN, np.nan]}))) == 2


def test_a_list_of_texts(tmp_path, monkeypatch):
    texts = [TORN, ".", None, "N/A", "I go about 2.5"]
    results = demur.analyze(texts)
    assert [r.transcript for r in results] == [TORN, "", "", "", "I go about 2.5"]
    assert results == demur.analyze(text=texts) == demur.analyze(pd.Series(texts))
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text(CALM[0])
    assert [r.status for r in demur.analyze(["a.txt", "gone"])] == ["ok", "error"]
    assert demur.analyze(text=["a.txt", TORN])[0].transcript == "a.txt"
    with pytest.raises(demur.DemurError, match="mixes file names"):
        demur.analyze(["a.txt", TORN])


def test_sound_and_files_in_memory(sample_result):
    samples = next(audio_tracks(demur.SAMPLE, None, None)).read_raw(0, 10**6)
    whole = np.array([samples, samples]) * 32767
    content = demur.SAMPLE.read_bytes()
    sources = [content, io.BytesIO(content), (samples, 16000), (whole.astype(np.int16), 16000)]
    for result in demur.analyze(sources):
        assert (result.duration, result.media) == (sample_result.duration, None)
        assert "late snacks" in result.transcript
    assert demur.analyze(io.StringIO(TORN)).transcript == TORN
    assert demur.analyze(io.BytesIO(b"Q\nI might"), text_column="Q")[0].transcript == "I might"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"source": 5}, "must be a path, bytes"),
        ({"source": {"text": TORN}}, "not dict"),
        ({"source": np.zeros(16000)}, r"\(samples, rate\)"),
        ({"source": (np.zeros((2, 2, 2)), 16000)}, "shape"),
        ({"source": (np.zeros(9), 0)}, "rate must be"),
        ({"source": demur.Answer("a", text=5)}, "text must be a string, not int"),
        ({"text": b"I might"}, "text must be a string"),
        ({"text": [TORN, 5]}, "text 2 must be"),
        ({"text": TORN, "speaker": 1.5}, "speaker must be"),
        ({"text": TORN, "model": 1}, "model must be"),
        ({"text": TORN, "text_column": "Q"}, "need a table"),
    ],
)
def test_a_wrong_call_says_what_is_wanted(arguments, cause):
    with pytest.raises(demur.DemurError, match=cause):
        demur.analyze(**arguments)


def test_a_type_checker_knows_what_comes_back(tmp_path):
    calls = {
        'text="I might"': "Analysis",
        'b"RIFF"': "Analysis",
        "(numpy.zeros(9), 16000)": "Analysis",
        '["a.wav", "b.wav"]': "Results",
        'text=["I might"]': "Results",
        '"export.csv", text_column="Q5"': "Results",
        '"answer.webm"': "Analysis | demur.Results",
    }
    lines = [f"assert_type(demur.analyze({call}), demur.{kind})" for call, kind in calls.items()]
    code = "\n".join(["from typing import assert_type", "import demur, numpy", *lines])
    root = Path(__file__).parents[1]  # whose settings and cache make this quick
    (tmp_path / "user.py").write_text(code)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "user.py"]
    checked = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert checked.returncode == 0, checked.stdout


def test_features_ablate_and_submit(tmp_path):
    study = text_study(tmp_path / "study.csv", people=8)
    assert demur.features(study)["id"].nunique() == 32
    rows = demur.ablate(study, variants={"best": {"threshold": "best"}}, cv=2)
    assert [row["variant"] for row in rows] == ["full", "best"]
    written = demur.submit(study, out=tmp_path / "entry")
    assert re.fullmatch(r"(.+,[01]\n){32}", written[1].read_text())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_analyses_and_ends():
    code = f"""
import os, sys, demur
first = demur.analyze(text={TORN!r})
if not (child := os.fork()):
    sys.exit(demur.analyze(text={TORN!r}) != first)
assert os.waitpid(child, 0)[1] == 0 and demur.analyze(text={TORN!r}) == first
"""
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True) as parent:
        try:
            assert parent.wait(60) == 0
        except subprocess.TimeoutExpired:
            os.killpg(parent.pid, 9)
            raise


def test_a_huge_transcript_is_refused_unread(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(197_000_000)
    started = time.process_time()
    assert demur.analyze(tmp_path / "huge.txt").cause == "limit"
    assert time.process_time() - started < 2
