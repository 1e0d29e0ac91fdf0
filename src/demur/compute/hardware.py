"""How many cores there are, and how to share them."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from demur.errors import InputError

MAX_WORKERS = 4  # each holds its own models
MAX_THREADS = 8  # models this small get no faster beyond it

_core_limit: int | None = None


def chosen_device() -> tuple[str, int] | None:
    """The kind and number of the device that DEMUR_DEVICE names, if it names one."""
    chosen = os.environ.get("DEMUR_DEVICE", "").strip().casefold()
    if not chosen:
        return None
    if not (parts := re.fullmatch(r"(cpu|cuda|mps|xpu)(?::(\d+))?", chosen)):
        raise InputError(f"DEMUR_DEVICE={chosen} is not a device; use cpu, cuda, cuda:1 or mps")
    return parts[1], int(parts[2] or 0)


def cores() -> int:
    if _core_limit:
        return _core_limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_cores(count: int) -> None:
    """For a worker, which shares the machine with others."""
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
