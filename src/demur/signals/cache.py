"""Measurements on disk, keyed by content and settings."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from demur.inputs.files import check_file
from demur.storage import atomically, cache_folder

# Raise this when a measurement changes, so that old entries are not reused.
FEATURE_VERSION = 5
# And this, when the change means that models trained before it would be misled.
OLDEST_USABLE_FEATURES = 1
CHECKSUM_BYTES = 32
PACKED = "json"
PRIVATE = 0o600  # entries can hold what people said

Arrays = dict[str, np.ndarray]


def digest(*parts: object) -> str:
    content = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else ascii(part).encode()
        content.update(b"%d:%b" % (len(data), data))
    return content.hexdigest()


def file_digest(path: Path) -> str:
    check_file(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def entry_path(key: str) -> Path:
    return cache_folder() / f"features-{FEATURE_VERSION}" / key[:2] / key


def _notes_on(subject: str) -> Path:
    return cache_folder() / f"features-{FEATURE_VERSION}" / "subjects" / subject


def about(subject: str, key: str) -> str:
    """Note whose words or voice the entry at `key` holds, so that it can be forgotten."""
    if not (note := _notes_on(subject) / key).exists():
        note.parent.mkdir(parents=True, exist_ok=True)
        note.touch(PRIVATE)
    return key


def forget(subjects: Iterable[str]) -> None:
    """Entries of earlier versions go too: nothing reads them, and nothing says whose they are."""
    folders = [cache_folder() / f"features-{version}" for version in range(FEATURE_VERSION)]
    for notes in map(_notes_on, subjects):
        for note in notes.glob("*"):
            entry_path(note.name).unlink(missing_ok=True)
        folders.append(notes)
    for folder in filter(Path.exists, folders):
        shutil.rmtree(folder)


def remember(key: str, compute: Callable[[], Arrays]) -> Arrays:
    return remember_at(entry_path(key), compute)


def remember_at(path: Path, compute: Callable[[], Arrays], mode: int = PRIVATE) -> Arrays:
    arrays = read_entry(path)
    if arrays is None:
        arrays = compute()
        write_entry(path, arrays, mode)
    return arrays


def read_entry(path: Path) -> Arrays | None:
    """None if the entry is missing or fails its checksum."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    checksum, body = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
    return load(body) if hashlib.sha256(body).digest() == checksum else None


def write_entry(path: Path, arrays: Arrays, mode: int = PRIVATE) -> None:
    body = serialise(arrays)
    with atomically(path) as draft:
        draft.touch(mode)
        draft.write_bytes(hashlib.sha256(body).digest() + body)


def serialise(arrays: Arrays) -> bytes:
    # safetensors writes an array's memory as it lies, so it must be in row order.
    return save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def pack(value: object) -> Arrays:
    """Hold plain JSON data in an entry."""
    return {PACKED: np.frombuffer(json.dumps(value).encode(), np.uint8)}


def unpack(arrays: Arrays) -> Any:
    return json.loads(arrays[PACKED].tobytes())
