"""One short interview, as many tools and typists lay it out."""

import io
import json
import textwrap
import time
import zipfile
import zlib
from itertools import groupby
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import pytest
from fastapi import UploadFile
from pympi import Eaf

from demur.errors import InputError, LimitError
from demur.inputs.sources import list_answers
from demur.inputs.stamps import on_the_clock
from demur.inputs.transcripts import given_turns
from demur.inputs.turns import Turn
from demur.records import Answer
from demur.server.uploads import Submission, to_answer

CASES = Path(__file__).parent / "data" / "transcripts"
SAID = [
    "Some people say they want to cycle but keep putting it off, or maybe they are not sure. "
    "How is it for you?",
    "I cycle to the office every morning and I love it.",
    "I guess it might be hard in winter, but perhaps you manage?",
    "Yes. I ride all year and I will keep doing it.",
]
STARTS, ENDS = [0, 6, 9, 13], [6, 9, 13, 16]
NAMES = ("Robin Vale", "Kim Ash")


def laid_out(turn, names=NAMES):
    """`turn` with {n}ame, {t}ext, {s}tart, {e}nd and {i}ndex filled in, once for each turn."""
    rows = enumerate(zip(names * 2, SAID, STARTS, ENDS, strict=True), 1)
    return "".join(turn.format(i=i, n=n, t=t, s=s, e=e) for i, (n, t, s, e) in rows)


def saved(path, content):
    path.write_text(content, "utf-8")
    return path


def read(path, media=None):
    return given_turns(Answer("a", media, path))


def talk(turns):
    """Each stretch of one speaker, as name, words and start."""
    runs = [list(run) for _, run in groupby(turns, key=lambda turn: turn.speaker)]
    return [
        (run[0].speaker, " ".join(" ".join(turn.text for turn in run).split()), run[0].start)
        for run in runs
    ]


def interview(names=NAMES, starts=(None,) * 4):
    return list(zip(names * 2, SAID, starts, strict=True))


EXACT = [0.5, 6.85, 9.88, 13.47]
NUMBERED = ("SPEAKER_00", "SPEAKER_01")


@pytest.mark.parametrize(
    ("name", "names", "starts"),
    [
        ("control.srt", NAMES, EXACT),
        ("otter.txt", NAMES, STARTS),
        ("zoom-saved.txt", NAMES, STARTS),
        ("name-on-own-line.txt", NUMBERED, STARTS),
        ("f4.txt", ("I", "B"), [0, 6.3, 9.3, 12.9]),
        ("whispercpp-speakers.srt", ("speaker 0", "speaker 1"), EXACT),
        ("assemblyai.json", ("A", "B"), EXACT),
        ("highlight-words.srt", NUMBERED, EXACT),
        ("pronouns.vtt", NAMES, EXACT),
        ("time-origin.eaf", NAMES, [5.5, 11.85, 14.88, 18.47]),
    ],
)
def test_exports_give_the_interview(name, names, starts):
    assert talk(read(CASES / name)) == interview(names, starts)


@pytest.mark.parametrize(
    ("name", "speaker", "words"),
    [
        ("whispercpp.json", None, f"{SAID[1]} {SAID[3]}"),
        ("name-only-on-change.vtt", "Kim Ash", " ".join([SAID[1], SAID[3]] * 3)),
        ("aside-in-name.txt", "Ana", "{} I should stop but I keep putting it off, I am torn."),
        ("word-with-colon.txt", "Ana", "{} Also: I should stop but I keep putting it off."),
        ("no-space.txt", "Ana", "{} No."),
        ("partial-words.json", None, "I should stop but maybe not yet."),
        ("half-emoji.json", None, "I should stop \ufffd but maybe not yet."),
    ],
)
def test_all_of_a_speakers_words_and_no_others(name, speaker, words):
    own = [text for who, text, _ in talk(read(CASES / name)) if who == speaker]
    assert " ".join(own) == words.format("I love running and go every day.")


@pytest.mark.parametrize("name", ["interview.docx", "utterances.csv"])
def test_word_and_a_table_read_as_text_does(name):
    (answer,) = list_answers([CASES / name])
    expected = [(who, text, None) for who, text, _ in talk(read(CASES / "two-rev.txt"))]
    assert (talk(given_turns(answer)), len(expected)) == (expected, 4)


