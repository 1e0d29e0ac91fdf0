"""The BAH challenge's submission files."""

from pathlib import Path

import numpy as np

from demur.errors import InputError
from demur.inputs.bah import find_root
from demur.inputs.files import read_text
from demur.learning.datasets import load_dataset
from demur.learning.examples import measure_examples
from demur.models.base import Model
from demur.models.pipeline import predict
from demur.records import Answer
from demur.storage import refuse_existing, write_whole

UNITS = 10_000


def write_submission(
    data: Path, model: Model, out: Path, trial: int = 0, template: Path | None = None
) -> list[Path]:
    paths = [out / f"{form}-probabilities" / f"trial-{trial}.txt" for form in ("with", "without")]
    refuse_existing(paths, "choose another --trial or --out")
    examples = measure_examples(_in_order(data, template), model.config.recipe)
    predictions = predict(model, [example.features for example in examples])
    scores = np.array([prediction.probability for prediction in predictions])
    rows = [
        (
            example.answer.id,
            f"{(UNITS - units) / UNITS:.4f}",
            f"{units / UNITS:.4f}",
            str(int(call)),
        )
        for example, units, call in zip(
            examples, submitted_units(scores), scores >= model.config.threshold, strict=True
        )
    ]
    for path, columns in zip(paths, ((0, 1, 2, 3), (0, 3)), strict=True):
        lines = ([row[column] for column in columns] for row in rows)
        write_whole(path, "".join(",".join(line) + "\n" for line in lines).encode())
    return paths


def submitted_units(scores: np.ndarray) -> np.ndarray:
    """Probabilities in ten-thousandths, in the same order, below 0.999 and untied at the top.

    The official AP gives no area to the answers that share its highest threshold.
    """
    rank = np.argsort(np.argsort(-scores, kind="stable"))
    ceiling = np.where(rank == 0, 9985, np.maximum(9980 - rank, 9000))
    return np.minimum(np.rint(scores * UNITS), ceiling).astype(int)  # type: ignore[no-any-return]


def _in_order(data: Path, template: Path | None) -> list[Answer]:
    """The template's order, else that of video.csv, else the test split's."""
    answers = load_dataset(data)
    test = {answer.id: answer for answer in answers if answer.split in {"test", None}}
    if not test:
        raise InputError(f"{data} has no test split to submit")
    root = find_root(data)
    if template is None and root and (root / "video.csv").is_file():
        template = root / "video.csv"
    if template is None:
        return list(test.values())
    lines = [line for line in read_text(template).split("\n") if line.strip()]
    ids = [line.partition(",")[0].strip().strip('"') for line in lines]
    if ids and ids[0] not in test and "/" not in ids[0]:
        del ids[0]  # a header
    if sorted(ids) != sorted(test):
        odd = min(set(ids) ^ set(test), default="an id that appears twice")
        raise InputError(
            f"{template.name} lists {len(ids)} answers and the test split has {len(test)}; "
            f"they differ at {odd}"
        )
    return [test[name] for name in ids]
