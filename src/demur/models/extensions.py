"""The user's own code and columns, which a recipe can name."""

import inspect
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from demur.errors import InputError, ModelError
from demur.signals.cache import Arrays, file_digest
from demur.signals.clip import Clip

ALLOWED = "DEMUR_ALLOW_CODE"


def imported(path: str) -> Any:
    """What "module:name" names, from the installed packages or else the working folder."""
    module, _, name = path.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return getattr(import_module(module), name)
    except Exception as error:  # the user's module can raise anything
        raise ModelError(f'cannot import "{path}": {type(error).__name__}: {error}') from error


def modules_of(paths: Iterable[str]) -> set[str]:
    return {path.partition(":")[0] for path in paths}


def check_allowed(model: str, paths: Iterable[str], allowed: Collection[str]) -> None:
    """Importing runs code, and a model may come from anyone."""
    trusted = {*allowed, *os.environ.get(ALLOWED, "").split(",")}
    if modules := sorted(modules_of(paths) - trusted):
        raise ModelError(
            f"{model} runs code from {', '.join(modules)}. If you trust it, pass "
            f"--allow-code {','.join(modules)} or, in Python, demur.load(..., allow_code=...)"
        )


def version_of(path: str) -> tuple[str, str]:
    """Changes when the function's file is edited, so that cached values are not reused."""
    module = inspect.getmodule(imported(path))
    file = module and module.__file__
    return path, file_digest(Path(file)) if file else ""


def own_features(paths: Sequence[str], clips: Sequence[Clip]) -> Arrays:
    """Each feature's value for each clip; NaN where its function leaves it out."""
    rows = [{k: v for path in paths for k, v in _numbers(path, clip).items()} for clip in clips]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, np.nan) for row in rows], np.float32) for name in names}


def _numbers(path: str, clip: Clip) -> dict[str, float]:
    function: Callable[[Clip], Mapping[str, Any]] = imported(path)
    try:
        return {str(name): float(value) for name, value in function(clip).items()}
    except Exception as error:
        raise ModelError(
            f'"{path}" must take a clip and return numbers by name: {type(error).__name__}: {error}'
        ) from error


def column_features(columns: Sequence[str], metadata: Mapping[str, str]) -> Arrays:
    values = {}
    for column in columns:
        try:
            values[column] = np.array([float(metadata.get(column, "nan"))], np.float32)
        except ValueError as error:
            raise InputError(
                f'its {column} is "{metadata[column]}"; a feature must be a number such as 2.5'
            ) from error
    return values


def own_names(training: Iterable[Arrays]) -> list[str]:
    """The features to learn from. One that no answer has is a mistake."""
    measured: dict[str, bool] = {}
    for own in training:
        for name, values in own.items():
            measured[name] = measured.get(name, False) or bool(np.isfinite(values).any())
    if absent := [name for name, there in measured.items() if not there]:
        raise InputError(f'no training answer has a value for the feature "{absent[0]}"')
    return sorted(measured)


def own_matrix(own: Arrays, names: Sequence[str], rows: int) -> np.ndarray:
    """A column for each name. A value for the whole answer stands in every row."""
    matrix = np.full((rows, len(names)), np.nan, np.float32)
    for column, name in zip(matrix.T, names, strict=True):
        column[:] = own.get(name, np.nan)
    return np.where(np.isfinite(matrix), matrix, np.nan)