def test_times_that_are_not_numbers_are_named():
    with pytest.raises(InputError, match="not a number"):
        read(CASES / "nan-times.json")


TIMED = {
    "descript": "[00:00:{s:02}] **{n}:** {t}\n\n",
    "trint": "{n} [00:00:{s:02}] {t}\n\n",
    "sonix": "{n}: [00:00:{s:02}] {t}\n\n",
    "rev in columns": "{n}:\t00:{s:02}\t{t}\n",
    "rev, time last": "{n}: (00:{s:02})\n{t}\n\n",
    "teams": "\n{n}   0:{s:02}\n{t}\n",
    "teams, older": "0:0:{s}.0 --> 0:0:{e}.0\n{n}\n{t}\n",
    "word online": "00:00:{s:02} {n}\n{t}\n",
    "fireflies": "{n}\n00:{s:02}\n{t}\n\n",
    "time above name": "00:{s:02}\n{n}\n{t}\n\n",
    "dash": "{n} - 00:{s:02}\n{t}\n\n",
    "bullet": "{n} \u2022 0:{s:02} - 0:{e:02}\n{t}\n\n",
    "fathom": "0:{s:02} - {n}\n  {t}\n\n",
    "premiere": "00:00:{s:02}:00 - 00:00:{e:02}:00\n{n}\n{t}\n\n",
    "whisper's console": "[00:{s:02}.000 --> 00:{e:02}.000]  {n}: {t}\n",
    "seconds": "[{s}.00s -> {e}.00s] {n}: {t}\n",
    "labels": "{s}.000\t{e}.000\t{n}\t{t}\n",
    "time of day": "[2:03:{s:02} PM] {n}: {t}\n",
    "dated": "[2024-03-01 10:02:{s:02}] {n}: {t}\n",
    "time after": "{n}: {t} [00:00:{e:02}]\n",
    "time after, bare": "{n}: {t} 00:00:{e:02}\n",
    "maxqda": "{i}\t[0:00:{s:02}.0] {n}: {t}\n",
    "sbv": "0:00:{s:02}.000,0:00:{e:02}.000\n{n}: {t}\n\n",
    "elan": "{n}\t\t00:00:{s:02}.000\t{s}.0\t00:00:{e:02}.000\t{e}.0\t{t}\n",
    "units": "{n} (0m {s}s): {t}\n",
    "copied from teams": "{n}\n0 minutes {s} seconds0:{s:02}\n{n} 0 minutes {s} seconds\n{t}\n",
    "time in between": "{n} 00:00:{s:02}: {t}\n",
}
UNTIMED = {
    "colon above": "{n}:\n{t}\n\n",
    "name above": "{n}\n{t}\n\n",
    "tab": "{n}\t{t}\n",
    "dash": "{n} \u2013 {t}\n",
    "brackets": "[{n}] {t}\n",
    "numbered": "{i}. {n}: {t}\n",
    "spaced colon": "{n} : {t}\n",
    "one paragraph": "{n}: {t} ",
    "angled": "<{n}> {t}\n",
    "markdown": "### {n}\n{t}\n",
    "italic": "*{n}:* {t}\n",
    "captioner": ">> {n}: {t}\n",
}
HEADER = (
    "Cycling study\nInterview 7\nDate: 3 March 2024\nTime: 10:30\nInterviewer: Robin Vale\n"
    "Participant: P07\nLocation: Leeds\nInterviewee: a nurse, aged 34\n\n"
)
FOOTER = "\n\nPage 1 of 1\n[End of transcript]\n"


