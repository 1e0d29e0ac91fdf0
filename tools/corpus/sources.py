"""Cut the three sources into passages, each with a pointer that stands for its words."""

import csv
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

SOURCES = ("switchboard", "annomi", "bah")
# Of every twenty conversations or participants.
TEST_SHARE, DEVELOPMENT_SHARE = 4, 2
ENOUGH_WORDS, MOST_WORDS = 30, 90
_BREAK = re.compile(r"(?<=[.?!])\s+")
_LISTENING = re.compile(r"(?:\W*\b(?:m+-?h+m+|uh-huh|u[mh]|h?m+|huh|oh))*\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Passage:
    source: str
    pointer: str
    conversation: str
    text: str
    expert_label: int | None = None

    @property
    def sentences(self) -> list[str]:
        return sentences_of(self.text)

    @property
    def part(self) -> str:
        return part_of(self.source, self.conversation)


def sentences_of(text: str) -> list[str]:
    """What the ratings' sentence numbers count, so this must never change."""
    return _BREAK.split(text)


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def part_of(source: str, conversation: str) -> str:
    lot = int(short_hash(f"{source} {conversation}"), 16) % 20
    if lot < TEST_SHARE:
        return "test"
    return "development" if lot < TEST_SHARE + DEVELOPMENT_SHARE else "train"


def read_table(path: Path) -> list[dict[str, str]]:
    options = {"delimiter": "\t", "quoting": csv.QUOTE_NONE} if path.suffix == ".tsv" else {}
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, **options))


def _gathered(lines: list[tuple[int, str]], longest_gap: int) -> Iterator[tuple[str, str]]:
    """One speaker's numbered lines in runs, which end where the floor is given up."""
    run: list[tuple[int, str]] = []
    words = 0
    for number, text in [*lines, (10**9, "")]:
        gap = number - run[-1][0] if run else 0
        ended = bool(run) and run[-1][1].endswith((".", "?", "!"))
        full = words >= MOST_WORDS or (words >= ENOUGH_WORDS and gap > 1)
        if gap > longest_gap or (ended and full) or words >= 2 * MOST_WORDS:
            yield f"{run[0][0]}-{run[-1][0]}", " ".join(" ".join(t for _, t in run).split())
            run, words = [], 0
        run.append((number, text))
        words += len(text.split())


def switchboard(data: Path) -> Iterator[Passage]:
    rows = read_table(data / "switchboard/utterances.tsv")
    rows.sort(key=lambda row: (row["conversation"], row["speaker"]))
    for (call, speaker), said in groupby(rows, lambda row: (row["conversation"], row["speaker"])):
        lines = [
            (int(row["line"]), row["text"])
            for row in said
            if row["act"] != "b" and not _LISTENING.fullmatch(row["text"])
        ]
        for where, text in _gathered(lines, longest_gap=3):
            yield Passage("switchboard", f"{call}:{speaker}:{where}", call, text)


def annomi(data: Path) -> Iterator[Passage]:
    rows = read_table(data / "annomi/dialogues.csv")
    for dialogue, said in groupby(rows, lambda row: row["transcript_id"]):
        lines = [
            (int(row["utterance_id"]), row["utterance_text"])
            for row in said
            if row["interlocutor"] == "client" and not _LISTENING.fullmatch(row["utterance_text"])
        ]
        for where, text in _gathered(lines, longest_gap=6):
            yield Passage("annomi", f"{dialogue}:{where}", dialogue, text)


def bah(data: Path) -> Iterator[Passage]:
    for name in ("train.txt", "val.txt"):
        for line in (data / "bah/split" / name).read_text("utf-8").splitlines():
            video, label, text = line.split(",", 2)
            participant = video.split("/")[1]
            yield Passage("bah", short_hash(video), participant, " ".join(text.split()), int(label))


def passages(data: Path) -> list[Passage]:
    return [one for read in (switchboard, annomi, bah) for one in read(data) if one.text]
