"""The stance detector, learnt from model-labelled pairs of a torn and a settled answer.

The two sides of a pair share their topic and length, so neither can help to tell them apart.
"""

import csv
from functools import cache, partial
from itertools import chain

import numpy as np

from demur.compute.batching import chunks, side_by_side
from demur.compute.runtime import runtime
from demur.compute.workers import TEXTS_AT_ONCE
from demur.inputs.turns import split_words
from demur.learning.linear.solvers import bagged_logistic, centre_and_scale, soft_maximum, unscaled
from demur.models.linear.language import describe, encoder_identity
from demur.models.linear.model import squash
from demur.models.recipe import LinearRecipe
from demur.models.store import DATA
from demur.progress import progress
from demur.records import Word
from demur.signals.cache import Arrays, digest, remember
from demur.signals.language.tokens import Wording

PENALTY = 50.0
FOLDS = 5
MOST_NEIGHBOURS = 8


@cache
def pair_texts() -> tuple[list[str], np.ndarray]:
    """Torn, settled, torn, settled...; and each text's fold.

    Every third pair also appears amid settled talk on other things, which teaches that one torn
    sentence is enough, and that length alone is nothing.
    """
    with (DATA / "model-labelled-pairs.tsv").open(encoding="utf-8", newline="") as file:
        pairs = [
            (row["torn"], row["settled"])
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        ]
    texts = [text for pair in pairs for text in pair]
    folds = np.repeat(np.arange(len(pairs)) % FOLDS, 2).tolist()
    random = np.random.RandomState(0)  # its stream never changes between NumPy releases
    for index in range(0, len(pairs), 3):
        fold = pairs[index % FOLDS :: FOLDS]
        around = [
            fold[at][1] for at in random.choice(len(fold), random.randint(MOST_NEIGHBOURS) + 1)
        ]
        place = random.randint(len(around) + 1)
        texts += [" ".join([*around[:place], text, *around[place:]]) for text in pairs[index]]
        folds += [index % FOLDS] * 2
    return texts, np.array(folds)


def learn_stance(recipe: LinearRecipe) -> Arrays:
    """The detector's "stance" weights, and the pairs as "inputs" and "labels" for the heads."""
    texts, folds = pair_texts()

    def learn() -> Arrays:
        share = runtime().spread(len(texts))

        def measure(text: str) -> Arrays:
            return describe(Wording([Word(word) for word in split_words(text)]), recipe)

        groups = list(chunks(texts, TEXTS_AT_ONCE))
        done = share.map(partial(side_by_side, measure), groups)
        measured = list(progress(chain.from_iterable(done), "Example pairs", len(texts)))
        labels = np.tile([1, 0], len(texts) // 2)
        sizes = np.array([len(arrays["windows"]) for arrays in measured])
        windows = np.vstack([arrays["windows"] for arrays in measured])
        centre, scale = centre_and_scale(windows)
        scale[-1] = 0  # a window's word count only says whether the answer is very short
        design = np.c_[(windows - centre) * scale, np.ones(len(windows))]
        penalties = np.r_[np.full(len(scale), PENALTY), 0]

        def solve(kept: np.ndarray) -> np.ndarray:
            return bagged_logistic(
                design[np.repeat(kept, sizes)], sizes[kept], labels[kept], penalties
            )

        # The heads must see the pairs scored as new text would be, not as text already fitted.
        unseen = np.zeros(len(texts))
        for fold in range(FOLDS):
            unseen[folds == fold] = soft_maximum(design @ solve(folds != fold), sizes)[
                folds == fold
            ]
        return {
            "stance": unscaled(solve(folds >= 0), centre, scale),
            "inputs": np.c_[[arrays["answer"] for arrays in measured], squash(unseen)],
            "labels": labels,
        }

    encoder = (encoder_identity(recipe), recipe.text_centring)
    return remember(digest("stance", texts, encoder, PENALTY), learn)