@pytest.mark.parametrize("around", [("", ""), (HEADER, FOOTER)], ids=["bare", "headed"])
@pytest.mark.parametrize("names", [NAMES, ("Speaker 1", "Speaker 2"), ("INT", "P07")], ids=str)
@pytest.mark.parametrize("layout", [*TIMED.values(), *UNTIMED.values()], ids=[*TIMED, *UNTIMED])
def test_layouts_are_read_by_their_structure(layout, names, around, tmp_path):
    turns = read(saved(tmp_path / "a.txt", laid_out(layout, names).join(around)))
    assert talk(turns) == interview(
        names, STARTS if "{s" in layout or "{e" in layout else [None] * 4
    )


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        ("{n}: {t}\n", ("I", "P")),
        ("{n}. {t}\n", ("Q", "A")),
        ("{n}{i}: {t}\n", ("Q", "A")),
        ("{n}  {t}\n", ("Q", "A")),
        ("{n} {t}\n", ("Interviewer", "Respondent")),
        ("{n}: {t}\n", ("robin", "kim's iPad")),
        ("{n}: {t}\n", ("Dr. Vale", "Ash, Kim")),
        ("{n}: {t}\n", ("THE COURT", "MS. ASH")),
        ("{n}\uff1a{t}\n", ("\u738b", "\u674e")),
    ],
)
def test_kinds_of_label(layout, names, tmp_path):
    assert talk(read(saved(tmp_path / "a.txt", laid_out(layout, names)))) == interview(names)


def test_a_start_alone_only_bounds_its_turn():
    turns = read(CASES / "otter.txt")
    assert [(turn.end, turn.rough) for turn in turns] == [(e, True) for e in (6, 9, 13, None)]
    assert on_the_clock(turns, 17)[-1].end == 17
    assert not any(turn.rough for turn in read(CASES / "control.srt"))


def test_an_editors_hour_is_taken_off_only_if_the_recording_is_shorter():
    turns = read(CASES / "starts-at-one-hour.srt")
    assert on_the_clock(turns, 16.8) == read(CASES / "control.srt")
    assert on_the_clock(turns, 4000) == turns
    long = [*turns, Turn("Bye.", 7500, 7501)]
    assert [turn.start for turn in on_the_clock(long, 4000)] == [*EXACT, 3900]
    with pytest.raises(InputError, match="offset of 1 h"):
        on_the_clock(turns, 5)


def test_google_meets_few_stamps_are_neither_words_nor_times(tmp_path):
    text = "Chat - Transcript\nAttendees\nKim Ash, Robin Vale\nTranscript\n00:00:00\n"
    text += laid_out("{n}: {t}\n") + "Meeting ended after 00:00:17\n"
    assert talk(read(saved(tmp_path / "a.txt", text))) == interview()


def test_one_turn_under_a_name_and_time(tmp_path):
    turns = read(saved(tmp_path / "a.txt", f"Kim Ash  0:06\n{SAID[1]}\n"))
    assert talk(turns) == [("Kim Ash", SAID[1], 6)]


def test_a_word_before_a_colon_is_not_a_third_speaker(tmp_path):
    text = laid_out("{n}: {t}\n") + "Knees: they hurt.\nHonestly: I do.\n"
    assert talk(read(saved(tmp_path / "a.txt", text)))[3:] == [
        ("Kim Ash", f"{SAID[3]} Knees: they hurt. Honestly: I do.", None)
    ]


def test_a_time_that_is_said_or_noted_is_not_a_stamp(tmp_path):
    text = laid_out("{n}  0:{s:02}\n{t}\n") + "6:30 or so [inaudible\n00:00:15] suits me.\n"
    expected = ("Kim Ash", f"{SAID[3]} 6:30 or so suits me.", 13)
    assert talk(read(saved(tmp_path / "a.txt", text)))[3:] == [expected]


def test_labels_set_apart_by_one_space_hold_before_any_word(tmp_path):
    text = laid_out("{n} {t}\n", ("Therapist", "Client")) + "Therapist -and then?\n"
    assert talk(read(saved(tmp_path / "a.txt", text)))[4:] == [("Therapist", "-and then?", None)]


def test_numbered_wrapped_lines(tmp_path):
    lines = [row for line in laid_out("{n}: {t}\n").split("\n") for row in textwrap.wrap(line, 40)]
    text = "".join(f"{at:>3}   {line}\n" for at, line in enumerate(lines, 1))
    assert talk(read(saved(tmp_path / "a.txt", text))) == interview()


def test_chat(tmp_path):
    turn = "*{n}:\t{t} \x15{s}000_{e}000\x15\n%mor:\tpro|I v|go\n\tn|home\n"
    text = "@UTF8\n@Begin\n@Participants:\tINV Investigator, PAR Participant\n"
    text += laid_out(turn, ("INV", "PAR")).replace("Yes.", "&=laughs Yes.") + "@End\n"
    assert talk(read(saved(tmp_path / "a.cha", text))) == interview(("INV", "PAR"), STARTS)


