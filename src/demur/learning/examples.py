"""Answers with their features, ready to train on or to score."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache as kept
from functools import partial

import numpy as np

from demur.compute.workers import map_answers
from demur.errors import CrashError, InputError, ModelError
from demur.models.base import Features, Measurement
from demur.models.pipeline import gather
from demur.models.recipe import Recipe
from demur.models.store import model_class
from demur.progress import progress
from demur.records import Answer
from demur.signals import cache
from demur.signals.clip import Clip
from demur.signals.loading import content_key, load_words, subject_of, with_face
from demur.signals.measures import language, wording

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


def _measure(recipe: Recipe, answer: Answer) -> Example | str:
    """The answer's files are only decoded if the cache lacks something."""

    def entry(*name: object) -> str:
        return cache.about(subject, cache.digest(key, *name))

    @kept
    def loaded(with_its_face: bool) -> Clip:
        if not with_its_face:
            return load_words(answer, recipe.transcriber, entry("speech"))
        clip = with_face(loaded(False), answer, recipe.encoders.get("vision_encoder"))
        if clip.sight.skipped and "face" in recipe.channels:  # it must not be cached as a fact
            raise ModelError(f"{clip.sight.skipped}. Or use --set channels=language,voice")
        return clip

    def take(one: Measurement) -> cache.Arrays:
        def compute() -> cache.Arrays:
            # Without sound, the picture sets the answer's length.
            return one.measure(loaded(one.needs_face or loaded(False).sound is None))

        return cache.remember(entry(one.name, one.settings), compute)

    try:
        if answer.problem:
            raise InputError(answer.problem)
        key, subject = content_key(answer, recipe.transcriber), subject_of(answer)
        features = replace(gather(take, answer, recipe), cached_as=subject)
        facts = cache.unpack(take(Measurement("facts", None, partial(_facts, key))))
    except InputError as error:
        return f"{answer.id}: {error}"
    finally:
        loaded.cache_clear()  # it refers to itself, and would keep the sound until a collection
    # A long answer is known by its words under any participant's name; short ones can coincide.
    who = answer.participant if facts["word_count"] < DISTINCTIVE_WORDS else None
    fingerprint = cache.digest(who, facts.pop("said"))[:12]
    return Example(answer, features, fingerprint=fingerprint, **facts)


def _facts(key: str, clip: Clip) -> cache.Arrays:
    tokens = wording(clip).tokens
    return cache.pack(
        {
            "word_count": len(tokens),
            "duration": clip.end,
            "language": language(clip),
            "warnings": [*clip.warnings] if tokens else [*clip.warnings, "has no words"],
            "said": cache.digest(wording(clip).text or key),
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
                    for name, array in sorted((one.features.own | one.features.arrays).items())
                    if name != cache.PACKED
                ),
            )
            for one in examples
        )
    )
