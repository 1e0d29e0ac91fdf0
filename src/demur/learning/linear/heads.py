"""Fit the language heads: from the pairs and the data, or by correcting an earlier model."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from demur.learning.examples import Example, labels_of
from demur.learning.linear.solvers import bagged_logistic, centre_and_scale, unscaled
from demur.learning.linear.stance import learn_stance
from demur.models.base import Model, ModelConfig
from demur.models.linear.language import COUNTED
from demur.models.linear.model import ANY_QUESTION, LinearModel, head_inputs
from demur.models.recipe import LinearRecipe
from demur.signals.cache import Arrays

FEWEST_FOR_A_QUESTION = 5
OFFSET_PENALTY = 1.0
SHARPNESS = 8.0
LARGEST_COUNT_SCALE = 6.0
# Once the question's base rate is given, topic is no shortcut, and the pairs have less to do.
KNOWN_QUESTION_SHARE = 0.1


def _prior(recipe: LinearRecipe, start: Model | None, width: int) -> Arrays:
    """What the heads correct: an earlier model, or the adapter's own score, or nothing."""
    if start:
        return start.weights
    blank = {"heads": np.zeros((1, width + 1)), "ceiling": np.zeros(width)}
    if recipe.text_adapter is None:
        return blank | learn_stance(recipe)
    blank["heads"][ANY_QUESTION, width - 1] = 1
    return blank


def fit_language(
    config: ModelConfig, recipe: LinearRecipe, examples: Sequence[Example], start: Model | None
) -> LinearModel:
    width = examples[0].features.arrays["passages"].shape[1] + 1
    prior = _prior(recipe, start, width)
    bags = [head_inputs(example.features.arrays, prior)[0] for example in examples]
    centre, scale = centre_and_scale(np.vstack(bags))
    # Without a model or an adapter to start from, the pairs keep the heads off the topic.
    bags += [row[None] for row in prior.get("inputs", ())]
    labels = np.r_[labels_of(examples), prior.get("labels", [])]
    real = np.arange(len(labels)) < len(examples)
    values, sizes = np.vstack(bags), np.array([len(bag) for bag in bags])
    is_count = np.arange(width) >= width - len(COUNTED) - 1
    # A cue that the data hardly has would otherwise get a huge scale.
    scale = np.minimum(scale, np.where(is_count, LARGEST_COUNT_SCALE, np.inf))

    asked = [example.features.question for example in examples]
    known = sorted(q for q, n in Counter(asked).items() if q and n >= FEWEST_FOR_A_QUESTION)
    questions = np.zeros((len(labels), len(known)))
    questions[real] = [[question == one for one in known] for question in asked]

    design = np.c_[(values - centre) * scale, np.ones(len(values)), questions.repeat(sizes, axis=0)]
    # The pairs are clear-cut and real answers are not. Multiplying the pairs' logits lets them set
    # the direction, and leaves the confidence to the real labels.
    design[~real.repeat(sizes)] *= recipe.example_sharpness
    penalties = np.r_[
        np.where(is_count, recipe.count_penalty, recipe.embedding_penalty),
        np.full(1 + len(known), OFFSET_PENALTY),
    ]
    base = prior["heads"][ANY_QUESTION]

    def solve(columns: int, example_weight: float) -> np.ndarray:
        weights, offset = np.where(real, 1, example_weight), values @ base[:-1] + base[-1]
        return bagged_logistic(
            design[:, :columns], sizes, labels, penalties[:columns], weights, offset, SHARPNESS
        )

    solved = [
        solve(width + 1, recipe.example_weight),
        solve(len(penalties), KNOWN_QUESTION_SHARE * recipe.example_weight),
    ]
    offsets = dict(zip(known, solved[1][width + 1 :].tolist(), strict=True))
    ceiling = np.where(is_count, np.maximum(values.max(axis=0), prior["ceiling"]), np.inf)
    if recipe.text_adapter:
        ceiling[-1] = np.inf
    heads = np.array([base + unscaled(head, centre, scale) for head in solved])
    return LinearModel(
        config.model_copy(update={"details": {"question_offsets": offsets}}),
        {name: prior[name] for name in prior.keys() & {"stance"}}
        | {"heads": heads, "ceiling": ceiling},
    )
