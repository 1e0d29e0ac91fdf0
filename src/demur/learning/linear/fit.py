"""The default recipe: language first; voice and face only where cross-validation supports them."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from demur.errors import InputError
from demur.learning.examples import Example, labels_of
from demur.learning.linear.heads import fit_language
from demur.learning.linear.solvers import centre_and_scale, log_loss, logistic
from demur.learning.splits import grouped_folds
from demur.models.base import Model, ModelConfig
from demur.models.extensions import own_matrix
from demur.models.linear import delivery
from demur.models.linear.language import encoder_identity
from demur.models.linear.model import OWN, LinearModel, standardised
from demur.models.recipe import LinearRecipe, Recipe
from demur.models.store import read_model

log = logging.getLogger(__name__)

FOLDS = 5
FEWEST_RECORDINGS = 20
# A channel is kept if it lowers the held-out loss by this many standard errors.
EVIDENCE_NEEDED = 2.0


@cache
def _say_once(message: str) -> None:
    log.info(message)


def starting_point(recipe: LinearRecipe, examples: Sequence[Example]) -> Model | None:
    """The model to build on, unless it reads differently or has already met these answers."""
    if recipe.start_from is None:
        return None
    start = LinearModel(*read_model(recipe.start_from))  # only its heads, so none of its code
    theirs = start.config.recipe
    if not isinstance(theirs, LinearRecipe) or encoder_identity(theirs) != encoder_identity(recipe):
        reason = "has another encoder"
    elif set(start.config.training.fingerprints) & {example.fingerprint for example in examples}:
        reason = "was trained on some of these answers"
    else:
        start.verify()
        return start
    _say_once(f'Starting afresh, since the model "{recipe.start_from}" {reason}.')
    return None


def for_folds(recipe: Recipe, examples: Sequence[Example]) -> Recipe:
    """No fold may start from a model that has met the answers of another."""
    if isinstance(recipe, LinearRecipe) and starting_point(recipe, examples) is None:
        return recipe.model_copy(update={"start_from": None})
    return recipe


def fit_linear(
    config: ModelConfig, recipe: LinearRecipe, examples: Sequence[Example]
) -> LinearModel:
    labels, start = labels_of(examples), starting_point(recipe, examples)
    if start:
        seen = {*config.training.fingerprints, *start.config.training.fingerprints}
        config.training.fingerprints, config.training.started_from = sorted(seen), start.config.name
    model = fit_language(config, recipe, examples, start)

    recorded = {
        channel: np.array([example.features.arrays[channel] for example in examples], float)
        for channel in delivery.NAMES
        if channel in recipe.channels
    }
    enough: dict[Any, np.ndarray] = {
        channel: values
        for channel, values in recorded.items()
        if np.isfinite(values).any(axis=1).sum() >= FEWEST_RECORDINGS
    }
    too_few = len({example.group for example in examples}) < FOLDS
    if names := config.own_features:
        if too_few:
            raise InputError(f"features and columns take at least {FOLDS} participants to learn")
        enough[OWN] = np.vstack([own_matrix(e.features.own, names, 1) for e in examples])
    if not enough or too_few:
        return model
    folds = grouped_folds([example.answer for example in examples], FOLDS, 0)
    logits = np.zeros(len(examples))
    for fold in np.unique(folds):
        rest = [example for example, at in zip(examples, folds, strict=True) if at != fold]
        part = fit_language(config, recipe, rest, start)
        for row in np.flatnonzero(folds == fold).tolist():
            logits[row] = part.language_logits(examples[row].features)[0]

    for channel, values in enough.items():
        centre, scale = centre_and_scale(values)
        design = standardised(values, centre, scale)
        penalties = np.full(len(scale), recipe.delivery_penalty)
        corrected = logits.copy()
        for fold in np.unique(folds):
            rest_rows = folds != fold
            solved = logistic(
                design[rest_rows], labels[rest_rows], penalties, offset=logits[rest_rows]
            )
            corrected[~rest_rows] += design[~rest_rows] @ solved
        gains = log_loss(logits, labels) - log_loss(corrected, labels)
        # The user's own features were asked for, so they need prove nothing.
        if channel == OWN or _is_clear_gain(gains, examples):
            model.weights[channel] = np.array(
                [centre, scale, logistic(design, labels, penalties, offset=logits)]
            )
            if channel != OWN:
                model.config.channels = [*model.config.channels, channel]
            logits = corrected
    return model


def _is_clear_gain(gains: np.ndarray, examples: Sequence[Example]) -> bool:
    _, person = np.unique([example.group for example in examples], return_inverse=True)
    totals = np.bincount(person, gains)
    return bool(totals.mean() > EVIDENCE_NEEDED * totals.std(ddof=1) / np.sqrt(len(totals)))
