"""Language first, in two layers; then voice and face as small corrections, if they were learnt."""

from collections.abc import Sequence

import numpy as np

from demur.models.base import Features, Model, Prediction
from demur.models.linear import delivery
from demur.models.linear.language import COUNTED, describe, encoder_identity, encoder_of
from demur.models.recipe import Recipe
from demur.records import Channel
from demur.signals.cache import Arrays
from demur.signals.measure import Signals
from demur.signals.weights import word_encoder_folder

ANY_QUESTION, KNOWN_QUESTION = 0, 1
OUTLIER = 3.0


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)  # type: ignore[no-any-return]


def squash(stance: np.ndarray) -> np.ndarray:
    """The stance detector learnt from clear-cut cases, so its extremes are worth little more."""
    return np.tanh(stance / 4)  # type: ignore[no-any-return]


def head_inputs(arrays: Arrays, stance: np.ndarray) -> np.ndarray:
    """A row for the answer, then one for each passage, with the stance as a last column.

    An answer's stance is a soft maximum over its windows: one torn clause is enough, and calm
    talk around it does not water it down.
    """
    windows, passages = (
        arrays[name] @ stance[:-1] + stance[-1] for name in ("windows", "passages")
    )
    scores = np.r_[np.logaddexp.reduce(windows), passages]
    return np.c_[np.vstack([arrays["answer"], arrays["passages"]]), squash(scores)]  # type: ignore[no-any-return]


def standardised(values: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """A value that is missing counts as usual, and so moves nothing."""
    return np.nan_to_num((values - centre) * scale).clip(-OUTLIER, OUTLIER)  # type: ignore[no-any-return]


class LinearModel(Model):
    @classmethod
    def download(cls, recipe: Recipe) -> None:
        word_encoder_folder(*encoder_of(recipe))

    @classmethod
    def measure(cls, signals: Signals, recipe: Recipe) -> Arrays:
        arrays = signals.cached(
            "wording",
            (encoder_identity(recipe), recipe.text_centring),
            lambda: describe(signals.wording, recipe, signals.workers),
        )
        channels = [channel for channel in recipe.channels if channel in delivery.NAMES]

        def measure_channels() -> Arrays:
            return {channel: delivery.measure_delivery(signals, channel) for channel in channels}

        return (
            arrays | signals.cached("delivery", channels, measure_channels) if channels else arrays
        )

    @classmethod
    def columns(cls, features: Features, recipe: Recipe) -> dict[str, np.ndarray]:
        arrays, passages = features.arrays, features.arrays["passages"]
        names = [f"text_{index}" for index in range(passages.shape[1] - len(COUNTED))]
        names += [f"log_{name}" for name in COUNTED]
        return {
            f"{channel}_{name}": np.full(len(passages), value)
            for channel, kinds in delivery.NAMES.items()
            if channel in arrays
            for name, value in zip(kinds, arrays[channel], strict=True)
        } | dict(zip(names, passages.T, strict=True))

    def language_logits(self, features: Features) -> np.ndarray:
        """For the answer, then for each passage."""
        weights, offsets = self.weights, self.config.details["question_offsets"]
        # Counts beyond any seen in training say no more than the largest that was.
        values = np.minimum(head_inputs(features.arrays, weights["stance"]), weights["ceiling"])
        logits: np.ndarray = (
            values @ weights["heads"][ANY_QUESTION, :-1] + weights["heads"][ANY_QUESTION, -1]
        )
        if features.question in offsets:
            head = weights["heads"][KNOWN_QUESTION]
            logits[0] = values[0] @ head[:-1] + head[-1] + offsets[features.question]
        return logits

    def predict(self, batch: Sequence[Features]) -> list[Prediction]:
        return [self._predict(features) for features in batch]

    def _predict(self, features: Features) -> Prediction:
        logits = self.language_logits(features)
        used: list[Channel] = ["language"]
        for channel in self.config.channels[1:]:
            values = features.arrays[channel]
            if np.isfinite(values).any():
                centre, scale, coefficients = self.weights[channel]
                logits[0] += standardised(values, centre, scale) @ coefficients
                used.append(channel)
        unknown = features.question not in (None, *self.config.details["question_offsets"])
        note = "the model has no base rate for this question, so only the answer counts"
        probabilities = sigmoid(logits)
        return Prediction(
            float(probabilities[0]), probabilities[1:], tuple(used), (note,) * unknown
        )
