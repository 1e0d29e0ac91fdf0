"""Jitter and shimmer, from glottal pulses that Praat finds along the pitch already measured."""

import numpy as np
import parselmouth
from parselmouth.praat import call

from demur.inputs.recording import RATE, Recording
from demur.inputs.runs import FRAME_RATE, frame
from demur.signals.voice.tracks import Voice

# Praat's defaults: shortest and longest period, and the most that neighbours may differ by.
PERIODS = (0.0001, 0.02, 1.3)
AMPLITUDE_FACTOR = 1.6


def jitter_and_shimmer(recording: Recording, voice: Voice, spans: np.ndarray) -> np.ndarray:
    """Local jitter and shimmer of each span; NaN where there are too few periods."""
    start, end = float(spans[0, 0]), float(spans[-1, 1])
    hertz = np.nan_to_num(voice.pitch[frame(start) : frame(end)])
    if not hertz.any():
        return np.full((len(spans), 2), np.nan)
    samples = recording.read_raw(round(start * RATE), round(end * RATE))
    sound = parselmouth.Sound(samples, RATE, start)
    contour = call(call(parselmouth.Sound(hertz, FRAME_RATE, start), "Down to Matrix"), "To Pitch")
    pulses = call([sound, contour], "To PointProcess (cc)")
    return np.array(
        [
            (
                call(pulses, "Get jitter (local)", *span, *PERIODS),
                call([sound, pulses], "Get shimmer (local)", *span, *PERIODS, AMPLITUDE_FACTOR),
            )
            for span in spans.tolist()
        ]
    )
