"""Scores of binary predictions, for many weightings of the answers at once.

`weights` has a row for each weighting: ones for the plain score, counts for a bootstrap sample.
That makes a thousand resamples a few array operations. A score that is undefined is NaN.
"""

from collections.abc import Sequence

import numpy as np

OFFICIAL_THRESHOLDS = np.arange(0, 1, 0.001)
CALIBRATION_BINS = 10


def _ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), otherwise, float), where=bottom > 0)  # type: ignore[no-any-return]


def f1_scores(labels: np.ndarray, called: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The F1 of class 0, then of class 1."""
    return np.array(
        [
            _ratio(
                2 * weights @ ((labels == side) & (called == side)),
                weights @ (labels == side) + weights @ (called == side),
            )
            for side in (0, 1)
        ]
    )


def macro_f1(labels: np.ndarray, called: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return f1_scores(labels, called, weights).mean(axis=0)


def _reached(
    labels: np.ndarray, scores: np.ndarray, weights: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The positives and the negatives that score at least each threshold."""
    order = np.argsort(-scores)
    counts = np.searchsorted(-scores[order], -thresholds, "right")
    positives, negatives = (
        np.pad(np.cumsum(weights[:, order] * (labels[order] == side), axis=1), ((0, 0), (1, 0)))
        for side in (1, 0)
    )
    return positives[:, counts], negatives[:, counts]


def average_precision(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As scikit-learn computes it: steps, at every distinct score."""
    hits, misses = _reached(labels, scores, weights, np.unique(scores)[::-1])
    area = (np.diff(hits, prepend=0) * _ratio(hits, hits + misses, 0)).sum(axis=1)
    return _ratio(area, hits[:, -1])


def official_ap(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As BAH's organisers compute it: trapezoids on a grid, from a precision of 0."""
    hits, misses = _reached(labels, scores, weights, OFFICIAL_THRESHOLDS[::-1])
    return _ratio(np.trapezoid(_ratio(hits, hits + misses, 0), hits, axis=1), hits[:, -1])


def within_group_auc(
    labels: np.ndarray, scores: np.ndarray, weights: np.ndarray, groups: Sequence[str | None]
) -> np.ndarray:
    """The share of positive-negative pairs within a group that are in the right order."""
    ordered, pairs = np.zeros(len(weights)), np.zeros(len(weights))
    names = np.array(groups, object)
    for group in set(groups) - {None}:
        rows = names == group
        thresholds = np.r_[np.inf, np.unique(scores[rows])[::-1]]
        hits, misses = _reached(labels[rows], scores[rows], weights[:, rows], thresholds)
        ordered += np.trapezoid(hits, misses, axis=1)
        pairs += hits[:, -1] * misses[:, -1]
    return _ratio(ordered, pairs)


def calibration_bins(scores: np.ndarray) -> np.ndarray:
    """Which of the equal-width bins each score is in, one-hot."""
    bins = np.minimum((scores * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return np.eye(CALIBRATION_BINS)[bins]  # type: ignore[no-any-return]


def calibration_error(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    gaps = (weights * (labels - scores)) @ calibration_bins(scores)
    return _ratio(np.abs(gaps).sum(axis=1), weights.sum(axis=1))


def all_scores(
    labels: np.ndarray,
    scores: np.ndarray,
    called: np.ndarray,
    weights: np.ndarray,
    questions: Sequence[str | None] | None = None,
) -> dict[str, np.ndarray]:
    negative, positive = f1_scores(labels, called, weights)
    total, positives = weights.sum(axis=1), weights @ labels
    results = {
        "macro_f1": (negative + positive) / 2,
        "weighted_f1": _ratio(
            np.nan_to_num(negative) * (total - positives) + np.nan_to_num(positive) * positives,
            total,
        ),
        "f1_positive": positive,
        "f1_negative": negative,
        "accuracy": _ratio(weights @ (labels == called), total),
        "average_precision": average_precision(labels, scores, weights),
        "official_ap": official_ap(labels, scores, weights),
        "auc": within_group_auc(labels, scores, weights, ["all"] * len(labels)),
        "calibration_error": calibration_error(labels, scores, weights),
        "brier": _ratio(weights @ (labels - scores) ** 2, total),
    }
    if questions is not None:
        results["within_question_auc"] = within_group_auc(labels, scores, weights, questions)
    return results
