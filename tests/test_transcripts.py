import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid
from pympi import Eaf

from demur.errors import InputError
from demur.inputs.transcript_json import turns_from_chunks
from demur.inputs.transcripts import given_turns
from demur.inputs.turns import split_words
from demur.records import Answer
from demur.signals.loading import load

TURNS = [(1.0, 2.5, "Ann", "How is it going?"), (3.0, 5.25, "Bo Li", "Café food, I guess.")]


def own_turns(answer):
    (clip,) = load(answer, "")
    return [turn for turn in given_turns(answer) if turn.speaker == clip.speaker]


def write(kind, path):
    if kind == "TextGrid":
        grid = textgrid.Textgrid()
        for start, end, name, text in TURNS:
            grid.addTier(textgrid.IntervalTier(name, [(start, end, text)], 0, 6))
        grid.addTier(textgrid.IntervalTier("A/H", [(3, 5, "1")], 0, 6))
        grid.save(str(path), "long_textgrid", True)
    elif kind == "eaf":
        document = Eaf()
        for start, end, name, text in TURNS:
            document.add_tier(name)
            document.add_annotation(name, int(start * 1000), int(end * 1000), text)
        document.to_file(str(path))
    else:
        cues = [(f"00:00:{s:06.3f} --> 00:00:{e:06.3f}", name, text) for s, e, name, text in TURNS]
        segments = [dict(zip(("start", "end", "speaker", "text"), t, strict=True)) for t in TURNS]
        content = {
            "vtt": "WEBVTT\n\n" + "".join(f"{at}\n<v {n}>{t}</v>\n\n" for at, n, t in cues),
            "srt": "".join(f"1\n{at.replace('.', ',')}\n[{n}]: {t}\n\n" for at, n, t in cues),
            "json": json.dumps({"segments": segments}),
        }
        path.write_text(content[kind], "utf-8")
    return path


@pytest.mark.parametrize("kind", ["vtt", "srt", "json", "TextGrid", "eaf"])
def test_every_format_gives_the_participants_turn(kind, tmp_path):
    path = write(kind, tmp_path / f"talk.{kind}")
    assert [
        (t.start, t.end, t.text) for t in own_turns(Answer("a", transcript=path, speaker="bo"))
    ] == [(3, 5.25, TURNS[1][3])]
    assert load(Answer("a", transcript=path, speaker="bo"), "")[0].others == [(1, 2.5)]
    with pytest.raises(InputError, match=r'2 speakers: "Ann" .*; "Bo Li"'):
        own_turns(Answer("a", transcript=path))
    with pytest.raises(InputError, match="not a speaker"):
        own_turns(Answer("a", transcript=path, speaker="Cy"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_plain_text_as_editors_save_it(encoding, tmp_path):
    text = (
        "Interviewer: Why?\r\n\r\nP1: Caf\u00e9s \u2013 I don\u2019t know.\r\nThe thing is: no.\r\n"
    )
    (tmp_path / "a.TXT").write_bytes(text.encode(encoding))
    turns = own_turns(Answer("a", transcript=tmp_path / "a.TXT", speaker="p1"))
    assert [t.text for t in turns] == [
        "Caf\u00e9s \u2013 I don\u2019t know.",
        "The thing is: no.",
    ]


def test_subtitles_with_stray_spaces_and_markup(tmp_path):
    (tmp_path / "a.srt").write_text(
        "1 \n00:00:01,000 --> 00:00:02,000 \n<i>Fish</i> &amp; chips \n"
    )
    assert own_turns(Answer("a", transcript=tmp_path / "a.srt"))[0].text == "Fish & chips"


CAPTIONS = (
    "1\n00:00:01.000 --> 00:00:02.000\nInterviewer: Why not?\n\n"
    "2\n00:00:03.000 --> 00:00:04.000\nP1: I might\nstop soon\n\n"
    "3\n00:00:05.000 --> 00:00:06.000\nP1: or not\n"
)
HEADERS = pytest.mark.parametrize(("name", "header"), [("a.srt", ""), ("a.vtt", "WEBVTT\n\n")])


@HEADERS
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (".000", ",000"),
        ("04.000\n", "04.000\n \n"),
        ("might\n", "might\n\n"),
        ("\n", "\n\n"),
        ("03.000 --> ", "03.000 -> "),
        (" --> ", "-->"),
        ("\nP1:", "\n>> P1:"),
        ("\nP1:", "\n&gt;&gt; P1:"),
        ("soon", "soon<UNIN/>"),
        ("or not\n", "or not\n\n4\n00:00:07.000 --> 00:00:08.000\n"),
    ],
)
def test_edited_captions_read_as_clean_ones(name, header, old, new, tmp_path):
    (tmp_path / name).write_text(header + CAPTIONS.replace(old, new))
    turns = own_turns(Answer("a", transcript=tmp_path / name, speaker="P1"))
    assert [(turn.text, turn.start, turn.end) for turn in turns] == [
        ("I might\nstop soon", 3, 4),
        ("or not", 5, 6),
    ]


def test_a_name_is_one_speaker_however_it_is_spaced(tmp_path):
    (tmp_path / "a.vtt").write_text(
        "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ann Lee>I might\n\n"
        "00:03.000 --> 00:04.000\n<v Ann&nbsp;Lee>stop soon\n"
    )
    turns = own_turns(Answer("a", transcript=tmp_path / "a.vtt", speaker="Ann Lee"))
    assert [turn.text for turn in turns] == ["I might", "stop soon"]


