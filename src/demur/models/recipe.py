"""A recipe: everything that decides what a model is and how it is trained."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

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


class Recipe(BaseModel):
    """docs/recipes.md describes each key. Saved models rely on these defaults staying put."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    name: str
    network: Literal["linear", "cross-attention"]

    transcriber: str = "openai/whisper-base"
    text_encoder: OptionalName = None
    text_layers: Annotated[Count | None, BeforeValidator(_optional_name)] = None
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

    embedding_penalty: Positive = 2000
    count_penalty: Positive = 20
    example_weight: Weight = 0.1
    example_sharpness: Positive = 3

    @property
    def grid(self) -> tuple[float, float]:
        return self.window, self.hop

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        if self.hop > self.window:
            raise ValueError(
                "hop cannot be longer than window: sound between windows would be lost"
            )
        if self.fit_on != "train" and (self.network != "linear" or self.threshold != "half"):
            raise ValueError("early stopping and thresholds need fit_on=train")
        return self
