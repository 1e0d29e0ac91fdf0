"""Read Praat TextGrid and ELAN files as named tiers of labelled intervals."""

import re
from dataclasses import dataclass
from pathlib import Path

from demur.inputs.files import parsing, read_text

Interval = tuple[float, float, str]
TIER_SUFFIXES = (".textgrid", ".eaf")
_CODING_TIER = re.compile(
    r"a[ /_&-]?h|moments?|episodes?|ambivalence(\W+(and\W+)?hesitancy)?|hesitancy", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Tier:
    name: str
    intervals: list[Interval]
    participant: str | None = None

    @property
    def holds_coding(self) -> bool:
        """Whether the tier marks A/H episodes and not speech."""
        return bool(_CODING_TIER.fullmatch(self.name.strip()))


def read_tiers(path: Path) -> list[Tier]:
    with parsing(path):
        return _read_elan(path) if path.suffix.lower() == ".eaf" else _read_textgrid(path)


def _read_textgrid(path: Path) -> list[Tier]:
    from praatio.utilities.textgrid_io import parseTextgridStr

    return [
        Tier(
            tier["name"],
            [(float(start), float(end), text) for start, end, text in tier["entries"]],
        )
        for tier in parseTextgridStr(read_text(path), includeEmptyIntervals=False)["tiers"]
        if tier["class"] == "IntervalTier"
    ]


def _read_elan(path: Path) -> list[Tier]:
    from pympi import Eaf

    document = Eaf(str(path), suppress_version_warning=True)
    tiers = []
    for name in document.get_tier_names():
        details = document.get_parameters_for_tier(name)
        intervals = [
            (start / 1000, end / 1000, text or "")
            for start, end, text, *_ in document.get_annotation_data_for_tier(name)
            if start is not None and end is not None
        ]
        tier = Tier(name, sorted(intervals), details.get("PARTICIPANT"))
        # Dependent tiers repeat, gloss or translate their parent.
        if not details.get("PARENT_REF") or tier.holds_coding:
            tiers.append(tier)
    return tiers
