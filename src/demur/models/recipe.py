"""A recipe: everything that decides what a model is and how it is trained."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from demur.errors import InputError
from demur.inputs.tables import column_name
from demur.records import Channel


def _optional_name(value: Any) -> Any:
    return None if str(value).strip().casefold() in {"none", ""} else value


def _several(value: Any) -> Any:
    """Accept 1, "1,2" and "[1, 2]" as well as a list."""
    if isinstance(value, str | int):
        return [part.strip(" '\"") for part in str(value).strip("[]()").split(",") if part.strip()]
    return value


def _import_path(value: str) -> str:
    module, _, name = value.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), name)):
        raise ValueError("write it as module:name")
    return value


OptionalName = Annotated[str | None, BeforeValidator(_optional_name)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=1)]
Channels = Annotated[tuple[Channel, ...], BeforeValidator(_several)]
Columns = Annotated[
    tuple[Annotated[str, AfterValidator(column_name)], ...], BeforeValidator(_several)
]
ImportPath = Annotated[str, AfterValidator(_import_path)]


ENCODER_KEYS = (
    "text_encoder",
    "second_text_encoder",
    "emotion_model",
    "speech_encoder",
    "vision_encoder",
)
# Keys that leave the weights as they are, and so can be set on a trained model.
USE_TIME_KEYS = frozenset(
    {"transcriber", "mask", "tta_steps", "reasoner", "reasoner_concurrency", "reasoner_timeout"}
)
# With those, the keys that training does not read.
_LATER_KEYS = USE_TIME_KEYS - {"transcriber"} | {
    "threshold",
    "reasoner_taxonomy",
    "reasoner_evidence",
}


class Recipe(BaseModel):
    """What every model has. docs/recipes.md describes each key; the defaults must stay put."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, validate_default=True
    )
    # Imported by name, so that the default model never loads PyTorch.
    model_class: ClassVar[str]

    name: str
    network: str
    transcriber: str = "openai/whisper-base"
    text_encoder: OptionalName = None
    channels: Annotated[Channels, Field(min_length=1)] = ("language", "voice", "face")
    features: Annotated[tuple[ImportPath, ...], BeforeValidator(_several)] = ()
    columns: Columns = ()

    fit_on: Literal["train", "train+val", "all"] = "train"
    threshold: Literal["half", "plateau", "best"] = "half"

    reasoner: OptionalName = None
    reasoner_taxonomy: bool = True
    reasoner_evidence: bool = True
    reasoner_concurrency: Count = 8
    reasoner_timeout: Positive = 120

    @property
    def encoders(self) -> dict[str, str]:
        """The pretrained models that it names, by key."""
        return {key: name for key in ENCODER_KEYS if (name := getattr(self, key, None))}

    @property
    def adapter(self) -> str | None:
        return None

    @property
    def imports(self) -> tuple[str, ...]:
        """The user's code that it runs."""
        return self.features

    @property
    def unmasked(self) -> set[Channel]:
        return set(self.channels)

    @property
    def context(self) -> tuple[str, ...]:
        """The columns about a participant that a reasoner may see."""
        return ()

    @property
    def needs_validation(self) -> bool:
        return self.threshold != "half" or bool(self.reasoner)

    def for_training(self) -> Self:
        """Without the keys that only matter once the weights are there."""
        plain = type(self)(name=self.name, network=self.network)
        return self.model_copy(update={key: value for key, value in plain if key in _LATER_KEYS})

    def without_mask(self) -> Self:
        return self


class LinearRecipe(Recipe):
    model_class = "demur.models.linear.model:LinearModel"

    text_layers: Annotated[Count | None, BeforeValidator(_optional_name)] = None
    text_centring: bool = False
    text_adapter: OptionalName = None
    start_from: OptionalName = None
    embedding_penalty: Positive = 1500
    count_penalty: Positive = 30
    delivery_penalty: Positive = 20
    example_weight: Weight = 0.03
    example_sharpness: Positive = 3

    @property
    def adapter(self) -> str | None:
        return self.text_adapter

    @model_validator(mode="after")
    def _reads_language(self) -> Self:
        if "language" not in self.channels:
            raise ValueError("the default recipe builds on language, so channels must include it")
        return self


