"""From an answer's signals to the audio-text network's three inputs."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from demur.errors import ModelError
from demur.inputs.questions import BAH, BAH_QUESTIONS
from demur.models.audio_text import textual
from demur.models.audio_text.acoustic import AUDIO_NAMES, PROSODY_NAMES, acoustic_features
from demur.models.audio_text.network import AudioTextNetwork
from demur.models.base import Features
from demur.models.encoded import phrase_vectors, speech_states
from demur.models.neural import Network, NeuralModel
from demur.models.recipe import Recipe
from demur.models.windows import Windows, window_texts, window_words
from demur.records import Channel
from demur.signals.cache import Arrays
from demur.signals.measure import Signals
from demur.signals.pretrained.encoders import TextEncoder, load_text_encoder
from demur.signals.pretrained.hub import identity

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


def _emotion_labels(classifier: TextEncoder, recipe: Recipe) -> Sequence[str]:
    if recipe.emotion_labels and len(recipe.emotion_labels) != len(classifier.labels):
        raise ModelError(
            f"emotion_labels needs {len(classifier.labels)} names, one for each output"
        )
    return recipe.emotion_labels or classifier.labels


@cache
def _check_emotion_labels(recipe: Recipe) -> None:
    """Some published configs list their labels out of order, so try them on two plain sentences."""
    if classifier := _emotion_model(recipe):
        labels = _emotion_labels(classifier, recipe)
        _, logits = classifier(textual.HAPPY_AND_ANGRY, 1)
        happy, angry = textual.valences(logits, labels)
        if not happy > 0 > angry:
            raise ModelError(
                f"with the labels {', '.join(labels)}, the emotion_model rates a happy sentence "
                f"{happy:+.2f} and an angry one {angry:+.2f}. Name its labels in their true order "
                "with --set emotion_labels=..., or do without it with --set emotion_model=none"
            )


def _encode(signals: Signals, recipe: Recipe) -> Arrays:
    texts = window_texts(signals, Windows.over(signals, recipe))
    encoder, classifier = _text_encoder(recipe), _emotion_model(recipe)
    embeddings, logits = encoder(texts, signals.workers)
    emotion = np.full((len(texts), len(textual.EMOTION_NAMES)), np.nan, np.float32)
    if classifier:
        if classifier is not encoder:
            _, logits = classifier(texts, signals.workers)
        emotion = textual.emotion_features(logits, _emotion_labels(classifier, recipe))
    return {"text": embeddings, "emotion": emotion}


def _describe(signals: Signals, recipe: Recipe) -> Arrays:
    windows = Windows.over(signals, recipe)
    lexical = textual.lexical_features(signals.wording, window_words(signals, windows))
    return windows.layout() | acoustic_features(signals, windows) | {"lexical": lexical}


def _one_hot(question: str | None) -> np.ndarray:
    """The paper's seven places are for BAH's questions, or for a study's own numbers 1 to 7."""
    asked = (question or "").removeprefix(BAH)
    return np.array([asked == number for number in BAH_QUESTIONS], np.float32)


def _question(features: Features) -> np.ndarray:
    return np.tile(_one_hot(features.question), (len(features.arrays["spans"]), 1))


class AudioTextModel(NeuralModel):
    @classmethod
    def measure(cls, signals: Signals, recipe: Recipe) -> Arrays:
        encoders = [name and identity(name) for name in (recipe.text_encoder, recipe.emotion_model)]
        settings = (*encoders, recipe.emotion_labels, recipe.grid)
        arrays = signals.cached("window text", settings, lambda: _encode(signals, recipe))
        arrays |= signals.cached("descriptors", recipe.grid, lambda: _describe(signals, recipe))
        if second := recipe.second_text_encoder:
            vectors = phrase_vectors(signals, recipe, second, "second_text_encoder")
            arrays["text"] = np.hstack([arrays["text"], vectors])
        if recipe.speech_encoder:
            arrays["audio"] = speech_states(signals, recipe, recipe.speech_encoder)
        return arrays

    @classmethod
    def columns(cls, features: Features, recipe: Recipe) -> dict[str, np.ndarray]:
        _check_emotion_labels(recipe)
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

    def prepare(self, training: Sequence[Features]) -> None:
        # Not when a model is used: it must go on reading the labels as it was trained to.
        _check_emotion_labels(self.config.recipe)
        super().prepare(training)

    def has_base_rate(self, question: str | None) -> bool:
        return self.config.recipe.support and bool(_one_hot(question).any())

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
