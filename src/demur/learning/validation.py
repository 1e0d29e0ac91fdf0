"""Cross-validation: every answer is predicted by a model that never met its participant."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from demur.errors import InputError
from demur.learning.examples import Example, describe_data
from demur.learning.linear.fit import for_folds
from demur.learning.scoring import Predictions, Scored, frame_truth, predict_examples
from demur.learning.splits import grouped_folds
from demur.learning.training import fit
from demur.models.base import Model
from demur.models.recipe import Recipe
from demur.progress import progress
from demur.signals.cache import Arrays, digest, pack, remember_at, unpack
from demur.storage import resumable


def cross_validate(
    examples: Sequence[Example],
    recipe: Recipe,
    folds: int,
    repeats: int = 1,
    *,
    unseen_question: bool = False,
    use_question: bool = True,
    trained: dict[str, Model] | None = None,
) -> Scored:
    """With `unseen_question`, that model has not met the answer's question either."""
    questions = {example.features.question for example in examples}
    if unseen_question and (None in questions or len(questions) < 2):
        raise InputError("unseen-question validation needs a question on every row, and two in all")
    recipe = for_folds(recipe, examples)
    frame_counts = np.array([len(frame_truth(example)[0]) for example in examples])
    rounds = [
        (repeat, *masks)
        for repeat in range(repeats)
        for masks in _rounds(examples, folds, repeat, unseen_question)
    ]

    def run(fitted: np.ndarray, held: np.ndarray) -> Arrays:
        model = fit(
            recipe, [examples[index] for index in np.flatnonzero(fitted).tolist()], trained=trained
        )
        unseen = [examples[index] for index in np.flatnonzero(held).tolist()]
        return pack(predict_examples(model, unseen, use_question=use_question).to_json())

    done: list[list[tuple[np.ndarray, Predictions]]] = [[] for _ in range(repeats)]
    job = digest(recipe, describe_data(examples), folds, repeats, unseen_question, use_question)
    with resumable(job) as folder:
        for step, (repeat, fitted, held) in enumerate(progress(rounds, "Folds", len(rounds))):
            part = unpack(remember_at(folder / str(step), partial(run, fitted, held)))
            done[repeat].append((np.flatnonzero(held), Predictions.from_json(part)))

    def pooled(parts: list[tuple[np.ndarray, Predictions]]) -> Predictions:
        rows = np.concatenate([held for held, _ in parts])
        frames = rows.repeat(frame_counts[rows]).argsort(kind="stable")
        return Predictions.pooled([found for _, found in parts], rows.argsort(), frames)

    return Scored(examples, list(map(pooled, done)))


def _rounds(
    examples: Sequence[Example], folds: int, seed: int, unseen_question: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Which answers each model is fitted on, and which it predicts."""
    assigned = grouped_folds([example.answer for example in examples], folds, seed)
    questions = np.array([example.features.question or "" for example in examples])
    for fold in np.unique(assigned):
        held = assigned == fold
        if unseen_question:
            for question in np.unique(questions[held]):
                yield ~held & (questions != question), held & (questions == question)
        else:
            yield ~held, held
