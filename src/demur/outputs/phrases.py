"""What the terminal, the pages and the annotation files say alike."""

import re

from demur.records import Analysis, Part, verdict_of

SILENCES = ("pause", "onset_latency")


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)


def verdict(result: Analysis, part: Part | None = None) -> str:
    """For the result, or for one of its parts."""
    judged = part or result
    if word := verdict_of(judged.probability, result.threshold):
        return f"A/H {word}"
    return "Error" if judged.status == "error" else "No score"


def coverage(result: Analysis) -> str:
    """What a long input leads with, since nearly any long talk holds some A/H."""
    count, share = len(result.moments), result.share or 0
    if not count:
        return "No moments of A/H"
    amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
    return f"A/H in {amount} of the words, in {count} moment{'s' * (count > 1)}"


def is_long(result: Analysis) -> bool:
    return bool(result.parts) and result.share is not None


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
