"""From an answer's signals to the audio-text network's three inputs."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from demur.errors import ModelError
from demur.inputs.questions import BAH, BAH_QUESTIONS
from demur.models.audio_text import textual
from demur.models.audio_text.acoustic import AUDIO_NAMES, PROSODY_NAMES, acoustic_features
from demur.models.audio_text.network import AudioTextNetwork
from demur.models.base import Features, Measurement
from demur.models.encoded import read_windows, speech_states, text_vectors
from demur.models.neural import NeuralModel
from demur.models.recipe import AudioTextRecipe
from demur.models.windows import Grid, window_words, windows
from demur.records import Channel
from demur.signals.cache import Arrays
from demur.signals.clip import Clip
from demur.signals.measures import wording
from demur.signals.pretrained.encoders import TextEncoder, load_text_encoder
from demur.signals.pretrained.hub import identity

SUPPORT_NAMES = (
    *(f"question_{number}" for number in BAH_QUESTIONS),
    *PROSODY_NAMES,
    *textual.LEXICAL_NAMES,
    *textual.EMOTION_NAMES,
)


def _emotion_model(recipe: AudioTextRecipe) -> tuple[str, str, bool] | None:
    """Where it is the text encoder too, one pass serves both."""
    key = "text_encoder" if recipe.emotion_model == recipe.text_encoder else "emotion_model"
    return (recipe.emotion_model, key, True) if recipe.emotion_model else None


def _emotion_labels(classifier: TextEncoder, recipe: AudioTextRecipe) -> Sequence[str]:
    if recipe.emotion_labels and len(recipe.emotion_labels) != len(classifier.labels):
        raise ModelError(
            f"emotion_labels needs {len(classifier.labels)} names, one for each output"
        )
    return recipe.emotion_labels or classifier.labels


@cache
def _check_emotion_labels(recipe: AudioTextRecipe) -> None:
    """Some published configs list their labels out of order, so try them on two plain sentences."""
    if named := _emotion_model(recipe):
        classifier = load_text_encoder(*named)
        labels = _emotion_labels(classifier, recipe)
        _, logits = classifier(textual.HAPPY_AND_ANGRY)
        happy, angry = textual.valences(logits, labels)
        if not happy > 0 > angry:
            raise ModelError(
                f"with the labels {', '.join(labels)}, the emotion_model rates a happy sentence "
                f"{happy:+.2f} and an angry one {angry:+.2f}. Name its labels in their true order "
                "with --set emotion_labels=..., or do without it with --set emotion_model=none"
            )


def _emotion(recipe: AudioTextRecipe, clip: Clip) -> Arrays:
    if (named := _emotion_model(recipe)) is None:
        shape = len(windows(clip, recipe.grid)), len(textual.EMOTION_NAMES)
        return {"emotion": np.full(shape, np.nan, np.float32)}
    labels = _emotion_labels(load_text_encoder(*named), recipe)
    return {"emotion": textual.emotion_features(read_windows(clip, recipe.grid, *named)[1], labels)}


def _describe(grid: Grid, clip: Clip) -> Arrays:
    lexical = textual.lexical_features(wording(clip), window_words(clip, grid))
    return windows(clip, grid).layout() | acoustic_features(clip, grid) | {"lexical": lexical}


def _text(arrays: Arrays) -> np.ndarray:
    return np.hstack([arrays[name] for name in ("text", "second text") if name in arrays])


def _one_hot(question: str | None) -> np.ndarray:
    """The paper's seven places are for BAH's questions, or for a study's own numbers 1 to 7."""
    asked = (question or "").removeprefix(BAH)
    return np.array([asked == number for number in BAH_QUESTIONS], np.float32)


def _question(features: Features) -> np.ndarray:
    return np.tile(_one_hot(features.question), (len(features.arrays["spans"]), 1))


class AudioTextModel(NeuralModel[AudioTextRecipe]):
    network = AudioTextNetwork

    @classmethod
    def measurements(cls, recipe: AudioTextRecipe) -> list[Measurement]:
        grid, encoder, emotion = recipe.grid, recipe.text_encoder, recipe.emotion_model
        if encoder is None:
            raise ModelError(
                "this recipe needs a text_encoder; to leave language out, set channels=voice"
            )
        feelings = emotion and identity(emotion), recipe.emotion_labels, grid
        found = [
            text_vectors("text", grid, encoder, "text_encoder", encoder == emotion),
            Measurement("emotion", feelings, partial(_emotion, recipe)),
            Measurement("descriptors", grid, partial(_describe, grid)),
        ]
        if second := recipe.second_text_encoder:
            found.append(text_vectors("second text", grid, second, "second_text_encoder"))
        if recipe.speech_encoder:  # in place of the paper's 320 values
            found.append(speech_states("audio", grid, recipe.speech_encoder))
        return found

    @classmethod
    def columns(cls, features: Features, recipe: AudioTextRecipe) -> dict[str, np.ndarray]:
        _check_emotion_labels(recipe)
        arrays = features.arrays
        speech = [f"speech_{index}" for index in range(arrays["audio"].shape[1])]
        names = [
            *SUPPORT_NAMES,
            *(speech if recipe.speech_encoder else AUDIO_NAMES),
            *(f"text_{index}" for index in range(_text(arrays).shape[1])),
        ]
        blocks = (
            *(arrays[name] for name in ("prosody", "lexical", "emotion", "audio")),
            _text(arrays),
        )
        return dict(zip(names, np.hstack([_question(features), *blocks]).T, strict=True))

    @classmethod
    def channels_in(cls, arrays: Arrays) -> list[Channel]:
        sources: dict[Channel, str] = {"language": "text", "voice": "audio"}
        return [channel for channel, name in sources.items() if np.isfinite(arrays[name]).any()]

    def prepare(self, training: Sequence[Features]) -> None:
        # Not when a model is used: it must go on reading the labels as it was trained to.
        _check_emotion_labels(self.recipe)
        super().prepare(training)

    def has_base_rate(self, question: str | None) -> bool:
        return self.recipe.support and bool(_one_hot(question).any())

    def inputs(self, features: Features) -> Arrays:
        arrays = features.arrays
        worded = np.hstack([arrays["lexical"], arrays["emotion"]])
        return {
            "audio": self.only_if_used("voice", arrays["audio"]),
            "text": self.only_if_used("language", _text(arrays)),
            "support": np.hstack(
                [
                    _question(features),
                    self.only_if_used("voice", arrays["prosody"]),
                    self.only_if_used("language", worded),
                    self.own_inputs(features),
                ]
            ),
        }
