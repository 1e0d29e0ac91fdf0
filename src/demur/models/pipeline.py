"""Measure and predict with any model, with its reasoner if it has one."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from demur.errors import InputError
from demur.inputs.questions import question_key
from demur.models.base import Features, Model, Prediction
from demur.models.recipe import USE_TIME_KEYS, Recipe, make_recipe, tidy_keys
from demur.models.store import model_class
from demur.records import Answer
from demur.signals.measure import Signals


def signals_for(
    answer: Answer, recipe: Recipe, workers: int, *, use_cache: bool = False
) -> Signals:
    return Signals(answer, recipe.transcriber, workers, recipe.vision_encoder, use_cache=use_cache)


def measure(signals: Signals, recipe: Recipe) -> Features:
    arrays = model_class(recipe).measure(signals, recipe)
    if recipe.reasoner:
        from demur.models.reasoner.evidence import measure_context

        arrays = arrays | signals.cached("context", None, lambda: measure_context(signals))
    answer = signals.answer
    return Features(arrays, question_key(answer.question), answer.metadata, signals.use_cache)


def predict(model: Model, batch: Sequence[Features]) -> list[Prediction]:
    batch = [replace(one, question=model.config.known_question(one.question)) for one in batch]
    predictions = model.predict(batch)
    config = model.config
    if config.recipe.reasoner:
        from demur.models.reasoner.fusion import consult, fuse

        weight = config.fusion.weight if config.fusion else 0.0
        opinions = consult(model, batch, predictions)
        predictions = [fuse(*pair, weight) for pair in zip(predictions, opinions, strict=True)]
    if config.window_threshold is None:
        return predictions
    # A result has one threshold, so the windows' scores are stretched to put their own there.
    scales = [0, config.window_threshold, 1], [0, config.threshold, 1]
    return [replace(one, stretches=np.interp(one.stretches, *scales)) for one in predictions]


def with_settings(model: Model, settings: Mapping[str, Any]) -> Model:
    """The same weights, used another way. The saved model is untouched."""
    settings = tidy_keys(settings)
    if not settings:
        return model
    recipe = make_recipe(model.config.recipe.model_dump() | settings)
    if fixed := sorted(set(settings) - USE_TIME_KEYS):
        raise InputError(
            f"{fixed[0]} was fixed when the model was trained; in use, only these can be set: "
            + ", ".join(sorted(USE_TIME_KEYS))
        )
    config = model.config.model_copy(update={"recipe": recipe})
    # A fusion's weight and threshold hold only for the reasoner that they were chosen with.
    if config.fusion and recipe.reasoner != model.config.recipe.reasoner:
        config.threshold, config.fusion = config.fusion.network_threshold, None
    changed = copy(model)
    changed.config = config
    return changed
