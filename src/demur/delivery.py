"""How a recorded answer was spoken. These measures describe it; no score depends on them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from demur.records import Analysis, Span

MEASURES = ("speech_rate", "fillers_per_minute", "pause_share", "onset_latency")


def delivery_of(analysis: Analysis) -> dict[str, float | None]:
    """From the first word to the last, without other speakers' turns and dropouts."""
    words, unmeasured = analysis.words, dict.fromkeys(MEASURES)
    if analysis.audio_track is None or not words:
        return unmeasured
    first, last = words[0].start or 0.0, max(word.end or 0.0 for word in words)
    absent = [(gap.start, gap.end) for gap in analysis.unusable if gap.channel == "voice"]
    unclear = [(gap.start, gap.end) for gap in analysis.unusable if gap.channel == "language"]
    seconds = last - first - _covered(absent, first, last)
    # Words that could not be made out were still said, so their time is no slowness.
    minutes = (last - first - _covered(absent + unclear, first, last)) / 60
    if minutes <= 0:
        return unmeasured

    def cues(kind: str) -> list[Span]:
        return [(cue.start or 0.0, cue.end or 0.0) for cue in analysis.cues if cue.kind == kind]

    fillers = len(cues("filler"))
    # The cue is measured on the sound, but only a long wait gets one.
    since = max((min(end, first) for start, end in absent if start < first), default=0.0)
    waited = next((end - start for start, end in cues("onset_latency")), first - since)
    return {
        "speech_rate": round((len(words) - fillers) / minutes, 1),
        "fillers_per_minute": round(fillers / minutes, 2) if analysis.language == "en" else None,
        "pause_share": round(_covered(cues("pause"), first, last) / seconds, 3),
        "onset_latency": round(waited, 2),
    }


def _covered(spans: Iterable[Span], first: float, last: float) -> float:
    """The seconds between `first` and `last` that lie in any of the spans."""
    total, reached = 0.0, first
    for start, end in sorted(spans):
        total += max(0.0, min(end, last) - max(start, reached))
        reached = max(reached, end)
    return total
