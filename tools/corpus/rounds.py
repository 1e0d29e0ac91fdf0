"""Choose passages for a round of rating, and write them out as sheets to read.

Phrases and scores only decide what gets read. Every rating comes from reading the passage.
"""

import random
import re
from collections.abc import Sequence
from pathlib import Path

from corpus.sources import Passage

SHEET = 100
_STRONG = re.compile(
    r"mixed (?:feelings|emotions)|\btorn\b|ambivalen|yes and no|on the fence|two minds|undecided"
    r"|(?:can't|haven't|hard to|trying to) (?:really )?(?:decide|made up|make up)|debating"
    r"|put(?:ting)? (?:it |that )?off|procrastinat|reluctan|hesita|tempt|dilemma"
    r"|both (?:ways|sides)"
    r"|back and forth|I (?:know I |really |probably |guess I )(?:should|ought|need to)|feel guilty"
    r"|I keep (?:meaning|saying|thinking|telling|trying)|part of me|on (?:the )?one hand"
    r"|I(?:'d| would) (?:really )?(?:like|love) to[^.]* but|I (?:should|ought to)\b[^.]* but"
    r"|(?:don't know|not sure) (?:if|whether|that|what|how) I(?:'d| would| want| could| feel|'ll)"
    r"|gotten around to|I hate to[^.]* but",
    re.IGNORECASE,
)
_WEAK = re.compile(
    r"I don't know|not sure|I guess|maybe|I wish|other hand|I (?:want|need|like)\b[^.]* but",
    re.IGNORECASE,
)


def by_phrase(pool: Sequence[Passage], strong: int, weak: int, plain: int) -> list[Passage]:
    """So many with a telling phrase, with a common hedge, and with neither."""
    shuffled = random.Random(0).sample(list(pool), len(pool))
    kinds = [0 if _STRONG.search(p.text) else 1 if _WEAK.search(p.text) else 2 for p in shuffled]
    return [
        passage
        for kind, count in enumerate((strong, weak, plain))
        for passage in [p for p, its in zip(shuffled, kinds, strict=True) if its == kind][:count]
    ]


def write_sheets(chosen: Sequence[Passage], folder: Path, name: str, seed: int) -> None:
    """Shuffled, and with nothing that tells a reader why a passage was chosen."""
    shuffled = random.Random(seed).sample(list(chosen), len(chosen))
    for first in range(0, len(shuffled), SHEET):
        sheet = shuffled[first : first + SHEET]
        stem = folder / f"{name}-{first // SHEET + 1:02}"
        lines = [
            f"#{number} " + " ".join(f"[{at}] {s}" for at, s in enumerate(passage.sentences, 1))
            for number, passage in enumerate(sheet, 1)
        ]
        stem.with_suffix(".txt").write_text("\n".join(lines) + "\n", "utf-8")
        stem.with_suffix(".key").write_text("".join(f"{p.source}\t{p.pointer}\n" for p in sheet))


def by_score(pool: Sequence[Passage], scores: Sequence[float], count: int) -> list[Passage]:
    """The highest scored: the model's finds, its confident errors and then its doubts."""
    return [pool[at] for at in sorted(range(len(pool)), key=lambda at: -scores[at])[:count]]


def read_sheets(folder: Path, name: str) -> dict[tuple[str, str], tuple[str, str]]:
    """A reader's lines of "number rating sentences", by source and pointer."""
    found = {}
    for path in sorted(folder.glob(f"{name}-*.out")):
        keys = path.with_suffix(".key").read_text().splitlines()
        for line in path.read_text().splitlines():
            number, rating, *marked = line.split()
            source, pointer = keys[int(number) - 1].split("\t")
            found[source, pointer] = rating, ",".join(marked)
    return found
