"""How A/H runs through an interview, from its start to its end."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from demur.records import Analysis

TENTHS = 10


class Tenth(NamedTuple):
    """Of the time or, for untimed text, of the speaker's words."""

    tenth: int
    start: float | None
    end: float | None
    word_count: int
    share: float | None


def is_interview(analysis: Analysis) -> bool:
    """Or any other talk that is too long to be one answer."""
    return analysis.share is not None and bool(analysis.parts or analysis.turns)


def moments_per_ten_minutes(analysis: Analysis) -> float | None:
    if analysis.status != "ok" or not analysis.duration:
        return None
    return round(600 * len(analysis.moments) / analysis.duration, 2)


def course_of(analysis: Analysis) -> list[Tenth]:
    if not is_interview(analysis):
        return []
    words, seconds = analysis.words, analysis.duration
    places = [
        min(TENTHS - 1, int(TENTHS * ((w.start or 0) / seconds if seconds else at / len(words))))
        for at, w in enumerate(words)
    ]
    said = Counter(places)
    marked = Counter(places[at] for moment in analysis.moments for at in moment.word_indices)
    edges = [round(seconds * at / TENTHS, 3) if seconds else None for at in range(TENTHS + 1)]
    return [
        Tenth(
            at + 1,
            edges[at],
            edges[at + 1],
            said[at],
            round(marked[at] / said[at], 4) if said[at] else None,
        )
        for at in range(TENTHS)
    ]
