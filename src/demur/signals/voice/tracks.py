"""Level, pitch and voice activity of a recording, every 10 ms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import parselmouth

from demur.compute.runtime import runtime
from demur.inputs.recording import RATE, Recording, frame_rms
from demur.inputs.runs import FRAME_RATE, at_least, bridge, mask_of, runs, widen
from demur.records import Contours, Span
from demur.signals.voice.detector import DETECTOR_HOP, speech_chances

HOP = RATE // FRAME_RATE
BLOCK_SECONDS = 60
MARGIN_SECONDS = 1
CONTOUR_RATE = 20
PITCH_RANGE = (65.0, 500.0)
SHORTEST_FOR_PITCH = 0.1
DETECTOR_ON, DETECTOR_OFF = 0.5, 0.25
SHORTEST_SPEECH = 0.25
# Syllable nuclei, after de Jong and Wempe, as the audio-text paper sets them.
NUCLEUS_RANGE_DB, NUCLEUS_DIP_DB = 25.0, 2.0


@dataclass(frozen=True)
class Voice:
    """Tracks of one length. Frame i covers i/100 to (i + 1)/100 s."""

    rms: np.ndarray
    pitch: np.ndarray  # Hz; NaN where unvoiced
    detector: np.ndarray  # Silero's probability of speech
    present: np.ndarray  # False in dropouts, and while someone else is talking

    @cached_property
    def level(self) -> np.ndarray:
        """Decibels, smoothed over 50 ms to even out single pitch periods."""
        window = np.hanning(7)[1:-1]
        power = np.convolve(np.pad(np.square(self.rms), 2, "edge"), window / window.sum(), "valid")
        return 10 * np.log10(power + 1e-10)

    @cached_property
    def detected(self) -> np.ndarray:
        """Stretches in which the detector was at some point sure of speech."""
        mask = (self.detector > DETECTOR_OFF) & self.present
        for start, stop in runs(mask):
            mask[start:stop] = self.detector[start:stop].max() > DETECTOR_ON
        return mask  # type: ignore[no-any-return]

    @property
    def has_speech(self) -> bool:
        return bool(self.detected.sum() >= SHORTEST_SPEECH * FRAME_RATE)

    @cached_property
    def _loud_and_floor(self) -> tuple[float, float]:
        loud = np.percentile(self.level[self.detected], 90)
        return float(loud), float(np.percentile(self.level[self.present], 5))

    @cached_property
    def sonorous(self) -> np.ndarray:
        """Voiced and about as loud as the speech, whatever the detector makes of it."""
        loud, floor = self._loud_and_floor
        return np.isfinite(self.pitch) & (self.level > max(loud - 12, floor + 12))

    @cached_property
    def speaking(self) -> np.ndarray:
        """When the speaker is making sound. The detector finds it; the level sets its edges."""
        if not self.has_speech:
            return np.zeros_like(self.detected)
        loud, floor = self._loud_and_floor
        audible = self.level > np.clip(floor + 6, loud - 35, loud - 12)
        # The detector often ignores a drawn-out "um", and loses distorted speech part way.
        hummed = at_least(self.sonorous, 0.15)
        for start, stop in runs(bridge(hummed | self.detected, 1.5)):
            hummed[start:stop] &= self.detected[start:stop].any()
        near = widen(self.detected | hummed, 0.1)
        return at_least(bridge(near & audible, 0.1), 0.06) & self.present  # type: ignore[no-any-return]

    @cached_property
    def nuclei(self) -> np.ndarray:
        """Frames of syllable nuclei: voiced level peaks with a dip on both sides."""
        level = self.level
        inner = level[1:-1]
        turning = np.flatnonzero((inner - level[:-2]) * (level[2:] - inner) <= 0) + 1
        peaks: list[int] = []
        peak, trough = None, level[0]
        for index in [*turning.tolist(), len(level) - 1]:
            if peak is None:
                trough = min(trough, level[index])
                if level[index] >= trough + NUCLEUS_DIP_DB:
                    peak = index
            elif level[index] > level[peak]:
                peak = index
            elif level[index] <= level[peak] - NUCLEUS_DIP_DB:
                peaks.append(peak)
                peak, trough = None, level[index]
        found = np.array(peaks, int)
        strong = level[found] > level[self.present].max(initial=-np.inf) - NUCLEUS_RANGE_DB
        return found[strong & np.isfinite(self.pitch[found])]  # type: ignore[no-any-return]

    def without(self, absent: Sequence[Span]) -> Voice:
        present = self.present & ~mask_of(absent, len(self.present))
        return replace(self, pitch=np.where(present, self.pitch, np.nan), present=present)

    def syllables(self, frames: slice) -> int:
        first, stop = np.searchsorted(self.nuclei, [frames.start, frames.stop])
        return int(stop - first)

    def contours(self) -> Contours:
        step = FRAME_RATE // CONTOUR_RATE
        tracks = (
            np.where(self.speaking, self.pitch, np.nan),
            np.where(self.present, self.level, np.nan),
        )
        pitch, loudness = (
            tuple(None if math.isnan(value) else value for value in track[::step].round(1).tolist())
            for track in tracks
        )
        return Contours(CONTOUR_RATE, pitch, loudness)


def measure_voice(recording: Recording) -> Voice:
    """Measure a minute at a time, so that memory does not grow with the recording."""
    frames = max(1, recording.samples // HOP)
    rms, detector = np.zeros(frames), np.zeros(frames)
    pitch = np.full(frames, np.nan)

    def measure(first: int) -> None:
        block = slice(first, min(frames, first + BLOCK_SECONDS * FRAME_RATE))
        origin = max(0, first / FRAME_RATE - MARGIN_SECONDS)
        samples = recording.read(origin, block.stop / FRAME_RATE + MARGIN_SECONDS)
        if len(samples) < SHORTEST_FOR_PITCH * RATE:
            return
        times = (np.arange(block.start, block.stop) + 0.5) / FRAME_RATE - origin
        rms[block] = frame_rms(samples, HOP)[(times * FRAME_RATE).astype(int)]

        detector[block] = speech_chances(samples)[(times * RATE // DETECTOR_HOP).astype(int)]

        sound = parselmouth.Sound(samples, RATE)
        contour = sound.to_pitch(1 / FRAME_RATE, *PITCH_RANGE)
        hertz = np.pad(contour.selected_array["frequency"], 1)
        nearest = np.rint((times - contour.x1) * FRAME_RATE).astype(int) + 1
        pitch[block] = hertz[nearest.clip(0, len(hertz) - 1)]

    firsts = range(0, frames, BLOCK_SECONDS * FRAME_RATE)
    list(runtime().spread(len(firsts)).map(measure, firsts))
    present = ~mask_of([*recording.gaps, *recording.others], frames)
    pitch[(pitch == 0) | ~present] = np.nan
    return Voice(rms, pitch, detector, present)
