"""The folder of `demur analyze --out`: tables, pages, and a journal that lets a run resume."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from demur import __version__
from demur.errors import InputError
from demur.outputs import groups, tables
from demur.outputs.adoption import adopt_results
from demur.outputs.origins import Origin, Origins
from demur.outputs.report.pages import INDEX, report_is_whole, write_index, write_report
from demur.records import Analysis, Answer
from demur.signals.cache import digest
from demur.storage import JOURNAL, OutputFolder

log = logging.getLogger(__name__)

# From 2, the folder has a ledger, and a table's rows have that table as their source.
JOURNAL_VERSION = 2


class ResultsFolder:
    """A run may replace its own inputs' earlier results here, and nothing else."""

    def __init__(
        self,
        folder: Path | OutputFolder,
        answers: Sequence[Answer],
        settings: object,
        also: Iterable[str] = (),
    ) -> None:
        """`also` names further files that the caller is going to write in `out`."""
        self.out, self._answers = OutputFolder.at(folder), answers
        self._names = [*tables.FILES.values(), INDEX, *also]
        self._origins = Origins(self.out.path, answers)
        self._keys = {answer.id: _key(answer, settings) for answer in answers}
        self._finished: dict[str, int] = {}  # where each id's result starts in the journal
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        folder = self.out.path
        if not (folder / JOURNAL).exists():  # a refusal then leaves nothing behind
            self.out.check(self._names, self._origins.files)
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as exits:
            try:
                exits.enter_context(FileLock(folder / f"{JOURNAL}.lock", timeout=0))
            except Timeout as error:
                raise InputError(f"another run is writing to {folder}") from error
            # Unbuffered, so that a full disk fails the write that it stops.
            self._journal = exits.enter_context((folder / JOURNAL).open("ab", buffering=0))
            self._lines = exits.enter_context((folder / JOURNAL).open("rb"))
            self._take_up_journal()
            self.out.remove_drafts()
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    @property
    def unfinished(self) -> list[Answer]:
        return [answer for answer in self._answers if answer.id not in self._finished]

    def _take_up_journal(self) -> None:
        earlier: dict[str, Origin] = {}
        before_ledger: dict[str, int] = {}
        for position, entry in self._entries():
            with suppress(KeyError, TypeError):
                if entry["version"] > JOURNAL_VERSION:
                    raise InputError(
                        f"{self.out.path} was written by a newer Demur; upgrade to use it"
                    )
                name = entry.get("id", entry["result"]["id"])
                failed = entry["result"]["status"] == "error"
                if entry["version"] < JOURNAL_VERSION:
                    before_ledger[name] = position
                if not failed:
                    earlier[name] = Origin(entry["source"], entry.get("path"))
                self._finished.pop(name, None)
                settled = not (failed or entry["result"].get("incomplete"))
                if settled and entry["key"] == self._keys.get(name):
                    self._finished[name] = position
        if before_ledger and tables.FILES["curve"] not in self.out.written:
            adopt_results(self.out, (self._read(at)[0] for at in before_ledger.values()))
        self.out.check(self._names, self._origins.files)
        self._origins.check(earlier, set(self._finished))
        if earlier and all(answer.problem for answer in self._answers):
            # A mistyped column or a damaged table must not empty the results.
            raise InputError(self._answers[0].problem)
        if self._finished:
            log.info("Reusing %d finished results from %s.", len(self._finished), self.out.path)
        if dropped := len(earlier.keys() - self._keys.keys()):
            log.info("%d earlier answers are not in this run, so only their pages stay.", dropped)

    def _entries(self) -> Iterator[tuple[int, Any]]:
        position = 0
        for line in self._lines:
            if not line.endswith(b"\n"):
                self._journal.truncate(position)  # a write that was cut off
                break
            with suppress(ValueError):
                yield position, json.loads(line)
            position += len(line)

    def complete(
        self, fresh: Iterator[list[Analysis]], finish: Callable[[Analysis, Answer], Analysis]
    ) -> Iterator[Analysis]:
        """Every answer's result in order, taking the unfinished ones from `fresh`.

        `finish` gives a stored result what its answer has now.
        """
        if self.unfinished:  # an earlier comparison would no longer match the tables
            for name in groups.FILES:
                self.out.discard(name)
        positions = []
        for answer in self._answers:
            if answer.id in self._finished:
                positions.append(self._finished[answer.id])
                analyses = [finish(one, answer) for one in self._read(positions[-1])]
                for analysis in analyses:
                    if not report_is_whole(analysis, self.out.path):
                        write_report(analysis, self.out)
            else:
                for analysis in (analyses := next(fresh)):
                    write_report(analysis, self.out)
                positions.append(self._append(answer, analyses))
            yield from analyses

        def stored() -> Iterator[Analysis]:
            for position, answer in zip(positions, self._answers, strict=True):
                yield from (finish(one, answer) for one in self._read(position))

        # Both are written from the journal, so that a long study is never in memory at once.
        tables.write_tables(stored(), self.out)
        write_index(stored(), self.out, self._names)

    def _append(self, answer: Answer, analyses: list[Analysis]) -> int:
        first, *more = (replace(one, columns={}).to_stored() for one in analyses)
        origin = self._origins.by_id[answer.id]
        entry: dict[str, Any] = {
            "version": JOURNAL_VERSION,
            "key": self._keys[answer.id],
            "source": origin.source,
            "path": origin.path,
            "id": answer.id,
            "result": first,
            "other_speakers": more,
        }
        position = self._journal.seek(0, os.SEEK_END)
        line = json.dumps(entry).encode() + b"\n"
        while line:
            line = line[self._journal.write(line) :]
        return position

    def _read(self, position: int) -> list[Analysis]:
        self._lines.seek(position)
        entry = json.loads(self._lines.readline())
        return list(map(Analysis.from_dict, [entry["result"], *entry.get("other_speakers", ())]))


def _key(answer: Answer, settings: object) -> str:
    """Changes with whatever could change the result. Where its table lies could not."""
    files = [
        path
        for path in (answer.media, answer.transcript, answer.rttm)
        if path and os.path.isfile(path)
    ]
    stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return digest(__version__, settings, replace(answer, manifest=None), *stamps)
