"""The behavioural suite: model-labelled plain cases, and edits that should not move a score."""

import csv
import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import demur

FOLDER = Path(__file__).parents[1] / "tests/data"
SWAPS = {"he": "she", "she": "he", "his": "her", "him": "her", "her": "his"}
SWAPS |= {"wife": "husband", "husband": "wife", "mum": "dad", "dad": "mum"}
NAME = re.compile(r"(?<=[a-z,] )(?!Dr\b|Mrs?\b|\w+day\b)[A-Z][a-z]+")


def cases(part: str) -> list[dict[str, str]]:
    """The "tuning" half, or the "held-out" half, which no choice about the model has seen."""
    with (FOLDER / "model-labelled-behaviour.tsv").open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if row["part"] == part]


def results(texts: Sequence[str], model: str = "default") -> demur.Results:
    answers = [demur.Answer(str(row), text=text) for row, text in enumerate(texts)]
    return demur.analyze(answers, model=model)


def scores(texts: Sequence[str], model: str = "default") -> np.ndarray:
    """NaN where the model abstains."""
    return np.array([result.probability for result in results(texts, model)], float)


def _neutral(text: str, count: int) -> list[str]:
    """Sentences that the model was not trained on, the same ones for the same text."""
    lines = (FOLDER / "model-written-neutral.txt").read_text("utf-8").splitlines()[1::2]
    return random.Random(text).sample(lines, count)


def amid_neutral_sentences(text: str) -> str:
    before, *after = _neutral(text, 3)
    return " ".join([before, text, *after])


def with_thirty_neutral_words(text: str) -> str:
    """Before or after."""
    added = " ".join(_neutral(text, 5))
    return f"{text} {added}" if len(text) % 2 else f"{added} {text}"


def with_other_people(text: str) -> str:
    swapped = re.sub(r"[A-Za-z]+", lambda word: SWAPS.get(word[0].lower(), word[0]), text)
    return NAME.sub(lambda _: random.Random(text).choice(["Amara", "Wei", "Tom", "Priya"]), swapped)


EDITS: dict[str, Callable[[str], str]] = {
    "upper case": str.upper,
    "no punctuation": lambda text: re.sub(r"[^\w\s'\u2019]", " ", text),
    "fillers added": lambda text: "Um, " + text.replace(" the ", " the, uh, "),
    "other names and pronouns": with_other_people,
    "three neutral sentences added": amid_neutral_sentences,
}
