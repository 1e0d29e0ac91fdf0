"""Collect a model's predictions on held-out answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, get_args

import numpy as np

from demur.inputs.bah import FRAME_RATE
from demur.learning.examples import Example
from demur.learning.shortcuts import shortcut_scores
from demur.models.base import Model, Outcome
from demur.models.pipeline import predict


@dataclass(frozen=True)
class Predictions:
    """A value for each answer, but for the frames: those of all answers that are coded in time."""

    probability: np.ndarray
    called: np.ndarray
    frames: np.ndarray = field(default_factory=lambda: np.empty(0))
    frames_called: np.ndarray = field(default_factory=lambda: np.empty(0))
    # Each baseline's probabilities, each of an ensemble's calls, and how asking a reasoner went.
    shortcuts: dict[str, np.ndarray] = field(default_factory=dict)
    seeds: dict[str, np.ndarray] = field(default_factory=dict)
    replies: dict[str, np.ndarray] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return _each(np.ndarray.tolist, vars(self))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Predictions:
        return cls(**_each(np.array, fields))

    @classmethod
    def pooled(
        cls, folds: Sequence[Predictions], answers: np.ndarray, frames: np.ndarray
    ) -> Predictions:
        """The folds end to end, then taken in the order of `answers` and of `frames`."""

        def join(order: np.ndarray, *arrays: np.ndarray) -> np.ndarray:
            return np.concatenate(arrays)[order]  # type: ignore[no-any-return]

        found: dict[str, Any] = {}
        for name in vars(folds[0]):
            order = frames if name in {"frames", "frames_called"} else answers
            found |= _each(partial(join, order), *({name: getattr(one, name)} for one in folds))
        return cls(**found)


def _each(function: Callable[..., Any], *trees: dict[str, Any]) -> dict[str, Any]:
    """`function` of the arrays that stand at the same place in all the dictionaries."""
    return {
        key: (partial(_each, function) if isinstance(first, dict) else function)(
            *(tree[key] for tree in trees)
        )
        for key, first in trees[0].items()
        if all(key in tree for tree in trees)
    }


@dataclass(frozen=True)
class Scored:
    """Predictions for `examples`: one set from a model, or one for each repeat of a validation."""

    examples: Sequence[Example]
    repeats: Sequence[Predictions]


def frame_truth(example: Example) -> tuple[np.ndarray, np.ndarray]:
    """The time and label of each frame; none where the answer is untimed or not coded in time."""
    answer, spans = example.answer, example.features.arrays["spans"]
    if answer.segments is None or not example.duration or not np.isfinite(spans).any():
        return np.empty(0), np.empty(0, int)
    if answer.frame_labels:
        labels = np.array(list(answer.frame_labels), int)
        rate = len(labels) / example.duration if answer.media else FRAME_RATE
        return (np.arange(len(labels)) + 0.5) / rate, labels
    times = np.arange(0.5 / FRAME_RATE, example.duration, 1 / FRAME_RATE)
    return times, inside(times, answer.segments).astype(int)


def inside(times: np.ndarray, segments: Sequence[tuple[float, float]]) -> np.ndarray:
    starts, ends = np.array(segments).reshape(-1, 2).T
    return ((times[:, None] >= starts) & (times[:, None] < ends)).any(axis=1)  # type: ignore[no-any-return]


def _frame_scores(times: np.ndarray, spans: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The mean of the stretches over each frame; frames between stretches are interpolated."""
    total, count = np.zeros(len(times)), np.zeros(len(times))
    for (first, stop), score in zip(np.searchsorted(times, spans), scores, strict=True):
        total[first:stop] += score
        count[first:stop] += 1
    covered = count > 0
    if not covered.any():
        return total
    return np.interp(times, times[covered], total[covered] / count[covered])  # type: ignore[no-any-return]


def predict_examples(
    model: Model, examples: Sequence[Example], *, use_question: bool = True
) -> Predictions:
    predictions = predict(
        model,
        [e.features if use_question else replace(e.features, question=None) for e in examples],
    )
    probability = np.array([prediction.probability for prediction in predictions])
    frames = np.concatenate(
        [
            _frame_scores(frame_truth(example)[0], example.features.arrays["spans"], p.stretches)
            for example, p in zip(examples, predictions, strict=True)
        ]
    )
    config, threshold = model.config, model.config.threshold
    seeds = {}
    if predictions[0].seeds is not None:
        alone = config.fusion.network_threshold if config.fusion else threshold
        calls = (np.array([p.seeds for p in predictions]) >= (config.seed_thresholds or alone)).T
        seeds = {str(index): called for index, called in enumerate(calls)}
    outcomes = get_args(Outcome) if config.recipe.reasoner else ()
    return Predictions(
        probability,
        probability >= threshold,
        frames,
        frames >= threshold,
        {name: shortcut_scores(fit, examples) for name, fit in config.training.shortcuts.items()},
        seeds,
        {name: np.array([p.reasoner == name for p in predictions]) for name in outcomes},
    )
