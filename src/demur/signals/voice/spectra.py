"""librosa's frame-level descriptors, all from one short-time Fourier transform."""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import scipy.fft
from librosa import feature, power_to_db
from librosa.filters import chroma as chroma_bank
from librosa.filters import get_window
from librosa.filters import mel as mel_bank
from librosa.onset import onset_strength
from numpy.lib.stride_tricks import sliding_window_view

from demur.inputs.recording import RATE

FRAME, HOP = 2048, 512
MFCCS, DELTA_WIDTH = 20, 9
SERIES = (
    *(f"mfcc{kind}_{index}" for kind in ("", "_delta", "_delta2") for index in range(MFCCS)),
    *("centroid", "bandwidth", "rolloff", "flatness", "contrast"),
    *(f"chroma_{index}" for index in range(12)),
    *("zero_crossing_rate", "rms"),
)
FREQUENCIES = np.fft.rfftfreq(FRAME, 1 / RATE).astype(np.float32)
TINY = 1e-10


class Spectra(NamedTuple):
    times: np.ndarray
    series: np.ndarray  # a row for each frame, a column for each of SERIES
    onsets: np.ndarray


@cache
def _filters() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    window = get_window("hann", FRAME).astype(np.float32)
    # Speech has no tuning to estimate, so chroma is taken at concert pitch.
    return (
        window,
        mel_bank(sr=RATE, n_fft=FRAME),
        chroma_bank(sr=RATE, n_fft=FRAME),
    )


def measure_spectra(samples: np.ndarray) -> Spectra:
    window, mel_filters, chroma_filters = _filters()
    padded = np.pad(samples, FRAME // 2)
    frames = sliding_window_view(padded, FRAME)[::HOP]
    magnitude = np.abs(scipy.fft.rfft(frames * window))
    power = np.square(magnitude)

    mel = power_to_db(mel_filters @ power.T)
    mfcc = scipy.fft.dct(mel, axis=0, norm="ortho")[:MFCCS]
    mode: Literal["interp", "nearest"] = "interp" if len(frames) >= DELTA_WIDTH else "nearest"
    deltas = [feature.delta(mfcc, order=order, mode=mode) for order in (1, 2)]

    cumulative = np.cumsum(magnitude, axis=1)
    total = np.maximum(cumulative[:, -1], TINY)
    centroid = magnitude @ FREQUENCIES / total
    bandwidth = np.sqrt(np.maximum(magnitude @ FREQUENCIES**2 / total - centroid**2, 0))
    rolloff = FREQUENCIES[(cumulative >= 0.85 * cumulative[:, -1:]).argmax(axis=1)]
    floored = np.maximum(power, TINY)
    flatness = np.exp(np.log(floored).mean(axis=1)) / floored.mean(axis=1)
    contrast = feature.spectral_contrast(S=magnitude.T, sr=RATE).mean(axis=0)
    chroma = chroma_filters @ power.T
    chroma /= np.maximum(chroma.max(axis=0), TINY)

    starts = np.arange(len(frames)) * HOP
    crossed = np.r_[0, np.cumsum(np.diff(padded < -TINY), dtype=np.int32)]
    crossings = (crossed[starts + FRAME - 1] - crossed[starts]) / FRAME
    rms = np.sqrt(np.einsum("fs,fs->f", frames, frames) / FRAME)

    rows = [mfcc, *deltas, centroid, bandwidth, rolloff, flatness, contrast, chroma, crossings, rms]
    onsets = onset_strength(S=mel, sr=RATE)
    return Spectra(starts / RATE, np.vstack(rows).T, onsets)


def tempo(onsets: np.ndarray) -> float:
    return float(feature.tempo(onset_envelope=onsets, sr=RATE, hop_length=HOP)[0])
