"""How BAH's question and the adapter's score together predict its experts' labels.

The adapter has learnt the labels of the answers that it trained on, so its scores for those would
take the credit that is due to the question. They count towards the base rates only.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corpus.sources import part_of
from demur.learning.examples import Example, labels_of
from demur.learning.linear.solvers import logistic
from demur.models.base import Model
from demur.models.linear.model import ANY_QUESTION, KNOWN_QUESTION

PENALTY = 1.0


@dataclass(frozen=True)
class BaseRates:
    slope: float
    offsets: dict[str, float]

    def give_to(self, model: Model) -> None:
        """The adapter's score as it is, and the same rescaled where the question is known."""
        heads = model.weights["heads"]
        heads[:] = 0
        heads[ANY_QUESTION, -2] = 1
        heads[KNOWN_QUESTION, -2] = self.slope
        model.config.details["question_offsets"] = self.offsets


def was_trained_on(example: Example) -> bool:
    return part_of("bah", example.group) == "train"


def fit_base_rates(examples: Sequence[Example]) -> BaseRates:
    scores = np.array([one.features.arrays["stance"].max() for one in examples])
    unseen = np.array([not was_trained_on(one) for one in examples])
    asked, which = np.unique([one.features.question for one in examples], return_inverse=True)
    usual = np.bincount(which, scores) / np.bincount(which)
    design = np.c_[(scores - usual[which]) * unseen, np.eye(len(asked))[which]]
    solved = logistic(design, labels_of(examples), np.full(design.shape[1], PENALTY))
    offsets = solved[1:] - solved[0] * usual
    return BaseRates(float(solved[0]), dict(zip(asked.tolist(), offsets.tolist(), strict=True)))
