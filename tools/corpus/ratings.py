"""The rated texts, real and invented, as sentences with the ones that carry the A/H marked."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from corpus.sources import passages, read_table, sentences_of
from demur.models.store import DATA

FOLDER = Path(__file__).parents[2] / "corpus"
# The chance of A/H that each rating of the codebook stands for.
CHANCES = (0.0, 0.02, 0.07, 0.2, 0.42, 0.62, 0.8, 0.92, 0.98, 1.0)


@dataclass(frozen=True)
class Reading:
    rating: int
    # Counted from 0; None where only the whole was rated.
    marked: frozenset[int] | None


@dataclass(frozen=True)
class Rated:
    source: str
    part: str
    conversation: str
    sentences: list[str]
    readings: list[Reading]
    expert_label: int | None = None
    # Chosen by a model's score, and so no fair sample.
    mined: bool = False

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    @property
    def chance(self) -> float:
        return fmean(CHANCES[reading.rating] for reading in self.readings)

    @property
    def clear_label(self) -> int | None:
        """The codebook's clear cases; None for the rest."""
        ratings = [reading.rating for reading in self.readings]
        if max(ratings) <= 2:
            return 0
        return 1 if min(ratings) >= 5 and fmean(ratings) >= 6 else None


def _readings(row: dict[str, str]) -> list[Reading]:
    return [
        Reading(int(rating), frozenset(int(at) - 1 for at in marked.split(",") if at))
        for rating, marked in ((row["rating"], row["marked"]), (row["rating_2"], row["marked_2"]))
        if rating
    ]


def real_talk(data: Path) -> Iterator[Rated]:
    known = {(passage.source, passage.pointer): passage for passage in passages(data)}
    for row in read_table(FOLDER / "model-labelled-real-talk.tsv"):
        one = known[row["source"], row["pointer"]]
        readings, mined = _readings(row), row["round"] not in {"test", "1"}
        yield Rated(
            one.source, one.part, one.conversation, one.sentences, readings, one.expert_label, mined
        )


def invented() -> Iterator[Rated]:
    for row in read_table(FOLDER / "model-labelled-invented.tsv"):
        text = row["text"]
        yield Rated("invented", row["part"], text, sentences_of(text), _readings(row))
    for row in read_table(DATA / "model-labelled-pairs.tsv"):
        for text, reading in ((row["torn"], Reading(8, None)), (row["settled"], Reading(1, None))):
            yield Rated("invented", "train", text, sentences_of(text), [reading])


def everything(data: Path) -> list[Rated]:
    return [*real_talk(data), *invented()]
