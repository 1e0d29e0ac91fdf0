"""Tell whether the results in a folder came from the inputs of this run."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from demur.errors import InputError
from demur.records import Answer
from demur.signals.cache import digest

# Ids that Demur makes up, which say nothing about whose answer it is.
MADE_UP_ID = re.compile(r"text|(?:text|row) \d+(?::.*)?", re.DOTALL)
_DIGEST = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True, slots=True)
class Origin:
    """The file that an answer came from: as seen from the results folder, and in full.

    One of the two still holds when the folder, or the whole study, has moved. An answer from no
    file has a digest of its text for a `source`, or nothing if its id names it.
    """

    source: str
    path: str | None = None

    @property
    def is_file(self) -> bool:
        return bool(self.source) and not _DIGEST.fullmatch(self.source)


def _files(answer: Answer) -> list[Path]:
    return [path for path in (answer.manifest, answer.media, answer.transcript) if path]


class Origins:
    def __init__(self, folder: Path, answers: Sequence[Answer]) -> None:
        self._folder, self._answers = folder, {answer.id: answer for answer in answers}
        of_file = cache(self._of_file)
        self.by_id = {
            a.id: of_file(path)
            if (path := a.manifest or a.media or a.transcript)
            else Origin(digest(a.text) if MADE_UP_ID.fullmatch(a.id) else "")
            for a in answers
        }
        self.files = {path for a in answers for path in _files(a)}
        self._places = {p for o in map(of_file, self.files) for p in (o.source, o.path) if p}

    def _of_file(self, path: Path) -> Origin:
        whole = os.path.abspath(path)
        with suppress(ValueError):  # on Windows, another drive
            return Origin(os.path.relpath(whole, self._folder), whole)
        return Origin(whole, whole)

    def check(self, earlier: dict[str, Origin], reused: set[str]) -> None:
        """Refuse to drop the results of inputs that are not in this run.

        A table's rows may change freely. Inputs that are gone were renamed, changed or taken out
        of the study, provided that at least half of the results are still recognised.
        """
        elsewhere = cache(self._is_elsewhere)
        unknown = []
        for name, origin in earlier.items():
            if origin.source in self._places or origin.path in self._places:
                continue
            if elsewhere(origin):
                raise self._refusal(name)
            moved = os.path.basename(origin.source) in self._file_names(name)
            if not (moved or name in reused):
                unknown.append(name)
        if 2 * len(unknown) > len(earlier):
            raise self._refusal(unknown[0])

    def _file_names(self, name: str) -> set[str]:
        if (answer := self._answers.get(name)) is None:
            return set()
        return {path.name for path in _files(answer)} or {self.by_id[name].source}

    def _is_elsewhere(self, origin: Origin) -> bool:
        places = (os.path.abspath(self._folder / origin.source), origin.path or "")
        return origin.is_file and any(map(os.path.exists, places))

    def _refusal(self, name: str) -> InputError:
        return InputError(
            f'{self._folder} holds results for other inputs, such as "{name}"; '
            "choose another --out, or analyse them all in one run"
        )
