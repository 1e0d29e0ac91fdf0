"""What a voice sounds like in this recording: a Gaussian over its cepstra."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from demur.inputs.recording import RATE
from demur.signals.speakers.segmentation import HOP

SPECTRUM, BANDS, CEPSTRA = 512, 40, 20
BAND_HZ = (80, 7600)
PRIOR_FRAMES = 100  # steadies the covariance of a second or two of sound
OPEN_GROUPS = 32  # so that time grows linearly
BLOCK = 10_000


def _filters() -> tuple[np.ndarray, np.ndarray]:
    mels = np.log1p(np.fft.rfftfreq(SPECTRUM, 1 / RATE) / 700)
    lowest, highest = np.log1p(np.array(BAND_HZ) / 700)
    edges = np.linspace(lowest, highest, BANDS + 2)
    bands = np.stack([np.interp(mels, edges[at : at + 3], (0, 1, 0)) for at in range(BANDS)], 1)
    # From the first cosine on, which leaves loudness out.
    cosines = np.cos(np.outer(np.arange(BANDS) + 0.5, np.arange(1, CEPSTRA + 1)) * np.pi / BANDS)
    return bands.astype(np.float32), cosines.astype(np.float32)


_BANDS, _COSINES = _filters()


def cepstra(samples: np.ndarray) -> np.ndarray:
    """Mel-frequency cepstral coefficients, every 10 ms."""
    padded = np.pad(samples, (SPECTRUM - HOP) // 2)
    frames = sliding_window_view(padded, SPECTRUM)[::HOP] * np.hanning(SPECTRUM).astype(np.float32)
    power = np.square(np.abs(np.fft.rfft(frames, norm="forward"))) @ _BANDS
    return np.log(power + 1e-7 * power.mean(axis=1, keepdims=True) + 1e-12 / SPECTRUM**2) @ _COSINES  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Timbre:
    """Sums over frames of [1, cepstra] times itself, which add up when stretches are joined."""

    sums: np.ndarray

    @classmethod
    def of(cls, frames: np.ndarray) -> Timbre:
        extended = np.column_stack([np.ones(len(frames)), frames])
        return cls(extended.T @ extended)

    def __sub__(self, part: Timbre) -> Timbre:
        return Timbre(self.sums - part.sums)

    def log_likelihood(self, frames: np.ndarray, prior: np.ndarray) -> np.ndarray:
        mean, covariance = _moments(self.sums, prior)
        root = np.linalg.cholesky(covariance)
        mean, whiten = mean.astype(frames.dtype), np.linalg.inv(root).T.astype(frames.dtype)
        distances = [
            np.square((frames[at : at + BLOCK] - mean) @ whiten).sum(axis=1)
            for at in range(0, len(frames), BLOCK)
        ]
        return -np.concatenate(distances) / 2 - np.log(root.diagonal()).sum()  # type: ignore[no-any-return]


def typical_covariance(timbres: Sequence[Timbre]) -> np.ndarray:
    return _moments(np.sum([one.sums for one in timbres], axis=0), np.eye(CEPSTRA))[1]


def _moments(sums: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, total = sums[..., :1, :1].clip(1), sums[..., :1, 1:]
    scatter = sums[..., 1:, 1:] - total * total.swapaxes(-1, -2) / count
    return total / count, (scatter + PRIOR_FRAMES * prior) / (count + PRIOR_FRAMES)


def _spread(sums: np.ndarray, prior: np.ndarray) -> np.ndarray:
    return sums[..., 0, 0] * np.linalg.slogdet(_moments(sums, prior)[1])[1] / 2  # type: ignore[no-any-return]


def group(timbres: Sequence[Timbre], count: int, prior: np.ndarray) -> list[list[int]]:
    """Join stretches, always the two that lose least likelihood by it, until `count` are left."""
    members: dict[int, list[int]] = {}
    sums = np.zeros((OPEN_GROUPS + count, *timbres[0].sums.shape))
    spreads = np.zeros(len(sums))
    costs = np.full((len(sums), len(sums)), np.inf)

    def price(slot: int) -> None:
        spreads[slot] = _spread(sums[slot], prior)
        rest = [other for other in members if other != slot]
        lost = _spread(sums[rest] + sums[slot], prior) - spreads[rest] - spreads[slot]
        costs[slot, rest] = costs[rest, slot] = lost

    def join() -> int:
        kept, freed = divmod(int(costs.argmin()), len(costs))
        members[kept] += members.pop(freed)
        sums[kept] += sums[freed]
        costs[freed] = costs[:, freed] = np.inf
        price(kept)
        return freed

    for index, timbre in enumerate(timbres):
        slot = index if index < len(sums) else join()
        members[slot], sums[slot] = [index], timbre.sums
        price(slot)
    while len(members) > count:
        join()
    return [sorted(indices) for indices in members.values()]
