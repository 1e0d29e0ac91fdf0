"""A recording without its silences, heard a window at a time."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from demur.compute.threads import map_in_order
from demur.inputs.recording import Recording, frame_rms
from demur.inputs.runs import FRAME_RATE, frame, widen
from demur.signals.speakers.segmentation import HOP, TRACKS, WINDOW, activity
from demur.signals.speakers.timbre import CEPSTRA, Timbre, cepstra

MARGIN_SECONDS = 0.25
# Frames far below the loudest nearby say more about the room than about the voice.
CLEAR_RANGE_DB, NEARBY = 22, frame(0.5)


@dataclass(frozen=True)
class Talk:
    """Its frames are 10 ms long, and counted without the silences."""

    recording: Recording
    origins: np.ndarray  # each frame's place in the recording
    speech: np.ndarray
    cepstra: np.ndarray
    loud: np.ndarray
    # For each frame, which of the network's tracks are talking. They hold within a window only.
    active: np.ndarray
    windows: tuple[slice, ...]

    @cached_property
    def track(self) -> np.ndarray:
        """Numbered through all windows; -1 where nobody is talking, or several are."""
        sizes = [window.stop - window.start for window in self.windows]
        numbers = TRACKS * np.repeat(np.arange(len(sizes)), sizes) + self.active.argmax(axis=1)
        return np.where(self.active.sum(axis=1) == 1, numbers, -1)

    @cached_property
    def clear(self) -> np.ndarray:
        return self.loud & (self.track >= 0)  # type: ignore[no-any-return]

    def timbre(self, frames: np.ndarray) -> Timbre:
        return Timbre.of(self.cepstra[frames[self.clear[frames]]])

    def sound(self, frames: np.ndarray) -> np.ndarray:
        return _sound(self.recording, self.origins[frames])


def listen(recording: Recording, speech: np.ndarray, threads: int) -> Talk:
    origins = np.flatnonzero(widen(speech, MARGIN_SECONDS))
    edges = np.linspace(0, len(origins), -(-len(origins) // WINDOW) + 1).astype(int)
    windows = tuple(slice(first, stop) for first, stop in pairwise(edges.tolist()))
    features = np.zeros((len(origins), CEPSTRA), np.float32)
    loud, active = np.zeros(len(origins), bool), np.zeros((len(origins), TRACKS), bool)
    sounds = (_sound(recording, origins[window]) for window in windows)
    for window, heard in zip(windows, map_in_order(_hear, sounds, threads), strict=True):
        features[window], loud[window], active[window] = heard
    return Talk(recording, origins, speech[origins], features, loud, active, windows)


def _hear(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    level = frame_rms(samples, HOP)
    peak = sliding_window_view(np.pad(level, NEARBY), 2 * NEARBY + 1).max(axis=1)
    return cepstra(samples), level > peak * 10 ** (-CLEAR_RANGE_DB / 20), activity(samples) > 0.5


def _sound(recording: Recording, frames: np.ndarray) -> np.ndarray:
    stretches = np.split(frames, np.flatnonzero(np.diff(frames) != 1) + 1)
    parts = [recording.read(run[0] / FRAME_RATE, (run[-1] + 1) / FRAME_RATE) for run in stretches]
    samples = np.concatenate(parts)
    return np.pad(samples, (0, len(frames) * HOP - len(samples)))