@HEADERS
def test_a_caption_with_broken_times_is_not_dropped_silently(name, header, tmp_path):
    (tmp_path / name).write_text(header + CAPTIONS.replace("00:00:04.000", "later"))
    with pytest.raises(InputError, match="later"):
        own_turns(Answer("a", transcript=tmp_path / name, speaker="P1"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_short_text_is_not_mistaken_for_another_encoding(encoding, tmp_path):
    (tmp_path / "a.txt").write_bytes("I \u00a35".encode(encoding))
    assert own_turns(Answer("a", transcript=tmp_path / "a.txt"))[0].text == "I \u00a35"


def test_scrolling_captions_are_not_read_twice(tmp_path):
    (tmp_path / "a.vtt").write_text(
        "WEBVTT\n\n00:00.000 --> 00:02.000\nI<00:00:00.500><c> might</c>\n\n"
        "00:02.000 --> 00:04.000\nI might\nstop<00:00:03.000><c> soon</c>\n"
    )
    turns = own_turns(Answer("a", transcript=tmp_path / "a.vtt"))
    assert [turn.text for turn in turns] == ["I might", "stop soon"]


def test_whisperx_numerals_take_the_gap(tmp_path):
    words = [
        {"word": "in", "start": 1, "end": 2},
        {"word": "1999"},
        {"word": "yes", "start": 3, "end": 4},
    ]
    (tmp_path / "a.json").write_text(
        json.dumps({"segments": [{"start": 1, "end": 4, "words": words}]})
    )
    turn = own_turns(Answer("a", transcript=tmp_path / "a.json"))[1]
    assert (turn.text, turn.start, turn.end) == ("1999", 2, 3)


@pytest.mark.parametrize(
    ("raw", "repaired"),
    [
        ([(0, 11), (12, 27), (0, None)], [(0, 11), (12, 27), (27, None)]),
        ([(0, 28), (0, 25), (0, 4)], [(0, 28), (28, 53), (53, 57)]),
        ([(0, 5), (6, None), (9, 12)], [(0, 5), (6, 9), (9, 12)]),
        ([(0, 26), (26, 0), (0, 3)], [(0, 26), (26, 26), (26, 29)]),
        ([(0, 4), (None, 6)], [(0, 4), (4, 6)]),
    ],
)
def test_chunk_clock_resets_and_null_times(raw, repaired):
    turns = turns_from_chunks([{"text": "x", "timestamp": times} for times in raw])
    assert [(turn.start, turn.end) for turn in turns] == repaired


@pytest.mark.parametrize("name", ["a.json", "a.eaf", "a.TextGrid", "a.vtt", "a.srt"])
def test_a_broken_transcript_is_named(name, tmp_path):
    (tmp_path / name).write_text("[" * 5000)
    with pytest.raises(InputError, match=name):
        own_turns(Answer("a", transcript=tmp_path / name))


@given(st.text("ab c.,!-'\u2014\n9"))
def test_splitting_into_words_loses_no_letter(text):
    assert [c for c in "".join(split_words(text)) if c.isalnum()] == [
        c for c in text if c.isalnum()
    ]


@pytest.mark.parametrize(
    ("name", "speaker"),
    [
        ("zoom.vtt", "Andrew Knight"),
        ("teams.vtt", "Speaker B"),
        ("two_speakers.eaf", "A"),
        ("long_two_speakers.TextGrid", "michael"),
        ("short_two_speakers.TextGrid", "sickmichael"),
        ("utf16be_crlf.TextGrid", None),
        ("primock57_patient.TextGrid", None),
        ("youtube_wh_weekly.vtt", None),
        ("whisperx.srt", None),
        ("whisperx_aligned.json", None),
        ("whisperx_segments_only.json", None),
    ],
)
def test_real_transcripts(name, speaker, real_data):
    answer = Answer("a", transcript=real_data / "transcripts" / name, speaker=speaker)
    (clip,) = load(answer, "")
    assert clip.end
    assert bool(clip.others) == bool(speaker)
    assert not any("<" in t.text or t.text.startswith(f"{speaker}:") for t in own_turns(answer))


@pytest.mark.parametrize(
    "styled",
    ["\x1b[31m{}: {}\x1b[0m", "<i>{}: {}</i>", "**{}:** {}", "<b>{}</b>: {}", "\u200e{}: {}"],
)
def test_a_styled_name_still_changes_the_speaker(styled):
    lines = ["Patient: I walk.", styled.format("Doctor", "Maybe run?"), "Patient: No."]
    turns = own_turns(Answer("a", text="\n".join(lines), speaker="patient"))
    assert [turn.text for turn in turns] == ["I walk.", "No."]


def test_a_segment_without_text_is_empty_or_named(tmp_path):
    path = tmp_path / "talk.json"
    path.write_text('{"segments": [{"text": null}, {"text": "Yes."}]}')
    assert [turn.text for turn in own_turns(Answer("a", transcript=path))] == ["Yes."]
    path.write_text('{"segments": [{"start": 1}]}')
    with pytest.raises(InputError, match='a segment with no "text"'):
        own_turns(Answer("a", transcript=path))
