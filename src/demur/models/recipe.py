"""A recipe: everything that decides what a model is and how it is trained."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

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


OptionalName = Annotated[str | None, BeforeValidator(_optional_name)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=1)]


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


class Recipe(BaseModel):
    """docs/recipes.md describes each key. Saved models rely on these defaults staying put."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, validate_default=True
    )

    name: str
    network: Literal["linear", "cross-attention", "prism"]

    transcriber: str = "openai/whisper-base"
    text_encoder: OptionalName = None
    text_layers: Annotated[Count | None, BeforeValidator(_optional_name)] = None
    text_centring: bool = False
    text_adapter: OptionalName = None
    second_text_encoder: OptionalName = None
    speech_encoder: OptionalName = None
    vision_encoder: OptionalName = None
    emotion_model: OptionalName = None
    emotion_labels: Annotated[tuple[str, ...], BeforeValidator(_several)] = ()
    window: Annotated[float, Field(ge=0.1)] = 5.0
    hop: Annotated[float, Field(ge=0.1)] = 2.5
    channels: Annotated[tuple[Channel, ...], BeforeValidator(_several), Field(min_length=1)] = (
        "language",
        "voice",
        "face",
    )

    fit_on: Literal["train", "train+val", "all"] = "train"
    threshold: Literal["half", "plateau", "best"] = "half"
    seeds: Annotated[tuple[int, ...], BeforeValidator(_several), Field(min_length=1)] = (42,)
    max_epochs: Count = 200
    patience: Count = 20
    stop_on: Literal["average_precision", "macro_f1"] = "average_precision"
    batch_size: Count = 32
    learning_rate: Positive = 3e-4
    weight_decay: Weight = 0.05
    gradient_clip: Positive = 1.0
    label_smoothing: Share = 0.0

    width: Count = 512
    heads: Count = 8
    dropout: Share = 0.3
    pooling: Literal["attention", "mean"] = "attention"
    support: bool = True
    fusion: Literal["token", "late"] = "token"

    blocks: Annotated[int, Field(ge=0)] = 2
    memory: Count = 32
    channel_dropout: Share = 0.1
    conflict: bool = True
    surprise: bool = True
    prototypes: Annotated[int, Field(ge=0)] = 8
    metadata: Annotated[
        tuple[Annotated[str, AfterValidator(column_name)], ...], BeforeValidator(_several)
    ] = ()
    video_weight: Weight = 1.0
    frame_weight: Weight = 0.5
    jepa_weight: Weight = 0.3
    conflict_weight: Weight = 0.1
    prototype_weight: Weight = 0.05

    mask: Annotated[tuple[Channel, ...], BeforeValidator(_several)] = ()
    tta_steps: Annotated[int, Field(ge=0, le=100)] = 0
    reasoner: OptionalName = None
    reasoner_taxonomy: bool = True
    reasoner_evidence: bool = True
    reasoner_concurrency: Count = 8
    reasoner_timeout: Positive = 120

    start_from: OptionalName = None
    embedding_penalty: Positive = 1500
    count_penalty: Positive = 30
    delivery_penalty: Positive = 20
    example_weight: Weight = 0.03
    example_sharpness: Positive = 3

    @property
    def grid(self) -> tuple[float, float]:
        return self.window, self.hop

    @property
    def needs_validation(self) -> bool:
        return self.network != "linear" or self.threshold != "half" or bool(self.reasoner)

    def for_training(self) -> Self:
        """Without the keys that only matter once the weights are there."""
        later = (USE_TIME_KEYS - {"transcriber"}) | {
            "threshold",
            "reasoner_taxonomy",
            "reasoner_evidence",
        }
        plain = Recipe(name=self.name, network=self.network)
        return self.model_copy(update={key: getattr(plain, key) for key in later})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        if self.network == "linear" and (self.mask or self.tta_steps):
            raise ValueError("mask and tta_steps are for the papers' networks")
        if self.network == "linear" and "language" not in self.channels:
            raise ValueError("the default recipe builds on language, so channels must include it")
        if self.hop > self.window:
            raise ValueError(
                "hop cannot be longer than window: sound between windows would be lost"
            )
        return self


def tidy_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {column_name(key): value for key, value in keys.items()}


def make_recipe(keys: dict[str, Any]) -> Recipe:
    for key, value in keys.items():
        if key not in Recipe.model_fields:
            close = get_close_matches(key, Recipe.model_fields, 1)
            hint = (
                f'did you mean "{close[0]}"?' if close else f"use {', '.join(Recipe.model_fields)}"
            )
            raise InputError(f'a recipe has no key "{key}"; {hint}')
        # A saved model must find a local encoder from any working directory.
        names_model = key.endswith(("_encoder", "_model", "transcriber", "reasoner"))
        if names_model and value and Path(str(value)).is_dir():
            keys[key] = str(Path(str(value)).resolve())
    try:
        return Recipe.model_validate(keys)
    except ValidationError as error:
        problems = (
            f"{problem['loc'][0]}={problem['input']!r}: {problem['msg']}"
            if problem["loc"]
            else problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        )
        raise InputError(f"in the recipe, {'; '.join(problems)}") from error
