"""Where Demur keeps things, and writing that leaves no half file and takes none of the user's."""

import hashlib
import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self
from uuid import uuid4

import platformdirs

from demur.errors import InputError, NotOursError

# Marks a folder of results, and lets its run resume.
JOURNAL = ".demur-journal.jsonl"
# The name and digest of each file that Demur has written in a folder.
LEDGER = ".demur-files.jsonl"
DRAFT_PREFIX = ".demur-draft-"
STAGE = ".demur-unfinished"
ADVICE = "rename or move it, or choose another --out"


def cache_folder() -> Path:
    return Path(os.environ.get("DEMUR_CACHE") or platformdirs.user_cache_dir("demur")).expanduser()


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at; it becomes `target` only if all goes well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{DRAFT_PREFIX}{uuid4().hex}{target.suffix}")
    try:
        yield draft
        draft.replace(target)
    except BaseException:
        _remove(draft)
        raise


def _remove(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft)
    draft.unlink(missing_ok=True)


def write_whole(target: Path, content: bytes) -> None:
    with atomically(target) as draft:
        draft.write_bytes(content)


def refuse_existing(paths: Iterable[Path], advice: str) -> None:
    """For files that Demur never replaces, not even its own."""
    if taken := next(filter(os.path.lexists, paths), None):
        raise InputError(f"{taken} exists; {advice}")


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class OutputFolder:
    """A folder in which Demur replaces only a file that it wrote and that is unchanged since.

    Files are named by their path within it, with forward slashes.
    """

    def __init__(self, path: Path, *, travels: bool = False) -> None:
        self.travels = travels  # whether it is written to be sent to another machine
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; choose another --out")
        self.path = path
        self.written: dict[str, set[str]] = defaultdict(set)
        self._ensured: set[str] = set()
        with suppress(FileNotFoundError):
            for line in (path / LEDGER).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a write that was cut off
                    name, digest = json.loads(line)
                    self.written[name].add(digest)

    @classmethod
    def at(cls, folder: Path | Self) -> Self:
        return cls(folder) if isinstance(folder, Path) else folder

    def may_write(self, name: str) -> bool:
        path = self.path / name
        if not os.path.lexists(path):
            return True
        ours = name in self.written and path.is_file() and not path.is_symlink()
        return ours and content_digest(path) in self.written[name]

    def check(self, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
        """Raise unless all of them may be written. Call it before long work, too."""
        read = {path.resolve() for path in inputs}
        for name in names:
            path = self.path / name
            if read and path.resolve() in read:
                raise NotOursError(f"{path} would be overwritten, but it is an input; {ADVICE}")
            if not self.may_write(name):
                known = name in self.written
                why = "it has been edited" if known else "Demur has no record of writing it"
                raise NotOursError(f"{path} would be overwritten, but {why}; {ADVICE}")

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """As `atomically`."""
        self.check([name])
        with atomically(self.path / name) as draft:
            yield draft
            self.check([name])  # a long write leaves time for an edit
            # Before the file is in place, so that a kill cannot leave it there unrecorded.
            self._record(name, content_digest(draft))

    def write(self, name: str, content: bytes) -> None:
        self.check([name])
        with atomically(self.path / name) as draft:
            draft.write_bytes(content)
            self._record(name, hashlib.sha256(content).hexdigest())

    def ensure(self, name: str, content: bytes) -> None:
        """Write a file that many pages share: once, and only if it differs."""
        if name not in self._ensured:
            self._ensured.add(name)
            path = self.path / name
            if not path.is_file() or path.read_bytes() != content:
                self.write(name, content)

    @contextmanager
    def staging(self, last: str = "") -> Iterator[Path]:
        """Yield an empty folder. Its files then move here, `last` last, if all of them may."""
        stage = self.path / STAGE
        _remove(stage)
        stage.mkdir(parents=True)
        try:
            yield stage
            names = sorted((path.name for path in stage.iterdir()), key=last.__eq__)
            self.check(names)
            for name in names:
                self._record(name, content_digest(stage / name))
                (stage / name).replace(self.path / name)
        finally:
            _remove(stage)

    def adopt(self, name: str) -> None:
        """Take as Demur's own a file that it wrote before it kept a ledger."""
        if name not in self.written and (self.path / name).is_file():
            self._record(name, content_digest(self.path / name))

    def discard(self, name: str) -> None:
        if self.may_write(name):
            (self.path / name).unlink(missing_ok=True)

    def remove_drafts(self) -> None:
        """Those that a killed run left. No other run may be writing here."""
        for depth in ("", "*/"):
            for draft in self.path.glob(f"{depth}{DRAFT_PREFIX}*"):
                # A subfolder with a ledger is some other run's to tidy.
                if not (depth and (draft.parent / LEDGER).exists()):
                    _remove(draft)

    def _record(self, name: str, digest: str) -> None:
        if digest not in self.written[name]:
            with (self.path / LEDGER).open("ab") as ledger:
                # The line break comes first, to end any line that was cut off.
                ledger.write(b"\n" + json.dumps([name, digest]).encode())
            self.written[name].add(digest)


@contextmanager
def resumable(key: str) -> Iterator[Path]:
    """A folder for a job's finished steps. It outlives an interruption, and goes on success."""
    folder = cache_folder() / "unfinished" / key[:24]
    yield folder
    shutil.rmtree(folder, ignore_errors=True)
