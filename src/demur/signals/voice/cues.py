"""Hesitation that can be heard. Rate, pitch and loudness are judged against the speaker's own."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from demur.inputs.runs import FRAME_RATE, bridge, frame, runs, spans
from demur.records import Cue, Span, Word
from demur.signals.voice.tracks import Voice

PAUSE_SECONDS = 0.5
LATENCY_SECONDS = 1.0
PHRASE_GAP_SECONDS = 0.3

SYLLABLES_COMPARED = 6
SLOWING_RATIO = 1.6
LOUDNESS_RATIO, LOUDNESS_DB = 2.0, 6.0
PITCH_FRAMES = 60
PITCH_RATIO, PITCH_STEP = 2.0, 0.35  # semitones a frame
TRACKING_JUMP, TRACKING_RANGE = 3.0, 10.0  # semitones; more is the tracker slipping an octave
RISE_FRAMES, RISE_SEMITONES = 30, 2.5


def voice_cues(voice: Voice, words: Sequence[Word]) -> list[Cue]:
    if not voice.speaking.any():
        return []
    semitones = relative_semitones(voice)
    found = {
        "onset_latency": _onset_latency(voice),
        "pause": pauses(voice),
        "slowing": _slowing(voice),
        "rising_end": _rising_ends(voice, semitones, words),
        "pitch_instability": _unsteady_pitch(semitones),
        "loudness_instability": _unsteady_loudness(voice),
    }
    return [Cue("voice", kind, start, end) for kind, at in found.items() for start, end in at]


def relative_semitones(voice: Voice) -> np.ndarray:
    """Pitch above the speaker's median; NaN where there is none to trust."""
    semitones = 12 * np.log2(np.where(voice.speaking, voice.pitch, np.nan))
    if np.isfinite(semitones).any():
        semitones -= np.nanmedian(semitones)
    return np.where(np.abs(semitones) < TRACKING_RANGE, semitones, np.nan)


def _onset_latency(voice: Voice) -> Iterator[Span]:
    """The wait since the sound began, or since the other speaker stopped."""
    first = int(voice.speaking.argmax())
    since = int(np.flatnonzero(~voice.present[:first]).max(initial=-1)) + 1
    if first - since >= frame(LATENCY_SECONDS):
        yield since / FRAME_RATE, first / FRAME_RATE


def pauses(voice: Voice) -> Iterator[Span]:
    for start, stop in runs(~voice.speaking):
        inside = start > 0 and stop < len(voice.speaking)
        quiet = voice.present[start:stop].all() and voice.sonorous[start:stop].mean() < 0.15
        if inside and quiet and stop - start >= frame(PAUSE_SECONDS):
            yield start / FRAME_RATE, stop / FRAME_RATE


def _unusual(
    values: np.ndarray, at: np.ndarray, size: int, ratio: float, least: float = 0.0
) -> list[Span]:
    """Where the mean of `size` values in a row is `ratio` times the speaker's usual.

    `at` holds the frame of each value. Judging needs twice `size` values to compare with.
    """
    if len(values) < 3 * size:
        return []
    means = sliding_window_view(values, size).mean(axis=1)
    mask = np.zeros(at[-1] + 1, bool)
    for first in np.flatnonzero(means > max(ratio * float(np.median(means)), least)):
        mask[at[first : first + size]] = True
    return [(start, end) for start, end in spans(bridge(mask, 1.0)) if end - start >= 0.5]


def _spoken_nuclei(voice: Voice) -> np.ndarray:
    return voice.nuclei[voice.speaking[voice.nuclei]]  # type: ignore[no-any-return]


def _slowing(voice: Voice) -> list[Span]:
    nuclei = _spoken_nuclei(voice)
    # Syllable lengths in speaking time, so that a pause is not slowness as well.
    lengths = np.diff(np.cumsum(voice.speaking)[nuclei])
    return _unusual(lengths, nuclei[1:], SYLLABLES_COMPARED, SLOWING_RATIO)


def _unsteady_loudness(voice: Voice) -> list[Span]:
    nuclei = _spoken_nuclei(voice)
    steps = np.abs(np.diff(voice.level[nuclei]))
    return _unusual(steps, nuclei[1:], SYLLABLES_COMPARED, LOUDNESS_RATIO, LOUDNESS_DB)


def _unsteady_pitch(semitones: np.ndarray) -> list[Span]:
    steps = np.abs(np.diff(semitones))
    at = np.flatnonzero(steps < TRACKING_JUMP)
    return _unusual(steps[at], at, PITCH_FRAMES, PITCH_RATIO, PITCH_STEP)


def _rising_ends(voice: Voice, semitones: np.ndarray, words: Sequence[Word]) -> Iterator[Span]:
    """Phrases that end on a rise, other than questions."""
    questions = np.array([word.end or 0 for word in words if word.text.endswith("?")])
    for start, stop in runs(bridge(voice.speaking, PHRASE_GAP_SECONDS)):
        if stop == len(semitones) or not voice.present[stop]:
            continue  # cut off, not ended
        tail = max(start, stop - 3 * RISE_FRAMES)
        voiced = (tail + np.flatnonzero(np.isfinite(semitones[tail:stop])))[-RISE_FRAMES:]
        if len(voiced) < RISE_FRAMES or np.any(np.abs(questions - stop / FRAME_RATE) < 0.3):
            continue
        early, middle, late = np.median(semitones[voiced].reshape(3, -1), axis=1)
        if late - early >= RISE_SEMITONES and late > max(middle, 0):
            yield int(voiced[0]) / FRAME_RATE, stop / FRAME_RATE
