"""Tables as survey tools export them, the tables that come out, and comparing groups."""

import csv
import json
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import demur
from demur.errors import InputError
from demur.inputs import tables
from demur.inputs.manifests import Layout, read_manifest
from demur.inputs.sources import list_answers
from demur.outputs import groups
from demur.records import Analysis, Cue, Results, Unusable, Word
from demur.tidy import COLUMNS
from planted import CALM, TORN, write_rows

CASES = Path(__file__).parent / "data/tables"


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_qualtrics_export_goes_to_a_comparison(cli, tmp_path):
    columns = ("--text-column", "Q5_TEXT", "--text-column", "q6_text", "--id-column", "ResponseId")
    export = CASES / "qualtrics.csv"
    status, out, err = cli("analyze", export, *columns, "--by=Q2", "--out", tmp_path, "--json")
    results = [json.loads(line) for line in out.splitlines()]
    assert status == 0
    assert [(r["participant"], r["question"]) for r in results] == [
        (f"R_000{n}", question) for n in range(5) for question in ("Q5_TEXT", "Q6_TEXT")
    ]
    assert [r["id"] for r in results if r["reason"] == "no answer"] == [
        "R_0000:Q5_TEXT",
        "R_0001:Q5_TEXT",
    ]
    assert re.search(r"\d+ scored, \d+ abstained \(2 with no answer\), 0 failed, 0 skipped", err)
    assert [row["Q1"] for row in rows_of(tmp_path / "answers.csv")][-1] == "55+"
    compared = rows_of(tmp_path / "groups.csv")
    assert [(row["Q2"], row["answers"]) for row in compared] == [("No", "4"), ("Yes", "6")]
    assert (tmp_path / "groups.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("content", "column", "others"),
    [
        (  # Qualtrics without its third row, as in its workbooks
            "StartDate,ResponseId,Q1\nStart Date,Response ID,Why?\nx,7,I might\n",
            "Q1",
            {"StartDate": "x"},
        ),
        (  # REDCap
            "record_id,redcap_event_name,why,label\n7,baseline_arm_1,I might,red\n",
            "why",
            {"label": "red"},
        ),
        (  # Google Forms
            'id,Timestamp,Other,"Why,\nor why not?",Other\n7,2026/03/01,a,I might,b\n',
            "Why, or why not?",
            {"Other": "a", "Other (2)": "b"},
        ),
        (  # SurveyMonkey
            "Respondent ID,Collector ID,Pets,,Why?\n"
            ",,Cat,Dog,Open-Ended Response\n7,1,,Dog,I might",
            "Why?",
            {"Pets - Cat": "", "Pets - Dog": "Dog"},
        ),
        (
            "Respondent ID,Collector ID,Why?,\n,,Response,Other (please specify)\n7,1,,I might\n",
            "Why? - Other (please specify)",
            {"Why?": ""},
        ),
    ],
)
def test_other_exports(content, column, others, tmp_path):
    (tmp_path / "e.csv").write_text(content)
    (answer,) = read_manifest(tmp_path / "e.csv", Layout((column,)))
    assert (answer.id, answer.text, answer.question, answer.problem) == (
        "7",
        "I might",
        column,
        None,
    )
    assert answer.columns.items() >= others.items()


@pytest.mark.parametrize("layout", [Layout(), Layout(("Q9",)), Layout(("Q5_TEXT",), "who")])
def test_a_missing_column_lists_those_that_there_are(layout):
    with pytest.raises(
        InputError, match=r'Its columns are: "StartDate", "ResponseId", .*"Q7_TEXT"'
    ):
        read_manifest(CASES / "qualtrics.csv", layout)


