"""The paper's 320 audio values and its 18 acoustic support features, for each window."""

import numpy as np

from demur.inputs.recording import RATE
from demur.inputs.runs import FRAME_RATE, frame, runs
from demur.models.windows import Grid, present_at, with_sound
from demur.signals.cache import Arrays
from demur.signals.clip import Clip, Sound
from demur.signals.voice.jitter_shimmer import jitter_and_shimmer
from demur.signals.voice.spectra import SERIES, measure_spectra, tempo
from demur.signals.voice.tracks import Voice

AUDIO_NAMES = (
    *(f"{name}_{summary}" for summary in ("mean", "std", "min", "max") for name in SERIES),
    *("pitch_mean", "pitch_std", "voiced_fraction", "tempo"),
)
PROSODY_NAMES = (
    *("onset_latency", "silent_share", "pause_rate", "mean_pause", "long_pause_share"),
    *("non_silent_share", "syllable_rate", "articulation_rate", "speaking_share"),
    *("pitch_cv", "pitch_range", "pitch_slope", "final_pitch_slope", "loudness", "loudness_cv"),
    *("jitter", "shimmer", "uncertainty"),
)
SILENT_RATIO = 0.1
PAUSE_SECONDS, LONG_PAUSE_SECONDS = 0.15, 0.5
SPEAKING_RANGE_DB = 25.0
FINAL_SHARE = 0.3


def acoustic_features(clip: Clip, grid: Grid) -> Arrays:
    def measure(sound: Sound, spans: np.ndarray) -> np.ndarray:
        recording, voice = sound.recording, sound.voice
        quality = jitter_and_shimmer(recording, voice, spans)
        prosody = [
            window_prosody(voice, start, end, recording.gain, pair)
            for (start, end), pair in zip(spans, quality, strict=True)
        ]
        return np.hstack([_audio(sound, spans), prosody])

    values = with_sound(clip, grid, len(AUDIO_NAMES) + len(PROSODY_NAMES), measure)
    return {"audio": values[:, : len(AUDIO_NAMES)], "prosody": values[:, len(AUDIO_NAMES) :]}


def _audio(sound: Sound, spans: np.ndarray) -> np.ndarray:
    recording, voice = sound.recording, sound.voice
    origin = spans[0, 0]
    spectra = measure_spectra(recording.read_raw(round(origin * RATE), round(spans[-1, 1] * RATE)))
    times = origin + spectra.times
    present = present_at(sound, times)
    rows = np.full((len(spans), len(AUDIO_NAMES)), np.nan)
    for row, (start, end) in zip(rows, spans, strict=True):
        within = present & (times >= start) & (times <= end)
        if not within.any():
            continue
        series, frames = spectra.series[within], slice(frame(start), frame(end))
        pitch = voice.pitch[frames][np.isfinite(voice.pitch[frames])]
        row[:] = np.r_[
            series.mean(axis=0),
            series.std(axis=0),
            series.min(axis=0),
            series.max(axis=0),
            (pitch.mean(), pitch.std()) if len(pitch) else (np.nan, np.nan),
            len(pitch) / max(1, voice.present[frames].sum()),
            tempo(spectra.onsets[within]),
        ]
    return rows


def window_prosody(
    voice: Voice, start: float, end: float, gain: float, quality: np.ndarray
) -> np.ndarray:
    frames = slice(frame(start), frame(end))
    present = voice.present[frames]
    if not present.any():
        return np.full(len(PROSODY_NAMES), np.nan)
    seconds = present.sum() / FRAME_RATE
    rms = 10 ** (voice.level[frames] / 20) / gain
    peak = rms[present].max()
    silent = (rms < SILENT_RATIO * peak) & present
    silences = np.diff(np.array(runs(silent)).reshape(-1, 2)).ravel() / FRAME_RATE
    pauses = silences[silences >= PAUSE_SECONDS]
    latency = present[: (present & ~silent).argmax()].sum() / FRAME_RATE
    silent_share = silent.sum() / present.sum()
    long_pause_share = pauses[pauses > LONG_PAUSE_SECONDS].sum() / seconds

    speaking = (rms[present] > peak * 10 ** (-SPEAKING_RANGE_DB / 20)).mean()
    syllables = voice.syllables(frames)
    articulation = syllables / (speaking * seconds)
    pitch_cv, pitch_range, slope, final_slope = pitch_shape(voice.pitch[frames])
    loudness = rms[present].mean()
    loudness_cv = rms[present].std() / loudness

    # A term that could not be measured adds nothing.
    terms = [
        latency,
        long_pause_share,
        final_slope / 4,
        pitch_cv / 0.3,
        loudness_cv,
        1 - articulation / 6,
    ]
    uncertainty = np.nan_to_num(terms).clip(0, 1) @ [0.2, 0.2, 0.15, 0.15, 0.15, 0.15]
    return np.array(
        [
            *(latency, silent_share, len(pauses) / seconds, pauses.sum() / max(1, len(pauses))),
            *(long_pause_share, 1 - silent_share, syllables / seconds, articulation, speaking),
            *(pitch_cv, pitch_range, slope, final_slope, loudness, loudness_cv),
            *(*quality, uncertainty),
        ]
    )


def pitch_shape(pitch: np.ndarray) -> tuple[float, float, float, float]:
    """Variation, range in semitones, and the whole and the final slope in semitones a second."""
    voiced = np.flatnonzero(np.isfinite(pitch))
    if len(voiced) < 3:
        return np.nan, np.nan, np.nan, np.nan
    hertz, times = pitch[voiced], voiced / FRAME_RATE
    semitones = 12 * np.log2(hertz)
    last = max(3, round(FINAL_SHARE * len(voiced)))
    return (
        hertz.std() / hertz.mean(),
        np.ptp(semitones),
        _slope(times, semitones),
        _slope(times[-last:], semitones[-last:]),
    )


def _slope(times: np.ndarray, values: np.ndarray) -> float:
    centred = times - times.mean()
    return float(centred @ values / (centred @ centred))
