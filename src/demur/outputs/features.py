"""Named features as one table, with a row for each window or passage."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from demur.errors import InputError
from demur.learning.examples import Example
from demur.models.extensions import own_matrix
from demur.models.recipe import Recipe
from demur.models.store import model_class
from demur.outputs.tables import as_cell
from demur.storage import atomically, refuse_existing


def check_target(path: Path) -> None:
    if path.suffix.lower() not in {".csv", ".parquet"}:
        raise InputError(f"{path.name} must end in .csv or .parquet")
    if path.suffix.lower() == ".parquet" and not find_spec("pyarrow"):
        raise InputError("a .parquet file needs pyarrow; install Demur with its [parquet] extra")
    refuse_existing([path], "remove it or choose another name")


def feature_table(examples: Sequence[Example], recipe: Recipe, *, values: bool) -> pd.DataFrame:
    kind = model_class(recipe)
    tables = []
    for example in examples:
        answer, spans = example.answer, example.features.arrays["spans"]
        about = {key: getattr(answer, key) for key in ("id", "participant", "question", "label")}
        times = {"start": spans[:, 0], "end": spans[:, 1]}
        own, named = example.features.own, {}
        if values:
            theirs = own_matrix(own, list(own), len(spans)).T
            named = {f"own_{name}": column for name, column in zip(own, theirs, strict=True)}
            named |= kind.columns(example.features, recipe)
        tables.append(pd.DataFrame(about | times | named))
    return pd.concat(tables, ignore_index=True)


def write_features(table: pd.DataFrame, path: Path) -> None:
    check_target(path)
    with atomically(path) as draft:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(draft, index=False)
        else:
            texts = {name: table[name].map(as_cell) for name in ("id", "participant", "question")}
            table.assign(**texts).to_csv(draft, index=False)
