"""Boolean tracks on the 10 ms clock, and the stretches where they are true."""

from collections.abc import Iterable

import numpy as np

from demur.records import Span

FRAME_RATE = 100


def frame(seconds: float) -> int:
    return max(0, round(seconds * FRAME_RATE))


def runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """The start and the stop of each stretch of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def spans(mask: np.ndarray) -> list[Span]:
    return [(start / FRAME_RATE, stop / FRAME_RATE) for start, stop in runs(mask)]


def seconds_in(stretches: Iterable[Span]) -> float:
    return sum(end - start for start, end in stretches)


def mask_of(stretches: Iterable[Span], frames: int) -> np.ndarray:
    mask = np.zeros(frames, bool)
    for start, end in stretches:
        mask[frame(start) : frame(end)] = True
    return mask


def widen(mask: np.ndarray, seconds: float) -> np.ndarray:
    return mask_of(((start - seconds, end + seconds) for start, end in spans(mask)), len(mask))


def bridge(mask: np.ndarray, seconds: float) -> np.ndarray:
    """Fill inner gaps shorter than `seconds`."""
    bridged = mask.copy()
    for start, stop in runs(~mask):
        if start > 0 and stop < len(mask) and stop - start < frame(seconds):
            bridged[start:stop] = True
    return bridged


def at_least(mask: np.ndarray, seconds: float) -> np.ndarray:
    """Drop stretches shorter than `seconds`."""
    kept = mask.copy()
    for start, stop in runs(mask):
        if stop - start < frame(seconds):
            kept[start:stop] = False
    return kept
