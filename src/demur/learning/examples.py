"""Answers with their features, ready to train on or to score."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demur.errors import InputError
from demur.inputs.questions import question_key
from demur.models.base import Features
from demur.models.recipe import Recipe
from demur.models.store import model_class
from demur.progress import progress
from demur.records import Answer
from demur.signals import cache
from demur.signals.hardware import map_in_order, workers_for
from demur.signals.measure import Signals

FAILURES_NAMED = 10


@dataclass(frozen=True)
class Example:
    answer: Answer
    features: Features
    word_count: int
    duration: float | None
    language: str | None
    # Recognises the answer under any id or path, and cannot be turned back into it.
    fingerprint: str

    @property
    def group(self) -> str:
        return self.answer.participant or self.answer.id


def labels_of(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.answer.label for example in examples], int)


def measure_examples(answers: Sequence[Answer], recipe: Recipe) -> list[Example]:
    """Fill the feature cache. Failures are raised at the end, so the rest is not measured twice."""
    kind, workers = model_class(recipe), workers_for(len(answers))
    kind.download(recipe)

    def measure(answer: Answer) -> Example | str:
        try:
            signals = Signals(answer, recipe.transcriber, workers, use_cache=True)
            features = Features(kind.measure(signals, recipe), question_key(answer.question))
            facts = cache.unpack(signals.cached("facts", None, lambda: _facts(signals)))
        except (InputError, OSError) as error:
            return f"{answer.id}: {error}"
        fingerprint = cache.digest(answer.participant, facts.pop("said"))[:12]
        return Example(answer, features, fingerprint=fingerprint, **facts)

    results = list(progress(map_in_order(measure, answers, workers), "Features", len(answers)))
    if failures := [result for result in results if isinstance(result, str)]:
        raise InputError(
            f"{len(failures)} of {len(answers)} answers cannot be read; mend or remove them:\n  "
            + "\n  ".join(failures[:FAILURES_NAMED])
        )
    return [result for result in results if isinstance(result, Example)]


def _facts(signals: Signals) -> cache.Arrays:
    return cache.pack(
        {
            "word_count": len(signals.wording.tokens),
            "duration": signals.duration,
            "language": signals.language,
            "said": cache.digest(signals.wording.text or signals.content_key),
        }
    )


def describe_data(examples: Sequence[Example]) -> str:
    """A digest of all that training reads, to tell whether an interrupted job is this one."""
    content = hashlib.sha256()
    for example in examples:
        answer, features = example.answer, example.features
        told = (example.group, answer.label, answer.segments, answer.metadata, features.question)
        content.update(repr(told).encode())
        for name in sorted(features.arrays):
            content.update(features.arrays[name].tobytes())
    return content.hexdigest()
