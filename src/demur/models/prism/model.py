"""From an answer's signals to PRISM-AH's three channels."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from demur.errors import ModelError
from demur.models import encoded
from demur.models.base import Features, Measurement, Prediction
from demur.models.neural import NeuralModel
from demur.models.prism.descriptors import LANGUAGE_NAMES, VOICE_NAMES, describe
from demur.models.prism.hub import CHANNELS
from demur.models.prism.network import PrismNetwork
from demur.models.recipe import PrismRecipe
from demur.records import Channel
from demur.signals.cache import Arrays
from demur.signals.clip import Clip

FEWEST_FOR_A_CATEGORY = 3


class PrismModel(NeuralModel[PrismRecipe]):
    network = PrismNetwork

    @classmethod
    def measurements(cls, recipe: PrismRecipe) -> list[Measurement]:
        grid = recipe.grid

        def descriptors(clip: Clip) -> Arrays:
            arrays = describe(clip, grid)
            # What stands where the recipe has no encoder.
            absent = np.full((len(arrays["spans"]), 1), np.nan, np.float32)
            return arrays | dict.fromkeys(("vision", "speech", "text"), absent)

        found = [Measurement("window descriptors", grid, descriptors)]
        if recipe.vision_encoder:
            found.append(encoded.face_vectors("vision", grid, recipe.vision_encoder))
        if recipe.speech_encoder:
            found.append(encoded.speech_states("speech", grid, recipe.speech_encoder))
        if recipe.text_encoder:
            found.append(encoded.text_vectors("text", grid, recipe.text_encoder, "text_encoder"))
        return found

    @classmethod
    def columns(cls, features: Features, recipe: PrismRecipe) -> dict[str, np.ndarray]:
        arrays = features.arrays
        named = zip(
            (*VOICE_NAMES, *LANGUAGE_NAMES),
            (*arrays["prosody"].T, *arrays["disfluency"].T),
            strict=True,
        )
        return dict(named) | {
            f"{key}_{index}": column
            for key in ("vision", "speech", "text")
            for index, column in enumerate(arrays[key].T)
        }

    @classmethod
    def channels_in(cls, arrays: Arrays) -> list[Channel]:
        found: dict[Channel, bool] = {
            "language": bool(np.diff(arrays["words"]).any()),
            "voice": bool(np.isfinite(arrays["prosody"]).any()),
            "face": bool(np.isfinite(arrays["vision"]).any()),
        }
        return [channel for channel, there in found.items() if there]

    def prepare(self, training: Sequence[Features]) -> None:
        categories = []
        for column in self.recipe.metadata:
            counts = Counter(one.metadata[column] for one in training if column in one.metadata)
            if not counts:
                raise ModelError(f'no training answer has the metadata "{column}"')
            categories += [
                [column, v] for v in sorted(counts) if counts[v] >= FEWEST_FOR_A_CATEGORY
            ]
        self.config.details["metadata"] = categories
        super().prepare(training)

    def choose_window_head(self, merit: Callable[[], float]) -> None:
        """The window head, unless the pooled head's votes place episodes at least as well."""
        if self.recipe.frame_weight:
            of_votes = merit()
            self._use_window_head(True)
            self._use_window_head(merit() > of_votes)

    def _use_window_head(self, used: bool) -> None:
        for index, network in enumerate(self.networks):
            network.get_buffer("uses_window_head").fill_(used)
            self.weights[f"{index}.uses_window_head"] = np.array(used)

    def inputs(self, features: Features) -> Arrays:
        arrays = features.arrays
        language = np.hstack([arrays["text"], arrays["disfluency"]])
        # A window without a word has no language, rather than language that says nothing.
        language[np.isnan(arrays["text"][:, 0]) & (np.diff(arrays["words"])[:, 0] == 0)] = np.nan
        inputs = {
            "face": self.only_if_used("face", arrays["vision"]),
            "voice": self.only_if_used("voice", np.hstack([arrays["speech"], arrays["prosody"]])),
            "language": self.only_if_used("language", language),
        }
        if self.recipe.metadata:
            told = features.metadata
            row = [
                told[column] == value if column in told else np.nan
                for column, value in self.config.details["metadata"]
            ]
            inputs["metadata"] = np.tile(np.array(row, np.float32), (len(language), 1))
        if self.config.own_features:  # they condition the channels, as metadata does
            blocks = [inputs["metadata"]] if "metadata" in inputs else []
            inputs["metadata"] = np.hstack([*blocks, self.own_inputs(features)])
        return inputs

    def explain(self, features: Features, prediction: Prediction, window: int) -> dict[str, object]:
        arrays, outputs = features.arrays, prediction.outputs
        names = (*VOICE_NAMES, *LANGUAGE_NAMES, "conflict", "surprise")
        evidence = [outputs[name][window] if name in outputs else np.nan for name in names[-2:]]
        values = np.r_[
            self.only_if_used("voice", arrays["prosody"][window]),
            self.only_if_used("language", arrays["disfluency"][window]),
            evidence,
        ]
        facts: dict[str, object] = {
            name: round(float(value), 2)
            for name, value in zip(names, values, strict=True)
            if np.isfinite(value) and value
        }
        if self.recipe.blocks and outputs["channel_shares"][window].any():
            facts["dominant_channel"] = CHANNELS[outputs["channel_shares"][window].argmax()]
        if "prototype_likeness" in outputs:
            facts["prototype"] = int(outputs["prototype_likeness"][window].argmax())
        return facts
