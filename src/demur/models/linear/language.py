"""The default model's view of the words: the whole answer, its passages and short windows."""

import math

import numpy as np

from demur.errors import ModelError
from demur.models.recipe import Recipe
from demur.signals import lexicon
from demur.signals.cache import Arrays
from demur.signals.weights import identity
from demur.signals.word_vectors import load_word_encoder
from demur.signals.wording import Wording

COUNTED = (*lexicon.HEDGES, *lexicon.MARKERS, "repetition", "words")
WINDOW_WORDS = 14


def encoder_of(recipe: Recipe) -> tuple[str, int | None, bool]:
    if recipe.text_encoder is None:
        raise ModelError("this recipe reads language, so text_encoder cannot be none")
    return recipe.text_encoder, recipe.text_layers, recipe.text_centring


def encoder_identity(recipe: Recipe) -> tuple[str, int | None]:
    """Without the centring, which changes only how finely the same vectors are rounded."""
    name, layers, _ = encoder_of(recipe)
    return identity(name), layers


def half_overlapping(count: int) -> np.ndarray:
    """Windows are counted in words, so that punctuation cannot move them."""
    size = min(count, WINDOW_WORDS)
    starts = np.linspace(0, count - size, math.ceil(2 * (count - size) / WINDOW_WORDS) + 1)
    return np.rint(starts).astype(int)[:, None] + [0, size]  # type: ignore[no-any-return]


def describe(wording: Wording, recipe: Recipe, workers: int) -> Arrays:
    """For each range of words, their mean vector and the log counts of cue phrases."""
    vectors = load_word_encoder(*encoder_of(recipe), workers)(wording.tokens)
    ranges = np.array([(0, len(vectors)), *wording.passages, *half_overlapping(len(vectors))])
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
        "passages": values[1 : 1 + len(words)],
        "windows": values[1 + len(words) :],
        "words": words,
        "spans": np.array(spans, float).reshape(-1, 2),
    }
