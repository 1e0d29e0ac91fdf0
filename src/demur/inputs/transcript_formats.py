"""One reader for each transcript format."""

import re
from pathlib import Path

from demur.errors import InputError
from demur.inputs.bah_yaml import load_yaml
from demur.inputs.captions import read_captions
from demur.inputs.documents import document_lines, without_numbers
from demur.inputs.files import check_characters
from demur.inputs.layouts import name_captions, read_layout
from demur.inputs.speaker_labels import one_name_each
from demur.inputs.tiers import read_tiers
from demur.inputs.transcript_json import turns_from_chunks
from demur.inputs.turns import Turn
from demur.inputs.utterances import table_turns, turns_in_columns

_ALIGNER_TIER = re.compile(r"(?:(.*) - )?(words?|phones?)", re.IGNORECASE)
_ALIGNER_SILENCE = {"sil", "sp", "spn"}


def read_document(path: Path) -> list[Turn]:
    lines = document_lines(path)
    turns = turns_in_columns(lines)
    return read_layout(without_numbers(lines)) if turns is None else _named(turns)


def read_subtitles(path: Path) -> list[Turn]:
    return _named(read_captions(path))


def read_utterances(path: Path) -> list[Turn]:
    return _named(table_turns(path))


def _named(turns: list[Turn]) -> list[Turn]:
    """By the format's own field for the speaker, or else by labels among the words."""
    check_characters(sum(len(turn.text) for turn in turns))
    return one_name_each(turns) if any(turn.speaker for turn in turns) else name_captions(turns)


def read_bah_yaml(path: Path) -> list[Turn]:
    document = load_yaml(path)
    return turns_from_chunks(document.get("chunks") or []) or [Turn(document.get("text") or "")]


def read_tiered(path: Path, media: Path | None) -> list[Turn]:
    """Each tier is a speaker, except an aligner's phones, codes, notes and Demur's own extras."""
    tiers = [
        tier
        for tier in read_tiers(path, media)
        if tier.intervals
        and not (tier.holds_coding or tier.name.startswith(("cues: ", "speaker: ")))
    ]
    spoken = [t for t in tiers if _ALIGNER_TIER.fullmatch(t.name.strip()) or not t.looks_like_codes]
    if tiers and not spoken:
        names = ", ".join(f'"{tier.name}"' for tier in tiers)
        raise InputError(f"{path.name} has no tier of speech, only of codes: {names}")
    turns = []
    for tier in [tier for tier in spoken if not tier.named_as_notes] or spoken:
        aligned = _ALIGNER_TIER.fullmatch(tier.name.strip())
        if aligned and aligned[2].lower().startswith("phone"):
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
