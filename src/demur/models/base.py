"""What every kind of model offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from demur.models.migrations import question_in_format_1
from demur.models.recipe import ENCODER_KEYS, Recipe
from demur.records import Channel
from demur.signals.cache import FEATURE_VERSION, Arrays, digest
from demur.signals.measure import Signals
from demur.signals.pretrained.adapters import adapter_identity
from demur.signals.pretrained.hub import fetch

FORMAT_VERSION = 2

# How consulting a reasoner went.
Outcome = Literal["used", "missing", "malformed", "ungrounded"]


class TrainingRecord(BaseModel):
    """What a model has seen, in a form that quotes nobody."""

    model_config = ConfigDict(defer_build=True)

    answers: int = 0
    splits: list[str] = []
    started_from: str | None = None
    participants: list[str] = []
    fingerprints: list[str] = []
    # Answers that only chose the epoch or the threshold.
    tuned_on: list[str] = []
    # The shortcut baselines, fitted on the same answers.
    shortcuts: dict[str, dict[str, float]] = {}


class Fusion(BaseModel):
    """What validation made of the reasoner. A weight of zero means that it did not help."""

    model_config = ConfigDict(defer_build=True)

    weight: float
    network_threshold: float
    served: bool
    outcomes: dict[str, int]


class ModelConfig(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format_version: int = FORMAT_VERSION
    feature_version: int = FEATURE_VERSION
    name: str
    recipe: Recipe
    threshold: float = 0.5
    # An ensemble of networks has thresholds of their own for its windows and for each seed.
    window_threshold: float | None = None
    seed_thresholds: list[float] = []
    languages: list[str] = ["en"]
    channels: list[Channel] = ["language"]
    # The questions that it was trained on. It is told of no other.
    questions: list[str] = []
    numbers_bah_questions: bool = False  # as format 1 did
    training: TrainingRecord = TrainingRecord.model_construct()
    fusion: Fusion | None = None
    # Whatever else one kind of network needs to be rebuilt.
    details: dict[str, Any] = {}

    def known_question(self, key: str | None) -> str | None:
        if key and self.numbers_bah_questions:
            key = question_in_format_1(key)
        return key if key in self.questions else None


@dataclass(frozen=True)
class Features:
    """One answer as a model reads it.

    Besides a network's own arrays there are always two, with a row for each stretch that the
    model scores: "spans" (start and end, NaN if untimed) and "words" (first word and stop).
    Where the stretches are sentences, "follows" says which run straight on from the one before.
    """

    arrays: Arrays
    question: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    # Only work on data sets is cached; an analysis leaves nothing of the answer behind.
    from_data_set: bool = False
    # Stretches that must not count, such as those in another language.
    ignored: np.ndarray | None = None


@dataclass(frozen=True)
class Prediction:
    probability: float
    stretches: np.ndarray  # a probability for each row of "spans"
    used: tuple[Channel, ...]
    warnings: tuple[str, ...] = ()
    seeds: np.ndarray | None = None  # an ensemble's probabilities before averaging
    # Whatever else the network gives for each stretch.
    outputs: Arrays = field(default_factory=dict)
    reasoner: Outcome | None = None
    rationale: str | None = None


class Model(ABC):
    """A trained model: `demur.load` gives one, and `demur.analyze` takes one."""

    def __init__(self, config: ModelConfig, weights: Arrays) -> None:
        self.config = config
        self.weights = weights

    @property
    def digest(self) -> str:
        config = self.config.model_dump_json(exclude={"recipe": {"text_adapter"}})
        adapter = adapter_identity(self.config.recipe.text_adapter)
        return digest(config, adapter, self._weights_digest)

    @property
    def reads_any_length(self) -> bool:
        """If not, a long input is scored part by part."""
        return False

    @cached_property
    def _weights_digest(self) -> str:
        return digest(*(array.tobytes() for _, array in sorted(self.weights.items())))

    def has_base_rate(self, question: str | None) -> bool:
        """Whether being told this question changes its score."""
        return False

    def __repr__(self) -> str:
        return f"<demur model {self.config.name!r}, recipe {self.config.recipe.name!r}>"

    @classmethod
    def download(cls, recipe: Recipe) -> None:
        """Fetch the encoders that a recipe names."""
        for key in ENCODER_KEYS:
            if name := getattr(recipe, key):
                fetch(name, key)

    @classmethod
    @abstractmethod
    def measure(cls, signals: Signals, recipe: Recipe) -> Arrays:
        """Reduce an answer's signals to the network's input."""

    @classmethod
    @abstractmethod
    def columns(cls, features: Features, recipe: Recipe) -> dict[str, np.ndarray]:
        """The input by name, with a value for each stretch."""

    @abstractmethod
    def predict(self, batch: Sequence[Features]) -> list[Prediction]: ...

    def explain(self, features: Features, prediction: Prediction, window: int) -> dict[str, object]:
        """What a reasoner should know about one stretch, besides its score, words and cues."""
        return {}
