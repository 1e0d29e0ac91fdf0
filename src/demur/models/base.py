"""What every kind of model offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, SerializeAsAny

from demur.errors import ModelError
from demur.models.migrations import question_in_format_1
from demur.models.recipe import Recipe, make_recipe
from demur.records import Channel
from demur.signals.cache import FEATURE_VERSION, Arrays, digest
from demur.signals.clip import Clip
from demur.signals.pretrained.adapters import adapter_identity
from demur.signals.pretrained.hub import fetch, revision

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


def _as_recipe(given: Recipe | dict[str, Any]) -> Recipe:
    return given if isinstance(given, Recipe) else make_recipe(given)


class ModelConfig(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format_version: int = FORMAT_VERSION
    feature_version: int = FEATURE_VERSION
    name: str
    recipe: Annotated[SerializeAsAny[Recipe], BeforeValidator(_as_recipe)]
    # The encoders that it was trained on, by key.
    revisions: dict[str, dict[str, str]] = {}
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
    own_features: list[str] = []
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
    cached_as: str | None = None
    # Stretches that must not count, such as those in another language.
    ignored: np.ndarray | None = None
    # The user's own, by name: one value for the answer, or one for each stretch.
    own: Arrays = field(default_factory=dict)


@dataclass(frozen=True)
class Measurement:
    """Some of a model's input. For a data set it is cached, under its name and settings."""

    name: str
    settings: object
    measure: Callable[[Clip], Arrays]
    needs_face: bool = False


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


class Model[ItsRecipe: Recipe = Any](ABC):
    """A trained model: `demur.load` gives one, and `demur.analyze` takes one."""

    def __init__(self, config: ModelConfig, weights: Arrays) -> None:
        self.config = config
        self.weights = weights
        self._verified: Recipe | None = None

    @property
    def recipe(self) -> ItsRecipe:
        return cast("ItsRecipe", self.config.recipe)

    @property
    def digest(self) -> str:
        config = self.config.model_dump_json(exclude={"recipe": {"text_adapter"}})
        adapter = adapter_identity(self.config.recipe.adapter)
        return digest(config, adapter, self._weights_digest)

    @property
    def reads_any_length(self) -> bool:
        """If not, a long input is scored part by part."""
        return False

    @cached_property
    def _weights_digest(self) -> str:
        return digest(*(array.tobytes() for _, array in sorted(self.weights.items())))

    def warm_up(self) -> None:  # noqa: B027
        """Load what scoring will need, if that can be done beside other work."""

    def has_base_rate(self, question: str | None) -> bool:
        """Whether being told this question changes its score."""
        return False

    def __repr__(self) -> str:
        return f"<demur model {self.config.name!r}, recipe {self.config.recipe.name!r}>"

    @classmethod
    def download(cls, recipe: ItsRecipe) -> dict[str, Path]:
        """Fetch the encoders that a recipe names. Gives their folders, by key."""
        return {key: fetch(name, key) for key, name in recipe.encoders.items()}

    @classmethod
    def revisions(cls, recipe: ItsRecipe) -> dict[str, dict[str, str]]:
        return {key: revision(folder) for key, folder in cls.download(recipe).items()}

    def verify(self) -> None:
        """On other weights of the same name, its scores would be wrong and look right."""
        if self._verified is self.recipe or not self.config.revisions:
            return
        found = self.revisions(self.recipe)
        for key, trained in self.config.revisions.items():
            if found.get(key, {}).get("sha256") != trained["sha256"]:
                which = ", ".join(f"{name} {value[:40]}" for name, value in trained.items())
                raise ModelError(
                    f"{self.config.name} was trained on another {key} ({which}) than today's "
                    f'"{self.recipe.encoders.get(key)}". Name a folder with the original, with '
                    f"--set {key}=FOLDER, or train it again"
                )
        self._verified = self.recipe

    @classmethod
    @abstractmethod
    def measurements(cls, recipe: ItsRecipe) -> list[Measurement]:
        """Together, they reduce a clip to the model's input."""

    @classmethod
    def stretches(cls, clip: Clip, recipe: ItsRecipe) -> list[Clip]:
        """What the user's feature functions are called on."""
        return [clip]

    @classmethod
    def can_learn_from(cls, features: Features) -> bool:
        return True

    @classmethod
    @abstractmethod
    def columns(cls, features: Features, recipe: ItsRecipe) -> dict[str, np.ndarray]:
        """The input by name, with a value for each stretch."""

    @abstractmethod
    def predict(self, batch: Sequence[Features]) -> list[Prediction]: ...

    def explain(self, features: Features, prediction: Prediction, window: int) -> dict[str, object]:
        """What a reasoner should know about one stretch, besides its score, words and cues."""
        return {}
