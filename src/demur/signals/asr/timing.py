"""When each token was said, from where Whisper's timing heads looked as it was written."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SMOOTHING_STEPS = 7


def token_steps(looks: np.ndarray) -> np.ndarray:
    """From attention by token, head and step, the step at which each token starts."""
    shares = looks / looks.sum(axis=2, keepdims=True).clip(1e-20)
    unusual = ((shares - shares.mean(axis=0)) / shares.std(axis=0).clip(1e-20)).mean(axis=1)
    padded = np.pad(unusual, [(0, 0), (SMOOTHING_STEPS // 2,) * 2], "reflect")
    ranked = np.sort(sliding_window_view(padded, SMOOTHING_STEPS, axis=1))
    return warp(-ranked[..., SMOOTHING_STEPS // 2])


def warp(costs: np.ndarray) -> np.ndarray:
    """Dynamic time warping: the column at which the cheapest path enters each row."""
    totals = costs.cumsum(axis=1, dtype=float)
    best, entries = totals[0], []
    for total, cost in zip(totals[1:], costs[1:], strict=True):
        diagonal = np.r_[np.inf, best[:-1]]
        entering = np.minimum(diagonal, best) + cost - total
        entries.append((entering, diagonal < best))
        best = np.minimum.accumulate(entering) + total
    starts, last = [0] * len(costs), costs.shape[1] - 1
    for row, (entering, slants) in reversed(list(enumerate(entries, 1))):
        starts[row] = int(entering[: last + 1].argmin())
        last = starts[row] - slants[starts[row]]
    return np.array(starts)
