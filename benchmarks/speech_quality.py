"""Compare transcripts with verbatim references."""

import subprocess

import numpy as np
from praatio import textgrid
from rapidfuzz.distance import Levenshtein
from scipy.signal import fftconvolve

from demur.signals.asr.alignment import align_words
from demur.signals.language.tokens import is_filler, plain

TOLERANCE = 0.3


def decode_audio(path):
    command = ["ffmpeg", "-v", "error", "-i", path, "-ac", "1", "-ar", "16000", "-f", "f32le", "-"]
    return np.frombuffer(subprocess.check_output(command), np.float32).copy()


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


def _said(words):
    return [token for word in words if not is_filler(word) for token in plain(word)]


def _errors(references, heard):
    """For each recording, its errors and its words, without fillers."""
    pairs = zip(map(_said, references), map(_said, heard), strict=True)
    return np.array([(Levenshtein.distance(said, its), len(said)) for said, its in pairs])


def word_error_rate(references, heard):
    return np.divide(*_errors(references, heard).sum(axis=0))


def difference_interval(references, theirs, ours):
    """95%, by drawing recordings."""
    (before, words), (after, _) = (_errors(references, side).T for side in (theirs, ours))
    draws = np.random.default_rng(0).integers(len(words), size=(2000, len(words)))
    return np.percentile((after - before)[draws].sum(1) / words[draws].sum(1), [2.5, 97.5])


def timing_errors(reference, words):
    """In seconds, of the starts and ends of the words that were heard right."""
    texts = [text for *_, text in reference], [word.text for word in words]
    return [
        abs(error)
        for same, old, new in align_words(*texts)
        if same
        for (start, end, _), word in zip(reference[old], words[new], strict=True)
        for error in (word.start - start, word.end - end)
    ]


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
