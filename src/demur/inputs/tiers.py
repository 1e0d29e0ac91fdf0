"""Read Praat TextGrid and ELAN files as named tiers of labelled intervals."""

import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from demur.inputs.everyday_words import EVERYDAY
from demur.inputs.files import parsing, read_text
from demur.inputs.speaker_labels import is_role, words_of
from demur.inputs.turns import ends_sentence

Interval = tuple[float, float, str]
TIER_SUFFIXES = (".textgrid", ".eaf")
_CODING_TIER = re.compile(
    r"a[ /_&-]?h|moments?|episodes?|ambivalence(\W+(and\W+)?hesitancy)?|hesitancy", re.IGNORECASE
)
_NOTES_TIER = re.compile(
    r"(?<![a-z])(?:cod(?:es?|ing)|comments?|notes?|gestures?|gaze|topics?|themes?|translations?"
    r"|gloss(?:es)?|events?|emotions?|tags?|phases?|noises?)(?![a-z])",
    re.IGNORECASE,
)
# A text in quotes or a number that stands free; the rest, and anything after "!", is comment.
_PRAAT_VALUE = re.compile(
    r'("(?:[^"]|"")*+")|!.*|(?<![^\s=])([-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)(?!\S)'
)
LONGEST_CODE_WORDS = 3
MOST_CODES = 30


@dataclass(frozen=True, slots=True)
class Tier:
    name: str
    intervals: list[Interval]
    participant: str | None = None

    @property
    def holds_coding(self) -> bool:
        """Whether the tier marks A/H episodes and not speech."""
        return bool(_CODING_TIER.fullmatch(self.name.strip()))

    @property
    def named_as_notes(self) -> bool:
        return bool(_NOTES_TIER.search(self.name))

    @property
    def looks_like_codes(self) -> bool:
        """A few short labels, without the small words or the punctuation of speech."""
        labels = {text for *_, text in self.intervals if text.strip()}
        if is_role(self.name) or not 0 < len(labels) <= MOST_CODES:
            return False
        short = all(len(label.split()) <= LONGEST_CODE_WORDS for label in labels)
        spoken = sum(
            ends_sentence(label) or (len(label) > 1 and not EVERYDAY.isdisjoint(words_of(label)))
            for label in labels
        )
        return short and spoken < len(labels) / 4


def read_tiers(path: Path, media: Path | None = None) -> list[Tier]:
    """On the clock of `media`, if the file links to several recordings."""
    with parsing(path):
        return _read_elan(path, media) if path.suffix.lower() == ".eaf" else _read_textgrid(path)


def _read_textgrid(path: Path) -> list[Tier]:
    """Praat's long, short and chronological formats differ only in the order of their values."""
    found = _PRAAT_VALUE.findall(read_text(path))
    values = deque(
        number or text[1:-1].replace('""', '"') for text, number in found if text or number
    )

    def take(count: int) -> list[str]:
        if len(values) < count:
            raise ValueError("it ends early")
        return [values.popleft() for _ in range(count)]

    def read_entry(kind: str, tier: Tier) -> None:
        *times, text = take(3 if kind == "IntervalTier" else 2)
        if len(times) == 2 and text.strip():
            tier.intervals.append((float(times[0]), float(times[1]), text.strip()))

    chronological = "chronological" in take(1)[0]
    tiers = []
    for _ in range(int(take(3 if chronological else 4)[-1])):
        kind, name, *_ = take(4)
        tiers.append((kind, Tier(name, [])))
        for _ in range(0 if chronological else int(take(1)[0])):
            read_entry(*tiers[-1])
    while chronological and values:
        read_entry(*tiers[int(take(1)[0]) - 1])
    if values:
        raise ValueError("it has more intervals or tiers than it says")
    return [tier for kind, tier in tiers if kind == "IntervalTier"]


def _read_elan(path: Path, media: Path | None) -> list[Tier]:
    from pympi import Eaf

    document = Eaf(str(path), suppress_version_warning=True)
    # ELAN counts from the point in the recording that was set as its origin.
    linked = sorted(
        document.media_descriptors,
        key=lambda link: not (media and unquote(link.get("MEDIA_URL", "")).endswith(media.name)),
    )
    origin = int(linked[0].get("TIME_ORIGIN") or 0) if linked else 0
    tiers = []
    for name in document.get_tier_names():
        details = document.get_parameters_for_tier(name)
        intervals = [
            ((origin + start) / 1000, (origin + end) / 1000, text or "")
            for start, end, text, *_ in document.get_annotation_data_for_tier(name)
            if start is not None and end is not None
        ]
        tier = Tier(name, sorted(intervals), details.get("PARTICIPANT"))
        # Dependent tiers repeat, gloss or translate their parent.
        if not details.get("PARENT_REF") or tier.holds_coding:
            tiers.append(tier)
    return tiers
