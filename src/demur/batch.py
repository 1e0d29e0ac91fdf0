"""Analyse many answers, wherever the workers are, and resume from a results folder."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from demur.analysis import analyze_answer, failure
from demur.errors import ModelError
from demur.models.base import Model
from demur.models.pipeline import with_settings
from demur.models.store import load_model
from demur.outputs.folder import ResultsFolder
from demur.records import Analysis, Answer
from demur.signals.hardware import load_once
from demur.signals.workers import map_answers


def analyze_answers(
    answers: Sequence[Answer], model: Model, out: Path | None = None
) -> Iterator[Analysis]:
    """One result for each answer, in order. A model that cannot be had stops the batch."""
    if out is None:
        yield from _analyze(answers, model)
        return
    with ResultsFolder(out, answers, model.digest) as folder:
        yield from folder.complete(_analyze(folder.unfinished, model, in_batch=len(answers) > 1))


def _analyze(
    answers: Sequence[Answer], model: Model, *, in_batch: bool = False
) -> Iterator[Analysis]:
    untranscribed = sum(bool(a.media) and a.transcript is None and a.text is None for a in answers)
    if untranscribed > 1:
        from demur.signals.whisper import whisper_folder

        # Once and with a progress bar here, not unseen in every worker.
        whisper_folder(model.config.recipe.transcriber)
        model.download(model.config.recipe)
    results = map_answers(
        _Job(model),
        answers,
        lambda answer, reason: failure(answer, model, reason),
        portable=model.source is not None,
        in_batch=in_batch,
    )
    for answer, analysis in zip(answers, results, strict=True):
        yield replace(analysis, media=str(answer.media) if answer.media else None)


class _Job:
    """Travels to a worker as the model's name, which the worker then loads once."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __call__(self, answer: Answer, workers: int) -> Analysis:
        return analyze_answer(answer, self.model, workers)

    def __reduce__(self) -> tuple[object, ...]:
        model = self.model
        return partial, (_analyze_with, (model.source, json.dumps(model.settings), model.digest))


def _analyze_with(name: tuple[str, str, str], answer: Answer, workers: int) -> Analysis:
    return analyze_answer(answer, _same_model(*name), workers)


@load_once
def _same_model(source: str, settings: str, digest: str) -> Model:
    model = with_settings(load_model(source), json.loads(settings))
    if model.digest != digest:
        raise ModelError(f"a worker finds another model at {source} than the one that was loaded")
    return model
