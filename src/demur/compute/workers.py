"""Run one function over many answers, in parcels whose answers share their calls to the models.

Recordings go to worker processes, so that a decoder that crashes or hangs costs only its own file.
"""

import ctypes
import math
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from demur.compute.batching import side_by_side
from demur.compute.cluster import cluster_cores, map_jobs
from demur.compute.hardware import cores, one_blas_thread, workers_for
from demur.compute.pools import ANALYSTS, Run
from demur.compute.runtime import Runtime, has_inherited_models
from demur.compute.threads import map_in_order
from demur.errors import CrashError
from demur.records import Answer

type Work[Result] = Callable[[Answer], Result]

# A parcel's results arrive together, so this is also the most that a killed worker loses.
RECORDINGS_AT_ONCE, TEXTS_AT_ONCE = 8, 1024
PARCEL_BYTES = 2**25
LARGE_PARCEL = 3


def map_answers[Result](
    work: Work[Result], answers: Sequence[Answer], crashed: Callable[[Answer], Result]
) -> Generator[Result]:
    """`work` for each answer, in order. It and `crashed` must survive pickling."""
    if slots := cluster_cores():
        packed = parcels([absolute(answer) for answer in answers], slots)
        job = partial(_on_cluster_worker, work, crashed)
        for results in map_jobs(job, packed, lambda lost: list(map(crashed, lost))):
            yield from results
        return
    with Run(workers_for(len(answers))) as run:
        here = partial(run_parcel, work, crashed, run)
        for results in map_in_order(here, parcels(answers, run.workers), run.workers):
            yield from results


def parcels(answers: Sequence[Answer], workers: int) -> Iterator[list[Answer]]:
    """In rounds of one for each worker. The last is shared evenly, so that they end together."""
    first = size = 0
    for turn in count():
        if first == len(answers):
            return
        if turn % workers == 0:
            size = min(math.ceil((len(answers) - first) / workers), TEXTS_AT_ONCE)
        parcel, filled = [], 0.0
        for answer in answers[first : first + size]:
            if filled < 1:
                parcel.append(answer)
                filled += _room_for(answer.media) if answer.media else 0
        first += len(parcel)
        yield parcel


def _room_for(media: Path) -> float:
    """A long recording gains nothing from company, and would hold it up."""
    size = media.stat().st_size if media.is_file() else 0
    return max(1 / RECORDINGS_AT_ONCE, size / PARCEL_BYTES)


def absolute(answer: Answer) -> Answer:
    """A cluster's workers have their own working folder."""
    paths = {name: getattr(answer, name) for name in ("media", "transcript", "crops", "rttm")}
    return replace(answer, **{name: path and path.absolute() for name, path in paths.items()})


def _by_name(answer: Answer) -> Answer:
    """/dev/stdin would be another file in another process."""
    if answer.media and answer.media.is_relative_to("/dev"):
        return replace(answer, media=answer.media.resolve())
    return answer


def run_parcel[Result](
    work: Work[Result], crashed: Callable[[Answer], Result], run: Run, parcel: list[Answer]
) -> list[Result]:
    """Texts on this thread; a parcel with a recording in a worker process."""
    trim = run.frugal and len(parcel) >= LARGE_PARCEL
    if not (has_inherited_models() or any(answer.media for answer in parcel)):
        return _run_here(work, parcel, Runtime(run.workers, run.lanes), trim)
    try:
        return ANALYSTS.call(_run_here, work, list(map(_by_name, parcel)), Runtime(), trim, run=run)
    except CrashError:
        if len(parcel) == 1 or run.ended:
            return list(map(crashed, parcel))
        return [run_parcel(work, crashed, run, [answer])[0] for answer in parcel]


def _run_here[Result](
    work: Work[Result], parcel: list[Answer], share: Runtime, trim: bool
) -> list[Result]:
    results = share.run(side_by_side, work, parcel)
    if trim:
        trim_heap()
    return results


def trim_heap() -> None:
    """glibc keeps the holes in its heap, so a process would stay as large as it has ever been."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def _on_cluster_worker[Result](
    work: Work[Result], crashed: Callable[[Answer], Result], parcel: list[Answer]
) -> list[Result]:
    with one_blas_thread():
        return run_parcel(work, crashed, Run(workers_for(cores())), parcel)
