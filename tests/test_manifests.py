import json
from pathlib import Path

import openpyxl
import pytest
from praatio import textgrid

from demur.errors import InputError
from demur.inputs.manifests import read_manifest
from demur.inputs.questions import question_key
from demur.inputs.sources import list_answers
from demur.learning.datasets import load_dataset
from demur.learning.splits import with_splits

EXPECTED = [("007", "Well, maybe.", 1, "4"), ("b", "No; never.", 0, None)]


def summary(path):
    return [(a.id, a.text, a.label, question_key(a.question)) for a in read_manifest(path)]


@pytest.mark.parametrize(
    "content",
    [
        'id,text,label,question\n007,"Well, maybe.",1,4\nb,No; never.,0,\n',
        'ID;Text;Label;Question\r\n007;Well, maybe.;1,0;Q4\r\nb;"No; never.";0;NA\r\n;;;\r\n',
        "\ufeffMy study\n\nid\ttext\tlabel\tquestion\n"
        "007\tWell, maybe.\tTRUE\t4.0\n\nb\tNo; never.\tno\n",
        'sep=,\n"", id , text,label,question\n1,007, "Well, maybe.",yes,4\n2,b,No; never.,0,\n',
        'id,transcript,label,question\n007,"Well, maybe.",1,4\nb,No; never.,0,\n',
    ],
)
def test_delimited_tables_as_people_save_them(content, tmp_path):
    (tmp_path / "m.csv").write_bytes(content.encode())
    assert summary(tmp_path / "m.csv") == EXPECTED


def test_workbooks_and_json_lines(tmp_path):
    rows = [
        ["id", "text", "label", "question"],
        ["007", "Well, maybe.", 1.0, 4],
        ["b", "No; never.", 0, None],
    ]
    book = openpyxl.Workbook()
    book.active.append(["Notes on this study"])
    sheet = book.create_sheet()
    for row in [["Wave 1"], [], *rows]:
        sheet.append(row)
    book.save(tmp_path / "m.xlsx")
    lines = [json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:]]
    (tmp_path / "m.jsonl").write_text("\n\n".join(lines))
    assert summary(tmp_path / "m.xlsx") == summary(tmp_path / "m.jsonl") == EXPECTED


def test_a_bad_row_is_named_and_spares_the_rest(tmp_path):
    (tmp_path / "m.csv").write_text("id,label,text\na,2,x\nb,1,so, unquoted\nc,1,\nd,0,fine\n")
    problems = [answer.problem for answer in read_manifest(tmp_path / "m.csv")]
    assert 'row 2: the label is "2"' in problems[0]
    assert "row 3: has more cells" in problems[1]
    assert problems[2:] == [None, None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,words\na,b\n", "needs a column named media"),
        ("text,Text\na,b\n", "two columns"),
        ('id,text\na,"never closed\nb,lost\n', "quotation mark"),
        ("id,text\n", "no rows"),
    ],
)
def test_ambiguous_tables_are_refused(content, cause, tmp_path):
    (tmp_path / "m.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_manifest(tmp_path / "m.csv")


def test_folders_pair_transcripts_and_ids_stay_distinct(tmp_path):
    for name in ("a/q10.MP4", "a/q2.mp4", "a/q2.srt", "a/._q2.mp4", "a/notes.txt", "b/q2.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    listed = [(a.id, a.transcript and a.transcript.name) for a in list_answers([tmp_path / "a"])]
    assert listed == [("notes.txt", "notes.txt"), ("q2.mp4", "q2.srt"), ("q10.MP4", None)]
    twins = list_answers([tmp_path / "a/q2.mp4", tmp_path / "b/q2.mp4", tmp_path / "b/q2.mp4"])
    assert len({answer.id for answer in twins}) == 3


def test_questions_by_number_or_wording():
    assert question_key(" q04") == question_key("\uff14") == "4"
    assert question_key("BAH: 4") == "bah:4"
    assert question_key("Are you willing to be vaccinated?") == "are you willing to be vaccinated"


def test_segments_from_a_side_table_and_a_textgrid(tmp_path):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("ah", [(1, 2, "yes"), (3, 4, "no")], 0, 6))
    grid.save(str(tmp_path / "c.TextGrid"), "short_textgrid", True)
    (tmp_path / "m.csv").write_text(
        "id,text,label,segments\na,x,1,\nb,x,0,\nc,x,,c.TextGrid\nd,x,1,\n"
    )
    (tmp_path / "m.segments.csv").write_text("ID;Start;End\na;0:01,5;62\n")
    coded = [(a.label, a.segments) for a in load_dataset(tmp_path / "m.csv")]
    assert coded == [(1, ((1.5, 62),)), (0, ()), (1, ((1, 2),)), (1, None)]
    (tmp_path / "m.segments.csv").write_text("id,start,end\nb,1,2\n")
    with pytest.raises(InputError, match="label 0 but also"):
        load_dataset(tmp_path / "m.csv")


def test_splits_never_share_a_participant(tmp_path):
    rows = "".join(f"x,p{row // 3},{row % 2}\n" for row in range(90))
    (tmp_path / "m.csv").write_text("text,participant,label\n" + rows)
    pairs = {(a.participant, a.split) for a in with_splits(load_dataset(tmp_path / "m.csv"))}
    assert len(pairs) == 30
    assert {split for _, split in pairs} == {"train", "val", "test"}
    (tmp_path / "m.csv").write_text(
        "text,participant,label,split\nx,p1,1,Train\nx,p1,0,validation\n"
    )
    with pytest.raises(InputError, match=r"p1 is in more than one split \(train and val\)"):
        load_dataset(tmp_path / "m.csv")


def test_paths_are_relative_to_the_manifest(tmp_path):
    (tmp_path / "m.tsv").write_text("media\nclips\\a b.wav\n")
    assert read_manifest(tmp_path / "m.tsv")[0].media == tmp_path / Path("clips/a b.wav")
