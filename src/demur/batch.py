"""Analyse many answers, wherever the workers are, and resume from a results folder."""

import logging
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from demur.analysis import analyze_answer, failure
from demur.compute.pools import ANALYSTS, Run
from demur.compute.workers import map_answers, run_parcel
from demur.errors import CrashError, InputError
from demur.inputs.listing import Listing
from demur.models.base import Model, ModelConfig
from demur.models.store import model_class
from demur.outputs.groups import FILES as GROUP_FILES
from demur.outputs.groups import Comparison, find_columns
from demur.records import Analysis, Answer, Status
from demur.signals.cache import Arrays
from demur.signals.pretrained.hub import whisper_folder

log = logging.getLogger(__name__)


MODELS_KEPT = 4


class Batch:
    """Iterating gives each answer's results, in order, and fills `out` if there is one.

    A model that cannot be had stops the batch.
    """

    def __init__(
        self, answers: Listing, model: Model, out: Path | None = None, by: Sequence[str] = ()
    ) -> None:
        self._answers, self._model, self._out = answers, model, out
        self._statuses: Counter[Status] = Counter()
        self._blank = sum(answer.is_blank for answer in answers)
        self.comparison: Comparison | None = None
        if by:
            if all(answer.problem for answer in answers):
                raise InputError(answers[0].problem)
            answers[:] = [replace(answer, columns=_columns(answer)) for answer in answers]
            self.comparison = Comparison(find_columns(answers, by))

    def __iter__(self) -> Generator[Analysis]:
        with ExitStack() as stack:
            folder = None
            if self._out:
                from demur.outputs.folder import ResultsFolder

                also = GROUP_FILES if self.comparison else ()
                folder = ResultsFolder(self._out, self._answers, self._model.digest, also)
                stack.enter_context(folder)
            unfinished = folder.unfinished if folder else self._answers
            fresh = stack.enter_context(closing(analyze_answers(unfinished, self._model)))
            each = folder.complete(fresh, _with_input) if folder else chain.from_iterable(fresh)
            for analysis in each:
                self._statuses[analysis.status] += 1
                if self.comparison:
                    self.comparison.add(analysis)
                yield analysis
            if folder and self.comparison:
                self.comparison.write(folder.out)
        if self._statuses.total() > 1 or self._answers.skipped:
            log.info("%s", self._summary())

    @property
    def failed(self) -> int:
        return self._statuses["error"]

    def _summary(self) -> str:
        blank = f" ({self._blank} with no answer)" if self._blank else ""
        return (
            f"{self._statuses['ok']} scored, {self._statuses['abstained']} abstained{blank}, "
            f"{self.failed} failed, {len(self._answers.skipped)} skipped."
        )


def _columns(answer: Answer) -> Mapping[str, Any]:
    return answer.columns or answer.metadata


def _with_input(analysis: Analysis, answer: Answer) -> Analysis:
    media = str(answer.media) if answer.media else None
    return replace(analysis, media=media, columns=_columns(answer))


def analyze_parcel(
    model: Model, workers: int, answers: list[Answer], lanes: int = 1
) -> list[list[Analysis]]:
    """For a server, which packs its own parcels, and runs up to `workers` of them at once."""
    job = _Job(model)
    return run_parcel(job, job.crashed, Run(workers, frugal=True, lanes=lanes), answers)


def analyze_answers(answers: Sequence[Answer], model: Model) -> Generator[list[Analysis]]:
    """For each answer, its result or those of all its speakers."""
    if sum(answer.needs_transcribing for answer in answers) > 1:
        # Once and with one progress bar here, not in every worker.
        whisper_folder(model.config.recipe.transcriber)
        model.download(model.config.recipe)
    job = _Job(model)
    for answer, analyses in zip(answers, map_answers(job, answers, job.crashed), strict=True):
        yield [_with_input(analysis, answer) for analysis in analyses]


def in_a_worker[Result](work: Callable[..., Result], model: Model, *arguments: object) -> Result:
    """`work(model, *arguments)`, in a process that keeps its models loaded."""
    return ANALYSTS.call(partial(_with_model, work), _Job(model), *arguments)


def _with_model[Result](work: Callable[..., Result], job: _Job, *arguments: object) -> Result:
    return work(job.model, *arguments)


class _Job:
    """Takes its model along to a worker, which builds that once."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __call__(self, answer: Answer) -> list[Analysis]:
        if answer.is_blank:
            (empty,) = analyze_answer(replace(answer, text="", speaker=None), self.model)
            return [replace(empty, reason="no answer")]
        return analyze_answer(answer, self.model)

    def crashed(self, answer: Answer) -> list[Analysis]:
        return [failure(answer, self.model, CrashError())]

    def __reduce__(self) -> tuple[object, ...]:
        return _job_for, (self.model.digest, self.model.config, self.model.weights)


_jobs: dict[str, _Job] = {}


def _job_for(digest: str, config: ModelConfig, weights: Arrays) -> _Job:
    if (job := _jobs.get(digest)) is None:
        if len(_jobs) >= MODELS_KEPT:
            _jobs.clear()
        job = _jobs[digest] = _Job(model_class(config.recipe)(config, weights))
    return job
