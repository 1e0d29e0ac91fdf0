"""What Python callers hand over (texts, bytes, files, arrays), as inputs that Demur lists."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from demur.errors import InputError, WrongTypeError
from demur.inputs.files import has_file_suffix
from demur.inputs.manifests import is_missing
from demur.inputs.sources import Input
from demur.records import Answer

TAKEN = (
    "a path, bytes, a file object, (samples, rate), a DataFrame, an Answer, "
    "or a list of these or of texts"
)
MOST_CHANNELS = 8
SAMPLE_RATES = (1000, 768_000)
_PATH = (str, os.PathLike)


def expect(name: str, value: object, kinds: type | tuple[type, ...], wanted: str) -> None:
    if value is not None and not isinstance(value, kinds):
        raise WrongTypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def as_path(name: str, value: Any) -> Path | None:
    expect(name, value, _PATH, "a path")
    return None if value is None else Path(value)


def is_list(value: object) -> bool:
    single = (*_PATH, bytes, bytearray, memoryview, Mapping)
    if isinstance(value, single) or hasattr(value, "read") or _is_frame(value) or _is_sound(value):
        return False
    return isinstance(value, Iterable) and not _is_samples(value)


def typed_answers(texts: Iterable[object]) -> list[Answer]:
    answers = []
    for number, text in enumerate(texts, 1):
        if not (isinstance(text, str) or _is_null(text)):
            raise WrongTypeError(f"text {number} must be a string, not {type(text).__name__}")
        said = text if isinstance(text, str) and not is_missing(text) else None
        answers.append(Answer(f"text {number}", text=said))
    return answers


class Unpacker(ExitStack):
    """Sound and files in memory go to a private folder until it closes, for workers to decode."""

    def __init__(self, *, tables: bool = False) -> None:
        """With `tables`, data that has no name is taken for a table."""
        super().__init__()
        self._tables = tables
        self.temporary: set[str] = set()

    def unpack(self, source: Any) -> list[Input]:
        if not is_list(source):
            return [self._one(source)]
        items = list(source)
        if _are_texts(items):
            return list(typed_answers(items))
        return [self._one(item) for item in items]

    def _one(self, source: Any) -> Input:
        if isinstance(source, _PATH):
            return Path(source)
        if isinstance(source, Answer):
            return _checked(source)
        if _is_frame(source):
            return source
        if _is_sound(source):
            return self._sound(*source)
        if isinstance(source, bytes | bytearray | memoryview):
            return self._named(self._saved(source), "")
        if hasattr(source, "read"):
            return self._file(source)
        if _is_samples(source):
            raise WrongTypeError("samples need their rate: give (samples, rate)")
        raise WrongTypeError(f"the source must be {TAKEN}; not {type(source).__name__}")

    def _new_path(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="demur-")), "draft")

    def _saved(self, content: bytes | bytearray | memoryview) -> Path:
        path = self._new_path()
        path.write_bytes(content)
        return path

    def _file(self, file: Any) -> Input:
        given = getattr(file, "name", None)
        name = Path(given).name if isinstance(given, _PATH) else ""
        try:
            start = file.read(0)
        except (ValueError, OSError) as error:
            raise InputError(f"the file object cannot be read ({error})") from error
        if isinstance(start, str):
            path = self._saved(file.read().encode("utf-8", "replace"))
            unnamed = "table.csv" if self._tables else "transcript.txt"
            return self._named(path, name if has_file_suffix(name) else unnamed)
        with (path := self._new_path()).open("wb") as copy:
            shutil.copyfileobj(file, copy)
        return self._named(path, name if has_file_suffix(name) else "")

    def _sound(self, samples: Any, rate: Any) -> Input:
        from scipy.io import wavfile

        if not SAMPLE_RATES[0] <= rate <= SAMPLE_RATES[1]:
            raise InputError(f"the rate must be in samples a second, such as 16000, not {rate}")
        wavfile.write(path := self._new_path(), round(rate), _as_frames(samples))
        return self._named(path, "")

    def _named(self, path: Path, name: str) -> Input:
        with path.open("rb") as file:
            if self._tables and not name:
                name = "table.xlsx" if file.read(4) == b"PK\3\4" else "table.csv"
            # By its content, so that a results folder can tell one recording from another.
            target = name or f"recording-{hashlib.file_digest(file, 'sha256').hexdigest()[:8]}"
        path = path.rename(path.with_name(target))
        self.temporary.add(str(path))
        return path if name else Answer("recording", media=path)


def _as_frames(samples: Any) -> np.ndarray:
    """Floats with a column for each channel, whichever way round they came."""
    array = np.asarray(samples)
    whole = array.dtype.kind in "iu" and array.itemsize <= 4
    if not (whole or array.dtype.kind == "f"):
        raise WrongTypeError(f"samples must be floats or 8- to 32-bit integers, not {array.dtype}")
    if array.ndim not in {1, 2} or (array.ndim == 2 and not 0 < min(array.shape) <= MOST_CHANNELS):
        raise InputError(
            f"samples must have 1 to {MOST_CHANNELS} channels, not the shape {array.shape}"
        )
    frames = (array.T if array.ndim == 2 and len(array) < array.shape[1] else array).astype("f4")
    if whole:
        frames = frames / 2 ** (8 * array.itemsize - 1) - (array.dtype.kind == "u")
    return np.ascontiguousarray(frames, np.float32)


def _is_frame(value: object) -> bool:
    pandas = sys.modules.get("pandas")  # whoever has a DataFrame has imported it
    return pandas is not None and isinstance(value, pandas.DataFrame)


def _is_samples(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "fiu"


def _is_sound(value: object) -> bool:
    if not (isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], Real)):
        return False
    return hasattr(value[0], "__array__") or isinstance(value[0], list)


def _is_null(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    nan = isinstance(value, float) and np.isnan(value)
    return value is None or nan or (pandas is not None and value is pandas.NA)


def _are_texts(items: list[object]) -> bool:
    """A list of strings is all file names or all answers, so no answer is opened as a file."""
    if not all(isinstance(item, str) or _is_null(item) for item in items):
        return False
    strings = [item for item in items if isinstance(item, str)]
    files = {text for text in strings if _looks_like_a_path(text)}
    sentences = (text for text in strings if text not in files and len(text.split()) > 1)
    if files and (sentence := next(sentences, None)):
        raise InputError(
            f"the list mixes file names ({min(files)!r}) and texts ({sentence[:40]!r}); "
            "give texts as text=[...], and files as pathlib.Path"
        )
    return not files


def _looks_like_a_path(text: str) -> bool:
    return has_file_suffix(text) or (any(map(str.isalnum, text)) and os.path.exists(text))


def _checked(answer: Answer) -> Answer:
    for name in ("text", "speaker", "language"):
        expect(f"an Answer's {name}", getattr(answer, name), str, "a string")
    for name in ("audio_track", "audio_channel", "speakers"):
        expect(f"an Answer's {name}", getattr(answer, name), Integral, "a whole number")
    changes: dict[str, Any] = {
        name: as_path(f"an Answer's {name}", getattr(answer, name))
        for name in ("media", "transcript", "crops", "rttm")
    }
    for name in ("id", "participant", "question"):
        if (value := getattr(answer, name)) is not None:
            changes[name] = str(value)
    return replace(answer, **changes)
