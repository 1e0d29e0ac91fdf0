"""Answers saved for review, and what each coder made of them, in SQLite."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self
from uuid import uuid4

from pydantic import BaseModel, Field, model_validator

from demur.errors import DemurError, InputError
from demur.outputs.annotations import is_timed
from demur.outputs.report.pages import encoded
from demur.outputs.report.playable import Plan, write_playable
from demur.outputs.report.view import extent
from demur.records import Analysis, Answer

DATABASE, FILES = "review.sqlite", "files"
BUSY_SECONDS = 30
# Step N brings a database to version N. Add steps; never change one that has been released.
MIGRATIONS = (
    (
        """CREATE TABLE answers (
            key TEXT PRIMARY KEY, name TEXT NOT NULL, participant TEXT, question TEXT,
            probability REAL, threshold REAL, label INTEGER, timed INTEGER NOT NULL,
            extent REAL NOT NULL, media TEXT, transcript TEXT, speaker TEXT, track INTEGER,
            channel INTEGER, playable TEXT, player TEXT, source TEXT UNIQUE, saved TEXT NOT NULL,
            analysis TEXT NOT NULL)""",
        """CREATE TABLE codings (
            key TEXT NOT NULL REFERENCES answers ON DELETE CASCADE, coder TEXT NOT NULL,
            label INTEGER, marks TEXT NOT NULL, changed TEXT NOT NULL, PRIMARY KEY (key, coder))""",
    ),
)


class StoreError(DemurError):
    """The database cannot be opened or written."""


class NotSavedError(DemurError):
    """No answer has this key."""


class Mark(BaseModel):
    """A moment as a coder left it: in seconds or, for untimed text, in words counted from 0."""

    start: float = Field(ge=0, allow_inf_nan=False)
    end: float = Field(allow_inf_nan=False)
    state: Literal["open", "accepted", "rejected"] = "accepted"

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.end <= self.start:
            raise ValueError("a moment must end after it starts")
        return self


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


@dataclass(frozen=True)
class Saved:
    """An answer's row, without its analysis. Its paths are relative to the store, or absolute."""

    key: str
    name: str
    participant: str | None
    question: str | None
    probability: float | None
    threshold: float | None
    label: int | None
    timed: bool
    extent: float
    media: str | None
    transcript: str | None
    speaker: str | None
    track: int | None
    channel: int | None
    playable: str | None
    player: str | None


_COLUMNS = ", ".join(Saved.__annotations__)


