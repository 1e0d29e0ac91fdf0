"""Collect a model's predictions on held-out answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from demur.inputs.bah import FRAME_RATE
from demur.learning.examples import Example
from demur.learning.shortcuts import shortcut_scores
from demur.models.base import Model, Outcome
from demur.models.pipeline import predict
from demur.signals.cache import Arrays

SHORTCUT, SEED, REPLY = "shortcut ", "seed ", "reply "
REPLIES = get_args(Outcome)


@dataclass(frozen=True)
class Scored:
    """Predictions for `examples`: one set from a model, or one for each repeat of a validation.

    Each set has "probability" and "called" for each answer, the same for each shortcut baseline,
    and "frames" and "frames called" for the frames of all answers that are coded in time.
    """

    examples: Sequence[Example]
    repeats: Sequence[Arrays]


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
) -> Arrays:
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
    extra: Arrays = {}
    if predictions[0].seeds is not None:
        alone = config.fusion.network_threshold if config.fusion else threshold
        calls = (np.array([p.seeds for p in predictions]) >= (config.seed_thresholds or alone)).T
        extra |= {f"{SEED}{index}": called for index, called in enumerate(calls)}
    if config.recipe.reasoner:
        extra |= {
            REPLY + name: np.array([p.reasoner == name for p in predictions]) for name in REPLIES
        }
    return (
        extra
        | {
            "probability": probability,
            "called": probability >= threshold,
            "frames": frames,
            "frames called": frames >= threshold,
        }
        | {
            SHORTCUT + name: shortcut_scores(coefficients, examples)
            for name, coefficients in model.config.training.shortcuts.items()
        }
    )
