"""One reader for each transcript format."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from demur.errors import InputError
from demur.inputs.bah_yaml import load_yaml
from demur.inputs.captions import read_captions
from demur.inputs.files import read_text
from demur.inputs.tiers import read_tiers
from demur.inputs.turns import Turn, strip_style

_SPEAKER_PREFIX = re.compile(
    r"\s*(?:(?:>>|&gt;&gt;)\s*|-\s+)?(?:\[\d[\d:.]+\]\s*)?\[?([^\W\d_][^:\n\[\]!?]{0,49}?)\]?"
    r"(?: [(\[][\d:.]+[)\]])?:(?:\s+|$)"
)
_ROLE = re.compile(
    r"(?:speaker|participant|interviewer|interviewee|respondent|patient|client|doctor|therapist"
    r"|counsell?or|nurse|moderator|researcher|question|answer|[ipqar])[ _]?\w{0,3}",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?:[^\W\da-z_][\w.'-]*,? ?){1,4}")
_ALIGNER_TIER = re.compile(r"(?:(.*) - )?(words?|phones?)", re.IGNORECASE)
_ALIGNER_SILENCE = {"sil", "sp", "spn"}


def read_plain(path: Path) -> list[Turn]:
    return name_speakers([Turn(line) for line in read_text(path).splitlines() if line.strip()])


def read_subtitles(path: Path) -> list[Turn]:
    turns = read_captions(path)
    return turns if any(turn.speaker for turn in turns) else name_speakers(turns)


def name_speakers(turns: list[Turn]) -> list[Turn]:
    """Read "Name:" prefixes. A name holds until the next one."""
    # A name in bold or in colour is still a name.
    turns = [replace(turn, text=strip_style(turn.text)) for turn in turns]
    prefixes = [_SPEAKER_PREFIX.match(turn.text) for turn in turns]
    uses = Counter(prefix[1].casefold() for prefix in prefixes if prefix)
    # "Here is the thing: ..." is speech. Names are roles, or recur, or open the transcript.
    opens_with_name = bool(prefixes and prefixes[0] and _NAME.fullmatch(prefixes[0][1]))
    labels_most_turns = len(turns) >= 8 and uses.total() > 0.8 * len(turns)
    named, speaker = [], None
    for turn, prefix in zip(turns, prefixes, strict=True):
        text = turn.text
        if prefix and (
            labels_most_turns
            or _ROLE.fullmatch(prefix[1])
            or (_NAME.fullmatch(prefix[1]) and (opens_with_name or uses[prefix[1].casefold()] > 1))
        ):
            speaker, text = prefix[1].strip(), text[prefix.end() :]
        named.append(replace(turn, text=text, speaker=speaker))
    return named


def read_whisper_json(path: Path) -> list[Turn]:
    document = json.loads(read_text(path))
    if isinstance(document, list):
        document = {"segments": document}
    if "chunks" in document:
        return turns_from_chunks(document["chunks"])
    if "segments" not in document:
        if not isinstance(document.get("text"), str):
            raise InputError(f'{path.name} is not Whisper JSON: it has no "segments" or "text"')
        return [Turn(document["text"])]
    turns = []
    for segment in document["segments"]:
        pieces = segment.get("words") or [segment]
        # WhisperX leaves numerals untimed; they take the gap between their neighbours.
        following = [segment.get("end")]
        for piece in reversed(pieces[1:]):
            following.append(piece.get("start", following[-1]))
        end = segment.get("start")
        for piece, next_start in zip(pieces, reversed(following), strict=True):
            start, end = piece.get("start", end), piece.get("end", next_start)
            speaker = piece.get("speaker", segment.get("speaker"))
            if "word" not in piece and "text" not in piece:
                raise InputError(f'{path.name} has a segment with no "text"')
            text = str(piece.get("word") or piece.get("text") or "")
            turn = Turn(text, speaker=None if speaker is None else str(speaker))
            timed = start is not None and end is not None
            turns.append(replace(turn, start=float(start), end=float(end)) if timed else turn)
    return turns


def turns_from_chunks(chunks: list[dict[str, Any]]) -> list[Turn]:
    """Hugging Face's chunks, whose clock restarts with each of Whisper's 30 s windows.

    A missing end becomes the next start; after the last chunk it stays None.
    """
    turns: list[Turn] = []
    offset = raw_end = reached = 0.0
    for chunk in chunks:
        start, end = chunk.get("timestamp") or (None, None)
        start = raw_end if start is None else float(start)
        if start < raw_end - 1:
            offset = reached
        begins = offset + start
        if end is not None and end < start:  # the window turned over inside this chunk
            offset = begins
        raw_end = start if end is None else float(end)
        reached = offset + raw_end
        if turns and turns[-1].end is None:
            turns[-1] = replace(turns[-1], end=begins)
        turns.append(Turn(chunk.get("text") or "", begins, None if end is None else reached))
    return turns


def read_bah_yaml(path: Path) -> list[Turn]:
    document = load_yaml(path)
    return turns_from_chunks(document.get("chunks") or []) or [Turn(document.get("text") or "")]


def read_tiered(path: Path) -> list[Turn]:
    """Each tier is a speaker, except an aligner's phones, A/H coding and Demur's own cues."""
    turns = []
    for tier in read_tiers(path):
        aligned = _ALIGNER_TIER.fullmatch(tier.name.strip())
        phones = aligned and aligned[2].lower().startswith("phone")
        if phones or tier.holds_coding or tier.name.startswith("cues: "):
            continue
        speaker = aligned[1] if aligned else tier.name
        if tier.participant and tier.participant != speaker:
            speaker = f"{tier.name} ({tier.participant})"
        turns += [
            Turn(text, start, end, speaker)
            for start, end, text in tier.intervals
            if text not in _ALIGNER_SILENCE
        ]
    return sorted(turns, key=lambda turn: turn.start or 0)
