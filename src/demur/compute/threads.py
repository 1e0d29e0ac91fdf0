"""Work on several threads, with results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from demur.compute.hardware import one_blas_thread

RUN_AHEAD = 8


def map_in_order[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """`map` on threads, running only a little ahead of the consumer."""
    with one_blas_thread():
        if workers == 1:
            yield from map(work, items)
            return
        pool = ThreadPoolExecutor(workers)
        try:
            ahead = RUN_AHEAD * workers
            for future in submit_in_order(lambda item: pool.submit(work, item), items, ahead):
                yield future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def submit_in_order[Item, Result](
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], ahead: int
) -> Iterator[Future[Result]]:
    running: deque[Future[Result]] = deque()
    for item in items:
        running.append(submit(item))
        if len(running) > ahead:
            yield running.popleft()
    while running:
        yield running.popleft()
