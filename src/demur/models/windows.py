"""Windows over an answer. A window is only a reduction over tracks that are measured once."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from demur.inputs.runs import FRAME_RATE, frame
from demur.models.recipe import Recipe
from demur.records import Word
from demur.signals.asr.alignment import SECONDS_PER_WORD
from demur.signals.cache import Arrays
from demur.signals.measure import Signals

BLOCK_SECONDS = 100.0
LEAST_PRESENT = 0.2


@dataclass(frozen=True)
class Windows:
    """Untimed text is laid out at an even pace, and its windows report no times."""

    spans: np.ndarray
    word_spans: np.ndarray
    timed: bool

    @classmethod
    def over(cls, signals: Signals, recipe: Recipe) -> Windows:
        word_spans = np.array([(w.start, w.end) for w in signals.words], float).reshape(-1, 2)
        duration = signals.duration
        if np.isnan(word_spans).any():
            pace = (duration - signals.start) / len(word_spans) if duration else SECONDS_PER_WORD
            word_spans = signals.start + (np.arange(len(word_spans))[:, None] + [0, 1]) * pace
        end = max(duration or len(word_spans) * SECONDS_PER_WORD, signals.start + 0.01)
        # A last sliver is too short to measure, so it joins the window before.
        count = max(1, math.ceil((end - signals.start - recipe.window) / recipe.hop - 0.1) + 1)
        starts = signals.start + np.arange(count) * recipe.hop
        spans = np.c_[starts, np.r_[starts[:-1] + recipe.window, end]]
        return cls(spans, word_spans, duration is not None)

    def __len__(self) -> int:
        return len(self.spans)

    def overlapping(self, spans: np.ndarray) -> np.ndarray:
        """For each window, the first and the stop of the `spans`, in order, that it overlaps."""
        ends, starts = np.maximum.accumulate(spans[:, 1]), np.maximum.accumulate(spans[:, 0])
        first = np.searchsorted(ends, self.spans[:, 0], "right")
        return np.c_[first, np.maximum(first, np.searchsorted(starts, self.spans[:, 1]))]  # type: ignore[no-any-return]

    def layout(self) -> Arrays:
        spans = self.spans if self.timed else np.full_like(self.spans, np.nan)
        return {"spans": spans, "words": self.overlapping(self.word_spans)}

    def blocks(self, seconds: float = BLOCK_SECONDS) -> Iterator[np.ndarray]:
        """The spans, in even groups of bounded length, so that memory stays flat."""
        count = math.ceil((self.spans[-1, 1] - self.spans[0, 0]) / seconds)
        yield from np.array_split(self.spans, np.clip(count, 1, len(self)))


def with_sound(
    signals: Signals,
    windows: Windows,
    width: int,
    measure: Callable[[np.ndarray], np.ndarray],
    seconds: float = BLOCK_SECONDS,
) -> np.ndarray:
    """`measure` each block of windows. Where the sound is absent, the values are NaN."""
    if signals.sound is None:
        return np.full((len(windows), width), np.nan, np.float32)
    values = np.vstack([measure(block) for block in windows.blocks(seconds)]).astype(np.float32)
    present = signals.sound.voice.present
    shares = [present[frame(a) : frame(b)].sum() / max(1, frame(b - a)) for a, b in windows.spans]
    values[np.array(shares) < LEAST_PRESENT] = np.nan
    return values


def mean_within(times: np.ndarray, values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The mean of the frames in each span; NaN where it has none."""
    bounds = np.searchsorted(times, spans)
    offset = bounds.min()  # a part of a long recording needs only its own frames
    sums = np.pad(np.cumsum(values[offset : bounds.max()], axis=0, dtype=float), ((1, 0), (0, 0)))
    first, stop = (bounds - offset).T
    counts = np.where(stop > first, stop - first, np.nan)
    return (sums[stop] - sums[first]) / counts[:, None]  # type: ignore[no-any-return]


def present_at(signals: Signals, times: np.ndarray) -> np.ndarray:
    present = signals.heard.voice.present
    return present[np.minimum((times * FRAME_RATE).astype(int), len(present) - 1)]  # type: ignore[no-any-return]


def window_words(signals: Signals, windows: Windows) -> list[list[Word]]:
    """As in both papers, a window holds the whole of every phrase that overlaps it."""
    phrases = np.array(signals.phrases, int).reshape(-1, 2)
    spans = np.c_[windows.word_spans[phrases[:, 0], 0], windows.word_spans[phrases[:, 1] - 1, 1]]
    return [
        signals.words[phrases[first, 0] : phrases[stop - 1, 1]] if stop > first else []
        for first, stop in windows.overlapping(spans)
    ]


def window_texts(signals: Signals, windows: Windows) -> list[str]:
    return [" ".join(word.text for word in words) for words in window_words(signals, windows)]
