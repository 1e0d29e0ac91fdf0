"""Choose a decision threshold on validation answers."""

import numpy as np

from demur.learning.metrics import macro_f1

THRESHOLDS = np.arange(1, 100) / 100
PLATEAU_STEPS = 5  # on each side: a width of 0.10


def f1_curve(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    ones = np.ones((1, len(labels)))
    return np.nan_to_num([macro_f1(labels, scores >= at, ones)[0] for at in THRESHOLDS])


def choose_threshold(labels: np.ndarray, scores: np.ndarray, rule: str) -> float:
    """ "best" is the peak of macro-F1; "plateau" the peak once the curve is smoothed."""
    if rule == "half" or len(set(labels)) < 2:
        return 0.5
    curve = f1_curve(labels, scores)
    if rule == "plateau":
        size = 2 * PLATEAU_STEPS + 1
        curve = np.convolve(np.pad(curve, PLATEAU_STEPS, "edge"), np.ones(size) / size, "valid")
    tied = THRESHOLDS[curve >= curve.max() - 1e-9]
    return float(tied[len(tied) // 2])