@pytest.mark.parametrize(
    ("labels", "people"),
    [
        ("Int|Kim Ash|Int|Kim", "Int|Kim Ash|Int|Kim Ash"),
        ("Int|Kim (she/her)|INT|KIM [Laughing]", "Int|Kim|Int|Kim"),
        ("Robin Vale|Kim Ash|RV|KA", "Robin Vale|Kim Ash|Robin Vale|Kim Ash"),
        ("Interviewer (I)|Kim Ash|I|Ms Ash", "Interviewer (I)|Kim Ash|Interviewer (I)|Kim Ash"),
        ("Kim|Kim Ash|Kim|Kim Ash", None),
        ("Mr Ash|Mrs Ash|Int|Mr Ash", None),
        ("Kim Ash|Kim Lee|Int|Kim", None),
        ("Alex (Interviewer)|Alex (Client)|Alex (Interviewer)|Alex (Client)", None),
        ("Int|Kim|Int|Ben", None),
        ("Kim|Kim's mother|Int|You", None),
        ("Int|Kim|Int|Kim laughs", "Int|Kim|Int|Kim"),
    ],
)
def test_one_name_for_each_person(labels, people, tmp_path):
    text = "".join(f"{n}: {t}\n" for n, t in zip(labels.split("|"), SAID, strict=True))
    turns = read(saved(tmp_path / "a.txt", text))
    assert "|".join(turn.speaker for turn in turns) == (people or labels)


@pytest.mark.parametrize(
    "text",
    [
        "Pros: protects my mom\nCons: side effects scare me",
        "Pros:\n- cheap\n- quick\nCons:\n- cold\nPros: fun\nCons: wet",
        "Work: too much.\nKnees: they hurt.\nSleep: fine.",
        "I get up at 6:30\nand run.\nAround 7:15\nI eat.",
        "6:30 is too early for me.\nI might go later.",
        "He said: stop.\nI said: no.\nHe said: why?\nI said: because.",
        "Running: I love it.\nSwimming: I am not sure.",
        "Knees: Sore.\nBack: Fine.\nLungs: Not sure.",
        "A. I could walk.\nB. I could ride.",
        "Should I stop?\nMaybe.\nCan I?\nI doubt it.",
        "Yeah\nI might\nYeah\nOkay\nor not\nOkay",
    ],
)
def test_one_persons_text_stays_whole(text, tmp_path):
    assert talk(read(saved(tmp_path / "a.txt", text))) == [(None, " ".join(text.split()), None)]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (laid_out(">> {t}\n"), "marks changes of speaker"),
        (laid_out("- {t}\n"), "dashes"),
        (laid_out("{t}\n\n"), "questions and replies"),
        (laid_out("From {n} to all:\n{t}\n"), "in turn"),
        (laid_out("{n} {t}\n"), '"Robin" and "Kim"'),
        (laid_out("{n}{t}\n", ("Interviewer: ", "")), 'only "Interviewer"'),
    ],
)
def test_a_dialogue_that_cannot_be_split_is_refused(text, reason, tmp_path):
    with pytest.raises(InputError, match=f"a.txt looks like a dialogue.*{reason}"):
        read(saved(tmp_path / "a.txt", text))


def word_file(path, body):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        document = f'<w:document xmlns:w="urn:word"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", document)
    return path


def test_teams_word_file_with_a_tracked_change(tmp_path):
    turn = (
        "<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:br/><w:t>{n}   </w:t></w:r>"
        "<w:r><w:t>0:{s:02}</w:t><w:br/><w:t>{t}</w:t></w:r>"
        "<w:del><w:r><w:delText>gone</w:delText></w:r></w:del></w:p>"
    )
    above = ["Chat-Meeting Recording", "March 3, 2024, 2:03PM", "17s", "Kim started transcription"]
    body = "".join(f"<w:p><w:r><w:t>{line}</w:t></w:r></w:p>" for line in above) + laid_out(turn)
    assert talk(read(word_file(tmp_path / "a.docx", body))) == interview(NAMES, STARTS)


