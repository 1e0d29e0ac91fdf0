"""Compare transcripts with verbatim references."""

import jiwer
import numpy as np
from praatio import textgrid
from scipy.signal import fftconvolve

from demur.signals.language.tokens import is_filler, plain

TOLERANCE = 0.3


def reference_words(recording):
    grid = textgrid.openTextgrid(str(recording.with_suffix(".TextGrid")), False)
    return grid.getTier("words").entries


def filler_matches(reference, words):
    """How many fillers match one to one in time, how many there are, and how many were found."""
    present = [(start, end) for start, end, text in reference if is_filler(text)]
    found = [word for word in words if is_filler(word.text)]
    free = list(found)
    for start, end in present:
        near = [w for w in free if w.start < end + TOLERANCE and w.end > start - TOLERANCE]
        if near:
            free.remove(near[0])
    return len(found) - len(free), len(present), len(found)


def word_error_rate(reference, heard, *, fillers=True):
    sides = (
        " ".join(token for word in side if fillers or not is_filler(word) for token in plain(word))
        for side in (reference, heard)
    )
    return jiwer.wer(*sides)


def in_a_noisy_room(samples, chatter, seed):
    """With a small room's echo, and with `chatter` played backwards 12 to 20 dB below it."""
    random = np.random.default_rng(seed)
    echo = 0.02 * random.normal(size=6400) * np.exp(-np.arange(6400) / 900)
    echo[0] = 1
    voice = fftconvolve(np.pad(samples, (int(random.integers(16_000)), 0)), echo)
    noise = sum(
        np.resize(np.roll(chatter[::-1], random.integers(len(chatter))), len(voice))
        for _ in range(6)
    )
    mixed = voice + noise * voice.std() / noise.std() * 10 ** (-random.uniform(12, 20) / 20)
    return 0.9 * mixed / np.abs(mixed).max()
