"""Analyse many answers, wherever the workers are, and resume from a results folder."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from demur.analysis import analyze_answer, failure
from demur.compute.workers import map_answers
from demur.errors import CrashError
from demur.models.base import Model, ModelConfig
from demur.models.store import model_class
from demur.records import Analysis, Answer
from demur.signals.cache import Arrays
from demur.signals.weights import whisper_folder

MODELS_KEPT = 4


def analyze_answers(
    answers: Sequence[Answer], model: Model, out: Path | None = None
) -> Generator[Analysis, None, None]:
    """One result for each answer, in order. A model that cannot be had stops the batch."""
    if out is None:
        yield from _analyze(answers, model)
        return
    from demur.outputs.folder import ResultsFolder

    with (
        ResultsFolder(out, answers, model.digest) as folder,
        closing(_analyze(folder.unfinished, model)) as fresh,
    ):
        yield from folder.complete(fresh)


def analyze_one(answer: Answer, model: Model) -> Analysis:
    (analysis,) = _analyze([answer], model)
    return analysis


def _analyze(answers: Sequence[Answer], model: Model) -> Generator[Analysis, None, None]:
    if sum(answer.needs_transcribing for answer in answers) > 1:
        # Once and with one progress bar here, not in every worker.
        whisper_folder(model.config.recipe.transcriber)
        model.download(model.config.recipe)
    job = _Job(model)
    for answer, analysis in zip(answers, map_answers(job, answers, job.crashed), strict=True):
        yield replace(analysis, media=str(answer.media) if answer.media else None)


class _Job:
    """Takes its model along to a worker, which builds that once."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __call__(self, answer: Answer, workers: int) -> Analysis:
        return analyze_answer(answer, self.model, workers)

    def crashed(self, answer: Answer) -> Analysis:
        return failure(answer, self.model, CrashError())

    def __reduce__(self) -> tuple[object, ...]:
        return _job_for, (self.model.digest, self.model.config, self.model.weights)


_jobs: dict[str, _Job] = {}


def _job_for(digest: str, config: ModelConfig, weights: Arrays) -> _Job:
    if (job := _jobs.get(digest)) is None:
        if len(_jobs) >= MODELS_KEPT:
            _jobs.clear()
        job = _jobs[digest] = _Job(model_class(config.recipe)(config, weights))
    return job
