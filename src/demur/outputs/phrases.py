"""What the terminal, the pages and the annotation files say alike."""

import re

from demur.records import Analysis, Part

SILENCES = ("pause", "onset_latency")
CUE_NAMES = {"want_resist": "wanting vs resisting", "self_correction": "self-correction"}


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)


def verdict(result: Analysis | Part) -> str:
    if result.probability is None:
        return "Error" if result.status == "error" else "No score"
    return "A/H likely" if result.label else "A/H unlikely"


def silences_before(analysis: Analysis) -> dict[int, float]:
    """The seconds of silence before each word that has some, by the word's index."""
    silences = sorted(
        ((cue.start or 0, cue.end or 0) for cue in analysis.cues if cue.kind in SILENCES),
        reverse=True,
    )
    found: dict[int, float] = {}
    for index, word in enumerate(analysis.words):
        while silences and sum(silences[-1]) < (word.start or 0) + (word.end or 0):
            start, end = silences.pop()
            found[index] = found.get(index, 0) + end - start
    return found
