"""What the papers' models share: an ensemble of networks over windows, one for each seed."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from demur.compute.torch_device import device
from demur.errors import ModelError
from demur.models.adaptation import adapted
from demur.models.base import Features, Model, Prediction
from demur.models.extensions import imported, own_matrix
from demur.models.layers import Batch, Standardise
from demur.models.recipe import NetworkRecipe
from demur.models.windows import windows
from demur.records import Channel
from demur.signals.cache import Arrays
from demur.signals.clip import Clip

Outputs = dict[str, Tensor]

ANSWERS_AT_ONCE = 64


class Network(nn.Module):
    """Takes a `Batch`; gives a "logit" for each answer, and "local" in [0, 1] for each window."""

    def __init__(self, recipe: NetworkRecipe, widths: dict[str, int]) -> None:
        super().__init__()
        self.recipe = recipe
        self.standardise = nn.ModuleDict({name: Standardise(n) for name, n in widths.items()})

    def loss(self, batch: Batch, outputs: Outputs, labels: Tensor, window_labels: Tensor) -> Tensor:
        """`window_labels` are NaN where an answer is not coded in time."""
        return self.cross_entropy(outputs["logit"], labels)

    def cross_entropy(self, logits: Tensor, targets: Tensor) -> Tensor:
        smoothed = torch.lerp(targets, torch.full_like(targets, 0.5), self.recipe.label_smoothing)
        return functional.binary_cross_entropy_with_logits(logits.float(), smoothed)

    def after_step(self) -> None:
        """Called after each update of the weights."""

    def arrays(self) -> Arrays:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def load_arrays(self, arrays: Arrays) -> None:
        self.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def run_network(network: Network, inputs: Sequence[Arrays]) -> list[Arrays]:
    """Each answer's outputs, with its logit as a "probability"."""
    network.eval()
    results: list[Arrays] = []
    for first in range(0, len(inputs), ANSWERS_AT_ONCE):
        batch = Batch.of(inputs[first : first + ANSWERS_AT_ONCE], device())
        with torch.inference_mode():
            outputs = network(batch)
        probabilities = outputs.pop("logit").sigmoid().cpu().numpy()
        cuts = batch.valid.sum(dim=1).cumsum(dim=0).cpu().numpy()[:-1]
        parts = {name: np.split(value.cpu().numpy(), cuts) for name, value in outputs.items()}
        results += [
            {"probability": probability} | {name: part[row] for name, part in parts.items()}
            for row, probability in enumerate(probabilities)
        ]
    return results


class NeuralModel[ItsRecipe: NetworkRecipe = Any](Model[ItsRecipe]):
    network: ClassVar[type[Network]]

    @classmethod
    def build(cls, recipe: ItsRecipe, widths: dict[str, int]) -> Network:
        kind = imported(recipe.network_class) if recipe.network_class else cls.network
        if not (isinstance(kind, type) and issubclass(kind, Network)):
            raise ModelError(f'"{recipe.network_class}" must subclass demur.models.neural.Network')
        return kind(recipe, widths)

    @classmethod
    def stretches(cls, clip: Clip, recipe: ItsRecipe) -> list[Clip]:
        laid = windows(clip, recipe.grid)
        pairs = zip(laid.layout()["words"].tolist(), laid.spans.tolist(), strict=True)
        return [clip.cut(a, b, tuple(span) if laid.timed else None) for (a, b), span in pairs]

    def own_inputs(self, features: Features) -> np.ndarray:
        return own_matrix(features.own, self.config.own_features, len(features.arrays["spans"]))

    @classmethod
    @abstractmethod
    def channels_in(cls, arrays: Arrays) -> list[Channel]:
        """The channels that an answer has anything in."""

    @abstractmethod
    def inputs(self, features: Features) -> Arrays:
        """float32, a row for each window, NaN where missing or outside the model's channels."""

    def prepare(self, training: Sequence[Features]) -> None:
        """Settle the channels and the input widths, before any network is built."""
        found = {channel for one in training for channel in self.channels_in(one.arrays)}
        self.config.channels = [name for name in self.recipe.channels if name in found]
        if not self.config.channels:
            wanted = " or ".join(self.recipe.channels)
            raise ModelError(f"no training answer has any {wanted} to learn from")
        widths = {name: array.shape[1] for name, array in self.inputs(training[0]).items()}
        self.config.details["widths"] = widths

    def choose_window_head(self, merit: Callable[[], float]) -> None:
        """For a network that can score windows in more than one way. `merit` rates it as it is."""

    def only_if_used(self, channel: Channel, values: np.ndarray) -> np.ndarray:
        used = channel in self.config.channels and channel not in self.recipe.mask
        return values if used else np.full_like(values, np.nan)

    @cached_property
    def networks(self) -> list[Network]:
        networks = []
        for index in range(len(self.recipe.seeds)):
            network = self.build(self.recipe, self.config.details["widths"])
            try:
                network.load_arrays(under(f"{index}.", self.weights))
            except RuntimeError as error:
                raise ModelError(
                    f"the weights of {self.config.name} do not fit its config"
                ) from error
            networks.append(network.to(device()))
        return networks

    def predict(self, batch: Sequence[Features]) -> list[Prediction]:
        inputs = [self.inputs(features) for features in batch]
        by_seed = [self._run(network, inputs) for network in self.networks]
        return [
            self._combine(features, outputs)
            for features, *outputs in zip(batch, *by_seed, strict=True)
        ]

    def _run(self, network: Network, inputs: Sequence[Arrays]) -> list[Arrays]:
        steps = self.recipe.tta_steps
        if not steps:
            return run_network(network, inputs)
        return [
            run_network(adapted(network, Batch.of([one], device()), steps), [one])[0]
            for one in inputs
        ]

    def _combine(self, features: Features, outputs: Sequence[Arrays]) -> Prediction:
        seeds = np.array([output["probability"] for output in outputs], float)
        masked = self.recipe.mask
        present = [name for name in self.channels_in(features.arrays) if name not in masked]
        used = tuple(channel for channel in self.config.channels if channel in present)
        warnings = tuple(
            f"the model was trained with {channel} and this answer has none, so it was masked"
            for channel in self.config.channels
            if channel not in (*present, *masked)
        )
        local = np.mean([output["local"] for output in outputs], axis=0, dtype=float)
        # Seeds number their prototypes differently, so the evidence is the first one's.
        return Prediction(float(seeds.mean()), local, used, warnings, seeds, outputs[0])
