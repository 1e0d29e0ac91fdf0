"""Run one function over many answers: on threads, in worker processes, or on a Dask cluster.

Recordings go to processes, so that a decoder that crashes or hangs costs only its own file.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from itertools import groupby
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from demur.errors import InputError
from demur.inputs import watchdog
from demur.records import Answer
from demur.signals.hardware import (
    cores,
    limit_cores,
    map_in_order,
    one_blas_thread,
    submit_in_order,
    workers_for,
)
from demur.signals.worker_process import WorkerDiedError, WorkerProcess

Item = TypeVar("Item")
Result = TypeVar("Result")

CRASHED = "the decoder crashed or stopped responding on this file, or ran out of memory"
CONNECT_SECONDS = 15
TEXTS_AT_ONCE = 32  # a text takes less time than a trip to the cluster

_cluster: ContextVar[Any] = ContextVar("cluster", default=None)
# Kept between batches, by their share of the cores, so that a second batch starts warm.
_idle: dict[int, SimpleQueue[WorkerProcess]] = defaultdict(SimpleQueue)
_in_worker: ContextVar[bool] = ContextVar("in_worker", default=False)


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Send the work inside this block to a Dask scheduler, if one is named."""
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except ModuleNotFoundError as error:
        raise InputError(
            "a scheduler needs Dask; install Demur with its [cluster] extra"
        ) from error
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler} ({error})") from error
    if not client.nthreads():
        logging.getLogger(__name__).info("Waiting for workers to join %s.", scheduler)
    token = _cluster.set(client)
    try:
        yield
    finally:
        _cluster.reset(token)
        client.close()


def map_answers(
    work: Callable[[Answer, int], Result],
    answers: Sequence[Answer],
    crashed: Callable[[Answer, str], Result],
    *,
    portable: bool = True,
    in_batch: bool = False,
) -> Iterator[Result]:
    """`work(answer, workers)` in order. It must be `portable` to be sent to another process.

    A lone recording runs here, unless it is what is left of a batch, which it must not bring down.
    """
    isolate = (in_batch or len(answers) > 1) and any(answer.media for answer in answers)
    workers = workers_for(len(answers))
    if portable and _cluster.get():
        return _answers_on_cluster(work, answers, crashed)
    if portable and isolate and not _in_worker.get():
        return _in_processes(work, answers, crashed, workers)
    return map_in_order(lambda answer: work(answer, workers), answers, workers)


def map_jobs(work: Callable[[Item], Result], jobs: Sequence[Item]) -> Iterator[Result]:
    """Long jobs that use every core: one after another here, side by side on a cluster."""
    if not _cluster.get():
        return map(work, jobs)
    return (future.result() for _, future in _submit(partial(_as_cluster_job, work), jobs))


def absolute(answer: Answer) -> Answer:
    """Workers have their own working directory."""
    paths = {name: getattr(answer, name) for name in ("media", "transcript", "crops")}
    return replace(answer, **{name: path and path.absolute() for name, path in paths.items()})


def _as_worker(share: int, work: Callable[..., Result], *arguments: Any) -> Result:
    limit_cores(share)
    watchdog.enable()
    _in_worker.set(True)
    with one_blas_thread():
        return work(*arguments)


def _in_processes(
    work: Callable[[Answer, int], Result],
    answers: Sequence[Answer],
    crashed: Callable[[Answer, str], Result],
    workers: int,
) -> Iterator[Result]:
    share = max(1, cores() // workers)

    def run(answer: Answer) -> Result:
        process = _free_process(share)
        try:
            return process.call(_as_worker, share, work, answer, 1)  # type: ignore[no-any-return]
        except WorkerDiedError:
            return crashed(answer, CRASHED)
        finally:
            _idle[share].put(process)

    return map_in_order(run, answers, workers)


def _free_process(share: int) -> WorkerProcess:
    with suppress(Empty):
        while True:
            process = _idle[share].get_nowait()
            if process.usable:
                return process
            process.close()
    return WorkerProcess()


def _submit(work: Callable[[Item], Any], items: Sequence[Item]) -> Iterator[tuple[Item, Any]]:
    client = _cluster.get()
    # Workers may still be queueing for a node, so run well ahead of those that are there.
    slots = max(8, sum(client.nthreads().values()))
    return submit_in_order(client.get_executor(pure=False), work, items, slots)


def _worker_threads() -> int:
    from distributed import get_worker

    return int(get_worker().state.nthreads)


def _as_cluster_job(work: Callable[[Item], Result], job: Item) -> Result:
    return _as_worker(_worker_threads(), work, job)


def _each(work: Callable[[Answer, int], Result], answers: list[Answer]) -> list[Result]:
    return [work(answer, _worker_threads()) for answer in answers]


def _answers_on_cluster(
    work: Callable[[Answer, int], Result],
    answers: Sequence[Answer],
    crashed: Callable[[Answer, str], Result],
) -> Iterator[Result]:
    from distributed import KilledWorker

    def parcel(row: tuple[int, Answer]) -> int:
        return -1 - row[0] if row[1].media else row[0] // TEXTS_AT_ONCE

    parcels = [[absolute(a) for _, a in rows] for _, rows in groupby(enumerate(answers), parcel)]
    for sent, future in _submit(partial(_as_cluster_job, partial(_each, work)), parcels):
        try:
            yield from future.result()
        except KilledWorker:  # Dask has already tried it on several workers
            yield from (crashed(answer, CRASHED) for answer in sent)
