"""List the answers that files, folders and tables stand for."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from demur.errors import InputError
from demur.inputs import bah
from demur.inputs.files import MANIFEST_SUFFIXES, TRANSCRIPT_SUFFIXES, UNREAD_SUFFIXES
from demur.inputs.folders import read_folder, why_not_read
from demur.inputs.listing import Listing
from demur.inputs.manifests import MANIFEST, Layout, read_manifest
from demur.inputs.utterances import holds_utterances
from demur.records import Answer

if TYPE_CHECKING:
    from pandas import DataFrame

type Input = Path | Answer | DataFrame


def is_table(given: Input) -> bool:
    if isinstance(given, Path):
        return given.suffix.lower() in MANIFEST_SUFFIXES
    return not isinstance(given, Answer)


def is_collection(given: Input) -> bool:
    return is_table(given) or (isinstance(given, Path) and os.path.isdir(given))


def gather(
    inputs: Sequence[Input],
    *,
    text: str | None = None,
    transcript: Path | None = None,
    layout: Layout = MANIFEST,
    speaker: str | None = None,
    speakers: int | None = None,
    rttm: Path | None = None,
    question: str | None = None,
    language: str | None = None,
    track: int | None = None,
    channel: int | None = None,
) -> Listing:
    """The answers to analyse. Options fill in whatever a manifest leaves open."""
    if layout != MANIFEST and not any(map(is_table, inputs)):
        raise InputError("--text-column and --id-column need a table: .csv, .tsv, .xlsx or .jsonl")
    if text is not None and transcript is not None:
        raise InputError("give the words as text or as a transcript, not both")
    answers = list_answers(inputs, layout)
    if text is not None or transcript is not None:
        if len(answers) > 1 or (answers and answers[0].media is None and not answers[0].problem):
            raise InputError(
                "text or a transcript goes with one recording, or alone; for more, use a manifest"
            )
        answer = answers[0] if answers else Answer(transcript.name if transcript else "text")
        answers[:] = [replace(answer, text=text, transcript=transcript)]
    if not answers:
        raise InputError(
            "nothing to analyse: give a recording, transcript, folder, manifest or text"
        )
    if rttm:
        if len(answers) > 1:
            raise InputError(
                "--rttm goes with one recording; for more, give each file its recording's name "
                "in the folder, or use a manifest's rttm column"
            )
        answers[:] = [replace(answer, rttm=answer.rttm or rttm) for answer in answers]
    if speaker or speakers or question or language or track or channel:
        answers[:] = [
            replace(
                answer,
                speaker=answer.speaker or speaker,
                speakers=answer.speakers or speakers,
                question=answer.question or question,
                audio_track=answer.audio_track or track,
                audio_channel=answer.audio_channel or channel,
                language=answer.language or language,
            )
            for answer in answers
        ]
    answers.warn_of_skipped()
    return answers


def list_answers(inputs: Sequence[Input], layout: Layout = MANIFEST) -> Listing:
    """Answers in input order, with distinct ids. What cannot be listed has a `problem`."""
    listing = Listing()
    origins: list[Path | None] = []
    for given in inputs:
        found = _answers_in(given, layout)
        listing.extend(found)
        listing.skipped += found.skipped
        origins += [given if isinstance(given, Path) else None] * len(found)
    sources: dict[str, set[Path | None]] = defaultdict(set)
    for path, answer in zip(origins, listing, strict=True):
        sources[answer.id].add(path)
    names = [
        (path / answer.id if is_collection(path) else path).as_posix()
        if path and len(sources[answer.id]) > 1  # a/q1.mp4 and b/q1.mp4
        else answer.id
        for path, answer in zip(origins, listing, strict=True)
    ]
    listing[:] = [
        answer if answer.id == name else replace(answer, id=name)
        for answer, name in zip(listing, _distinct(names), strict=True)
    ]
    return listing


def _distinct(names: list[str]) -> list[str]:
    """A second "a" becomes "a (2)", unless that is some other answer's own name."""
    given, distinct = set(names), []
    uses: Counter[str] = Counter()
    for name in names:
        uses[name] += 1
        while uses[name] > 1 and f"{name} ({uses[name]})" in given:
            uses[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return distinct


def _answers_in(given: Input, layout: Layout) -> Listing:
    if isinstance(given, Answer):
        return Listing([given])
    if not isinstance(given, Path):
        return read_manifest(given, layout)
    suffix = given.suffix.lower()
    try:
        if given.is_dir():
            root = bah.find_root(given)
            return Listing(bah.read_bah(root)) if root else read_folder(given)
        if layout == MANIFEST and holds_utterances(given):
            return Listing([Answer(given.name, transcript=given)])
        if suffix in MANIFEST_SUFFIXES:
            return read_manifest(given, layout)
        if suffix in UNREAD_SUFFIXES:
            raise InputError(why_not_read(given))
    except (InputError, OSError) as error:
        table = given if suffix in MANIFEST_SUFFIXES else None
        return Listing([Answer(given.name or str(given), problem=str(error), manifest=table)])
    if suffix in TRANSCRIPT_SUFFIXES:
        return Listing([Answer(given.name, transcript=given)])
    return Listing([Answer(given.name, media=given)])
