"""Find a recipe by name or file, and apply overrides."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from demur.errors import InputError
from demur.inputs.files import read_text
from demur.inputs.tables import column_name
from demur.models.recipe import Recipe
from demur.models.store import DATA

BUILT_IN = {path.stem: path for path in sorted((DATA / "recipes").glob("*.toml"))}


def load_recipe(name: str | PathLike[str], overrides: Mapping[str, Any] | None = None) -> Recipe:
    keys = _read(name)
    keys.pop("ablations", None)
    return _validate(keys | _tidy(overrides or {}))


def ablations_of(name: str | Path) -> dict[str, dict[str, Any]]:
    """The recipe's [ablations] table: a title for each set of overrides."""
    return dict(_read(name).get("ablations", {}))


def override(recipe: Recipe, overrides: Mapping[str, Any]) -> Recipe:
    return _validate(recipe.model_dump() | _tidy(overrides))


def _read(name: str | PathLike[str]) -> dict[str, Any]:
    path = BUILT_IN.get(str(name).casefold(), Path(name))
    if not path.is_file():
        raise InputError(f'no recipe "{name}": use {", ".join(BUILT_IN)} or a TOML file')
    try:
        keys = _tidy(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path.name} is not valid TOML: {error}") from error
    base = keys.pop("extends", None if "network" in keys else "default")
    if base is not None and base not in BUILT_IN:
        raise InputError(f"{path.name} extends {base!r}; use one of {', '.join(BUILT_IN)}")
    return (_read(base) if base else {}) | {"name": path.stem} | keys


def _tidy(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {column_name(key): value for key, value in keys.items()}


def _validate(keys: dict[str, Any]) -> Recipe:
    for key, value in keys.items():
        if key not in Recipe.model_fields:
            close = get_close_matches(key, Recipe.model_fields, 1)
            hint = (
                f'did you mean "{close[0]}"?' if close else f"use {', '.join(Recipe.model_fields)}"
            )
            raise InputError(f'a recipe has no key "{key}"; {hint}')
        # A saved model must find a local encoder from any working directory.
        names_model = key.endswith(("_encoder", "_model", "transcriber"))
        if names_model and value and Path(str(value)).is_dir():
            keys[key] = str(Path(str(value)).resolve())
    try:
        return Recipe.model_validate(keys)
    except ValidationError as error:
        problems = (
            f"{problem['loc'][0]}={problem['input']!r}: {problem['msg']}"
            if problem["loc"]
            else problem["msg"]
            for problem in error.errors()
        )
        raise InputError(f"in the recipe, {'; '.join(problems)}") from error