class Store:
    """Each call has its own connection, so any thread or process may make it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    @contextmanager
    def _open(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. Until something is saved, nothing is made on disk."""
        path = self.folder / DATABASE
        if create:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)
        try:
            with closing(
                sqlite3.connect(path if path.exists() else ":memory:", BUSY_SECONDS)
            ) as database:
                # secure_delete overwrites what is deleted, which would else stay in the file.
                database.executescript(
                    "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = FULL"
                )
                with database:
                    database.execute("BEGIN IMMEDIATE")
                    _migrate(database, path)
                    yield database
        except sqlite3.DatabaseError as error:
            raise StoreError(f"{path} cannot be used: {error}") from error

    def add(
        self, answer: Answer, analysis: Analysis, plan: Plan | None, source: str | None = None
    ) -> str:
        """Keep an upload. With a `source` to know it by, the user's files stay where they are."""
        key = uuid4().hex[:16]
        folder = self.folder / FILES / key
        with self._open(create=True):
            folder.parent.mkdir(0o700, exist_ok=True)
            folder.mkdir()
        try:
            media, transcript = (
                path and (path.absolute() if source else _move(path, folder / stem))
                for path, stem in ((answer.media, "media"), (answer.transcript, "words"))
            )
            if transcript is None and answer.text is not None:
                transcript = _save_text(answer.text, folder, dialogue=bool(answer.speaker))
            playable = None
            if media and plan:
                with suppress(InputError):
                    playable = (
                        media if plan.as_it_is else write_playable(media, folder / "play", plan)
                    )
            saved = Saved(
                key=key,
                name=encoded(analysis.id).decode(),
                participant=analysis.participant,
                question=analysis.question,
                probability=analysis.probability,
                threshold=analysis.threshold,
                label=analysis.label,
                timed=is_timed(analysis),
                extent=extent(analysis),
                media=self._name(media),
                transcript=self._name(transcript),
                speaker=answer.speaker,
                track=answer.audio_track,
                channel=answer.audio_channel,
                playable=self._name(playable),
                player=plan.player if plan and playable else None,
            )
            row = (*asdict(saved).values(), source, _now(), json.dumps(analysis.to_stored()))
            with self._open() as database:
                database.execute(
                    f"INSERT INTO answers ({_COLUMNS}, source, saved, analysis) "
                    f"VALUES ({', '.join('?' * len(row))})",
                    row,
                )
        except BaseException:
            shutil.rmtree(folder)
            raise
        return key

    def _name(self, path: Path | None) -> str | None:
        """Relative where it can be, so that the store can be moved."""
        if path and path.is_relative_to(self.folder):
            return path.relative_to(self.folder).as_posix()
        return str(path) if path else None

    def sources(self) -> set[str]:
        with self._open() as database:
            return {source for (source,) in database.execute("SELECT source FROM answers")}

    def answers(self) -> list[Saved]:
        """Least certain first. Those with no score come last, having nothing to correct."""
        order = "probability IS NULL, abs(probability - threshold), rowid"
        with self._open() as database:
            rows = database.execute(f"SELECT {_COLUMNS} FROM answers ORDER BY {order}")
            return [Saved(*row) for row in rows]

    def answer(self, key: str) -> Saved:
        with self._open() as database:
            return Saved(*_row(database, _COLUMNS, key))

    def analysis(self, key: str) -> Analysis:
        with self._open() as database:
            return Analysis.from_dict(json.loads(_row(database, "analysis", key)[0]))

    def codings(self, key: str | None = None) -> dict[str, dict[str, Coding]]:
        """By answer and by coder; of one answer only, if `key` is given."""
        found: dict[str, dict[str, Coding]] = {}
        query = "SELECT key, coder, label, marks FROM codings WHERE :key IS NULL OR key = :key"
        with self._open() as database:
            for answer, coder, label, marks in database.execute(query, {"key": key}):
                found.setdefault(answer, {})[coder] = Coding(label=label, marks=json.loads(marks))
        return found

    def code(self, key: str, coder: str, coding: Coding) -> None:
        """On disk by the time that it returns."""
        with self._open() as database:
            (length,) = _row(database, "extent", key)
            # A player can run a little past the last sample.
            if any(mark.end > length + 1 for mark in coding.marks):
                raise InputError(f"a moment ends after the answer does, at {length:g}")
            marks = json.dumps([mark.model_dump() for mark in coding.marks])
            row = (key, coder, coding.label, marks, _now())
            database.execute("INSERT OR REPLACE INTO codings VALUES (?, ?, ?, ?, ?)", row)

    def delete(self, key: str | None) -> None:
        """Remove one answer, or with None all, and the codings and files that the store made."""
        with self._open() as database:
            if key is not None:
                _row(database, "key", key)
            database.execute("DELETE FROM answers WHERE :key IS NULL OR key = :key", {"key": key})
        # By pattern, so that a save which a kill cut short goes too.
        for folder in (self.folder / FILES).glob(key or "[0-9a-f]" * 16):
            shutil.rmtree(folder)


def _save_text(text: str, folder: Path, *, dialogue: bool) -> Path:
    """From a .txt file, a typed answer would be read back as a transcript with a layout."""
    path = folder / ("words.txt" if dialogue else "words.json")
    content = json.dumps({"text": text}) if path.suffix == ".json" else text
    path.write_text(content, "utf-8", "replace")
    return path


def _move(path: Path, stem: Path) -> Path:
    return Path(shutil.move(path, stem.with_suffix(path.suffix)))


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise StoreError(f"{path} was written by a newer Demur; upgrade to open it")
    for number, statements in enumerate(MIGRATIONS[version:], version + 1):
        for statement in statements:
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {number}")


def _row(database: sqlite3.Connection, columns: str, key: str) -> Any:
    row = database.execute(f"SELECT {columns} FROM answers WHERE key = ?", (key,)).fetchone()
    if row is None:
        raise NotSavedError("no saved answer has this key; it may have been deleted")
    return row


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
