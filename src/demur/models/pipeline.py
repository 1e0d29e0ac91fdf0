"""Measure and predict with any model, with its reasoner if it has one."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from demur.errors import InputError
from demur.inputs.questions import question_key
from demur.models.base import Features, Measurement, Model, Prediction
from demur.models.extensions import column_features, own_features, version_of
from demur.models.recipe import USE_TIME_KEYS, Recipe, make_recipe, tidy_keys
from demur.models.store import model_class
from demur.records import Answer
from demur.signals.cache import Arrays
from demur.signals.clip import Clip


def measure(clip: Clip, answer: Answer, recipe: Recipe) -> Features:
    return gather(lambda measurement: measurement.measure(clip), answer, recipe)


def gather(take: Callable[[Measurement], Arrays], answer: Answer, recipe: Recipe) -> Features:
    """`take` makes a measurement, or finds it in a cache."""
    kind, own = model_class(recipe), column_features(recipe.columns, answer.metadata)
    wanted, faces = kind.measurements(recipe), "face" in recipe.channels
    if recipe.reasoner:
        from demur.models.reasoner.evidence import measure_context

        wanted.append(Measurement("context", faces, measure_context, faces))
    if recipe.features:
        settings = [version_of(path) for path in recipe.features], [m.settings for m in wanted]

        def call(clip: Clip) -> Arrays:
            return own_features(recipe.features, kind.stretches(clip, recipe))

        own |= take(Measurement("own features", settings, call, faces))
    arrays = {name: array for one in wanted for name, array in take(one).items()}
    return Features(arrays, question_key(answer.question), answer.metadata, own=own)


def predict(model: Model, batch: Sequence[Features]) -> list[Prediction]:
    model.verify()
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
    # An encoder may be named anew, since `verify` holds it to the same weights.
    free = USE_TIME_KEYS & {*type(recipe).model_fields} | {*model.config.revisions}
    if fixed := sorted(set(settings) - free):
        raise InputError(
            f"{fixed[0]} was fixed when the model was trained; in use, only these can be set: "
            + ", ".join(sorted(free))
        )
    config = model.config.model_copy(update={"recipe": recipe})
    # A fusion's weight and threshold hold only for the reasoner that they were chosen with.
    if config.fusion and recipe.reasoner != model.config.recipe.reasoner:
        config.threshold, config.fusion = config.fusion.network_threshold, None
    changed = copy(model)
    changed.config = config
    return changed
