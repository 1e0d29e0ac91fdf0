"""Train a recipe with one part changed at a time, and compare each variant with the whole."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from demur.compute.cluster import map_jobs
from demur.compute.workers import absolute
from demur.errors import ModelError
from demur.learning.datasets import labelled, load_dataset
from demur.learning.evaluation import compare, macro_f1_of, seed_spread, summarise
from demur.learning.examples import Example, describe_data, labels_of, measure_examples
from demur.learning.recipes import override
from demur.learning.scoring import Predictions, Scored, predict_examples
from demur.learning.splits import with_splits
from demur.learning.studies import cautions, development_answers, last_split
from demur.learning.training import by_split, fit
from demur.learning.validation import cross_validate
from demur.models.base import Model
from demur.models.recipe import Recipe
from demur.records import Answer
from demur.signals import cache
from demur.storage import resumable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Study:
    """Scores one variant. Finished ones are kept in `folder` until the whole study is done."""

    answers: Sequence[Answer]
    folds: int | None
    split: str
    folder: Path
    trained: dict[str, Model] = field(default_factory=dict)

    def __call__(self, recipe: Recipe) -> tuple[Scored, dict[str, Any]] | ModelError:
        try:
            return self._score(recipe)
        except ModelError as error:  # the other variants are still worth having
            return error

    def _score(self, recipe: Recipe) -> tuple[Scored, dict[str, Any]]:
        examples = measure_examples(self.answers, recipe)
        held = [e for e in examples if self.folds or e.answer.split == self.split]

        def predict() -> cache.Arrays:
            if self.folds:
                scored = cross_validate(examples, recipe, self.folds, trained=self.trained)
                return cache.pack([scored.repeats[0].to_json(), {"warnings": []}])
            parts = by_split([e for e in examples if e.answer.split != "test"], recipe)
            model = fit(recipe, *parts, recipe.name, trained=self.trained)
            about = {"warnings": cautions(model.config, held)} | _validation(model, parts[1])
            return cache.pack([predict_examples(model, held).to_json(), about])

        entry = self.folder / cache.digest(recipe, describe_data(examples))
        found, about = cache.unpack(cache.remember_at(entry, predict))
        return Scored(held, [Predictions.from_json(found)]), about


def _validation(model: Model, examples: Sequence[Example]) -> dict[str, Any]:
    """The papers' columns beside the test score. These answers made the choices."""
    if not examples:
        return {}
    labels, found, fusion = (
        labels_of(examples),
        predict_examples(model, examples),
        model.config.fusion,
    )
    return {
        "validation_macro_f1": macro_f1_of(labels, found.called),
        "validation_seed_macro_f1": seed_spread(labels, found),
        "fusion_weight": fusion.weight if fusion else None,
    }


def ablate(
    data: Path,
    recipe: Recipe,
    variants: Mapping[str, Mapping[str, Any]],
    folds: int | None = None,
    by: Sequence[str] = (),
) -> list[dict[str, Any]]:
    """A row of figures for the whole recipe, with subgroups `by` metadata, then each variant's."""
    recipes = {"full": recipe}
    for title, keys in variants.items():
        variant = override(recipe, keys)
        idle = not variant.reasoner and any(key.startswith("reasoner_") for key in keys)
        if variant != recipe and not idle:
            recipes[title] = variant
    answers = (
        development_answers(data, None) if folds else with_splits(labelled(load_dataset(data)))
    )
    split = f"{folds}-fold cross-validation" if folds else last_split(answers)
    # On a cluster, this spreads the features over every worker before the variants start.
    measure_examples(answers, recipe)

    rows: list[dict[str, Any]] = []
    full = None
    with resumable(cache.digest("ablation", recipes, answers, folds)) as folder:
        study = _Study([absolute(answer) for answer in answers], folds, split, folder.absolute())
        for title, result in zip(recipes, map_jobs(study, list(recipes.values())), strict=True):
            log.info("Finished variant %d of %d: %s", len(rows) + 1, len(recipes), title)
            row = {"variant": title, "overrides": dict(variants.get(title, {})), "split": split}
            if isinstance(result, ModelError):
                if full is None:
                    raise result
                rows.append(row | {"error": str(result)})
                continue
            scored, about = result
            figures = summarise(scored, row | about, about["warnings"], () if full else by).figures
            rows.append(figures | ({"comparison": compare(scored, full)} if full else {}))
            full = full or scored
    return rows
