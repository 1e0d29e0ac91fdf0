"""Put the results for the parts of a long input together."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from demur.records import Analysis, Part


def moved(item: Any, words: int, seconds: float = 0.0) -> Any:
    """A part's word, cue, moment or gap, at its place in the whole."""
    changes = {
        name: round(getattr(item, name) + seconds, 3) for name in ("start", "end") if seconds
    }
    if getattr(item, "first_word", None) is not None:
        changes |= {"first_word": item.first_word + words, "last_word": item.last_word + words}
    return replace(item, **changes)


def with_mean_score(whole: Analysis, parts: Sequence[Analysis]) -> Analysis:
    """Nearly any hour of talk holds some hesitancy, so the whole gets the mean of its answers."""
    scores = [part.probability for part in parts if part.probability is not None]
    return whole.scored(fmean(scores)) if scores else whole


def summarise(
    whole: Analysis, ranges: Sequence[tuple[int, int]], judged: Sequence[Analysis]
) -> Analysis:
    """`ranges` are each part's first word and stop."""
    words, pairs = whole.words, list(zip(ranges, judged, strict=True))
    parts = tuple(
        Part(
            start=words[first].start,
            end=words[stop - 1].end,
            status=one.status,
            reason=one.reason,
            probability=one.probability,
            label=one.label,
            text=" ".join(word.text for word in words[first:stop]),
            first_word=first,
            last_word=stop - 1,
            rationale=one.rationale,
        )
        for (first, stop), one in pairs
    )

    def gathered(name: str) -> tuple[Any, ...]:
        return tuple(moved(item, first) for (first, _), one in pairs for item in getattr(one, name))

    def distinct(name: str) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(item for one in (whole, *judged) for item in getattr(one, name)))

    unscored = replace(
        whole,
        status="abstained",
        reason=f"none of its {len(parts)} answers could be scored; {parts[0].reason}",
        used=distinct("used"),
        moments=gathered("moments"),
        curve=gathered("curve"),
        warnings=distinct("warnings"),
        incomplete=any(one.incomplete for one in (whole, *judged)),
        parts=parts,
    )
    return with_mean_score(unscored, judged)
