"""Read a transcript into turns."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from demur.errors import InputError
from demur.inputs import transcript_formats as formats
from demur.inputs.files import MANIFEST_SUFFIXES, check_characters, check_file, parsing
from demur.inputs.layouts import read_layout
from demur.inputs.transcript_json import read_json
from demur.inputs.turns import Turn, strip_markup
from demur.inputs.unsplit import why_unsplit
from demur.inputs.utterances import MAX_TABLE_MEGABYTES
from demur.records import Answer

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")  # half of an emoji, which no encoding can hold


def given_turns(answer: Answer) -> list[Turn] | None:
    """Everyone's words that came with an answer, if any did, with one name for each person.

    Beside a recording, pass them through `stamps.on_the_clock` once its length is known.
    """
    if answer.transcript is not None:
        turns = read_turns(answer.transcript, answer.media)
    elif answer.text is not None:
        check_characters(len(answer.text))
        lines = [line for line in answer.text.splitlines() if line.strip()]
        # A typed answer is one person's, so names count only if one is asked for.
        turns = read_layout(lines) if answer.speaker else [Turn(line) for line in lines]
    else:
        return None
    check_characters(sum(len(turn.text) for turn in turns))
    cleaned = (
        replace(
            turn,
            text=strip_markup(_encodable(turn.text)),
            speaker=turn.speaker and _spaced(_encodable(turn.speaker)),
        )
        for turn in turns
    )
    return [turn for turn in cleaned if turn.text]


def _encodable(text: str) -> str:
    return _LONE_SURROGATE.sub("\ufffd", text)


def _spaced(name: str) -> str:
    """A no-break space, or an accent stored apart, would make two speakers of one."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def read_turns(path: Path, media: Path | None = None) -> list[Turn]:
    # With room for the longest text in each format, so that a larger file is refused unread.
    readers: list[tuple[set[str], Callable[[Path], list[Turn]], int]] = [
        ({".txt", ".sbv", ".cha"}, formats.read_document, 5),
        ({".docx", ".rtf", ".pdf"}, formats.read_document, 20),
        ({".srt", ".vtt"}, formats.read_subtitles, 20),
        ({*MANIFEST_SUFFIXES}, formats.read_utterances, MAX_TABLE_MEGABYTES),
        ({".json"}, read_json, 50),
        ({".textgrid", ".eaf"}, partial(formats.read_tiered, media=media), 50),
        ({".yml"}, formats.read_bah_yaml, 50),
    ]
    found = next((row for row in readers if path.suffix.lower() in row[0]), None)
    if found is None:
        raise InputError(
            f"{path.name} is not a transcript that Demur reads; save it as plain text (.txt), "
            "Word (.docx), RTF, PDF, SRT, VTT, JSON, CSV, TextGrid or ELAN"
        )
    _, reader, megabytes = found
    check_file(path, megabytes * 10**6)
    with parsing(path):
        turns = reader(path)
    for turn in turns:
        if not all(math.isfinite(time or 0) for time in (turn.start, turn.end)):
            raise InputError(
                f"{path.name} has a time that is not a number: {turn.start} to {turn.end}"
            )
    if reason := why_unsplit(turns, by_questions=reader is formats.read_document and not media):
        raise InputError(
            f"{path.name} looks like a dialogue, but whose words are whose cannot be told: "
            f'{reason}. Start each turn with its speaker, as in "Ana: ...", '
            "or give one person's words as text"
        )
    return turns
