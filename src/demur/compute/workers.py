"""Run one function over many answers, in parcels whose answers share their calls to the models.

Recordings go to worker processes, so that a decoder that crashes or hangs costs only its own file.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TypeVar

from demur.compute.batching import side_by_side
from demur.compute.cluster import cluster_cores, map_jobs
from demur.compute.ctranslate import has_gpu
from demur.compute.hardware import cores, one_blas_thread, workers_for
from demur.compute.pools import ANALYSTS
from demur.compute.threads import map_in_order
from demur.errors import CrashError
from demur.records import Answer

Result = TypeVar("Result")
# Takes an answer, and how many threads of its process are at such work.
Work = Callable[[Answer, int], Result]

# A parcel's results arrive together, so this is also the most that a killed worker loses.
RECORDINGS_AT_ONCE, RECORDINGS_ON_GPU, TEXTS_AT_ONCE = 4, 16, 256


def map_answers(
    work: Work[Result], answers: Sequence[Answer], crashed: Callable[[Answer], Result]
) -> Iterator[Result]:
    """`work` for each answer, in order. It and `crashed` must survive pickling."""
    if slots := cluster_cores():
        packed = parcels([absolute(answer) for answer in answers], slots)
        run = partial(_on_cluster_worker, work, crashed)
        return chain.from_iterable(map_jobs(run, packed, lambda lost: list(map(crashed, lost))))
    workers = workers_for(len(answers))
    run = partial(_run_parcel, work, crashed, workers)
    return chain.from_iterable(map_in_order(run, parcels(answers, workers), workers))


def parcels(answers: Sequence[Answer], workers: int) -> Iterator[list[Answer]]:
    """They shrink towards the end, so that the workers finish together."""
    recordings = RECORDINGS_ON_GPU if len(answers) > 1 and has_gpu() else RECORDINGS_AT_ONCE
    first = 0
    while first < len(answers):
        size = math.ceil((len(answers) - first) / (2 * workers))
        parcel, heard = [], 0
        for answer in answers[first : first + min(size, TEXTS_AT_ONCE)]:
            if heard < recordings:
                parcel.append(answer)
                heard += answer.media is not None
        first += len(parcel)
        yield parcel


def absolute(answer: Answer) -> Answer:
    """A cluster's workers have their own working folder."""
    paths = {name: getattr(answer, name) for name in ("media", "transcript", "crops")}
    return replace(answer, **{name: path and path.absolute() for name, path in paths.items()})


def _run_parcel(
    work: Work[Result], crashed: Callable[[Answer], Result], workers: int, parcel: list[Answer]
) -> list[Result]:
    if not any(answer.media for answer in parcel):
        return _run_here(work, parcel, workers)
    try:
        return ANALYSTS.call(_run_here, work, parcel, 1, among=workers)
    except CrashError:
        if len(parcel) == 1:
            return [crashed(parcel[0])]
        return [_run_parcel(work, crashed, workers, [answer])[0] for answer in parcel]


def _run_here(work: Work[Result], parcel: list[Answer], workers: int) -> list[Result]:
    return side_by_side(lambda answer: work(answer, workers), parcel)


def _on_cluster_worker(
    work: Work[Result], crashed: Callable[[Answer], Result], parcel: list[Answer]
) -> list[Result]:
    with one_blas_thread():
        return _run_parcel(work, crashed, workers_for(cores()), parcel)