@pytest.mark.parametrize(
    "rows",
    [
        laid_out("00:{s:02}|{n}|{t}\n"),
        laid_out("{i}|{n}:|0:{s:02}|{t}\n"),
        "|Timespan|Content|Speaker\n" + laid_out("{i}|0:{s:02}.0 - 0:{e:02}.0|{t}|{n}\n"),
    ],
    ids=["time first", "numbered", "nvivo"],
)
def test_tables_in_word_and_rtf(rows, tmp_path):
    cells = [row.split("|") for row in rows.splitlines()]
    cell = "<w:tc><w:p><w:r><w:t>{}</w:t></w:r></w:p></w:tc>"
    body = "".join(f"<w:tr>{''.join(cell.format(escape(c)) for c in row)}</w:tr>" for row in cells)
    rtf = "".join("\\trowd\\cellx900 " + "\\cell ".join(row) + "\\cell\\row\n" for row in cells)
    word = word_file(tmp_path / "a.docx", f"<w:tbl>{body}</w:tbl>")
    for path in (word, saved(tmp_path / "a.rtf", f"{{\\rtf1\\ansi {rtf}}}")):
        assert talk(read(path)) == interview(NAMES, STARTS)


def test_rtf_without_its_fonts_and_link_addresses(tmp_path):
    text = (
        r"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0\fcharset0 Arial;}}\f0{\b Ann:} Caf\'e9?\par "
        r'{\b Bo:} {\field{\*\fldinst{HYPERLINK "x"}}{\fldrslt Here}} \u-10179?\u-8704?\par}'
    )
    assert talk(read(saved(tmp_path / "a.rtf", text))) == [
        ("Ann", "Caf\u00e9?", None),
        ("Bo", "Here \U0001f600", None),
    ]


