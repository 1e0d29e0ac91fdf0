"""The answers in a folder. Every file in it is either used or listed as skipped."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from demur.inputs.files import (
    DOCUMENT_SUFFIXES,
    MANIFEST_SUFFIXES,
    MEDIA_SUFFIXES,
    TRANSCRIPT_SUFFIXES,
    is_hidden,
)
from demur.inputs.listing import Listing
from demur.records import Answer, Skipped
from demur.storage import JOURNAL, LEDGER, OutputFolder

# An answer's page and the files beside it, which older results folders have no ledger of.
_REPORT_FILE = re.compile(r".*-[0-9a-f]{16}\.[\w.]+")


def read_folder(folder: Path) -> Listing:
    """Every recording, with the transcript of the same name if any, and every other transcript."""
    listing = Listing()
    groups: dict[Path, list[Path]] = defaultdict(list)
    for path in sorted(_files(folder, listing.skipped), key=_natural_order):
        groups[path.with_suffix("")].append(path)
    for files in groups.values():
        names = {path: path.relative_to(folder).as_posix() for path in files}
        transcript = next(
            (path for kind in TRANSCRIPT_SUFFIXES for path in files if path.suffix.lower() == kind),
            None,
        )
        recordings = [path for path in files if path.suffix.lower() in MEDIA_SUFFIXES]
        listing.extend(Answer(names[path], path, transcript) for path in recordings)
        if transcript and not recordings:
            listing.append(Answer(names[transcript], transcript=transcript))
        listing.skipped += [
            Skipped(str(path), why_not_read(path))
            for path in files
            if path != transcript and path not in recordings
        ]
    if not listing:
        problem = f"{folder} holds no recordings or transcripts"
        listing.append(Answer(folder.name or str(folder), problem=problem))
    return listing


def why_not_read(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in DOCUMENT_SUFFIXES:
        return f"{suffix} files are not read; save a transcript as .txt, a manifest as .xlsx"
    if suffix in MANIFEST_SUFFIXES:
        return "a table is read only when it is named as an input"
    if suffix in TRANSCRIPT_SUFFIXES:
        return "another transcript of the same name was used"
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
