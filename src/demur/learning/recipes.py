"""Find a recipe by name or file, and apply overrides."""

import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from demur.errors import InputError
from demur.inputs.files import read_text
from demur.models.recipe import LinearRecipe, Recipe, make_recipe, tidy_keys
from demur.models.store import DATA, read_model

BUILT_IN = {path.stem: path for path in sorted((DATA / "recipes").glob("*.toml"))}


def load_recipe(name: str | PathLike[str], overrides: Mapping[str, Any] | None = None) -> Recipe:
    keys = _read(name)
    keys.pop("ablations", None)
    return _with_adapter(_changed(keys, tidy_keys(overrides or {})))


def ablations_of(name: str | Path) -> dict[str, dict[str, Any]]:
    """The recipe's [ablations] table: a title for each set of overrides."""
    return dict(_read(name).get("ablations", {}))


def override(recipe: Recipe, overrides: Mapping[str, Any]) -> Recipe:
    keys, changes = recipe.model_dump(), tidy_keys(overrides)
    if changes.keys() & {"start_from", "text_encoder", "text_layers"}:
        keys.pop("text_adapter", None)
    return _with_adapter(_changed(keys, changes))


def _changed(keys: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """One emotion model's labels say nothing about another's."""
    if (
        "emotion_labels" in keys
        and changes.get("emotion_model", keys["emotion_model"]) != keys["emotion_model"]
    ):
        keys = keys | {"emotion_labels": ()}
    return keys | changes


def _with_adapter(keys: dict[str, Any]) -> Recipe:
    """Unless it names one, a recipe takes the adapter of the model that it starts from."""
    recipe = make_recipe(keys)
    if "text_adapter" in keys or not isinstance(recipe, LinearRecipe) or not recipe.start_from:
        return recipe
    theirs = read_model(recipe.start_from)[0].recipe
    encoder = {"text_encoder", "text_layers"}
    if theirs.model_dump(include=encoder) != recipe.model_dump(include=encoder):
        return recipe
    return recipe.model_copy(update={"text_adapter": theirs.adapter})


def _read(name: str | PathLike[str]) -> dict[str, Any]:
    path = BUILT_IN.get(str(name).casefold(), Path(name))
    if not path.is_file():
        raise InputError(f'no recipe "{name}": use {", ".join(BUILT_IN)} or a TOML file')
    try:
        keys = tidy_keys(tomllib.loads(read_text(path).replace("\u00a0", " ")))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path.name} is not valid TOML: {error}") from error
    base = keys.pop("extends", None if "network" in keys else "default")
    if base is not None and base not in BUILT_IN:
        raise InputError(f"{path.name} extends {base!r}; use one of {', '.join(BUILT_IN)}")
    return _changed(_read(base) if base else {}, {"name": path.stem} | keys)
