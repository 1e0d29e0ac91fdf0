"""Frozen encoders' outputs for each window, as measurements that the papers' models share."""

import numpy as np

from demur.models.base import Measurement
from demur.models.windows import Grid, mean_within, present_at, window_words, windows, with_sound
from demur.signals.cache import Arrays
from demur.signals.clip import Clip, Sound, once
from demur.signals.pretrained.encoders import (
    load_speech_encoder,
    load_text_encoder,
    load_vision_encoder,
)
from demur.signals.pretrained.hub import identity

SPEECH_SECONDS = 15.0  # attention costs the square of this
SPEECH_CONTEXT_SECONDS = 0.25


@once
def read_windows(
    clip: Clip, grid: Grid, name: str, key: str, classifies: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The embedding of the phrases that overlap each window, and a classifier's logits."""
    texts = [" ".join(word.text for word in words) for words in window_words(clip, grid)]
    return load_text_encoder(name, key, classifies)(texts)


def text_vectors(
    into: str, grid: Grid, name: str, key: str, classifies: bool = False
) -> Measurement:
    def measure(clip: Clip) -> Arrays:
        return {into: read_windows(clip, grid, name, key, classifies)[0]}

    return Measurement(f"text vectors as {into}", (identity(name), grid), measure)


def speech_states(into: str, grid: Grid, name: str) -> Measurement:
    """The encoder runs once over the sound, and each window takes the mean of its frames."""

    def measure_block(sound: Sound, spans: np.ndarray) -> np.ndarray:
        start = max(0.0, spans[0, 0] - SPEECH_CONTEXT_SECONDS)
        samples = sound.recording.read(start, spans[-1, 1] + SPEECH_CONTEXT_SECONDS)
        times, states = load_speech_encoder(name)(samples)
        kept = present_at(sound, start + times)
        return mean_within(start + times[kept], states[kept], spans)

    def measure(clip: Clip) -> Arrays:
        width = load_speech_encoder(name).width
        return {into: with_sound(clip, grid, width, measure_block, SPEECH_SECONDS)}

    return Measurement(f"speech states as {into}", (identity(name), grid), measure)


def face_vectors(into: str, grid: Grid, name: str) -> Measurement:
    """The mean embedding of the aligned faces in each window; NaN where there is none."""

    def measure(clip: Clip) -> Arrays:
        spans, faces = windows(clip, grid).spans, clip.sight.embeddings
        if faces is None:
            return {into: np.full((len(spans), load_vision_encoder(name).width), np.nan, "f4")}
        return {into: mean_within(*faces, spans).astype(np.float32)}

    return Measurement(f"face vectors as {into}", (identity(name), grid), measure, needs_face=True)
