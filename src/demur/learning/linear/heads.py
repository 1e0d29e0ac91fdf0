"""Fit the language heads: from the pairs and the data, or by correcting an earlier model."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from demur.learning.examples import Example, labels_of
from demur.learning.linear.solvers import centre_and_scale, logistic, unscaled
from demur.learning.linear.stance import learn_stance
from demur.models.base import Model, ModelConfig
from demur.models.linear.language import COUNTED
from demur.models.linear.model import ANY_QUESTION, LinearModel, head_inputs

FEWEST_FOR_A_QUESTION = 5
OFFSET_PENALTY = 1.0
LARGEST_COUNT_SCALE = 6.0
# Once the question's base rate is given, topic is no shortcut, and the pairs have less to do.
KNOWN_QUESTION_SHARE = 0.1


def fit_language(
    config: ModelConfig, examples: Sequence[Example], start: Model | None
) -> LinearModel:
    recipe = config.recipe
    prior = start.weights if start else learn_stance(recipe)
    values = np.array(
        [head_inputs(example.features.arrays, prior["stance"])[0] for example in examples]
    )
    centre, scale = centre_and_scale(values)
    labels, real = labels_of(examples), np.ones(len(examples), bool)
    width = values.shape[1]
    is_count = np.arange(width) >= width - len(COUNTED) - 1
    if start:
        base, ceiling = prior["heads"][ANY_QUESTION], prior["ceiling"]
    else:
        values, labels = np.vstack([values, prior["inputs"]]), np.r_[labels, prior["labels"]]
        real = np.arange(len(labels)) < len(examples)
        base, ceiling = np.zeros(width + 1), np.zeros(width)
    # A cue that the data hardly has would otherwise get a huge scale.
    scale = np.minimum(scale, np.where(is_count, LARGEST_COUNT_SCALE, np.inf))

    asked = [example.features.question for example in examples]
    known = sorted(q for q, n in Counter(asked).items() if q and n >= FEWEST_FOR_A_QUESTION)
    questions = np.zeros((len(labels), len(known)))
    questions[real] = [[question == one for one in known] for question in asked]

    # The pairs are clear-cut and real answers are not. Multiplying the pairs' logits lets them set
    # the direction, and leaves the confidence to the real labels.
    sharpness = np.where(real, 1, recipe.example_sharpness)[:, None]
    design = np.c_[(values - centre) * scale, np.ones(len(labels)), questions] * sharpness
    penalties = np.r_[
        np.where(is_count, recipe.count_penalty, recipe.embedding_penalty),
        np.full(1 + len(known), OFFSET_PENALTY),
    ]

    def solve(columns: int, example_weight: float) -> np.ndarray:
        weights, offset = np.where(real, 1, example_weight), values @ base[:-1] + base[-1]
        return logistic(design[:, :columns], labels, penalties[:columns], weights, offset)

    solved = [
        solve(width + 1, recipe.example_weight),
        solve(len(penalties), KNOWN_QUESTION_SHARE * recipe.example_weight),
    ]
    offsets = dict(zip(known, solved[1][width + 1 :].tolist(), strict=True))
    return LinearModel(
        config.model_copy(update={"details": {"question_offsets": offsets}}),
        {
            "stance": prior["stance"],
            "heads": np.array([base + unscaled(head, centre, scale) for head in solved]),
            "ceiling": np.where(is_count, np.maximum(values.max(axis=0), ceiling), np.inf),
        },
    )
