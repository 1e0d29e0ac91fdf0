"""What the coders decided: how well they agree, and a data set to train on."""

import csv
import io
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, BinaryIO

from demur.errors import InputError
from demur.outputs.report.pages import encoded, slug
from demur.outputs.tables import as_cell
from demur.records import Span
from demur.server.store import Coding, Saved, Store

MANIFEST = "manifest.csv"
HEADERS = {
    MANIFEST: (
        *("id", "media", "transcript", "participant", "question", "label"),
        *("speaker", "track", "channel", "name"),
    ),
    # `demur train` finds this table by its name.
    "manifest.segments.csv": ("id", "start", "end"),
    "codings.csv": ("id", "coder", "label", "state", "start", "end", "unit"),
}


def kappa(pairs: Sequence[tuple[int, int]]) -> float | None:
    """Cohen's, for two raters' 0s and 1s. None if both only ever gave the same one label."""
    count = len(pairs)
    first, second = (sum(labels) for labels in zip(*pairs, strict=True))
    by_chance = first * second + (count - first) * (count - second)
    agreed = count * sum(one == other for one, other in pairs)
    return None if by_chance == count**2 else (agreed - by_chance) / (count**2 - by_chance)


def agreement(store: Store) -> list[dict[str, Any]]:
    """For each pair of coders, then each coder and the model, whose `second` is None."""
    labels: dict[str | None, dict[str, int]] = {}
    for key, codings in store.codings().items():
        for coder, coding in codings.items():
            if coding.label is not None:
                labels.setdefault(coder, {})[key] = coding.label
    coders = sorted(filter(None, labels))
    labels[None] = {one.key: one.label for one in store.answers() if one.label is not None}
    rows = []
    for first, second in [*combinations(coders, 2), *((coder, None) for coder in coders)]:
        ours, theirs = labels[first], labels[second]
        if pairs := [(ours[key], theirs[key]) for key in ours if key in theirs]:
            same = sum(one == other for one, other in pairs)
            figures = {"n": len(pairs), "agreed": same, "kappa": kappa(pairs)}
            rows.append({"first": first, "second": second} | figures)
    return rows


def consensus(codings: Iterable[Coding]) -> tuple[int, list[Span]] | None:
    """The majority's label, or None for a tie; and what half of those who marked any accepted."""
    labelled = [coding for coding in codings if coding.label is not None]
    lead = sum(1 if coding.label else -1 for coding in labelled)
    if lead <= 0:
        return None if lead == 0 else (0, [])
    accepted = [[m for m in coding.marks if m.state == "accepted"] for coding in labelled]
    markers = [marks for marks in accepted if marks]
    edges = sorted({edge for marks in markers for m in marks for edge in (m.start, m.end)})
    spans: list[Span] = []
    for start, end in pairwise(edges):
        votes = sum(any(m.start <= start < m.end for m in marks) for marks in markers)
        if 2 * votes >= len(markers):
            joins = spans and spans[-1][1] == start
            spans.append((spans.pop()[0] if joins else start, end))
    return 1, spans


def data_set(store: Store, coder: str | None = None) -> dict[str, bytes | Path]:
    """Every file of the export by its name: one coder's labels, or the consensus."""
    tables: dict[str, list[Sequence[object]]] = {name: [] for name in HEADERS}
    manifest, segments, every_coding = tables.values()
    files: dict[str, bytes | Path] = {}
    coded = store.codings()
    for saved in store.answers():
        codings = {n: c for n, c in coded.get(saved.key, {}).items() if coder in {None, n}}
        name = f"{slug(saved.name)}-{saved.key}"
        every_coding += _coding_rows(name, saved, codings)
        if (agreed := consensus(codings.values())) is None:
            continue
        paths = []
        for folder, stored in (("media", saved.media), ("transcripts", saved.transcript)):
            paths.append(stored and f"{folder}/{name}{Path(stored).suffix}")
            if stored and paths[-1]:
                files[paths[-1]] = path = store.folder / stored
                if not path.is_file():
                    raise InputError(f"{path} has gone; put it back, or delete {saved.name}")
        facts = (saved.participant, saved.question, agreed[0], saved.speaker, saved.track)
        manifest.append((name, *paths, *facts, saved.channel, saved.name))
        segments += [(name, *span) for span in agreed[1] if saved.timed]
    if not manifest:
        whose = "that the coders agree on" if coder is None else f'from "{coder}"'
        raise InputError(f"there is nothing to export: no answer has a label {whose}")
    return {name: _csv([HEADERS[name], *rows]) for name, rows in tables.items()} | files


def _coding_rows(
    name: str, saved: Saved, codings: Mapping[str, Coding]
) -> Iterator[Sequence[object]]:
    unit = "seconds" if saved.timed else "words"
    for coder, coding in codings.items():
        marks: list[Sequence[object]]
        marks = [(mark.state, mark.start, mark.end, unit) for mark in coding.marks]
        yield from ((name, coder, coding.label, *mark) for mark in marks or [(None,) * 4])


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(as_cell, row) for row in rows)
    return encoded(text.getvalue())


def write_folder(files: Mapping[str, bytes | Path], folder: Path) -> Path:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder; choose another --out")
    # The manifest goes last: a folder that has one is whole.
    for name in sorted(files, key=MANIFEST.__eq__):
        target, content = folder / name, files[name]
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copyfile(content, target)
        else:
            target.write_bytes(content)
    return folder / MANIFEST


def write_zip(files: Mapping[str, bytes | Path], target: BinaryIO) -> None:
    with zipfile.ZipFile(target, "w", strict_timestamps=False) as archive:
        for name, content in files.items():
            if isinstance(content, Path):
                archive.write(content, name)
            else:
                archive.writestr(name, content)
