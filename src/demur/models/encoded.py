"""Frozen encoders' outputs for each window, cached."""

import numpy as np

from demur.models.recipe import Recipe
from demur.models.windows import Windows, mean_within, present_at, window_texts, with_sound
from demur.signals.cache import Arrays
from demur.signals.measure import Signals
from demur.signals.pretrained.encoders import (
    load_speech_encoder,
    load_text_encoder,
    load_vision_encoder,
)
from demur.signals.pretrained.hub import identity

SPEECH_SECONDS = 15.0  # attention costs the square of this
SPEECH_CONTEXT_SECONDS = 0.25


def speech_states(signals: Signals, recipe: Recipe, name: str) -> np.ndarray:
    """The encoder runs once over the sound, and each window takes the mean of its frames."""

    def measure_block(spans: np.ndarray) -> np.ndarray:
        start = max(0.0, spans[0, 0] - SPEECH_CONTEXT_SECONDS)
        samples = signals.heard.recording.read(start, spans[-1, 1] + SPEECH_CONTEXT_SECONDS)
        times, states = load_speech_encoder(name)(samples, signals.workers)
        kept = present_at(signals, start + times)
        return mean_within(start + times[kept], states[kept], spans)

    def measure() -> Arrays:
        windows, width = Windows.over(signals, recipe), load_speech_encoder(name).width
        return {"states": with_sound(signals, windows, width, measure_block, SPEECH_SECONDS)}

    return signals.cached("speech states", (identity(name), recipe.grid), measure)["states"]


def phrase_vectors(
    signals: Signals, recipe: Recipe, name: str, key: str = "text_encoder"
) -> np.ndarray:
    """Each window takes the embedding of the phrases that overlap it."""

    def measure() -> Arrays:
        texts = window_texts(signals, Windows.over(signals, recipe))
        return {"vectors": load_text_encoder(name, key, False)(texts, signals.workers)[0]}

    return signals.cached("phrase vectors", (identity(name), recipe.grid), measure)["vectors"]


def face_vectors(signals: Signals, recipe: Recipe, name: str) -> np.ndarray:
    """The mean embedding of the aligned faces in each window; NaN where there is none."""

    def measure() -> Arrays:
        windows, faces = Windows.over(signals, recipe), signals.face_embeddings
        if faces is None:
            width = load_vision_encoder(name).width
            return {"vectors": np.full((len(windows), width), np.nan, np.float32)}
        means = mean_within(np.array(faces.times), faces.vectors(), windows.spans)
        return {"vectors": means.astype(np.float32)}

    crops = signals.answer.crops
    stored = crops and sorted((path.name, path.stat().st_size) for path in crops.iterdir())
    return signals.cached("face vectors", (identity(name), recipe.grid, stored), measure)["vectors"]
