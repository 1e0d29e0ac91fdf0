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


def joined(
    whole: Analysis, parts: Sequence[Analysis], firsts: Sequence[int], lists: Sequence[str]
) -> Analysis:
    """With the `lists` of parts that start at the words `firsts`, and their highest score."""
    gathered: dict[str, Any] = {
        name: tuple(
            moved(item, first)
            for first, part in zip(firsts, parts, strict=True)
            for item in getattr(part, name)
        )
        for name in lists
    }
    for name in ("used", "warnings"):
        items = (item for one in (whole, *parts) for item in getattr(one, name))
        gathered[name] = tuple(dict.fromkeys(items))
    whole = replace(whole, incomplete=any(one.incomplete for one in (whole, *parts)), **gathered)
    best = max(parts, key=lambda part: -1 if part.probability is None else part.probability)
    if best.probability is None:
        return whole
    return replace(whole.scored(best.probability), without_question=best.without_question)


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
    unscored = replace(
        whole,
        status="abstained",
        reason=f"none of its {len(ranges)} answers could be scored; {judged[0].reason}",
        parts=tuple(as_part(whole, *span, one) for span, one in zip(ranges, judged, strict=True)),
    )
    return joined(unscored, judged, [first for first, _ in ranges], ("moments", "curve"))
