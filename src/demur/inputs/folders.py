"""The answers in a folder. Every file in it is either used or listed as skipped."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from demur.inputs.files import (
    MANIFEST_SUFFIXES,
    MEDIA_SUFFIXES,
    TRANSCRIPT_SUFFIXES,
    UNREAD_SUFFIXES,
    is_hidden,
)
from demur.inputs.listing import Listing
from demur.inputs.utterances import holds_utterances
from demur.records import Answer, Skipped
from demur.storage import JOURNAL, LEDGER, OutputFolder

# An answer's page and the files beside it, which older results folders have no ledger of.
_REPORT_FILE = re.compile(r".*-[0-9a-f]{16}\.[\w.]+")
# What tools add to a recording's name, or to its transcript's.
_PICTURE_SIZE = re.compile(r"(?:_(?:gallery|avo|gvo|as))?_\d{3,4}x\d{3,4}$")
_TRANSCRIPT_TAG = re.compile(
    r"(?:[ ._-]+(?:transcript(?:ion)?|captions|subtitles|otter[._]ai)"
    r"|\.[a-z]{2}(?:[_-][a-z]{2,4})?)$"
)


def read_folder(folder: Path) -> Listing:
    """Every recording, with the transcript of the same name if any, and every other transcript."""
    listing = Listing()
    files = sorted(_files(folder, listing.skipped), key=_natural_order)
    recordings = {path: _names_of(path) for path in files if path.suffix.lower() in MEDIA_SUFFIXES}
    heard = {name for names in recordings.values() for name in names}
    groups: dict[Path, list[Path]] = defaultdict(list)
    for path in files:
        if path.suffix.lower() in TRANSCRIPT_SUFFIXES or holds_utterances(path):
            groups[_transcribed(path, heard)].append(path)
    best = {name: min(group, key=_preference) for name, group in groups.items()}
    paired = {
        path: next((best[name] for name in names if name in best), None)
        for path, names in recordings.items()
    }
    alone = {path for name, path in best.items() if name not in heard}
    transcripts, used = {path for group in groups.values() for path in group}, {*paired.values()}
    rttms = {p.parent / p.stem.casefold(): p for p in files if p.suffix.lower() == ".rttm"}
    voices = {
        path: next((rttms[name] for name in names if name in rttms), None)
        for path, names in recordings.items()
    }
    used.update(voices.values())
    for path in files:
        name = path.relative_to(folder).as_posix()
        if path in paired:
            listing.append(Answer(name, path, paired[path], rttm=voices[path]))
        elif path in alone:
            listing.append(Answer(name, transcript=path))
        elif path not in used:
            twin = "another transcript of the same name was used"
            listing.skipped.append(
                Skipped(str(path), twin if path in transcripts else why_not_read(path))
            )
    if not listing:
        problem = f"{folder} holds no recordings or transcripts"
        listing.append(Answer(folder.name or str(folder), problem=problem))
    return listing


def _names_of(recording: Path) -> list[Path]:
    """What its transcript may be called, without a suffix; the closest first."""
    stem = recording.stem.casefold()
    names = (recording.name.casefold(), stem, _PICTURE_SIZE.sub("", stem))
    return [recording.parent / name for name in names]


def _transcribed(transcript: Path, recordings: set[Path]) -> Path:
    """The name of the recording that it belongs to, or else its own."""
    name = transcript.stem.casefold()
    while transcript.parent / name not in recordings:
        name, tags = _TRANSCRIPT_TAG.subn("", name)
        if not tags:
            return transcript.with_suffix("")
    return transcript.parent / name


def _preference(transcript: Path) -> tuple[int, bool, int]:
    """By format; then Zoom's transcript, which has names, before its captions."""
    rank = (*TRANSCRIPT_SUFFIXES, transcript.suffix.lower()).index(transcript.suffix.lower())
    return rank, transcript.stem.endswith(".cc"), len(transcript.name)


def why_not_read(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in UNREAD_SUFFIXES:
        return f"{suffix} files are not read; save a transcript as .docx, a manifest as .xlsx"
    if suffix in MANIFEST_SUFFIXES:
        return "a table of answers is read only when it is named as an input"
    return "not a recording or a transcript"


def _files(folder: Path, skipped: list[Skipped]) -> Iterator[Path]:
    """Through links too, and without what Demur wrote: its copies are not more answers."""

    def unreadable(error: OSError) -> None:
        skipped.append(Skipped(str(error.filename), str(error.strerror)))

    searched = [folder.resolve()]
    written: set[Path] = set()
    for top, subfolders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        here = Path(top)
        subfolders[:] = sorted(name for name in subfolders if not is_hidden(Path(name)))
        for link in [here / name for name in subfolders if (here / name).is_symlink()]:
            target = link.resolve()
            if any(target.is_relative_to(one) or one.is_relative_to(target) for one in searched):
                subfolders.remove(link.name)
                skipped.append(Skipped(str(link), "the link leads back to a folder that is read"))
            else:
                searched.append(target)
        if LEDGER in names:
            written.update(here / name for name in OutputFolder(here).written)
        reports = here.name == "answers" and (here.parent / JOURNAL).exists()
        for name in names:
            ours = here / name in written or (reports and _REPORT_FILE.fullmatch(name))
            if not (ours or is_hidden(Path(name))):
                yield here / name


def _natural_order(path: Path) -> list[str]:
    """p2 before p10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]
