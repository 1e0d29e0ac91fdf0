"""Read a transcript and keep the participant's part of it."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from demur.errors import InputError, LimitError
from demur.inputs import transcript_formats as formats
from demur.inputs.files import check_file, parsing
from demur.inputs.turns import Transcript, Turn, strip_markup
from demur.records import Answer

MAX_CHARACTERS = 1_000_000  # about twenty hours of talk
BACKCHANNEL_WORDS = 2  # "mm, right" does not end the participant's turn

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")  # half of an emoji, which no encoding can hold
# Room for that many characters in each format, so that a larger file is refused unread.
_MAX_MEGABYTES = {".txt": 5, ".srt": 20, ".vtt": 20}
_MAX_MEGABYTES_WITH_WORD_TIMES = 50

_READERS: dict[str, Callable[[Path], list[Turn]]] = {
    ".txt": formats.read_plain,
    ".srt": formats.read_subtitles,
    ".vtt": formats.read_subtitles,
    ".json": formats.read_whisper_json,
    ".textgrid": formats.read_tiered,
    ".eaf": formats.read_tiered,
    ".yml": formats.read_bah_yaml,
}


def given_transcript(answer: Answer) -> Transcript | None:
    """The words that came with an answer, if any did."""
    if answer.transcript is not None:
        turns = read_turns(answer.transcript)
    elif answer.text is not None:
        _check_length(len(answer.text))
        lines = [Turn(line) for line in answer.text.splitlines() if line.strip()]
        # "Pros: ... Cons: ..." is one person's answer, so names count only if one is asked for.
        turns = formats.name_speakers(lines) if answer.speaker else lines
    elif answer.speaker:
        raise InputError(
            "a speaker can only be picked from a transcript that names speakers; "
            "give one with --transcript, or pick a --channel or --track"
        )
    else:
        return None
    _check_length(sum(len(turn.text) for turn in turns))
    cleaned = (
        replace(
            turn,
            text=strip_markup(_encodable(turn.text)),
            speaker=turn.speaker and _spaced(_encodable(turn.speaker)),
        )
        for turn in turns
    )
    return pick_speaker([turn for turn in cleaned if turn.text], answer.speaker)


def _check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise LimitError(f"the text is over the limit of {MAX_CHARACTERS:,} characters")


def _encodable(text: str) -> str:
    return _LONE_SURROGATE.sub("\ufffd", text)


def _spaced(name: str) -> str:
    """A no-break or doubled space would make two speakers of one."""
    return " ".join(name.split())


def read_turns(path: Path) -> list[Turn]:
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(
            f"{path.name} is not a transcript that Demur reads; save it as plain text (.txt), "
            "SRT, VTT, Whisper JSON, TextGrid or ELAN"
        )
    megabytes = _MAX_MEGABYTES.get(path.suffix.lower(), _MAX_MEGABYTES_WITH_WORD_TIMES)
    check_file(path, megabytes * 10**6)
    with parsing(path):
        turns = reader(path)
    for turn in turns:
        if not all(math.isfinite(time or 0) for time in (turn.start, turn.end)):
            raise InputError(
                f"{path.name} has a time that is not a number: {turn.start} to {turn.end}"
            )
    return turns


def pick_speaker(turns: list[Turn], wanted: str | None) -> Transcript:
    names = {turn.speaker.casefold(): turn.speaker for turn in turns if turn.speaker}
    listed = ", ".join(f'"{name}"' for name in names.values())
    if not wanted:
        if len(names) > 1:
            raise InputError(
                f"the transcript has {len(names)} speakers ({listed}); "
                "pick the participant with --speaker or a manifest's speaker column"
            )
        return Transcript(tuple(turns))
    if not names:
        raise InputError(f'the transcript names no speakers, so "{wanted}" cannot be picked')

    key = _spaced(wanted).casefold()
    part = re.compile(rf"(?<!\w){re.escape(key)}(?!\w)")
    matches = [key] if key in names else [name for name in names if part.search(name)]
    if len(matches) != 1:
        problem = "matches several speakers" if matches else "is not a speaker"
        raise InputError(f'"{wanted}" {problem} in the transcript, which has {listed}')
    own: list[Turn] = []
    rest: list[Turn] = []
    replies, interjected = [], 0
    for turn in turns:
        if (turn.speaker or "").casefold() == matches[0]:
            if interjected > BACKCHANNEL_WORDS:
                replies.append(len(own))
            own.append(turn)
            interjected = 0
        else:
            rest.append(turn)
            interjected += len(turn.text.split()) + BACKCHANNEL_WORDS * turn.text.endswith("?")
    unnamed = sum(not turn.speaker for turn in rest)
    return Transcript(
        tuple(own),
        tuple((t.start, t.end) for t in rest if t.start is not None and t.end is not None),
        (f"left out {unnamed} turn(s) that name no speaker",) if unnamed else (),
        tuple(replies),
    )
