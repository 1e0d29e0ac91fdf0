"""From an answer's signals to the audio-text network's three inputs."""

import logging
from functools import cache

import numpy as np

from demur.errors import ModelError
from demur.inputs.questions import BAH_QUESTIONS
from demur.models.audio_text import textual
from demur.models.audio_text.acoustic import AUDIO_NAMES, PROSODY_NAMES, acoustic_features
from demur.models.audio_text.network import AudioTextNetwork
from demur.models.base import Features
from demur.models.encoded import speech_states
from demur.models.neural import Network, NeuralModel
from demur.models.recipe import Recipe
from demur.models.windows import Windows, window_texts, window_words
from demur.records import Channel
from demur.signals.cache import Arrays
from demur.signals.encoders import TextEncoder, load_text_encoder
from demur.signals.measure import Signals
from demur.signals.weights import identity

log = logging.getLogger(__name__)

SUPPORT_NAMES = (
    *(f"question_{number}" for number in BAH_QUESTIONS),
    *PROSODY_NAMES,
    *textual.LEXICAL_NAMES,
    *textual.EMOTION_NAMES,
)


def _text_encoder(recipe: Recipe) -> TextEncoder:
    if recipe.text_encoder is None:
        raise ModelError(
            "this recipe needs a text_encoder; to leave language out, set channels=voice"
        )
    classifies = recipe.text_encoder == recipe.emotion_model
    return load_text_encoder(recipe.text_encoder, "text_encoder", classifies)


def _emotion_model(recipe: Recipe) -> TextEncoder | None:
    if recipe.emotion_model == recipe.text_encoder:
        return _text_encoder(recipe)
    if recipe.emotion_model is None:
        return None
    return load_text_encoder(recipe.emotion_model, "emotion_model", True)


@cache
def _emotion_labels(classifier: TextEncoder, given: tuple[str, ...]) -> list[str]:
    """Some published configs list their labels out of order, so try them on two plain sentences."""
    if given and len(given) != len(classifier.labels):
        raise ModelError(
            f"emotion_labels needs {len(classifier.labels)} names, one for each output"
        )
    labels = list(given or classifier.labels)
    _, logits = classifier(["I am so happy today!", "I am so angry with you!"], 1)
    happy, angry = (
        textual.emotion_features(logits[:1], labels),
        textual.emotion_features(logits[1:], labels),
    )
    if happy[0, -1] <= angry[0, -1]:
        log.warning(
            "The emotion model rates anger above joy with the labels %s. If they are out of "
            "order, name them with --set emotion_labels=...",
            ", ".join(labels),
        )
    return labels


def _encode(signals: Signals, recipe: Recipe) -> Arrays:
    texts = window_texts(signals, Windows.over(signals, recipe))
    encoder, classifier = _text_encoder(recipe), _emotion_model(recipe)
    embeddings, logits = encoder(texts, signals.workers)
    emotion = np.full((len(texts), len(textual.EMOTION_NAMES)), np.nan, np.float32)
    if classifier:
        if classifier is not encoder:
            _, logits = classifier(texts, signals.workers)
        emotion = textual.emotion_features(
            logits, _emotion_labels(classifier, recipe.emotion_labels)
        )
    return {"text": embeddings, "emotion": emotion}


def _describe(signals: Signals, recipe: Recipe) -> Arrays:
    windows = Windows.over(signals, recipe)
    lexical = textual.lexical_features(signals.wording, window_words(signals, windows))
    return windows.layout() | acoustic_features(signals, windows) | {"lexical": lexical}


def _question(features: Features) -> np.ndarray:
    asked = np.array([features.question == number for number in BAH_QUESTIONS], np.float32)
    return np.tile(asked, (len(features.arrays["spans"]), 1))


class AudioTextModel(NeuralModel):
    @classmethod
    def measure(cls, signals: Signals, recipe: Recipe) -> Arrays:
        encoders = [name and identity(name) for name in (recipe.text_encoder, recipe.emotion_model)]
        settings = (*encoders, recipe.emotion_labels, recipe.grid)
        arrays = signals.cached("window text", settings, lambda: _encode(signals, recipe))
        arrays |= signals.cached("descriptors", recipe.grid, lambda: _describe(signals, recipe))
        if recipe.speech_encoder:
            arrays["audio"] = speech_states(signals, recipe, recipe.speech_encoder)
        return arrays

    @classmethod
    def columns(cls, features: Features, recipe: Recipe) -> dict[str, np.ndarray]:
        arrays = features.arrays
        speech = [f"speech_{index}" for index in range(arrays["audio"].shape[1])]
        names = [
            *SUPPORT_NAMES,
            *(speech if recipe.speech_encoder else AUDIO_NAMES),
            *(f"text_{index}" for index in range(arrays["text"].shape[1])),
        ]
        blocks = (arrays[name] for name in ("prosody", "lexical", "emotion", "audio", "text"))
        return dict(zip(names, np.hstack([_question(features), *blocks]).T, strict=True))

    @classmethod
    def build(cls, recipe: Recipe, widths: dict[str, int]) -> Network:
        return AudioTextNetwork(recipe, widths)

    @classmethod
    def channels_in(cls, arrays: Arrays) -> list[Channel]:
        sources: dict[Channel, str] = {"language": "text", "voice": "audio"}
        return [channel for channel, name in sources.items() if np.isfinite(arrays[name]).any()]

    def inputs(self, features: Features) -> Arrays:
        arrays = features.arrays
        wording = np.hstack([arrays["lexical"], arrays["emotion"]])
        return {
            "audio": self.only_if_used("voice", arrays["audio"]),
            "text": self.only_if_used("language", arrays["text"]),
            "support": np.hstack(
                [
                    _question(features),
                    self.only_if_used("voice", arrays["prosody"]),
                    self.only_if_used("language", wording),
                ]
            ),
        }
