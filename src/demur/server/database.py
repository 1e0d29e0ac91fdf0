"""The review database: its schema, its migrations and its transactions."""

import errno
import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from demur.errors import DemurError

DATABASE = "review.sqlite"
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
    (
        *(
            f"ALTER TABLE answers ADD COLUMN {column}"
            for column in (
                *("rttm TEXT", "speakers INTEGER", "language TEXT", "typed INTEGER", "model TEXT"),
                *("origin TEXT", "identity TEXT", "voice TEXT", "subject TEXT"),
                "edition INTEGER NOT NULL DEFAULT 0",
            )
        ),
        """UPDATE answers SET typed = transcript IS NOT NULL
            AND analysis LIKE '%"transcript_source": "text"%'""",
        # 0.2.0 took all the speech of a recording as one person's, and so it was coded.
        "UPDATE answers SET speakers = 1 WHERE media IS NOT NULL AND speaker IS NULL",
        "ALTER TABLE codings ADD COLUMN made_on TEXT",
        "ALTER TABLE codings ADD COLUMN blind INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE codings ADD COLUMN independent INTEGER",
        "CREATE TABLE coders (name TEXT PRIMARY KEY, blind INTEGER NOT NULL)",
        "CREATE TABLE deleted (identity TEXT NOT NULL, voice TEXT)",
        "CREATE TABLE digests (stamp TEXT PRIMARY KEY, digest TEXT NOT NULL)",
        # One spelling for each coder. Where two coded one answer, the second is kept beside it.
        """CREATE TEMP TABLE spellings AS SELECT folded(coder) AS plain, coder AS name, min(rowid)
            FROM codings GROUP BY plain""",
        """UPDATE OR IGNORE codings
            SET coder = (SELECT name FROM spellings WHERE plain = folded(coder))""",
        """UPDATE codings SET coder = coder || ' (2)'
            WHERE coder NOT IN (SELECT name FROM spellings)""",
    ),
)


class StoreError(DemurError):
    """The database cannot be opened or written."""


class NotSavedError(DemurError):
    """No answer has this key."""


def folded(name: str) -> str:
    """What two spellings of one name share."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def explaining(folder: Path) -> Iterator[None]:
    full = f"the disk that holds {folder} is full; make room on it"
    try:
        yield
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
            raise StoreError(full) from error
        raise StoreError(f"{folder / DATABASE} cannot be used: {error}") from error
    except OSError as error:
        if error.errno in {errno.ENOSPC, errno.EDQUOT}:
            raise StoreError(full) from error
        raise


@contextmanager
def transaction(folder: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Each has its own connection. Until something is saved, nothing is made on disk."""
    path = folder / DATABASE
    with explaining(folder):
        if create and not path.exists():
            folder.mkdir(0o700, parents=True, exist_ok=True)
            # Not by opening it: closing any handle on a file drops the process's locks on it.
            sqlite3.connect(path).close()
            path.chmod(0o600)
        connection = sqlite3.connect(path if path.exists() else ":memory:", timeout=BUSY_SECONDS)
        with closing(connection) as database:
            database.create_function("folded", 1, folded, deterministic=True)
            # secure_delete overwrites what is deleted, which would else stay in the file.
            database.executescript(
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = FULL"
            )
            with database:
                database.execute("BEGIN IMMEDIATE")
                _migrate(database, path)
                yield database


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise StoreError(f"{path} was written by a newer Demur; upgrade to open it")
    for number, statements in enumerate(MIGRATIONS[version:], version + 1):
        for statement in statements:
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {number}")


def answer_row(database: sqlite3.Connection, columns: str, key: str) -> sqlite3.Row:
    query = f"SELECT {columns} FROM answers WHERE key = ?"
    row: sqlite3.Row | None = database.execute(query, (key,)).fetchone()
    if row is None:
        raise NotSavedError("no saved answer has this key; it may have been deleted")
    return row
