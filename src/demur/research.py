"""Training and studying models from Python. The command line calls these."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from demur.api import PathName, load
from demur.compute.cluster import on_cluster
from demur.errors import InputError
from demur.inputs.files import MANIFEST_SUFFIXES
from demur.models.base import Model
from demur.storage import OutputFolder

if TYPE_CHECKING:
    from pandas import DataFrame

    from demur.learning.evaluation import Evaluation

log = logging.getLogger(__name__)

FOLDS = 5


def features(
    data: PathName,
    recipe: PathName = "default",
    *,
    overrides: Mapping[str, Any] | None = None,
    out: PathName | None = None,
    values: bool = True,
    scheduler: str | None = None,
) -> DataFrame:
    """Measure a data set into the cache. Gives a row of named features for each window.

    `out` is a .csv or .parquet file to write them to. Without `values` the rows hold only ids and
    times, which spares the memory where the cache is all that is wanted.
    """
    from demur.learning.datasets import load_dataset
    from demur.learning.examples import measure_examples
    from demur.learning.recipes import load_recipe
    from demur.outputs.features import check_target, feature_table, write_features

    chosen = load_recipe(recipe, overrides or {})
    if out:
        check_target(Path(out))
    with on_cluster(scheduler):
        examples = measure_examples(load_dataset(Path(data)), chosen)
    log.info("The features of %d answers are in the cache.", len(examples))
    table = feature_table(examples, chosen, values=values)
    if out:
        write_features(table, Path(out))
    return table


def train(
    data: PathName,
    recipe: PathName = "default",
    *,
    out: PathName,
    overwrite: bool = False,
    overrides: Mapping[str, Any] | None = None,
    **keys: Any,
) -> Model:
    """Train on a BAH folder or a manifest, and save in `out`. `keys` override the recipe's."""
    from demur.learning.recipes import load_recipe
    from demur.learning.training import train_model

    chosen = load_recipe(recipe, {**(overrides or {}), **keys})
    return train_model(Path(data), chosen, Path(out), overwrite=overwrite)


def evaluate(
    data: PathName,
    model: PathName | Model | None = None,
    *,
    split: str | None = None,
    against: PathName | Model | None = None,
    recipe: PathName | None = None,
    overrides: Mapping[str, Any] | None = None,
    cv: int | None = None,
    repeats: int = 1,
    unseen_question: bool = False,
    use_question: bool = True,
    by: Sequence[str] = (),
    out: PathName | None = None,
) -> Evaluation:
    """Score a trained model on a split or, with `cv` or `recipe`, cross-validate a recipe.

    `against` is another of the same kind, or a table of any system's predictions.
    `out` is a folder for a page, figures and the predictions.
    """
    from demur.learning import recipes, studies
    from demur.outputs.evaluation import write_evaluation
    from demur.outputs.report.pages import EVALUATION_FILES, EVALUATION_PAGE, write_evaluation_page

    if model is not None and recipe is not None:
        raise InputError("give a model or a recipe, not both")
    if folder := OutputFolder(Path(out)) if out else None:
        folder.check([*EVALUATION_FILES, EVALUATION_PAGE], [Path(data)])

    def recipe_of(name: PathName | Model, keys: Mapping[str, Any]) -> Any:
        if isinstance(name, Model) or Path(name).is_dir():
            return recipes.override(load(name).config.recipe, keys)
        return recipes.load_recipe(name, keys)

    named = None if against is None or isinstance(against, Model) else Path(against)
    table = named if named and named.suffix.lower() in MANIFEST_SUFFIXES else None
    if cv or recipe or unseen_question or repeats > 1:
        report = studies.validate_recipe(
            Path(data),
            recipe_of(recipe or model or "default", overrides or {}),
            cv or FOLDS,
            repeats,
            split,
            table or (recipe_of(against, {}) if against else None),
            unseen_question=unseen_question,
            use_question=use_question,
            by=by,
        )
    else:
        report = studies.evaluate_model(
            Path(data),
            load(model or "default", **(overrides or {})),
            split,
            table or (load(against) if against else None),
            use_question=use_question,
            by=by,
        )
    if folder:
        with folder.staging() as stage:
            write_evaluation(report, stage)
        log.info("The report is %s.", write_evaluation_page(report, folder.path))
    return report


def ablate(
    data: PathName,
    recipe: PathName = "default",
    *,
    overrides: Mapping[str, Any] | None = None,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    only: Sequence[str] = (),
    cv: int | None = None,
    by: Sequence[str] = (),
    out: PathName | None = None,
    scheduler: str | None = None,
) -> list[dict[str, Any]]:
    """Figures for the whole recipe, then for each variant: a title and the keys that it changes.

    By default they are the recipe's own. `only` keeps those with one of its texts in their title.
    """
    from demur.learning import ablation
    from demur.learning.recipes import ablations_of, load_recipe
    from demur.outputs.ablations import ablation_files, write_ablations

    offered = variants or ablations_of(os.fspath(recipe))
    chosen = {
        title: keys
        for title, keys in offered.items()
        if not only or any(part.casefold() in title.casefold() for part in only)
    }
    if out:
        ablation_files(Path(out))
    if not chosen and not by:
        raise InputError(f"no variant to run; use --vary, or one of: {', '.join(offered)}")
    with on_cluster(scheduler):
        rows = ablation.ablate(Path(data), load_recipe(recipe, overrides or {}), chosen, cv, by)
    if out:
        write_ablations(rows, Path(out))
    return rows


def submit(
    data: PathName,
    model: PathName | Model = "default",
    *,
    out: PathName = "submission",
    trial: int = 0,
    template: PathName | None = None,
) -> list[Path]:
    """Write the BAH challenge's file for the test split, with and without probabilities."""
    from demur.learning.submission import write_submission

    order = None if template is None else Path(template)
    return write_submission(Path(data), load(model), Path(out), trial, order)
