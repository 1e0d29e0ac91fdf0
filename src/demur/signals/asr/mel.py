"""Whisper's log-mel spectrogram."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from demur.inputs.recording import RATE

FRAME, HOP = 400, 160
RANGE_BELS = 8


@cache
def _filters(bands: int) -> np.ndarray:
    """Slaney's: linear up to 1 kHz, which is 15 mels, and each of the same area."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    hertz, corners = np.fft.rfftfreq(FRAME, 1 / RATE), sliding_window_view(edges, 3)
    return np.array([np.interp(hertz, at, [0, 2 / np.ptp(at), 0]) for at in corners], np.float32)


def log_mel(samples: np.ndarray, bands: int, frames: int) -> np.ndarray:
    """A column for each frame. Silence follows the samples."""
    filled = np.pad(samples.astype(np.float32), (0, frames * HOP - len(samples)))
    cut = sliding_window_view(np.pad(filled, FRAME // 2, "reflect"), FRAME)[:-1:HOP]
    window = (np.hanning(FRAME + 1)[:-1] * FRAME).astype(np.float32)
    spectra = np.fft.rfft(cut * window, norm="forward")  # NumPy's unscaled one is much slower
    bels = np.log10((_filters(bands) @ (spectra.real**2 + spectra.imag**2).T).clip(1e-10))
    return bels.clip(bels.max() - RANGE_BELS) / 4 + 1  # type: ignore[no-any-return]
