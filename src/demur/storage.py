"""Where Demur keeps things, and writing that never leaves half a file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import platformdirs

# Marks a folder of results, and lets its run resume.
JOURNAL = ".demur-journal.jsonl"


def cache_folder() -> Path:
    return Path(os.environ.get("DEMUR_CACHE") or platformdirs.user_cache_dir("demur")).expanduser()


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at; it becomes `target` only if all goes well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid4().hex}{target.suffix}")
    try:
        yield draft
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_whole(target: Path, content: bytes) -> None:
    with atomically(target) as draft:
        draft.write_bytes(content)


@contextmanager
def resumable(key: str) -> Iterator[Path]:
    """A folder for a job's finished steps. It outlives an interruption, and goes on success."""
    folder = cache_folder() / "unfinished" / key[:24]
    yield folder
    shutil.rmtree(folder, ignore_errors=True)
