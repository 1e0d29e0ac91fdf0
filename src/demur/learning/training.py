"""From examples to a model: the same steps for every recipe."""

import logging
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

from demur.errors import InputError
from demur.learning.calibration import calibrate
from demur.learning.card import write_card
from demur.learning.datasets import labelled, load_dataset
from demur.learning.examples import Example, describe_data, labels_of, measure_examples
from demur.learning.linear.fit import fit_linear
from demur.learning.shortcuts import fit_shortcuts
from demur.learning.splits import held_out, with_splits
from demur.models.base import Model, ModelConfig, TrainingRecord
from demur.models.extensions import own_names
from demur.models.recipe import LinearRecipe, Recipe
from demur.models.store import CONFIG, METRICS_LOG, model_class, model_folder, save_model
from demur.signals.cache import digest
from demur.storage import resumable

log = logging.getLogger(__name__)

FEWEST_FOR_A_LANGUAGE = 30


def train_model(data: Path, recipe: Recipe, out: Path, *, overwrite: bool = False) -> Model:
    folder = model_folder(out, overwrite=overwrite)
    given = labelled(load_dataset(data))
    # With nothing to hold out, a handful of answers is enough.
    answers = given if recipe.fit_on == "all" else with_splits(given)
    if not (given[0].split or recipe.needs_validation):  # a lab's few labels should all count
        answers = [replace(a, split="train") if a.split == "val" else a for a in answers]
    if recipe.fit_on != "all":
        answers = [answer for answer in answers if answer.split != "test"]
    training, validation = by_split(measure_examples(answers, recipe), recipe)
    log.info("Training %s on %d answers.", recipe.name, len(training))
    with folder.staging(last=CONFIG) as stage:
        model = fit(recipe, training, validation, out.resolve().name, stage / METRICS_LOG)
        model.config.revisions = model.revisions(recipe)
        log.info("The model uses: %s.", ", ".join(model.config.channels))
        save_model(model, stage, write_card(model.config, data.resolve().name))
    return model


def by_split(examples: Sequence[Example], recipe: Recipe) -> tuple[list[Example], list[Example]]:
    """The answers to fit, and the ones to validate on."""
    if recipe.fit_on != "train":
        if recipe.needs_validation:
            raise InputError("early stopping, thresholds and fusion need fit_on=train")
        return list(examples), []
    training, validation = (
        [example for example in examples if example.answer.split == split]
        for split in ("train", "val")
    )
    return training, validation


def fit(
    recipe: Recipe,
    training: Sequence[Example],
    validation: Sequence[Example] = (),
    name: str = "unsaved",
    metrics_log: Path | None = None,
    trained: dict[str, Model] | None = None,
) -> Model:
    """A recipe that needs validation answers and has none holds out some participants."""
    kind = model_class(recipe)
    training = [example for example in training if kind.can_learn_from(example.features)]
    if not recipe.needs_validation:
        validation = []
    elif training and not validation:
        held = held_out([example.answer for example in training])
        validation = [example for example, out in zip(training, held, strict=True) if out]
        training = [example for example, out in zip(training, held, strict=True) if not out]
    if len(set(labels_of(training))) < 2:
        raise InputError("the training split needs answers with the label 1 and with the label 0")

    config = ModelConfig(
        name=name,
        recipe=recipe.for_training(),
        own_features=own_names(example.features.own for example in training),
        languages=_languages(training),
        questions=sorted({e.features.question for e in training if e.features.question}),
        training=TrainingRecord(
            answers=len(training),
            splits=sorted({example.answer.split or "train" for example in training}),
            participants=sorted({e.answer.participant for e in training if e.answer.participant}),
            fingerprints=sorted({example.fingerprint for example in training}),
            tuned_on=sorted({example.fingerprint for example in validation}),
            shortcuts=fit_shortcuts(training),
        ),
    )
    # Variants that differ only in how the weights are used share one training.
    key = digest(config.recipe, describe_data(training), describe_data(validation))
    trained = {} if trained is None else trained
    with resumable(key) as folder:
        if key not in trained and isinstance(config.recipe, LinearRecipe):
            trained[key] = fit_linear(config, config.recipe, training)
        elif key not in trained:
            from demur.learning.loop import fit_network

            trained[key] = fit_network(config, training, validation, folder, metrics_log)
        model = copy(trained[key])
        model.config = model.config.model_copy(update={"recipe": recipe.without_mask()})
        if validation:
            calibrate(model, validation)
        model.config.recipe = recipe  # a masked channel is one that calibration did not expect
    return model


def _languages(examples: Sequence[Example]) -> list[str]:
    """The commonest language, and any other with enough answers to have learnt from."""
    spoken = [example.language for example in examples if example.language] or ["en"]
    enough = min(FEWEST_FOR_A_LANGUAGE, max(map(spoken.count, set(spoken))))
    return sorted(language for language in set(spoken) if spoken.count(language) >= enough)
