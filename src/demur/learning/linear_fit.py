"""Fit the default recipe's logistic regression. It is convex, so it needs no epochs or seeds."""

import csv
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression

from demur.inputs.turns import split_words
from demur.learning.examples import Example, labels_of
from demur.models.base import ModelConfig
from demur.models.linear import COUNTED, LinearModel, describe
from demur.models.recipe import Recipe
from demur.models.store import DATA
from demur.progress import progress
from demur.records import Word
from demur.signals.cache import Arrays, digest, remember
from demur.signals.hardware import map_in_order, workers_for
from demur.signals.weights import identity
from demur.signals.wording import Wording

PAIRS = DATA / "model-labelled-pairs.tsv"
FEWEST_FOR_A_QUESTION = 5


@cache
def _pairs(recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """Model-labelled torn and settled answers, matched in topic so that topic cannot help."""
    with PAIRS.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    texts = [row[side] for row in rows for side in ("torn", "settled")]
    workers = workers_for(len(texts))

    def values(text: str) -> np.ndarray:
        return describe(Wording([Word(word) for word in split_words(text)]), recipe, workers)[
            "answer"
        ]

    def measure() -> Arrays:
        measured = progress(map_in_order(values, texts, workers), "Example pairs", len(texts))
        return {"values": np.array(list(measured))}

    key = digest("pairs", texts, identity(recipe.text_encoder or ""), recipe.text_layers)
    return remember(key, measure)["values"], np.tile([1, 0], len(rows))


def fit_linear(config: ModelConfig, examples: Sequence[Example]) -> LinearModel:
    recipe, labels = config.recipe, labels_of(examples)
    values = np.array([example.features.arrays["answer"] for example in examples], float)
    weights, sharpness = np.ones(len(labels)), np.ones(len(labels))
    if recipe.example_weight:
        pair_values, pair_labels = _pairs(recipe)
        values, labels = np.vstack([values, pair_values]), np.r_[labels, pair_labels]
        weights = np.r_[weights, np.full(len(pair_labels), recipe.example_weight)]
        # The pairs are clear-cut and real answers are not. Multiplying the pairs' logits lets
        # them set the direction, and leaves the confidence to the real labels.
        sharpness = np.r_[sharpness, np.full(len(pair_labels), recipe.example_sharpness)]

    centre = np.average(values, axis=0, weights=weights)
    spread = np.sqrt(np.average((values - centre) ** 2, axis=0, weights=weights))
    is_count = np.arange(values.shape[1]) >= values.shape[1] - len(COUNTED)
    penalties = np.where(is_count, recipe.count_penalty, recipe.embedding_penalty)
    # Scaling a column down is the same as penalising its coefficient more.
    scale = np.where(spread > 1e-6, 1 / np.maximum(spread, 1e-6) / np.sqrt(penalties), 0)
    asked = [example.features.question for example in examples]
    known = sorted(q for q, n in Counter(asked).items() if q and n >= FEWEST_FOR_A_QUESTION)
    questions = np.zeros((len(labels), len(known)))
    questions[: len(asked)] = [[question == one for one in known] for question in asked]

    def solve(extra: np.ndarray) -> tuple[np.ndarray, float, list[float]]:
        design = np.c_[(values - centre) * scale, np.ones(len(labels)), extra] * sharpness[:, None]
        solver = LogisticRegression(fit_intercept=False, max_iter=1000, tol=1e-6)
        solved = solver.fit(design, labels, weights).coef_[0]
        coefficients, (intercept, *offsets) = solved[: len(scale)] * scale, solved[len(scale) :]
        return coefficients, intercept - centre @ coefficients, offsets

    alone, beside = solve(questions[:, :0]), solve(questions)
    config.details = {"question_offsets": dict(zip(known, map(float, beside[2]), strict=True))}
    return LinearModel(
        config,
        {
            "coefficients": np.array([alone[0], beside[0]]),
            "intercepts": np.array([alone[1], beside[1]]),
            "ceiling": np.where(is_count, values.max(axis=0), np.inf),
        },
    )