def test_a_blank_is_no_answer_and_a_typed_answer_is_no_dialogue():
    short = demur.analyze(CASES / "short-answers.csv")
    assert [result.id for result in short if result.reason == "no answer"] == ["c", "d", "e"]
    assert [result.status for result in short] == ["ok", *["abstained"] * 4, "ok"]
    (typed,) = demur.analyze(CASES / "pros-cons.csv")
    assert typed.transcript == "Pros: protects my mom Cons: side effects scare me"
    talk = f"Nurse: How is it going?\nAna: {TORN}"
    assert demur.analyze(text=talk, speaker="Ana").transcript == TORN


def test_no_row_is_swallowed_or_cut_short(tmp_path):
    with pytest.raises(InputError, match="line 2: a quotation mark"):
        read_manifest(CASES / "bare-quote.tsv")
    (tmp_path / "two.tsv").write_text('id\ttext\na\tfine\nb\t"I might\nc\tby 5"\nd\tfine\n')
    with pytest.raises(InputError, match="line 3: a quotation mark"):
        read_manifest(tmp_path / "two.tsv")
    shifted, whole = read_manifest(CASES / "comma-shift.csv")
    assert ("row 2: has more cells" in shifted.problem, whole.problem) == (True, None)


def test_blank_lines_do_not_count_towards_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 200)
    (tmp_path / "m.csv").write_text("text\n" + "I might\n  \n" * 199 + '""\n')
    assert len(read_manifest(tmp_path / "m.csv")) == 200
    (tmp_path / "m.csv").write_text("text\n" + "I might\n\n" * 201)
    with pytest.raises(InputError, match="over the limit"):
        read_manifest(tmp_path / "m.csv")


def test_every_sheet_is_read_or_named(tmp_path):
    book = openpyxl.load_workbook(CASES / "two-sheets.xlsx")
    for row in (["Codebook"], ["text", "what they wrote"], ["age", "years"]):
        (book["notes"] if "notes" in book else book.create_sheet("notes")).append(row)
    book.save(tmp_path / "m.xlsx")
    answers = read_manifest(tmp_path / "m.xlsx")
    assert [(a.id, a.columns["sheet"]) for a in answers] == [("a", "wave 1"), ("b", "wave 2")]
    assert [one.name for one in answers.skipped] == ['m.xlsx, sheet "notes"']


def test_ids_stay_distinct_and_keep_their_results(tmp_path):
    first, again = (demur.analyze(CASES / "same-ids.csv", out=tmp_path) for _ in range(2))
    assert [result.id for result in first] == ["a", "a (3)", "a (2)"]
    assert first == again


