"""When each token was said, from where Whisper's timing heads looked as it was written."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SMOOTHING_STEPS = 7


def token_steps(looks: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The step at which each token starts, from attention by token, head and row.

    `rows` has the row of each step of the sound.
    """
    heard, places = np.unique(rows, return_inverse=True)
    shares = looks.take(heard, axis=2)
    shares /= shares.sum(axis=2, keepdims=True).clip(1e-20)
    shares -= shares.mean(axis=0)
    shares /= np.sqrt(np.square(shares).mean(axis=0)).clip(1e-20)
    unusual = shares.mean(axis=1)[:, places]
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
