"""The one training loop for every network: seeded, resumable, on any device."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from demur.compute.runtime import runtime
from demur.compute.torch_device import device
from demur.errors import ModelError
from demur.learning import metrics
from demur.learning.episodes import FEWEST_CODED, Episodes
from demur.learning.examples import Example, labels_of
from demur.models.base import ModelConfig
from demur.models.layers import Batch, Standardise
from demur.models.neural import Network, NeuralModel, prefixed, run_network, under
from demur.models.store import model_class
from demur.progress import counting
from demur.signals import cache
from demur.signals.cache import Arrays
from demur.storage import write_whole

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 10.0

Epochs = list[dict[str, Any]]


@dataclass(frozen=True)
class Data:
    inputs: list[Arrays]
    labels: np.ndarray
    episodes: Episodes

    @classmethod
    def of(cls, model: NeuralModel, examples: Sequence[Example]) -> Data:
        inputs = [model.inputs(example.features) for example in examples]
        return cls(inputs, labels_of(examples), Episodes.of(examples))


def fit_network(
    config: ModelConfig,
    training: Sequence[Example],
    validation: Sequence[Example],
    folder: Path,
    metrics_log: Path | None = None,
) -> NeuralModel:
    """Train a network for each seed, keeping checkpoints in `folder` and resuming from them."""
    model = cast("NeuralModel", model_class(config.recipe)(config, {}))
    recipe = model.recipe
    model.prepare([example.features for example in training])
    fitted, held = Data.of(model, training), Data.of(model, validation)
    torch.set_num_threads(runtime().threads)
    finished: Epochs = []

    def record(epochs: Epochs) -> None:
        if metrics_log:
            lines = (json.dumps(row) + "\n" for row in finished + epochs)
            write_whole(metrics_log, "".join(lines).encode())

    for index, seed in enumerate(recipe.seeds):
        torch.manual_seed(seed)
        network = model.build(recipe, config.details["widths"])
        weights, epochs = _train(network, fitted, held, seed, folder / str(index), record)
        record(epochs)
        finished += epochs
        model.weights |= prefixed(f"{index}.", weights)
        if metrics_log:
            best = max(epochs, key=_merit)
            log.info(
                "Seed %d: best validation %s %.3f, at epoch %d of %d.",
                *(seed, recipe.stop_on, best["score"], best["epoch"], len(epochs)),
            )
    if fitted.episodes.coded_positives and held.episodes.coded_positives >= FEWEST_CODED:
        model.choose_window_head(lambda: _placing(model, validation, held.episodes))
    elif fitted.episodes.coded_positives and metrics_log:
        log.warning(
            "Moments are not tuned to your episodes: that takes %d validation answers with "
            "episodes coded, and there are %d.",
            *(FEWEST_CODED, held.episodes.coded_positives),
        )
    return model


def _placing(model: NeuralModel, examples: Sequence[Example], episodes: Episodes) -> float:
    """How well the model's scores for windows find the coded episodes."""
    scores = np.concatenate([p.stretches for p in model.predict([e.features for e in examples])])
    labels, weights = episodes.windows()
    return float(metrics.average_precision(labels, scores, weights[None])[0])


def _merit(epoch: dict[str, Any]) -> tuple[float, float]:
    """A small validation set soon scores the same every time; the loss then decides."""
    return round(epoch["score"], 9), -epoch["validation_loss"]


def _train(
    network: Network,
    fitted: Data,
    held: Data,
    seed: int,
    checkpoint: Path,
    record: Callable[[Epochs], None],
) -> tuple[Arrays, Epochs]:
    """The weights of the best epoch, and a row of metrics for each."""
    recipe = network.recipe
    for name, layer in network.standardise.items():
        values = np.concatenate([answer[name] for answer in fitted.inputs])
        cast("Standardise", layer).fit(torch.from_numpy(values))
    network.to(device())
    optimiser = torch.optim.AdamW(
        [parameter for parameter in network.parameters() if parameter.requires_grad],
        recipe.learning_rate,
        weight_decay=recipe.weight_decay,
        fused=True,
    )
    best, epochs = _resume(checkpoint, network, optimiser)

    def going_on() -> bool:
        waited = len(epochs) - max(epochs, key=_merit)["epoch"] if epochs else 0
        return len(epochs) < recipe.max_epochs and waited < recipe.patience

    saved_at = time.monotonic()
    with counting(f"Seed {seed}") as show:
        while going_on():
            # Seeded by the epoch, so that a resumed run draws what an unbroken one would.
            loss = _epoch(network, optimiser, fitted, np.random.default_rng([seed, len(epochs)]))
            row = {"seed": seed, "epoch": len(epochs) + 1, "loss": loss} | _validate(network, held)
            epochs.append(row)
            if max(epochs, key=_merit) is row:
                best = network.arrays()
            record(epochs)
            show(f"epoch {len(epochs)}, loss {loss:.3f}, validation {row['score']:.3f}")
            if not going_on():
                cache.write_entry(checkpoint, cache.pack(epochs) | prefixed("best.", best))
            elif time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                state = prefixed("best.", best) | _progress(network, optimiser)
                cache.write_entry(checkpoint, cache.pack(epochs) | state)
                saved_at = time.monotonic()
    return best, epochs


def _epoch(
    network: Network, optimiser: torch.optim.Optimizer, data: Data, random: np.random.Generator
) -> float:
    torch.manual_seed(int(random.integers(2**63)))
    recipe, where, total = network.recipe, device(), 0.0
    order, shares = random.permutation(len(data.labels)), data.episodes.drawn(random)
    network.train()
    for first in range(0, len(order), recipe.batch_size):
        rows = order[first : first + recipe.batch_size]
        batch = Batch.of([data.inputs[row] for row in rows], where)
        labels, window_labels = (
            torch.tensor(values, dtype=torch.float32, device=where)
            for values in (data.labels[rows], np.concatenate([shares[row] for row in rows]))
        )
        loss = network.loss(batch, network(batch), labels, window_labels)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), recipe.gradient_clip)
        optimiser.step()
        network.after_step()
        total += loss.item() * len(rows)
    if not np.isfinite(total):
        raise ModelError("training diverged; try a lower learning_rate")
    return total / len(order)


def _validate(network: Network, data: Data) -> dict[str, float]:
    scores = np.array([out["probability"] for out in run_network(network, data.inputs)], float)
    ones = np.ones((1, len(scores)))
    results = {
        "average_precision": metrics.average_precision(data.labels, scores, ones),
        "macro_f1": metrics.macro_f1(data.labels, scores >= 0.5, ones),
    }
    found = {name: float(np.nan_to_num(value[0])) for name, value in results.items()}
    likelihood = np.where(data.labels, scores, 1 - scores).clip(1e-7)
    return found | {
        "validation_loss": float(-np.log(likelihood).mean()),
        "score": found[network.recipe.stop_on],
    }


def _progress(network: Network, optimiser: torch.optim.Optimizer) -> Arrays:
    return prefixed("last.", network.arrays()) | {
        f"optimiser.{index}.{name}": value.cpu().numpy()
        for index, state in optimiser.state_dict()["state"].items()
        for name, value in state.items()
    }


def _resume(
    checkpoint: Path, network: Network, optimiser: torch.optim.Optimizer
) -> tuple[Arrays, Epochs]:
    saved = cache.read_entry(checkpoint)
    if saved is None:
        return {}, []
    if last := under("last.", saved):
        network.load_arrays(last)
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, value in under("optimiser.", saved).items():
            index, name = key.split(".")
            state.setdefault(int(index), {})[name] = torch.tensor(value)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return under("best.", saved), cache.unpack(saved)