def test_words_in_a_transcript_column_are_not_file_names(tmp_path):
    answers = read_manifest(CASES / "transcript-words.csv")
    assert [(bool(a.text), a.transcript) for a in answers] == [(True, None)] * 4
    (tmp_path / "m.csv").write_text("transcript\np 1.txt\np2.srt\np3\n")
    assert [a.transcript.name for a in read_manifest(tmp_path / "m.csv")][::2] == ["p 1.txt", "p3"]


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_every_file_in_a_folder_is_used_or_named(tmp_path, cli):
    for name in ("study/a.txt", "study/b.doc", "study/c.odt", "elsewhere/d.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(TORN)
    (tmp_path / "study/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "study/up").symlink_to(tmp_path)
    listed = list_answers([tmp_path / "study"])
    assert [answer.id for answer in listed] == ["a.txt", "linked/d.txt"]
    assert sorted(Path(one.name).name for one in listed.skipped) == ["b.doc", "c.odt", "up"]
    status, _, err = cli("analyze", tmp_path / "study")
    assert (status, "b.doc: .doc files are not read" in err) == (0, True)
    assert "2 scored, 0 abstained, 0 failed, 3 skipped." in err


def test_the_users_columns_come_through_as_they_were(tmp_path):
    own = {"Zip Code": "007", "change": "-3", "label": "1", "status": "done", "=note": "=1+1"}
    manifest = write_rows(tmp_path / "m.csv", [{"id": "a", "text": f"{CALM[0]}  {TORN}"} | own])
    frame = demur.analyze(manifest, out=tmp_path / "out").to_frame()
    (row,) = rows_of(tmp_path / "out/answers.csv")
    theirs = ["text", "Zip Code", "change", "input_label", "input_status", "=note"]
    assert list(frame) == [*COLUMNS["answers"], *theirs]
    assert list(row.values())[-5:] == ["007", "-3", "1", "done", "'=1+1"]
    assert (row["status"], row["word_count"], list(row)[-1]) == ("ok", "14", "'=note")
    for passage in rows_of(tmp_path / "out/curve.csv"):
        given = row["text"][int(passage["start_char"]) : int(passage["end_char"])]
        assert given.split() == passage["text"].split()
    manifest.write_text(manifest.read_text().replace("007", "008"))
    demur.analyze(manifest, out=tmp_path / "out")
    assert rows_of(tmp_path / "out/answers.csv")[0]["Zip Code"] == "008"


def test_delivery_leaves_out_the_other_speaker_and_is_set_against_the_usual():
    words = (Word("Um", 4.5, 5), Word("I", 6.5, 7), Word("might", 20, 20.5), Word("go", 21, 21.5))
    spoken = Analysis(
        *("a", "abstained"),
        words=words,
        cues=(Cue("voice", "filler", 4.5, 5), Cue("voice", "pause", 5, 6.5)),
        unusable=(Unusable("voice", 0, 4, "talk"), Unusable("voice", 8, 19, "talk")),
        audio_track=1,
        language="en",
        participant="p1",
    )
    others = [replace(spoken, cues=()), replace(spoken, participant="p2")]
    frame = Results([spoken, *others, replace(spoken, audio_track=None)]).to_frame()
    measures = ["speech_rate", "fillers_per_minute", "pause_share", "onset_latency"]
    assert frame.loc[0, measures].tolist() == [30, 10, 0.25, 0.5]
    assert frame["speech_rate_vs_usual"].fillna(0).tolist() == [-5, 5, 0, 0]
    assert frame["speech_rate_vs_usual"].isna().tolist() == [False, False, True, True]
    assert frame.loc[3, measures].isna().all()


def test_groups_count_each_participant_once():
    def result(person, label, arm):
        scores = {"label": label, "share": label / 2, "participant": str(person)}
        return Analysis("a", "ok", columns={"Arm": arm}, **scores)

    once = [result(person, int(person < 5), "x") for person in range(20)]
    nobody = [result(person, 0, None) for person in range(20, 30)]
    single, repeated = (demur.compare(once * n + nobody, "arm") for n in (1, 10))
    assert single["Arm"].tolist() == ["x", "(blank)"]
    assert single.iloc[0, 1:6].tolist() == [20, 20, 20, 5, 0.25]
    assert single.loc[0, "mean_share"] == 0.125
    pd.testing.assert_frame_equal(single.iloc[:, 5:], repeated.iloc[:, 5:])
    assert (single.loc[1, "rate_low"], single.loc[1, "rate_high"] > 0.25) == (0, True)
    with pytest.raises(InputError, match=r'"age" to compare groups by.*"Arm"'):
        demur.compare(once, "age")


@pytest.mark.parametrize("people", [8, 60])
def test_the_intervals_cover_the_truth(people):
    random, covered = np.random.default_rng(0), []
    for _ in range(500):
        own = random.beta(0.6, 1.4, people)  # people differ widely, around 0.3
        labels = [(random.random(random.integers(1, 6)) < p).astype(int).tolist() for p in own]
        _, low, high = groups.mean_with_interval(labels)
        covered.append(low <= 0.3 <= high)
    assert 0.93 < np.mean(covered) < 0.995


def test_every_column_is_documented():
    page = (Path(__file__).parents[1] / "docs/tables.md").read_text("utf-8")
    names = {name for names in (*COLUMNS.values(), groups.COLUMNS) for name in names}
    assert [name for name in names if f"`{name}`" not in page] == []
