"""The default model's view of the words.

A fine-tuned encoder gives a row for each sentence. Any other gives one for the whole answer, its
passages and short windows.
"""

import math
from collections.abc import Sequence

import numpy as np

from demur.errors import ModelError
from demur.models.recipe import LinearRecipe
from demur.signals.cache import Arrays
from demur.signals.language import lexicon
from demur.signals.language.embeddings import load_word_encoder
from demur.signals.language.sentences import sentences
from demur.signals.language.tokens import Wording
from demur.signals.pretrained.adapters import adapter_identity
from demur.signals.pretrained.hub import identity

COUNTED = (*lexicon.HEDGES, *lexicon.MARKERS, "repetition", "words")
WINDOW_WORDS = 14
JOINING_PAUSE_SECONDS = 2.0


def encoder_of(recipe: LinearRecipe) -> tuple[str, int | None, bool, str | None]:
    if recipe.text_encoder is None:
        raise ModelError("this recipe reads language, so text_encoder cannot be none")
    return recipe.text_encoder, recipe.text_layers, recipe.text_centring, recipe.text_adapter


def encoder_identity(recipe: LinearRecipe) -> tuple[str, int | None, str | None]:
    """Without the centring, which changes only how finely the same vectors are rounded."""
    name, layers, _, adapter = encoder_of(recipe)
    return identity(name), layers, adapter_identity(adapter)


def half_overlapping(count: int) -> np.ndarray:
    """Windows are counted in words, so that punctuation cannot move them."""
    size = min(count, WINDOW_WORDS)
    starts = np.linspace(0, count - size, math.ceil(2 * (count - size) / WINDOW_WORDS) + 1)
    return np.rint(starts).astype(int)[:, None] + [0, size]  # type: ignore[no-any-return]


def _log_counts(wording: Wording, ranges: np.ndarray) -> np.ndarray:
    """Of each family of cue phrases, and of all tokens, in each range of tokens."""
    counts = [
        np.diff(np.searchsorted([start for start, _ in wording.markers[name]], ranges))
        for name in COUNTED[:-1]
    ]
    return np.log1p(np.hstack([*counts, np.diff(ranges)]))


def _layout(wording: Wording, ranges: Sequence[tuple[int, int]]) -> Arrays:
    spans = [(wording.words[first].start, wording.words[stop - 1].end) for first, stop in ranges]
    return {
        "words": np.array(ranges, int).reshape(-1, 2),
        "spans": np.array(spans, float).reshape(-1, 2),
    }


def describe(wording: Wording, recipe: LinearRecipe) -> Arrays:
    """For each range of words, their mean vector and the log counts of cue phrases."""
    vectors = load_word_encoder(*encoder_of(recipe))(wording.tokens)
    ranges = np.array([(0, len(vectors)), *wording.passages, *half_overlapping(len(vectors))])
    means = [vectors[start:stop].sum(axis=0) / max(1, stop - start) for start, stop in ranges]
    values = np.hstack([means, _log_counts(wording, ranges)]).astype(np.float32)
    passages = len(wording.passages)
    return _layout(wording, wording.passage_words) | {
        "answer": values[0],
        "passages": values[1 : 1 + passages],
        "windows": values[1 + passages :],
    }


def describe_sentences(wording: Wording, replies: frozenset[int], recipe: LinearRecipe) -> Arrays:
    """The same for each sentence, with its stance: the highest logit among its words."""
    layout = _layout(wording, sentences(wording, replies))
    (firsts, _), (starts, ends) = layout["words"].T, layout["spans"].T
    owners = np.array(wording.word_of_token, int)
    sentence_of = firsts.searchsorted(owners[wording.said], "right") - 1

    encoder = load_word_encoder(*encoder_of(recipe))
    blocks = encoder.scored([wording.tokens[token] for token in wording.said])
    sums, stance, done = np.empty((0, 0), np.float32), np.full(len(firsts), -np.inf), 0
    for block in blocks:
        if not done:
            sums = np.zeros((len(firsts), block.shape[1] - 1), np.float32)
        rows, at = np.unique(sentence_of[done : done + len(block)], return_index=True)
        if len(rows):
            sums[rows] += np.add.reduceat(block[:, :-1], at)
            stance[rows] = np.maximum(stance[rows], np.maximum.reduceat(block[:, -1], at))
        done += len(block)

    means = sums / np.bincount(sentence_of, minlength=len(firsts))[:, None]
    counts = _log_counts(wording, owners.searchsorted(layout["words"]))
    waited = starts - np.roll(ends, 1) >= JOINING_PAUSE_SECONDS
    return layout | {
        "passages": np.hstack([means, counts]).astype(np.float32),
        "stance": stance,
        "follows": ~waited & np.array([first not in replies for first in firsts.tolist()], bool),
    }
