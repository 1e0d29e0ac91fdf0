"""What the index says of each answer."""

from collections import defaultdict
from collections.abc import Collection
from os.path import commonprefix
from typing import Any

from demur.outputs.phrases import is_long, verdict
from demur.records import Analysis

# Nearly all long talk holds some A/H, so a verdict on it would tell nothing apart.
BY_SHARE = "Long: see share"
JUDGED = ("A/H likely", "A/H unclear", "A/H unlikely")
VERDICTS = (*JUDGED, BY_SHARE, "No score", "Error")
LABEL_CHARACTERS, OPENING_CHARACTERS, WORD_CHARACTERS = 60, 20, 15


def index_row(analysis: Analysis) -> dict[str, Any]:
    return {
        "id": analysis.id,
        "participant": analysis.participant or "",
        "speaker": (analysis.speaker or "") if analysis.speakers else "",
        "question": analysis.question or "",
        "verdict": BY_SHARE if is_long(analysis) else verdict(analysis),
        "probability": analysis.probability,
        "share": analysis.share,
        "moments": None if analysis.probability is None else len(analysis.moments),
        "duration": analysis.duration,
        "text": " ".join(filter(None, (analysis.reason, analysis.transcript))),
    }


def short_labels(texts: Collection[str]) -> dict[str, str]:
    """Each text cut short. Those that open alike lose what they share, and keep what differs."""
    alike = defaultdict(list)
    for text in set(texts):
        alike[text[: LABEL_CHARACTERS - WORD_CHARACTERS]].append(text)
    labels: dict[str, str] = {}
    for group in alike.values():
        if len(group) == 1 or max(map(len, group)) <= LABEL_CHARACTERS:
            labels |= {text: _cut(text, LABEL_CHARACTERS) for text in group}
            continue
        shared = commonprefix(group)  # noqa: RUF071
        start = _word_start(shared, len(shared))
        opening, rests = _cut(shared, OPENING_CHARACTERS), short_labels([t[start:] for t in group])
        labels |= {text: f"{opening} {rests[text[start:]]}" for text in group}
    return labels


def _word_start(text: str, position: int) -> int:
    return text.rfind(" ", position - WORD_CHARACTERS, position) + 1 or position


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: _word_start(text, most)].rstrip() + "\u2026"
