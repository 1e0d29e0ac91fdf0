"""List the answers that files, folders and manifests stand for."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from demur.errors import InputError
from demur.inputs import bah
from demur.inputs.files import MANIFEST_SUFFIXES, MEDIA_SUFFIXES, TRANSCRIPT_SUFFIXES, is_hidden
from demur.inputs.manifests import read_manifest
from demur.records import Answer
from demur.storage import JOURNAL

_DOCUMENTS = frozenset({".doc", ".docx", ".odt", ".rtf", ".pdf", ".xls", ".ods"})


def is_collection(path: Path) -> bool:
    return path.suffix.lower() in MANIFEST_SUFFIXES or os.path.isdir(path)


def list_answers(inputs: Sequence[Path | Answer]) -> list[Answer]:
    """Answers in input order, with distinct ids. What cannot be listed has a `problem`."""
    listed: list[tuple[Path, Answer]] = []
    for given in inputs:
        if isinstance(given, Answer):
            listed.append((Path(), given))
        else:
            listed += [(given, answer) for answer in _answers_in(given)]
    sources: dict[str, set[Path]] = defaultdict(set)
    for path, answer in listed:
        sources[answer.id].add(path)
    answers = []
    uses: Counter[str] = Counter()
    for path, answer in listed:
        name = answer.id
        if len(sources[name]) > 1:  # a/q1.mp4 and b/q1.mp4
            name = (path / name if is_collection(path) else path).as_posix()
        uses[name] += 1
        answers.append(replace(answer, id=name if uses[name] == 1 else f"{name} ({uses[name]})"))
    return answers


def _answers_in(path: Path) -> list[Answer]:
    suffix = path.suffix.lower()
    try:
        if path.is_dir():
            root = bah.find_root(path)
            return bah.read_bah(root) if root else _folder(path)
        if suffix in MANIFEST_SUFFIXES:
            return read_manifest(path)
        if suffix in _DOCUMENTS:
            raise InputError(
                f"{suffix} files are not read; save a transcript as .txt, a manifest as .xlsx"
            )
    except (InputError, OSError) as error:
        return [Answer(path.name or str(path), problem=str(error))]
    if suffix in TRANSCRIPT_SUFFIXES:
        return [Answer(path.name, transcript=path)]
    return [Answer(path.name, media=path)]


def _folder(folder: Path) -> list[Answer]:
    """Every recording, with the transcript of the same name if any, and every other transcript."""
    groups: dict[Path, list[Path]] = defaultdict(list)
    # A results folder inside a study holds copies of its recordings, which are not more answers.
    results = [journal.parent for journal in folder.rglob(JOURNAL)]
    outputs = {parent / "answers" if parent == folder else parent for parent in results}
    for path in sorted(folder.rglob("*"), key=_natural_order):
        ours = not outputs.isdisjoint(path.parents)
        if not (ours or is_hidden(path.relative_to(folder))) and path.is_file():
            groups[path.with_suffix("")].append(path)
    answers = []
    for files in groups.values():
        transcript = next(
            (path for kind in TRANSCRIPT_SUFFIXES for path in files if path.suffix.lower() == kind),
            None,
        )
        recordings = [path for path in files if path.suffix.lower() in MEDIA_SUFFIXES]
        answers += [
            Answer(path.relative_to(folder).as_posix(), media=path, transcript=transcript)
            for path in recordings
        ]
        if transcript and not recordings:
            answers.append(Answer(transcript.relative_to(folder).as_posix(), transcript=transcript))
    if not answers:
        raise InputError(f"{folder} holds no recordings or transcripts")
    return answers


def _natural_order(path: Path) -> list[str]:
    """p2 before p10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]
