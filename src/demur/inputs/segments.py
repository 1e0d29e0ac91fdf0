"""A/H episodes that a lab has coded: in a side table, or in ELAN or TextGrid files."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from demur.errors import InputError
from demur.inputs.clock import seconds_of
from demur.inputs.files import MANIFEST_SUFFIXES
from demur.inputs.tables import read_table
from demur.inputs.tiers import TIER_SUFFIXES, read_tiers
from demur.records import Answer, Span

_NOT_AN_EPISODE = re.compile(r"0|0[.,]0|no|none|false|no a\W?h|rejected", re.IGNORECASE)
# Rows of a table that has no id column.
_EVERY_ANSWER = ""


def parse_span(start: object, end: object) -> Span:
    """Seconds, with a point or a comma, or clock times such as 0:12.5 and 00:00:12.500."""
    try:
        first, last = seconds_of(start), seconds_of(end)
    except ValueError as error:
        raise InputError(f'"{start}" to "{end}" are not times in seconds or H:MM:SS') from error
    if not 0 <= first <= last < math.inf:
        raise InputError(f"a segment cannot run from {start} to {end}")
    return first, last


def with_segments(answers: list[Answer], manifest: Path) -> list[Answer]:
    side_table = _side_table(manifest)
    paths = {answer.coding or side_table for answer in answers}
    tables = {p: _read_table(p) for p in paths if p and p.suffix.lower() in MANIFEST_SUFFIXES}
    if side_table in tables and (strays := set(tables[side_table]) - {a.id for a in answers}):
        raise InputError(
            f'{side_table.name} has a segment for the id "{min(strays)}", '
            f"which is not in {manifest.name}"
        )

    def coded(answer: Answer) -> Answer:
        source = answer.coding or side_table
        if answer.problem:
            return answer
        if source in tables:
            found = tables[source].get(answer.id) or tables[source].get(_EVERY_ANSWER)
            return _apply(answer, found or ([] if answer.label == 0 else None))
        if source:
            return _apply(answer, _read_tiers(source, answer.media, named=True))
        if answer.transcript and answer.transcript.suffix.lower() in TIER_SUFFIXES:
            return _apply(answer, _read_tiers(answer.transcript, answer.media, named=False))
        return answer

    return [coded(answer) for answer in answers]


def _side_table(manifest: Path) -> Path | None:
    """study.segments.csv beside study.csv, or else segments.csv."""
    beside = [p for p in sorted(manifest.parent.iterdir()) if p.suffix.lower() in MANIFEST_SUFFIXES]
    stems = (f"{manifest.stem}.segments".casefold(), "segments")
    return next(
        (p for s in stems for p in beside if p.stem.casefold() == s and p != manifest), None
    )


def _apply(answer: Answer, segments: list[Span] | None) -> Answer:
    if segments is None or (answer.label == 1 and not segments):
        return answer
    if segments and answer.label == 0:
        raise InputError(f"{answer.id} has the label 0 but also a coded A/H segment")
    return replace(answer, segments=tuple(sorted(segments)), label=int(bool(segments)))


def _read_table(path: Path) -> dict[str, list[Span]]:
    segments: dict[str, list[Span]] = defaultdict(list)
    for found in read_table(path, ("id", "start", "end", "label"), ("start",)).rows:
        row = {name: cell.strip() for name, cell in found.cells.items()}
        try:
            if found.problem:
                raise InputError(found.problem)
            if not _NOT_AN_EPISODE.fullmatch(row.get("label", "1")):
                span = parse_span(row.get("start", ""), row.get("end", ""))
                segments[row.get("id", _EVERY_ANSWER)].append(span)
        except InputError as error:
            raise InputError(f"{path.name}, {found.place}: {error}") from error
    return segments


def _read_tiers(path: Path, media: Path | None, *, named: bool) -> list[Span] | None:
    """A file that the manifest `named` as its coding must have a tier that holds some."""
    tiers = read_tiers(path, media)
    coding = [tier for tier in tiers if tier.holds_coding]
    if not coding and named:
        if len(tiers) != 1:
            names = ", ".join(f'"{tier.name}"' for tier in tiers)
            raise InputError(f'{path.name} needs a tier named "A/H"; it has {names}')
        coding = tiers
    episodes = [
        (start, end)
        for tier in coding
        for start, end, text in tier.intervals
        if not _NOT_AN_EPISODE.fullmatch(text.strip())
    ]
    return episodes if coding else None
