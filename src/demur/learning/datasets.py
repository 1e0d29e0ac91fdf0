"""Open a BAH folder or a manifest as a data set."""

import logging
from pathlib import Path

from demur.errors import InputError
from demur.inputs import bah
from demur.inputs.bah_annotations import annotation_files, read_annotations, with_annotation
from demur.inputs.files import MANIFEST_SUFFIXES
from demur.inputs.manifests import read_manifest
from demur.inputs.segments import with_segments
from demur.learning.examples import FAILURES_NAMED
from demur.learning.splits import check_splits
from demur.records import Answer
from demur.signals import cache

log = logging.getLogger(__name__)


def load_dataset(path: Path) -> list[Answer]:
    if root := bah.find_root(path):
        answers = _with_bah_annotations(bah.read_bah(root), root)
    elif path.suffix.lower() in MANIFEST_SUFFIXES:
        listing = read_manifest(path)
        listing.warn_of_skipped()
        answers = with_segments(listing, path)
    else:
        problem = "is neither" if path.exists() else "does not exist; give"
        raise InputError(
            f"{path} {problem} a BAH folder (one that holds split/) "
            "or a manifest (.csv, .tsv, .xlsx, .jsonl)"
        )
    if problems := [answer.problem for answer in answers if answer.problem]:
        raise InputError("\n".join(problems[:FAILURES_NAMED]))
    if blank := sum(answer.is_blank for answer in answers):
        log.warning("Leaving out %d rows that hold no answer.", blank)
        answers = [answer for answer in answers if not answer.is_blank]
    if not answers:
        raise InputError(f"no row of {path.name} has media, a transcript or text")
    check_splits(answers)
    return answers


def _with_bah_annotations(answers: list[Answer], root: Path) -> list[Answer]:
    files = annotation_files(root)
    if not files or all(answer.label is None for answer in answers):
        return answers
    # The file is 91 MB, and the part that matters is small.
    key = cache.digest("annotations", *map(cache.file_digest, files))
    coded = cache.unpack(cache.remember(key, lambda: cache.pack(read_annotations(files))))
    return [with_annotation(answer, coded.get(answer.id, {})) for answer in answers]


def labelled(answers: list[Answer]) -> list[Answer]:
    kept = [answer for answer in answers if answer.label is not None]
    if not kept:
        raise InputError(
            "no answer has a label. A manifest needs a label column; "
            "BAH's private test has only placeholders, and is for `demur submit`"
        )
    if len(kept) < len(answers):
        log.warning("Leaving out %d answers that have no label.", len(answers) - len(kept))
    if unnamed := sum(not answer.participant for answer in kept):
        log.warning("%d answers name no participant, so each counts as its own.", unnamed)
    return kept
