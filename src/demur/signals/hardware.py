"""How many cores there are, how to share them, and whether a GPU works."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, lru_cache, wraps
from pathlib import Path
from threading import RLock
from typing import Any, ParamSpec, TypeVar

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

MAX_WORKERS = 4  # each holds its own Whisper buffers
RUN_AHEAD = 16
MAX_THREADS = 8  # models this small get no faster beyond it


_core_limit: int | None = None


def cores() -> int:
    if _core_limit:
        return _core_limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_cores(count: int) -> None:
    """For a worker process, which shares the machine with others."""
    global _core_limit  # noqa: PLW0603
    _core_limit = count


def workers_for(jobs: int) -> int:
    """Answers side by side on a core each are faster than one at a time on all cores."""
    return max(1, min(jobs, cores(), MAX_WORKERS))


def threads_for(workers: int) -> int:
    return min(max(1, cores() // workers), MAX_THREADS)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy's BLAS threads spin between calls, and would take cores from the models."""
    with _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"):
        yield


@lru_cache(1)
def _thread_pools(modules: int) -> Any:
    """Finding the libraries takes longer than a text's analysis, and only an import can add one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """`map` on threads, running only a little ahead of the consumer."""
    with one_blas_thread():
        if workers == 1:
            yield from map(work, items)
            return
        pool = ThreadPoolExecutor(workers)
        try:
            for _, future in submit_in_order(pool, work, items, workers):
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def submit_in_order(
    executor: Executor, work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[tuple[Item, Future[Result]]]:
    running: deque[tuple[Item, Future[Result]]] = deque()
    for item in items:
        running.append((item, executor.submit(work, item)))
        if len(running) > RUN_AHEAD * workers:
            yield running.popleft()
    yield from running


def load_once(load: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`functools.cache`, but threads that ask together do not each load a copy."""
    cached: Any = cache(load)
    lock = RLock()

    @wraps(load)
    def shared(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with lock:
            return cached(*args, **kwargs)  # type: ignore[no-any-return]

    return shared


def load_ctranslate2(kind: Any, folder: Path, workers: int, probe: Callable[[Any], object]) -> Any:
    """Load a model on the GPU if `probe` runs there, and otherwise on the CPU."""
    import ctranslate2

    if os.environ.get("DEMUR_DEVICE") != "cpu" and ctranslate2.get_cuda_device_count():
        try:
            model = kind(str(folder), "cuda", compute_type="int8", inter_threads=workers)
            probe(model)  # a missing cuBLAS only shows at the first product
        except (RuntimeError, ValueError) as error:
            log.warning("The GPU cannot be used (%s); running on the CPU.", error)
        else:
            return model
    threads = threads_for(workers)
    return kind(
        str(folder), "cpu", compute_type="int8", inter_threads=workers, intra_threads=threads
    )
