"""The coders, and what each made of each answer."""

import json
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from demur.errors import DemurError, InputError
from demur.server.database import answer_row, folded, now, transaction

State = Literal["open", "accepted", "rejected"]
# A player can run a little past the last sample.
OVERRUN = 1


class ConflictError(DemurError):
    """The coding or its answer has changed since the coder saw it."""


class Mark(BaseModel):
    """A moment as a coder left it: in seconds or, for untimed text, in words counted from 0."""

    start: float = Field(ge=0, allow_inf_nan=False)
    end: float = Field(allow_inf_nan=False)
    state: State = "accepted"
    before: State | None = Field(default=None, description="Its state until a label overrode it.")

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.end <= self.start:
            raise ValueError("a moment must end after it starts")
        return self

    @model_serializer(mode="wrap")
    def _without_blanks(self, dump: SerializerFunctionWrapHandler) -> Any:
        return {name: value for name, value in dump(self).items() if value is not None}


class Coding(BaseModel):
    """One coder's judgement of one answer."""

    label: Literal[0, 1] | None = Field(
        default=None, description="1 for A/H, 0 for none, null if open."
    )
    marks: list[Mark] = Field(
        default=[], max_length=10_000, description="Each has start, end and state."
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.label != 1 and any(mark.state == "accepted" for mark in self.marks):
            raise ValueError("an answer with an accepted moment must have the label 1")
        return self

    def within(self, length: float) -> Coding:
        """For an answer that has become shorter."""
        marks = [
            mark if mark.end <= length + OVERRUN else mark.model_copy(update={"end": length})
            for mark in self.marks
            if mark.end <= length + OVERRUN or mark.start < length
        ]
        return Coding(label=self.label, marks=marks)


@dataclass(frozen=True)
class Coded:
    """A coding as it is stored."""

    coding: Coding
    # The answer's words at the time, if it has changed since. Until confirmed it does not count.
    made_on: str | None = None
    blind: bool = False
    # The label as it stood when its coder first saw how the others agree.
    independent: int | None = None

    @property
    def label(self) -> int | None:
        return self.coding.label if self.made_on is None else None


@dataclass(frozen=True)
class Coder:
    name: str
    blind: bool = False


class Codings:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def coders(self) -> list[Coder]:
        with transaction(self._folder) as database:
            return _coders(database)

    def coder(self, name: str | None) -> Coder:
        """Under the spelling that they first used. No name stands for one who has coded nothing."""
        with transaction(self._folder) as database:
            return _coder(database, name or "")

    def enrol(self, name: str, blind: bool | None) -> Coder:
        with transaction(self._folder) as database:
            known = _coder(database, name)
            coder = Coder(known.name, known.blind if blind is None else blind)
            if blind is not None:
                database.execute("REPLACE INTO coders VALUES (?, ?)", (coder.name, coder.blind))
            return coder

    def by_answer(self, key: str | None = None) -> dict[str, dict[str, Coded]]:
        """By answer and by coder; of one answer only, if `key` is given."""
        with transaction(self._folder) as database:
            return _read(database, key)

    def save(
        self,
        key: str,
        name: str,
        coding: Coding,
        seen: Coding | None = None,
        edition: int | None = None,
    ) -> None:
        """On disk by the time that it returns. `seen` and `edition` are what the coder saw."""
        with transaction(self._folder) as database:
            length, current = answer_row(database, "extent, edition", key)
            coder = _coder(database, name)
            earlier = _read(database, key).get(key, {}).get(coder.name)
            if edition not in {None, current}:
                raise ConflictError("this answer has changed since it was opened")
            # Finding the new coding there already means that only the reply was lost.
            if seen and earlier and earlier.coding.within(length) not in (seen, coding):
                raise ConflictError("this coding has been changed elsewhere")
            if any(mark.end > length + OVERRUN for mark in coding.marks):
                raise InputError(f"a moment ends after the answer does, at {length:g}")
            marks = json.dumps([mark.model_dump() for mark in coding.marks])
            blind = coder.blind and (earlier is None or earlier.blind)
            independent = earlier.independent if earlier and earlier.made_on is None else None
            database.execute(
                "REPLACE INTO codings (key, coder, label, marks, changed, blind, independent) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                (key, coder.name, coding.label, marks, now(), blind, independent),
            )

    def fix_for_agreement(self, name: str) -> None:
        with transaction(self._folder) as database:
            query = "UPDATE codings SET independent = label WHERE coder = ? AND independent IS NULL"
            database.execute(query, (_coder(database, name).name,))


def _coders(database: sqlite3.Connection) -> list[Coder]:
    query = "SELECT coder, 0 FROM codings UNION SELECT name, blind FROM coders ORDER BY 2"
    blind = dict(database.execute(query))
    return [Coder(name, bool(blind[name])) for name in sorted(blind, key=folded)]


def _coder(database: sqlite3.Connection, name: str) -> Coder:
    alike = (coder for coder in _coders(database) if folded(coder.name) == folded(name))
    return min(alike, key=lambda coder: coder.name != name, default=Coder(name))


def _read(database: sqlite3.Connection, key: str | None) -> dict[str, dict[str, Coded]]:
    found: dict[str, dict[str, Coded]] = {}
    query = "SELECT key, coder, label, marks, made_on, blind, independent FROM codings"
    rows = database.execute(f"{query} WHERE key = ?", (key,)) if key else database.execute(query)
    for answer, coder, label, marks, made_on, blind, independent in rows:
        coding = Coding(label=label, marks=json.loads(marks))
        found.setdefault(answer, {})[coder] = Coded(coding, made_on, bool(blind), independent)
    return found
