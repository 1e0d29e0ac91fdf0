"""Answers with their features, ready to train on or to score."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from demur.compute.workers import map_answers
from demur.errors import CrashError, InputError
from demur.models.base import Features
from demur.models.pipeline import measure, signals_for
from demur.models.recipe import Recipe
from demur.models.store import model_class
from demur.progress import progress
from demur.records import Answer
from demur.signals import cache
from demur.signals.measure import Signals

log = logging.getLogger(__name__)

FAILURES_NAMED = 10
DISTINCTIVE_WORDS = 25


@dataclass(frozen=True)
class Example:
    answer: Answer
    features: Features
    word_count: int
    duration: float | None
    language: str | None
    # Recognises the answer under any id or path, and cannot be turned back into it.
    fingerprint: str
    warnings: Sequence[str] = ()

    @property
    def group(self) -> str:
        return self.answer.group


def labels_of(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.answer.label for example in examples], int)


def measure_examples(answers: Sequence[Answer], recipe: Recipe) -> list[Example]:
    """Fill the feature cache. Failures are raised at the end, so the rest is not measured twice."""
    model_class(recipe).download(recipe)
    measured = map_answers(partial(_measure, recipe), answers, _crashed)
    results = list(progress(measured, "Features", len(answers)))
    if failures := [result for result in results if isinstance(result, str)]:
        raise InputError(
            f"{len(failures)} of {len(answers)} answers cannot be read; mend or remove them:\n  "
            + "\n  ".join(failures[:FAILURES_NAMED])
        )
    examples = [result for result in results if isinstance(result, Example)]
    notes = [f"{one.answer.id}: {warning}" for one in examples for warning in one.warnings]
    if notes:
        more = f"\n  and {len(notes) - FAILURES_NAMED} more" * (len(notes) > FAILURES_NAMED)
        log.warning("Notes on the data:\n  %s%s", "\n  ".join(notes[:FAILURES_NAMED]), more)
    return examples


def _crashed(answer: Answer) -> Example | str:
    return f"{answer.id}: {CrashError()}"


def _measure(recipe: Recipe, answer: Answer, workers: int) -> Example | str:
    try:
        signals = signals_for(answer, recipe, workers, use_cache=True)
        features = measure(signals, recipe)
        facts = cache.unpack(signals.cached("facts", None, lambda: _facts(signals)))
    except InputError as error:
        return f"{answer.id}: {error}"
    # A long answer is known by its words under any participant's name; short ones can coincide.
    who = answer.participant if facts["word_count"] < DISTINCTIVE_WORDS else None
    fingerprint = cache.digest(who, facts.pop("said"))[:12]
    return Example(answer, features, fingerprint=fingerprint, **facts)


def _facts(signals: Signals) -> cache.Arrays:
    return cache.pack(
        {
            "word_count": len(signals.wording.tokens),
            "duration": signals.duration,
            "language": signals.language,
            "warnings": signals.notes + ["has no words"] * (not signals.wording.tokens),
            "said": cache.digest(signals.wording.text or signals.content_key),
        }
    )


def describe_data(examples: Sequence[Example]) -> str:
    """A digest of all that training reads, to tell whether an interrupted job is this one."""
    return cache.digest(
        *(
            cache.digest(
                *(one.group, one.answer.label, one.answer.segments, one.answer.metadata),
                one.features.question,
                *(
                    array.tobytes()
                    for name, array in sorted(one.features.arrays.items())
                    if name != cache.PACKED
                ),
            )
            for one in examples
        )
    )
