"""Decoded sound at 16 kHz, in bounded memory: its channels mixed, and its level set."""

import os
import weakref
from tempfile import SpooledTemporaryFile
from threading import Lock

import numpy as np

from demur.errors import InputError
from demur.inputs.runs import runs
from demur.records import Span

RATE = 16_000
SAMPLE_BYTES = 4
MEMORY_BYTES = 16 * 2**20  # longer sound goes to an anonymous temporary file
BLOCK = 30 * RATE
LEVEL_FRAME = RATE // 50
TURN_FRAME = RATE // 10
SHORTEST_TURN_FRAMES = 8
TALKING_RANGE, OWN_MICROPHONE = 300, 10  # ratios of power: 25 dB and 10 dB
TARGET_RMS = 0.2
SILENT_RMS = 1e-5
RUMBLE_HZ = (45, 75)
FILTER_MARGIN = RATE // 10


class _Spool:
    """Rows of samples, which any thread may read."""

    def __init__(self, channels: int) -> None:
        self._channels, self._using = channels, Lock()
        self._file = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, samples: np.ndarray) -> None:
        with self._using:
            self._file.seek(0, os.SEEK_END)
            self._file.write(samples.tobytes())

    def read(self, first: int, stop: int) -> np.ndarray:
        size = self._channels * SAMPLE_BYTES
        with self._using:
            self._file.seek(first * size)
            data = self._file.read(max(0, stop - first) * size)
        return np.frombuffer(data, np.float32).reshape(-1, self._channels)


class Recording:
    """One audio track, mixed to mono."""

    def __init__(self, channels: int) -> None:
        self.channels = channels
        self.samples = 0
        self.gaps: list[Span] = []
        self.track = 1
        self.beside_video = False
        self.takes_turns = False
        self.others: list[Span] = []  # when someone is talking on another channel
        self.warnings: list[str] = []
        self.gain = 1.0
        self._mix: np.ndarray = np.ones(channels, np.float32)
        self._raw, self._filtered = _Spool(channels), _Spool(1)

    @property
    def duration(self) -> float:
        return self.samples / RATE

    def read(self, start: float, end: float) -> np.ndarray:
        """A stretch at the standard level and without rumble, which can drown the voice."""
        samples = self._filtered.read(max(0, round(start * RATE)), round(end * RATE))
        return samples[:, 0] * np.float32(self.gain)  # type: ignore[no-any-return]

    def read_raw(self, first: int, stop: int) -> np.ndarray:
        """Samples `first` to `stop`, as they were recorded."""
        return np.einsum("sc,c->s", self._raw.read(first, stop), self._mix)  # type: ignore[no-any-return]

    def _without_rumble(self, first: int) -> np.ndarray:
        """The block that starts at that sample."""
        lead, length = min(first, FILTER_MARGIN), min(BLOCK, self.samples - first)
        block = self.read_raw(first - lead, first + length + FILTER_MARGIN)
        size = -(-(len(block) + FILTER_MARGIN) // 2**14) * 2**14  # a length that FFTs like
        response = np.interp(np.fft.rfftfreq(size, 1 / RATE), RUMBLE_HZ, (0, 1))
        filtered = np.fft.irfft(np.fft.rfft(block, size) * response.astype(np.float32), size)
        return filtered[lead : lead + length]

    def append(self, samples: np.ndarray) -> None:
        self._raw.append(np.nan_to_num(samples, posinf=0, neginf=0))
        self.samples += samples.size // self.channels

    def skip_to(self, time: float) -> None:
        self.gaps.append((self.duration, time))
        while (missing := round(time * RATE) - self.samples) > 0:
            self.append(np.zeros(min(missing, BLOCK) * self.channels, np.float32))

    def settle_mix(self, channel: int | None) -> None:
        """Choose the channel weights and the gain, once all the sound is in."""
        if channel is not None and not 1 <= channel <= self.channels:
            raise InputError(f"there is no channel {channel}: the track has {self.channels}")
        if self.channels > 1:
            products, powers = np.zeros((self.channels, self.channels)), []
            for at in range(0, self.samples, BLOCK):
                block = self._raw.read(at, at + BLOCK)
                products += block.T @ block
                powers.append([frame_rms(column, TURN_FRAME) ** 2 for column in block.T])
            # A channel in opposite phase to the loudest would cancel it.
            opposed = products[products.diagonal().argmax()] < 0
            self._mix = np.where(opposed, -1, 1).astype(np.float32) / self.channels
            if channel is not None:
                self._mix = np.eye(self.channels, dtype=np.float32)[channel - 1]
            self._find_turns(np.hstack(powers), channel)
        levels = []
        for block in map(self._without_rumble, range(0, self.samples, BLOCK)):
            self._filtered.append(block)
            levels.append(frame_rms(block, LEVEL_FRAME))
        heard = np.concatenate(levels)
        heard = heard[heard > SILENT_RMS]
        if heard.size:
            self.gain = TARGET_RMS / float(np.percentile(heard, 99))

    def _find_turns(self, powers: np.ndarray, channel: int | None) -> None:
        """Channels that take turns at being much the loudest are different people's microphones."""
        if not powers.size:
            return
        ranked = np.sort(powers, axis=0)
        talking = ranked[-1] > np.percentile(ranked[-1], 99) / TALKING_RANGE
        leads = talking & (ranked[-1] > OWN_MICROPHONE * ranked[-2])
        leader = powers.argmax(axis=0)
        turns = np.bincount(leader[leads], minlength=self.channels)
        self.takes_turns = int(np.sum(turns > max(SHORTEST_TURN_FRAMES, 0.05 * talking.sum()))) > 1
        if self.takes_turns and channel is not None:
            # Another person has the floor from when their microphone leads until this one does.
            latest = np.maximum.accumulate(np.where(leads, np.arange(len(leads)), 0))
            theirs = leads[latest] & (leader[latest] != channel - 1)
            for first, stop in runs(theirs):
                edges = max(0, first - 1), min(int(latest[stop - 1]) + 2, stop)
                self.others.append((edges[0] * TURN_FRAME / RATE, edges[1] * TURN_FRAME / RATE))


def frame_rms(samples: np.ndarray, size: int) -> np.ndarray:
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    return np.sqrt(np.square(frames).mean(axis=1))
