"""Baselines that never hear the answer. A model is only as good as its margin over these."""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from demur.learning.examples import Example, labels_of
from demur.models.linear.model import sigmoid

STRENGTH = 0.3
LENGTH, INTERCEPT, QUESTION = "log_words", "intercept", "question "


def _column(name: str, examples: Sequence[Example]) -> np.ndarray:
    if name == INTERCEPT:
        return np.ones(len(examples))
    if name == LENGTH:
        return np.log1p([example.word_count for example in examples])
    return np.array([f"{QUESTION}{e.features.question}" == name for e in examples], float)


def fit_shortcuts(examples: Sequence[Example]) -> dict[str, dict[str, float]]:
    labels = labels_of(examples)
    asked = sorted({f"{QUESTION}{e.features.question}" for e in examples if e.features.question})
    fitted = {"majority": {INTERCEPT: float(np.log(labels.mean() / (1 - labels.mean())))}}
    kinds = {"word_count": [LENGTH]} | (
        {"question": asked, "both": [*asked, LENGTH]} if asked else {}
    )
    for kind, names in kinds.items():
        design = np.column_stack([_column(name, examples) for name in names])
        solved = LogisticRegression(C=STRENGTH).fit(design, labels)
        values = [*solved.coef_[0].tolist(), float(solved.intercept_[0])]
        fitted[kind] = dict(zip([*names, INTERCEPT], values, strict=True))
    return fitted


def shortcut_scores(coefficients: Mapping[str, float], examples: Sequence[Example]) -> np.ndarray:
    terms = [value * _column(name, examples) for name, value in coefficients.items()]
    return sigmoid(np.sum(terms, axis=0))
