"""Language first, in two layers; then voice and face as small corrections, if they were learnt."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from demur.models.base import Features, Measurement, Model, Prediction
from demur.models.extensions import own_matrix
from demur.models.linear import delivery
from demur.models.linear.language import (
    COUNTED,
    describe,
    describe_sentences,
    encoder_identity,
    encoder_of,
)
from demur.models.recipe import LinearRecipe
from demur.records import Channel
from demur.signals.cache import Arrays
from demur.signals.clip import Clip
from demur.signals.language.embeddings import load_word_encoder
from demur.signals.measures import wording
from demur.signals.pretrained.hub import word_encoder_folder

ANY_QUESTION, KNOWN_QUESTION = 0, 1
OUTLIER = 3.0
OWN = "own"
NOTHING_SAID = -8.0  # the logit of an answer without a sentence


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)  # type: ignore[no-any-return]


def squash(stance: np.ndarray) -> np.ndarray:
    """The stance detector learnt from clear-cut cases, so its extremes are worth little more."""
    return np.tanh(stance / 4)  # type: ignore[no-any-return]


def head_inputs(arrays: Arrays, weights: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose highest score is the answer's, and a row for each stretch.

    The last column is the stance. A fine-tuned encoder gives it for each sentence, so one torn
    sentence is enough and calm talk around it changes nothing. With another, the answer is one
    row, whose stance is a soft maximum over its windows.
    """
    if "stance" in arrays:
        sentences = np.c_[arrays["passages"], arrays["stance"]]
        return sentences, sentences
    stance = weights["stance"]
    windows, passages = (
        arrays[name] @ stance[:-1] + stance[-1] for name in ("windows", "passages")
    )
    whole = np.r_[arrays["answer"], squash(np.logaddexp.reduce(windows))]
    return whole[None], np.c_[arrays["passages"], squash(passages)]


def standardised(values: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """A value that is missing counts as usual, and so moves nothing."""
    return np.nan_to_num((values - centre) * scale).clip(-OUTLIER, OUTLIER)  # type: ignore[no-any-return]


class LinearModel(Model[LinearRecipe]):
    @property
    def reads_any_length(self) -> bool:
        return self.recipe.text_adapter is not None

    def warm_up(self) -> None:
        load_word_encoder(*encoder_of(self.recipe))

    def has_base_rate(self, question: str | None) -> bool:
        return question in self.config.details["question_offsets"]

    @classmethod
    def download(cls, recipe: LinearRecipe) -> dict[str, Path]:
        return {"text_encoder": word_encoder_folder(*encoder_of(recipe))}

    @classmethod
    def measurements(cls, recipe: LinearRecipe) -> list[Measurement]:
        channels = [channel for channel in recipe.channels if channel in delivery.NAMES]

        def read(clip: Clip) -> Arrays:
            if recipe.text_adapter is None:
                return describe(wording(clip), recipe)
            return describe_sentences(wording(clip), clip.replies, recipe)

        def deliver(clip: Clip) -> Arrays:
            return {channel: delivery.measure_delivery(clip, channel) for channel in channels}

        found = [Measurement("wording", (encoder_identity(recipe), recipe.text_centring), read)]
        if channels:
            found.append(Measurement("delivery", channels, deliver, "face" in channels))
        return found

    @classmethod
    def can_learn_from(cls, features: Features) -> bool:
        """It has no way to mask language."""
        return len(features.arrays["words"]) > 0

    @classmethod
    def columns(cls, features: Features, recipe: LinearRecipe) -> dict[str, np.ndarray]:
        arrays, passages = features.arrays, features.arrays["passages"]
        names = [f"text_{index}" for index in range(passages.shape[1] - len(COUNTED))]
        names += [f"log_{name}" for name in COUNTED]
        stance = {"stance": arrays["stance"]} if "stance" in arrays else {}
        return (
            {
                f"{channel}_{name}": np.full(len(passages), value)
                for channel, kinds in delivery.NAMES.items()
                if channel in arrays
                for name, value in zip(kinds, arrays[channel], strict=True)
            }
            | dict(zip(names, passages.T, strict=True))
            | stance
        )

    def language_logits(self, features: Features) -> np.ndarray:
        """For the answer, then for each stretch. A question's base rate moves only the first."""
        weights, offsets = self.weights, self.config.details["question_offsets"]

        def scores(rows: np.ndarray, head: int) -> np.ndarray:
            # Counts beyond any seen in training say no more than the largest that was.
            capped = np.minimum(rows, weights["ceiling"])
            return capped @ weights["heads"][head, :-1] + weights["heads"][head, -1]  # type: ignore[no-any-return]

        deciding, stretches = head_inputs(features.arrays, weights)
        if features.ignored is not None:
            deciding = deciding[~features.ignored]
        head = KNOWN_QUESTION if features.question in offsets else ANY_QUESTION
        whole = max(scores(deciding, head), default=NOTHING_SAID)
        return np.r_[whole + offsets.get(features.question, 0), scores(stretches, ANY_QUESTION)]  # type: ignore[no-any-return]

    def predict(self, batch: Sequence[Features]) -> list[Prediction]:
        return [self._predict(features) for features in batch]

    def _predict(self, features: Features) -> Prediction:
        logits = self.language_logits(features)
        used: list[Channel] = ["language"]
        for channel in self.config.channels[1:]:
            values = features.arrays[channel]
            if np.isfinite(values).any():
                logits[0] += self._correction(channel, values)
                used.append(channel)
        if names := self.config.own_features:
            logits[0] += self._correction(OWN, own_matrix(features.own, names, 1)[0])
        probabilities = sigmoid(logits)
        return Prediction(float(probabilities[0]), probabilities[1:], tuple(used))

    def _correction(self, block: str, values: np.ndarray) -> float:
        centre, scale, coefficients = self.weights[block]
        return float(standardised(values, centre, scale) @ coefficients)
