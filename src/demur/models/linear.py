"""The default model: a logistic regression over word vectors and counts of cue phrases."""

from collections.abc import Sequence

import numpy as np

from demur.errors import ModelError
from demur.models.base import Features, Model, Prediction
from demur.models.recipe import Recipe
from demur.signals import lexicon
from demur.signals.cache import Arrays
from demur.signals.measure import Signals
from demur.signals.weights import identity
from demur.signals.word_vectors import load_word_encoder, word_encoder_folder
from demur.signals.wording import Wording

COUNTED = (*lexicon.HEDGES, *lexicon.MARKERS, "repetition", "words")


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)  # type: ignore[no-any-return]


def describe(wording: Wording, recipe: Recipe, workers: int) -> Arrays:
    """The same values for the whole answer and for each passage, from one encoder pass."""
    encode = load_word_encoder(_encoder_name(recipe), recipe.text_layers, workers)
    vectors = encode(wording.tokens)
    ranges = np.array([(0, len(vectors)), *wording.passages])
    means = [vectors[start:stop].sum(axis=0) / max(1, stop - start) for start, stop in ranges]
    counts = [
        np.diff(np.searchsorted([start for start, _ in wording.markers[name]], ranges))
        for name in COUNTED[:-1]
    ]
    values = np.hstack([means, np.log1p(np.hstack([*counts, np.diff(ranges)]))]).astype(np.float32)

    words = np.array(wording.passage_words, int).reshape(-1, 2)
    spans = [(wording.words[first].start, wording.words[stop - 1].end) for first, stop in words]
    return {
        "answer": values[0],
        "passages": values[1:],
        "words": words,
        "spans": np.array(spans, float).reshape(-1, 2),
    }


def _encoder_name(recipe: Recipe) -> str:
    if recipe.text_encoder is None:
        raise ModelError("this recipe reads language, so text_encoder cannot be none")
    return recipe.text_encoder


class LinearModel(Model):
    @classmethod
    def download(cls, recipe: Recipe) -> None:
        word_encoder_folder(_encoder_name(recipe), recipe.text_layers)

    @classmethod
    def measure(cls, signals: Signals, recipe: Recipe) -> Arrays:
        settings = (identity(_encoder_name(recipe)), recipe.text_layers)
        return signals.cached(
            "passages", settings, lambda: describe(signals.wording, recipe, signals.workers)
        )

    @classmethod
    def columns(cls, features: Features, recipe: Recipe) -> dict[str, np.ndarray]:
        arrays = features.arrays
        width = arrays["passages"].shape[1] - len(COUNTED)
        names = [f"text_{index}" for index in range(width)] + [f"log_{name}" for name in COUNTED]
        return dict(zip(names, arrays["passages"].T, strict=True))

    def predict(self, batch: Sequence[Features]) -> list[Prediction]:
        return [self._predict(features) for features in batch]

    def _predict(self, features: Features) -> Prediction:
        values = np.vstack([features.arrays["answer"], features.arrays["passages"]])
        # Counts beyond any seen in training say no more than the largest that was.
        values = np.minimum(values, self.weights["ceiling"])
        offsets = self.config.details["question_offsets"]
        # The second head was fitted beside the questions, so it leaves their topics to them.
        head = int(features.question is not None)
        logits = values @ self.weights["coefficients"][head] + self.weights["intercepts"][head]
        logits[0] += offsets.get(features.question, 0.0)
        unknown = head and features.question not in offsets
        note = "the model has no base rate for this question, so only the answer counts"
        probabilities = sigmoid(logits)
        return Prediction(
            float(probabilities[0]), probabilities[1:], ("language",), (note,) if unknown else ()
        )
