"""The folder of `demur analyze --out`: tables, pages, and a journal that lets a run resume."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from demur import __version__
from demur.errors import InputError
from demur.outputs import tables
from demur.records import Analysis, Answer
from demur.signals.cache import digest
from demur.storage import JOURNAL

log = logging.getLogger(__name__)

JOURNAL_VERSION = 1


class ResultsFolder:
    """A run may replace its own inputs' earlier results here, and nothing else."""

    def __init__(self, folder: Path, answers: Sequence[Answer], settings: object) -> None:
        self._folder, self._answers = folder, answers
        self._keys = {
            a.id: digest(__version__, settings, a, *map(_stamp, _files(a))) for a in answers
        }
        self._finished: dict[str, int] = {}  # where each id's result starts in the journal
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        folder = self._folder
        if not (folder / JOURNAL).exists():
            names = [*(f"{table}.csv" for table in tables.TABLES), "index.html", "answers"]
            if taken := next((name for name in names if (folder / name).exists()), None):
                raise InputError(f"{folder / taken} would be overwritten; choose another --out")
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as exits:
            try:
                exits.enter_context(FileLock(folder / f"{JOURNAL}.lock", timeout=0))
            except Timeout as error:
                raise InputError(f"another run is writing to {folder}") from error
            # Unbuffered, so that a full disk fails the write that it stops.
            self._journal = exits.enter_context((folder / JOURNAL).open("ab", buffering=0))
            with (folder / JOURNAL).open("rb") as lines:
                self._read_journal(lines)
            self._exits = exits.pop_all()
        if self._finished:
            log.info("Reusing %d finished results from %s.", len(self._finished), folder)
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    @property
    def unfinished(self) -> list[Answer]:
        return [answer for answer in self._answers if answer.id not in self._finished]

    def _source(self, answer: Answer) -> str:
        """What tells two inputs of one name apart."""
        path = answer.media or answer.transcript or answer.manifest
        if path is None:
            return digest(answer.text) if answer.id == "text" else ""
        with suppress(ValueError):  # on Windows, another drive
            return os.path.relpath(path, self._folder)
        return str(path.absolute())

    def _read_journal(self, lines: Iterable[bytes]) -> None:
        sources = {answer.id: self._source(answer) for answer in self._answers}
        position = 0
        for line in lines:
            if not line.endswith(b"\n"):
                self._journal.truncate(position)  # a write that was cut off
                break
            with suppress(ValueError, KeyError):
                entry = json.loads(line)
                name, failed = entry["result"]["id"], entry["result"]["status"] == "error"
                if not failed and sources.get(name) != entry["source"]:
                    raise InputError(
                        f'{self._folder} holds results for other inputs, such as "{name}"; '
                        "choose another --out, or analyse them all in one run"
                    )
                self._finished.pop(name, None)
                settled = not (failed or entry["result"].get("incomplete"))
                if settled and entry["key"] == self._keys[name]:
                    self._finished[name] = position
            position += len(line)

    def complete(self, fresh: Iterator[Analysis]) -> Iterator[Analysis]:
        """Every answer's result in order, taking the unfinished ones from `fresh`."""
        from demur.outputs.report import write_index, write_report

        positions = []
        for answer in self._answers:
            if answer.id in self._finished:
                positions.append(self._finished[answer.id])
                yield self._read(positions[-1])
                continue
            analysis = next(fresh)
            write_report(analysis, self._folder)
            positions.append(self._append(answer, analysis))
            yield analysis
        tables.write_tables(map(self._read, positions), self._folder)
        write_index(map(self._read, positions), self._folder)

    def _append(self, answer: Answer, analysis: Analysis) -> int:
        entry: dict[str, Any] = {
            "version": JOURNAL_VERSION,
            "key": self._keys[answer.id],
            "source": self._source(answer),
            "result": analysis.to_stored(),
        }
        position = self._journal.seek(0, os.SEEK_END)
        line = json.dumps(entry).encode() + b"\n"
        while line:
            line = line[self._journal.write(line) :]
        return position

    def _read(self, position: int) -> Analysis:
        with (self._folder / JOURNAL).open("rb") as file:
            file.seek(position)
            return Analysis.from_dict(json.loads(file.readline())["result"])


def _files(answer: Answer) -> list[Path]:
    return [path for path in (answer.media, answer.transcript) if path and os.path.isfile(path)]


def _stamp(path: Path) -> tuple[int, int]:
    return path.stat().st_size, path.stat().st_mtime_ns
