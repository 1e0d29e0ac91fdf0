"""Send work to a Dask cluster."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any

from demur.compute.hardware import limit_cores
from demur.compute.threads import RUN_AHEAD, submit_in_order
from demur.errors import InputError

CONNECT_SECONDS = 15
# Workers may still be queueing for a node, so run well ahead of those that are there.
FEWEST_SLOTS = 16

_client: ContextVar[Any] = ContextVar("client", default=None)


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
    token = _client.set(client)
    try:
        yield
    finally:
        _client.reset(token)
        client.close()


def cluster_cores() -> int | None:
    """None outside `on_cluster`."""
    client = _client.get()
    return None if client is None else max(1, sum(client.nthreads().values()))


def map_jobs[Item, Result](
    work: Callable[[Item], Result],
    jobs: Iterable[Item],
    lost: Callable[[Item], Result] | None = None,
) -> Iterator[Result]:
    """One after another here, or side by side on the cluster.

    `lost` gives the result of a job that has brought down several workers.
    """
    client, jobs = _client.get(), list(jobs)
    if client is None:
        yield from map(work, jobs)
        return
    from distributed import KilledWorker

    # A task of its own, so that a model within it is sent once and not with every job.
    shared = client.submit(_unwrap, _Wrapped(work), pure=False)
    ahead = RUN_AHEAD * max(FEWEST_SLOTS, cluster_cores() or 0)
    # Dask shuffles tasks that arrive together, and a large job left until last keeps all waiting.
    priorities = count(0, -1)

    def submit(job: Item) -> Any:
        return client.submit(_run, shared, _Wrapped(job), pure=False, priority=next(priorities))

    futures = submit_in_order(submit, jobs, ahead)
    for job, future in zip(jobs, futures, strict=True):
        try:
            yield future.result()
        except KilledWorker:
            if lost is None:
                raise
            yield lost(job)


class _Wrapped:
    """Dask searches lists and dataclasses for its own objects. This it leaves alone."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _unwrap(wrapped: _Wrapped) -> Any:
    return wrapped.content


def _run[Result](work: Callable[[Any], Result], job: _Wrapped) -> Result:
    from distributed import get_worker

    limit_cores(get_worker().state.nthreads)
    return work(job.content)
