"""End a worker process whose decoder has stopped making progress.

A decoder that hangs in C cannot be interrupted from Python, but faulthandler's timer can end the
process. The caller then treats it as a crash. Outside worker processes this does nothing.
"""

import faulthandler
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TextIO

STALL_SECONDS = 120.0


@dataclass
class _Timer:
    seconds: float
    sink: TextIO
    wound_at: float = 0.0


_timers: list[_Timer] = []


def enable() -> None:
    if not _timers:
        seconds = float(os.environ.get("DEMUR_STALL_SECONDS", STALL_SECONDS))
        _timers.append(_Timer(seconds, open(os.devnull, "w", encoding="utf-8")))  # noqa: SIM115


def still_working() -> None:
    for timer in _timers:
        if time.monotonic() - timer.wound_at > timer.seconds / 10:
            faulthandler.dump_traceback_later(timer.seconds, exit=True, file=timer.sink)
            timer.wound_at = time.monotonic()


@contextmanager
def watching() -> Iterator[None]:
    still_working()
    try:
        yield
    finally:
        for timer in _timers:
            faulthandler.cancel_dump_traceback_later()
            timer.wound_at = 0.0
