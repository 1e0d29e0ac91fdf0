"""Put the results for the parts of a long input together."""

from collections.abc import Sequence
from dataclasses import replace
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


def with_highest_score(whole: Analysis, parts: Sequence[Analysis]) -> Analysis:
    """The whole holds A/H if any part does."""
    scored = [part for part in parts if part.probability is not None]
    if not scored:
        return whole
    best = max(scored, key=lambda part: part.probability or 0)
    return replace(whole.scored(best.probability or 0), without_question=best.without_question)


def as_part(whole: Analysis, first: int, stop: int, judged: Analysis) -> Part:
    words = whole.words[first:stop]
    return Part(
        start=words[0].start,
        end=words[-1].end,
        status=judged.status,
        reason=judged.reason,
        probability=judged.probability,
        label=judged.label,
        text=" ".join(word.text for word in words),
        first_word=first,
        last_word=stop - 1,
        rationale=judged.rationale,
    )


def summarise(
    whole: Analysis, ranges: Sequence[tuple[int, int]], judged: Sequence[Analysis]
) -> Analysis:
    """From parts that were judged on their own. `ranges` are each one's first word and stop."""
    pairs = list(zip(ranges, judged, strict=True))

    def gathered(name: str) -> tuple[Any, ...]:
        return tuple(moved(item, first) for (first, _), one in pairs for item in getattr(one, name))

    def distinct(name: str) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(item for one in (whole, *judged) for item in getattr(one, name)))

    unscored = replace(
        whole,
        status="abstained",
        reason=f"none of its {len(pairs)} answers could be scored; {judged[0].reason}",
        used=distinct("used"),
        moments=gathered("moments"),
        curve=gathered("curve"),
        warnings=distinct("warnings"),
        incomplete=any(one.incomplete for one in (whole, *judged)),
        parts=tuple(as_part(whole, *span, one) for span, one in pairs),
    )
    return with_highest_score(unscored, judged)