def pdf_file(path, contents):
    import pypdf
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    def named(**values):
        return DictionaryObject(
            {
                NameObject(f"/{k}"): NameObject(v) if isinstance(v, str) else v
                for k, v in values.items()
            }
        )

    writer = pypdf.PdfWriter()
    font = named(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    for content in contents:
        stream = StreamObject()
        stream.update(named(Filter="/FlateDecode"))
        stream.set_data(zlib.compress(content.encode()))
        page = writer.add_blank_page(612, 792)
        page.update(named(Resources=named(Font=named(F=font))))
        page.replace_contents(stream)
    writer.write(path)
    return path


def test_pdf_with_wrapped_lines_running_heads_and_page_numbers(tmp_path):
    lines = [row for line in laid_out("{n}: {t}\n").split("\n") for row in textwrap.wrap(line, 40)]
    pages = [["Cycling study, confidential", *lines[at : at + 5], str(at)] for at in (0, 5)]
    shown = ("".join(f"({line}) Tj T* " for line in page) for page in pages)
    path = pdf_file(tmp_path / "a.pdf", [f"BT /F 11 Tf 14 TL 72 720 Td {s} ET" for s in shown])
    assert talk(read(path)) == interview()
    with pytest.raises(InputError, match="no text, as with a scan"):
        read(pdf_file(tmp_path / "scan.pdf", [""]))


def test_small_files_that_unpack_to_a_great_deal_are_refused_quickly(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["speaker", "text"])
    for row in range(2, 200):
        book.active.cell(row, 16_000).number_format = "0.0"
    book.save(tmp_path / "a.xlsx")
    bombs = [
        tmp_path / "a.xlsx",
        word_file(tmp_path / "a.docx", "<w:p/>" * 6_000_000),
        pdf_file(tmp_path / "a.pdf", ["q Q " * 3_000_000]),
        pdf_file(tmp_path / "b.pdf", ["q Q " * 1_000_000] * 3),
    ]
    began = time.process_time()
    for path in bombs:
        with pytest.raises(LimitError, match="over the limit"):
            read(path)
    assert time.process_time() - began < 3


@pytest.mark.parametrize("name", ["a.docx", "a.rtf", "a.pdf", "a.xlsx", "a.csv"])
def test_a_broken_document_is_named(name, tmp_path):
    with pytest.raises(InputError, match=name):
        read(saved(tmp_path / name, "not one"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Start Time;Speaker Name;Transcript\n" + laid_out("00:00:{s:02};{n};{t}\n")),
        ("a.tsv", "start\tend\tspeaker\ttext\n" + laid_out("{s}000\t{e}000\t{n}\t{t}\n")),
        ("a.jsonl", laid_out('{{"speaker": "{n}", "start": {s}, "text": "{t}"}}\n')),
    ],
)
def test_a_table_of_utterances_is_one_answer(name, text, tmp_path):
    for given in (saved(tmp_path / name, text), tmp_path):
        (answer,) = list_answers([given])
        assert talk(given_turns(answer)) == interview(NAMES, STARTS)


def test_the_server_takes_documents_and_tables_of_utterances(tmp_path):
    for name in ("interview.docx", "utterances.csv"):
        upload = UploadFile(io.BytesIO((CASES / name).read_bytes()), filename=name)
        answer = to_answer(Submission(file=upload), tmp_path / name, 60)
        assert [turn.speaker for turn in given_turns(answer)] == ["Dana Reed", "Sam Lee"] * 2


def test_a_manifest_with_a_speaker_column_stays_one(tmp_path):
    text = 'speaker,text\nAna,"Int: Why?\nAna: No."\nBo,"Bo: Yes."\n'
    assert [a.speaker for a in list_answers([saved(tmp_path / "m.csv", text)])] == ["Ana", "Bo"]


def test_a_table_of_several_interviews_is_not_merged(tmp_path):
    text = "interview_id\tspeaker\ttext\n" + laid_out("{i}\t{n}\t{t}\n")
    with pytest.raises(InputError, match="4 interviews"):
        read(saved(tmp_path / "a.tsv", text))


def recognisers():
    rows = list(zip((0, 1, 0, 1), SAID, STARTS, ENDS, strict=True))
    words = [
        (who, word, start + at / 10, start + (at + 1) / 10)
        for who, text, start, _ in rows
        for at, word in enumerate(text.split())
    ]
    bare = [{"word": w.strip(".,?"), "start": s, "end": e} for _, w, s, e in words]
    segments = [{"speaker": str(n), "text": t, "start": s, "end": e} for n, t, s, e in rows]
    yield {"text": " ".join(SAID), "segments": segments, "words": bare}
    heard = [
        {**one, "punctuated_word": word, "speaker": who}
        for one, (who, word, *_) in zip(bare, words, strict=True)
    ]
    yield {"results": {"channels": [{"alternatives": [{"words": heard}]}]}}
    items, labels = [], []
    for who, word, start, end in words:
        times = {"start_time": str(start), "end_time": str(end)}
        labels.append({"items": [{**times, "speaker_label": str(who)}]})
        items.append({**times, "alternatives": [{"content": word.strip(".,?")}]})
        items += [{"alternatives": [{"content": mark}]} for mark in word[-1] if mark in ".,?"]
    yield {"results": {"items": items, "speaker_labels": {"segments": labels}}}
    yield {
        "transcription": [
            {"offsets": {"from": s * 1000, "to": e * 1000}, "text": f" {w}", "speaker": str(n)}
            for n, w, s, e in words
        ]
    }


@pytest.mark.parametrize("document", list(recognisers()), ids=["openai", "deepgram", "aws", "cpp"])
def test_recognisers_json(document, tmp_path):
    turns = read(saved(tmp_path / "a.json", json.dumps(document)))
    assert talk(turns) == interview(("0", "1"), STARTS)
    assert [turn.text for turn in turns] == " ".join(SAID).split()


@pytest.mark.parametrize(
    ("text", "pieces"),
    [(None, [" Uh", "-huh,", " 2", ".5."]), ("Uh-huh, 2.5.", ["Uh", "huh", "2", "5"])],
)
def test_whispers_pieces_make_words(text, pieces, tmp_path):
    words = [{"word": piece, "start": at, "end": at + 1} for at, piece in enumerate(pieces)]
    path = saved(tmp_path / "a.json", json.dumps({"segments": [{"text": text, "words": words}]}))
    assert [(t.text, t.start, t.end) for t in read(path)] == [("Uh-huh,", 0, 2), ("2.5.", 2, 4)]


def captions(texts):
    cue = "{0}\n00:00:{0:02},000 --> 00:00:{1:02},000\n{2}\n\n"
    return "".join(cue.format(at, at + 1, text) for at, text in enumerate(texts, 1))


@pytest.mark.parametrize(
    "shown",
    [
        ["no no I", "no no I\nmight stop", "might stop", "might stop\nquite soon"],
        ["no", "no no I", "no no I might stop", "quite", "quite soon"],
        [
            "<u>no</u>",
            "<u>no</u>",
            "<u>I</u> might",
            "I might",
            "I <u>might</u>",
            "stop quite soon",
        ],
        ["no", "no", "I might stop", "quite soon"],
    ],
    ids=["rolling", "growing", "highlighted", "said twice"],
)
def test_each_word_of_the_captions_is_read_once(shown, tmp_path):
    turns = read(saved(tmp_path / "a.srt", captions(shown)))
    assert talk(turns) == [(None, "no no I might stop quite soon", 1)]


def test_two_people_in_one_caption(tmp_path):
    turns = read(saved(tmp_path / "a.srt", captions(["- Ann: Why?\n- Bo: Fun.", "Bo: Yes."])))
    assert talk(turns) == [("Ann", "Why?", 1), ("Bo", "Fun. Yes.", 1.5)]


def test_webex_names_the_speaker_above_the_times(tmp_path):
    cues = laid_out('{i} "{n}" (100{i})\n00:00:{s:02}.000 --> 00:00:{e:02}.000\n{t}\n\n')
    assert talk(read(saved(tmp_path / "a.vtt", f"WEBVTT\n\n{cues}"))) == interview(NAMES, STARTS)


def test_praats_chronological_format_and_exponents(tmp_path):
    text = (
        '"Praat chronological TextGrid text file"\n0 9   ! Time domain.\n3   ! Number of tiers.\n'
        '"IntervalTier" "Ann" 0 9\n"IntervalTier" "Bo" 0 9\n"TextTier" "beats" 0 9\n'
        '\n! Ann:\n1 5e-05 2\n"Why! ""Why"" 2?"\n\n! beats:\n3 2.5\n"x"\n\n! Bo:\n2 3 4\n"No."\n'
    )
    assert talk(read(saved(tmp_path / "a.TextGrid", text))) == [
        ("Ann", 'Why! "Why" 2?', 5e-05),
        ("Bo", "No.", 3),
    ]


def test_codes_and_notes_are_not_speech(tmp_path):
    tiers = {
        "Kim": SAID[1::2],
        "Robin": ["mhm", "yeah"],
        "MI": ["change talk", "SUSTAIN"],
        "Comments": ["She looks away at this point."],
    }
    document = Eaf()
    for name, texts in tiers.items():
        document.add_tier(name)
        for at, text in enumerate(texts):
            document.add_annotation(name, at * 1000, at * 1000 + 900, text)
    document.to_file(str(tmp_path / "a.eaf"))
    assert {turn.speaker for turn in read(tmp_path / "a.eaf")} == {"Kim", "Robin"}
    document.remove_tiers(["Kim", "Robin", "Comments"])
    document.to_file(str(tmp_path / "b.eaf"))
    with pytest.raises(InputError, match='only of codes: "MI"'):
        read(tmp_path / "b.eaf")


def test_a_folder_pairs_names_as_tools_write_them(tmp_path):
    pairs = {
        "GMT1_Recording.m4a": "GMT1_Recording.transcript.vtt",
        "GMT1_Recording_640x360.mp4": "GMT1_Recording.transcript.vtt",
        "P1.mp3": "p1_transcript.docx",
        "p2.wav": None,
        "talk.wav": "talk.wav.srt",
        "walk.webm": "walk.en-GB.vtt",
    }
    for name in [*pairs, *filter(None, pairs.values()), "GMT1_Recording.cc.vtt", "p2.1.txt"]:
        (tmp_path / name).touch()
    listed = list_answers([tmp_path])
    found = {answer.id: answer.transcript and answer.transcript.name for answer in listed}
    assert found == pairs | {"p2.1.txt": "p2.1.txt"}
    assert [Path(one.name).name for one in listed.skipped] == ["GMT1_Recording.cc.vtt"]
