"""What kind of file a name stands for, and its text."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from demur.errors import InputError, LimitError

MEDIA_SUFFIXES = frozenset(
    {".wav", ".flac", ".mp3", ".m4a", ".aac", ".ogg", ".oga", ".opus", ".wma", ".aif", ".aiff"}
    | {".amr", ".caf", ".mka", ".weba", ".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".mpg"}
    | {".mpeg", ".wmv", ".flv", ".3gp", ".ogv", ".mts", ".m2ts", ".ts", ".mxf"}
)
# Best first: where a recording has several transcripts, the first of these is used.
TRANSCRIPT_SUFFIXES = (
    *(".json", ".textgrid", ".eaf", ".vtt", ".srt", ".sbv", ".cha"),
    *(".txt", ".docx", ".rtf", ".pdf"),
)
MANIFEST_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson"})
UNREAD_SUFFIXES = frozenset({".doc", ".odt", ".pages", ".xls", ".ods"})
KNOWN_SUFFIXES = MEDIA_SUFFIXES | MANIFEST_SUFFIXES | UNREAD_SUFFIXES | {*TRANSCRIPT_SUFFIXES}
MAX_TEXT_FILE_BYTES = 200_000_000
MAX_CHARACTERS = 1_000_000  # about twenty hours of talk


def check_file(path: Path, max_bytes: int | None = None) -> None:
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"no such file: {path}")
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path.name} is empty (0 bytes)")
    if max_bytes and size > max_bytes:
        raise LimitError(f"{path.name} is over the limit of {max_bytes // 10**6} MB for its kind")


def check_characters(count: int) -> None:
    if count > MAX_CHARACTERS:
        raise LimitError(f"the text is over the limit of {MAX_CHARACTERS:,} characters")


def read_text(path: Path) -> str:
    """As its byte-order mark says; else UTF-8; else what Excel and Notepad write in the West."""
    from bs4 import UnicodeDammit

    check_file(path, MAX_TEXT_FILE_BYTES)
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path.name} is not a text file; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Name the file when its parser fails. Some raise anything, down to a bare Exception."""
    check_file(path, MAX_TEXT_FILE_BYTES)
    try:
        yield
    except InputError, OSError:
        raise
    except Exception as error:
        raise InputError(f"{path.name} is not a valid {path.suffix} file: {error}") from error


def has_file_suffix(text: str) -> bool:
    """As "p1.txt" has, and "2.5" and "amazon.com" have not."""
    return "\n" not in text and os.path.splitext(text)[1].lower() in KNOWN_SUFFIXES


def is_hidden(relative: Path) -> bool:
    """Dot files, the debris of a Mac zip and Office's lock files."""
    return any(part.startswith((".", "__MACOSX", "~$")) for part in relative.parts)
