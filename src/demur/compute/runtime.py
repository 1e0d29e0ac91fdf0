"""The owner of a process's models and threads.

Whoever runs answers side by side says so once, with `Runtime(workers).run`. The code that measures
an answer asks `runtime()` for a model or for threads, and is told of nothing else.
"""

import ctypes
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

from demur.compute.hardware import threads_for, workers_for
from demur.compute.threads import map_in_order

# Work that keeps its own result, and that is done again if it is needed and was not done.
type Chore = Callable[[], object]

_this_thread = threading.local()
_models: dict[Hashable, tuple[Hashable, Any]] = {}
_loading: dict[Hashable, threading.RLock] = {}
_inherited: list[object] = []


@dataclass(frozen=True)
class Runtime:
    """One thread's share of the cores, with `workers` threads at work and `lanes` its own."""

    workers: int = 1
    lanes: int = 1

    @property
    def threads(self) -> int:
        """How many a library may use for one call."""
        return threads_for(self.workers)

    def run[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        before, _this_thread.runtime = runtime(), self
        try:
            return work(*arguments)
        finally:
            _this_thread.runtime = before

    def spread(self, jobs: int) -> Runtime:
        """For jobs that `map` may run side by side, if no other answer is using the cores."""
        if self.workers > 1:
            return Runtime(self.workers)
        return Runtime(workers_for(jobs), workers_for(jobs))

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        return map_in_order(partial(Runtime(self.workers).run, work), items, self.lanes)

    @contextmanager
    def meanwhile(self, *chores: Chore) -> Iterator[None]:
        """With a core to spare, do those beside the block."""
        beside = self._beside(*chores)
        yield
        if beside:
            beside.join()

    def ahead(self, load: Chore) -> None:
        """In a process that has no model yet, load one on a spare core."""
        if not _loading:
            self._beside(load)

    def _beside(self, *steps: Chore) -> threading.Thread | None:
        def take_each() -> None:
            with suppress(Exception):  # whoever needs the result will meet the same error
                for step in steps:
                    self.run(step)

        if self.threads == 1:
            return None
        thread = threading.Thread(target=take_each, daemon=True)
        thread.start()
        return thread

    def model[Result](self, build: Callable[..., Result], *arguments: Hashable) -> Result:
        """`build(*arguments, threads)`, for a model whose threads are fixed as it loads.

        It is made anew when the cores are shared another way: a copy for each would fill memory.
        """
        threads = self.threads
        return _kept((build, arguments), threads, lambda: build(*arguments, threads))


def runtime() -> Runtime:
    return getattr(_this_thread, "runtime", Runtime())


def load_once[**Arguments, Result](
    load: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """For a model that is told its threads call by call. Threads that ask together share it."""

    @wraps(load)
    def kept(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return _kept((load, args, *kwargs.items()), None, lambda: load(*args, **kwargs))

    return kept


def _kept[Result](key: Hashable, share: Hashable, build: Callable[[], Result]) -> Result:
    with _loading.setdefault(key, threading.RLock()):
        if key not in _models or _models[key][0] != share:
            _models.pop(key, None)
            _models[key] = share, build()
        return _models[key][1]  # type: ignore[no-any-return]


def has_inherited_models() -> bool:
    """A fork gets its parent's models without their threads, and must leave the work to others."""
    return bool(_inherited)


def _after_fork() -> None:
    _inherited.extend(_models.values())
    # Freeing one would wait for its threads for ever. Only a reference that is never given back
    # outlasts the interpreter's shutdown.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_inherited))
    _models.clear()
    _loading.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