class NetworkRecipe(Recipe):
    """An ensemble of networks over windows."""

    speech_encoder: OptionalName = None
    window: Annotated[float, Field(ge=0.1)] = 5.0
    hop: Annotated[float, Field(ge=0.1)] = 2.5
    network_class: Annotated[ImportPath | None, BeforeValidator(_optional_name)] = None
    width: Count = 512
    heads: Count = 8
    dropout: Share = 0.3

    seeds: Annotated[tuple[int, ...], BeforeValidator(_several), Field(min_length=1)] = (42,)
    max_epochs: Count = 200
    patience: Count = 20
    stop_on: Literal["average_precision", "macro_f1"] = "average_precision"
    batch_size: Count = 32
    learning_rate: Positive = 3e-4
    weight_decay: Weight = 0.05
    gradient_clip: Positive = 1.0
    label_smoothing: Share = 0.0

    mask: Channels = ()
    tta_steps: Annotated[int, Field(ge=0, le=100)] = 0

    @property
    def grid(self) -> tuple[float, float]:
        return self.window, self.hop

    @property
    def imports(self) -> tuple[str, ...]:
        return (*self.features, self.network_class) if self.network_class else self.features

    @property
    def unmasked(self) -> set[Channel]:
        return set(self.channels) - set(self.mask)

    @property
    def needs_validation(self) -> bool:
        return True

    def without_mask(self) -> Self:
        return self.model_copy(update={"mask": ()})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        if self.hop > self.window:
            raise ValueError("hop cannot be longer than window: sound between them would be lost")
        return self


class AudioTextRecipe(NetworkRecipe):
    model_class = "demur.models.audio_text.model:AudioTextModel"

    second_text_encoder: OptionalName = None
    emotion_model: OptionalName = None
    emotion_labels: Annotated[tuple[str, ...], BeforeValidator(_several)] = ()
    pooling: Literal["attention", "mean"] = "attention"
    support: bool = True
    fusion: Literal["token", "late"] = "token"

    @model_validator(mode="after")
    def _has_a_place_for_features(self) -> Self:
        if (self.features or self.columns) and not (self.support or self.network_class):
            raise ValueError("features and columns join the support features, so support is needed")
        return self


class PrismRecipe(NetworkRecipe):
    model_class = "demur.models.prism.model:PrismModel"

    vision_encoder: OptionalName = None
    blocks: Annotated[int, Field(ge=0)] = 2
    memory: Count = 32
    channel_dropout: Share = 0.1
    conflict: bool = True
    surprise: bool = True
    prototypes: Annotated[int, Field(ge=0)] = 8
    metadata: Columns = ()
    video_weight: Weight = 1.0
    frame_weight: Weight = 0.5
    jepa_weight: Weight = 0.3
    conflict_weight: Weight = 0.1
    prototype_weight: Weight = 0.05

    @property
    def context(self) -> tuple[str, ...]:
        return self.metadata


KINDS: dict[str, type[Recipe]] = {
    "linear": LinearRecipe,
    "cross-attention": AudioTextRecipe,
    "prism": PrismRecipe,
}


def tidy_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {column_name(key): value for key, value in keys.items()}


def make_recipe(keys: dict[str, Any]) -> Recipe:
    kind = KINDS.get(str(keys.get("network")))
    if kind is None:
        raise InputError(
            f"in the recipe, network must be one of {', '.join(KINDS)}; name a class of your own "
            "with network_class"
        )
    # To leave out an encoder that it does not have asks nothing of a model.
    idle = {key for key in ENCODER_KEYS if not _optional_name(keys.get(key))} - {*kind.model_fields}
    keys = {key: value for key, value in keys.items() if key not in idle}
    for key, value in keys.items():
        if key not in kind.model_fields:
            raise InputError(_no_such_key(key, keys["network"]))
        # A saved model must find a local encoder from any working directory.
        names_model = key.endswith(("_encoder", "_model", "transcriber", "reasoner"))
        if names_model and value and Path(str(value)).is_dir():
            keys[key] = str(Path(str(value)).resolve())
    try:
        return kind.model_validate(keys)
    except ValidationError as error:
        problems = (
            f"{problem['loc'][0]}={problem['input']!r}: {problem['msg']}"
            if problem["loc"]
            else problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        )
        raise InputError(f"in the recipe, {'; '.join(problems)}") from error


def _no_such_key(key: str, network: str) -> str:
    known = KINDS[network].model_fields
    if others := [name for name, kind in KINDS.items() if key in kind.model_fields]:
        return f'"{key}" does nothing in a {network} recipe; it is for {" and ".join(others)}'
    close = get_close_matches(key, known, 1)
    hint = f'did you mean "{close[0]}"?' if close else f"use {', '.join(known)}"
    return f'a recipe has no key "{key}"; {hint}'
