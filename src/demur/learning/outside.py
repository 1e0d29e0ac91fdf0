"""Another system's predictions, as a table to compare a model with."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from demur.errors import InputError
from demur.inputs.manifests import LABELS
from demur.inputs.tables import Row, read_table
from demur.learning.examples import Example
from demur.learning.scoring import Predictions, Scored


def read_predictions(path: Path, examples: Sequence[Example]) -> Scored:
    """A row for each answer: `id`, `probability` and, if not from 0.5 up, `called`."""
    found: dict[str, tuple[float, bool]] = {}
    for row in read_table(path, ("id", "probability", "called"), ("probability",)).rows:
        name = row.cells.get("id", "").strip()
        if row.cells.get("repeat", "1").strip() != "1":  # as `evaluate --out` writes them
            continue
        if name in found:
            raise InputError(f'{path.name}, {row.place}: the id "{name}" appears twice')
        try:
            found[name] = _prediction(row)
        except (KeyError, ValueError) as error:
            problem = row.problem or "needs a probability from 0 to 1, and called must be 1 or 0"
            raise InputError(f"{path.name}, {row.place}: {problem}") from error
    ids = [example.answer.id for example in examples]
    if missing := [name for name in ids if name not in found]:
        raise InputError(
            f"{path.name} has no prediction for {len(missing)} of the {len(ids)} answers that are "
            f'scored, such as the id "{missing[0]}"'
        )
    probability, called = np.array([found[name] for name in ids]).T
    return Scored(examples, [Predictions(probability, called == 1)])


def _prediction(row: Row) -> tuple[float, bool]:
    probability = float(row.cells["probability"].replace(",", "."))
    if row.problem or not 0 <= probability <= 1:
        raise ValueError
    called = row.cells.get("called", "").strip().casefold()
    return probability, bool(LABELS[called]) if called else probability >= 0.5
