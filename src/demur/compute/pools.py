"""Worker processes, started on demand and kept warm. One that dies is replaced."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from threading import BoundedSemaphore, Condition
from typing import Any, Self

from demur.compute.hardware import MAX_WORKERS, cores, limit_cores, one_blas_thread
from demur.compute.worker_process import WorkerProcess


class Run:
    """Calls that belong together. Leaving the block stops those that are still under way."""

    def __init__(self, workers: int = 1, *, frugal: bool = False, lanes: int = 1) -> None:
        self.workers = workers  # how many calls it means to have running
        self.lanes = lanes  # how many of those a call that needs no process may stand for
        self.frugal = frugal  # whether to give back the memory that a large parcel took
        self.busy: set[WorkerProcess] = set()
        self.ended = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.ended = True
        for process in self.busy.copy():
            process.kill()


class Pool:
    """Any thread may call. Calls that overlap share the cores.

    When `size` workers are busy, a call waits for one. After `patience` seconds it starts a spare,
    so that a long call holds up no other for long.
    """

    def __init__(self, size: int = MAX_WORKERS, patience: float = 0) -> None:
        self._size, self._patience = size, patience
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._idle: list[WorkerProcess] = []
        self._busy = 0
        self._turn, self._counting = BoundedSemaphore(MAX_WORKERS), Condition()

    @contextmanager
    def limited(self, size: int, patience: float) -> Iterator[None]:
        with self._counting:
            before, (self._size, self._patience) = (self._size, self._patience), (size, patience)
            self._close_spares()
        try:
            yield
        finally:
            self._size, self._patience = before

    def start(self, count: int, imports: Sequence[str]) -> None:
        """Have workers get ready while the caller does."""
        with self._counting:
            missing = count - self._busy - len(self._idle)
            self._idle += [WorkerProcess(imports) for _ in range(missing)]

    def call[Result](
        self, function: Callable[..., Result], *arguments: Any, run: Run | None = None
    ) -> Result:
        """A worker that dies gives a `CrashError`."""
        run = run or Run()
        with self._turn:
            with self._counting:
                self._counting.wait_for(self._has_room, self._patience)
                process = self._warmest()
                self._busy += 1
                share = max(1, cores() // max(run.workers, self._busy))
            try:
                run.busy.add(process)
                if run.ended:
                    raise CancelledError
                return process.call(_on_cores, share, function, *arguments)  # type: ignore[no-any-return]
            finally:
                run.busy.discard(process)
                with self._counting:
                    self._busy -= 1
                    self._idle.append(process)
                    self._close_spares()
                    self._counting.notify()

    def _has_room(self) -> bool:
        return bool(self._idle) or self._busy < self._size

    def _close_spares(self) -> None:
        """One stays while the others are busy, or the next call would have to start it again."""
        self._idle.sort(key=lambda process: process.usable)
        while len(self._idle) > max(1, self._size - self._busy):
            self._idle.pop(0).close()

    def _warmest(self) -> WorkerProcess:
        while self._idle:
            if (process := self._idle.pop()).usable:
                return process
            process.close()
        return WorkerProcess()


def _on_cores[Result](share: int, function: Callable[..., Result], *arguments: Any) -> Result:
    limit_cores(share)
    with one_blas_thread():
        return function(*arguments)


ANALYSTS = Pool()
# For probing and converting media. These load no model, and never wait for an analysis.
# Most calls end sooner than a process starts.
DECODERS = Pool(1, patience=1)
