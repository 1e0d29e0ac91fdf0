"""Windows over an answer. A window is only a reduction over tracks that are measured once."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from demur.inputs.runs import FRAME_RATE, frame
from demur.records import Word
from demur.signals.asr.alignment import SECONDS_PER_WORD
from demur.signals.cache import Arrays
from demur.signals.clip import Clip, Sound, once
from demur.signals.measures import phrases

BLOCK_SECONDS = 100.0
LEAST_PRESENT = 0.2

Grid = tuple[float, float]  # the length of a window, and the hop to the next


@dataclass(frozen=True)
class Windows:
    """Untimed text is laid out at an even pace, and its windows report no times."""

    spans: np.ndarray
    word_spans: np.ndarray
    timed: bool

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


@once
def windows(clip: Clip, grid: Grid) -> Windows:
    word_spans = np.array([(word.start, word.end) for word in clip.words], float).reshape(-1, 2)
    (window, hop), duration = grid, clip.end
    if np.isnan(word_spans).any():
        pace = (duration - clip.start) / len(word_spans) if duration else SECONDS_PER_WORD
        word_spans = clip.start + (np.arange(len(word_spans))[:, None] + [0, 1]) * pace
    end = max(duration or len(word_spans) * SECONDS_PER_WORD, clip.start + 0.01)
    # A last sliver is too short to measure, so it joins the window before.
    count = max(1, math.ceil((end - clip.start - window) / hop - 0.1) + 1)
    starts = clip.start + np.arange(count) * hop
    return Windows(
        np.c_[starts, np.r_[starts[:-1] + window, end]], word_spans, duration is not None
    )


def with_sound(
    clip: Clip,
    grid: Grid,
    width: int,
    measure: Callable[[Sound, np.ndarray], np.ndarray],
    seconds: float = BLOCK_SECONDS,
) -> np.ndarray:
    """`measure` each block of windows. Where the sound is absent, the values are NaN."""
    laid, sound = windows(clip, grid), clip.sound
    if sound is None:
        return np.full((len(laid), width), np.nan, np.float32)
    values = np.vstack([measure(sound, block) for block in laid.blocks(seconds)]).astype(np.float32)
    present = sound.voice.present
    shares = [present[frame(a) : frame(b)].sum() / max(1, frame(b - a)) for a, b in laid.spans]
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


def present_at(sound: Sound, times: np.ndarray) -> np.ndarray:
    present = sound.voice.present
    return present[np.minimum((times * FRAME_RATE).astype(int), len(present) - 1)]  # type: ignore[no-any-return]


@once
def window_words(clip: Clip, grid: Grid) -> list[Sequence[Word]]:
    """As in both papers, a window holds the whole of every phrase that overlaps it."""
    laid, ranges = windows(clip, grid), np.array(phrases(clip), int).reshape(-1, 2)
    spans = np.c_[laid.word_spans[ranges[:, 0], 0], laid.word_spans[ranges[:, 1] - 1, 1]]
    return [
        clip.words[ranges[first, 0] : ranges[stop - 1, 1]] if stop > first else []
        for first, stop in laid.overlapping(spans)
    ]
