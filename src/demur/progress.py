"""Progress on standard error, shown only to a person at a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress


@cache
def _console() -> Console:
    """One console, so that bars can nest."""
    from rich.console import Console

    return Console(stderr=True, soft_wrap=True)


def _bar(*columns: Any) -> Progress:
    from rich.progress import Progress

    # Results that are piped must stay in their pipe.
    return Progress(
        *columns, console=_console(), transient=True, redirect_stdout=sys.stdout.isatty()
    )


def progress[Item](items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    if total < 2 or not sys.stderr.isatty():
        yield from items
        return
    from rich.progress import MofNCompleteColumn, Progress

    with _bar(*Progress.get_default_columns(), MofNCompleteColumn()) as bar:
        yield from bar.track(items, total, description=description)


@contextmanager
def counting(description: str) -> Iterator[Callable[[str], None]]:
    """For work of unknown length: yields a function that shows where it stands."""
    if not sys.stderr.isatty():
        yield lambda state: None
        return
    with _bar("{task.description}") as bar:
        task = bar.add_task(description, total=None)
        yield lambda state: bar.update(task, description=f"{description}: {state}")
