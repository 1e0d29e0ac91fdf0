"""Baselines that never hear the answer. A model is only as good as its margin over these."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from sklearn.linear_model import LogisticRegression

from demur.learning.examples import Example, labels_of
from demur.learning.splits import grouped_folds
from demur.models.linear.model import sigmoid

PENALTY = 1 / 0.3
FOLDS = 5
LENGTH, INTERCEPT, QUESTION = "log_words", "intercept", "question "


def _column(name: str, examples: Sequence[Example]) -> np.ndarray:
    if name == INTERCEPT:
        return np.ones(len(examples))
    if name == LENGTH:
        return np.log1p([example.word_count for example in examples])
    return np.array([f"{QUESTION}{e.features.question}" == name for e in examples], float)


def _questions(examples: Sequence[Example]) -> list[str]:
    """Those that were asked more than once, and so have a rate."""
    counts = Counter(e.features.question for e in examples if e.features.question)
    return sorted(f"{QUESTION}{question}" for question, count in counts.items() if count > 1)


def fit_shortcuts(
    examples: Sequence[Example], asked: Sequence[str] | None = None
) -> dict[str, dict[str, float]]:
    labels = labels_of(examples)
    asked = _questions(examples) if asked is None else asked
    kinds = {"word_count": [LENGTH]} | (
        {"question": [*asked], "both": [*asked, LENGTH]} if asked else {}
    )
    counts = np.bincount(labels, minlength=2)
    without, with_ah = counts.clip(0.5)
    fitted = {kind: {INTERCEPT: float(np.log(with_ah / without))} for kind in ("majority", *kinds)}
    if not counts.all():  # with one label to learn from, each can only repeat it
        return fitted
    for kind, names in kinds.items():
        design = np.column_stack([_column(name, examples) for name in names])
        solved = LogisticRegression(alpha=PENALTY).fit(design, labels)
        values = [*solved.coef_[0].tolist(), float(solved.intercept_[0])]
        fitted[kind] = dict(zip([*names, INTERCEPT], values, strict=True))
    return fitted


def shortcut_scores(coefficients: Mapping[str, float], examples: Sequence[Example]) -> np.ndarray:
    terms = [value * _column(name, examples) for name, value in coefficients.items()]
    return sigmoid(np.sum(terms, axis=0))


def shortcuts_from(
    training: Sequence[Example], examples: Sequence[Example], asked: Sequence[str] | None = None
) -> dict[str, np.ndarray]:
    fitted = fit_shortcuts(training, asked)
    return {name: shortcut_scores(one, examples) for name, one in fitted.items()}


def cross_validated_shortcuts(examples: Sequence[Example]) -> dict[str, np.ndarray]:
    """Each answer is scored by shortcuts that were fitted on other participants' answers."""
    answers = [example.answer for example in examples]
    if len({answer.group for answer in answers}) == 1:  # one person's diary: on their other answers
        answers = [replace(answer, participant=None) for answer in answers]
    people = len({answer.group for answer in answers})
    commonest = int(np.bincount(labels_of(examples)).max())
    if (folds := min(FOLDS, people, commonest)) < 2:
        return {}
    assigned, asked = grouped_folds(answers, folds, 0), _questions(examples)
    scores: dict[str, np.ndarray] = {}
    for fold in np.unique(assigned):
        held = assigned == fold
        training, unseen = ([*compress(examples, rows)] for rows in (~held, held))
        for name, values in shortcuts_from(training, unseen, asked).items():
            scores.setdefault(name, np.empty(len(examples)))[held] = values
    return scores
