"""What the coders decided, as a data set to train on."""

import csv
import io
import json
import logging
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

from demur.errors import InputError
from demur.inputs.manifests import COLUMNS, CONTENT_COLUMNS
from demur.inputs.tables import column_name
from demur.outputs.phrases import printable
from demur.outputs.report.pages import encoded, slug
from demur.outputs.tables import as_cell
from demur.records import Analysis, Answer, Span
from demur.server.codings import Coded, Coding
from demur.server.store import WORDS_ONLY, Saved, Store

log = logging.getLogger(__name__)

Files = dict[str, bytes | Path]

# `demur train` finds the table of segments by its name.
MANIFEST, SEGMENTS = "manifest.csv", "manifest.segments.csv"
CODINGS, NOTES = "codings.csv", "notes.csv"
HEADERS = {
    MANIFEST: (
        *("id", "media", "transcript", "participant", "question", "label"),
        *("speaker", "track", "channel", "name", "speakers", "rttm", "language"),
    ),
    SEGMENTS: ("id", "start", "end"),
    CODINGS: ("id", "coder", "label", "state", "start", "end", "unit", "blind", "outdated"),
    NOTES: ("id", "name", "note"),
}
# The files hold these, and a copy of the words in a column would only go stale.
_IN_FILES = frozenset({*CONTENT_COLUMNS, "rttm"})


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


def data_set(store: Store, coder: str | None = None) -> Files:
    """Every file of the export by its name: one coder's labels, or the consensus."""
    tables: dict[str, list[Sequence[object]]] = {name: [] for name in HEADERS if name != MANIFEST}
    rows: list[tuple[dict[str, object], Mapping[str, Any]]] = []
    files: Files = {}
    coded, wanted = store.codings.by_answer(), coder and store.codings.coder(coder).name
    for saved in store.answers():
        codings = {n: c for n, c in coded.get(saved.key, {}).items() if wanted in {None, n}}
        name, notes = f"{slug(saved.name)}-{saved.key}", []
        tables[CODINGS] += _coding_rows(name, saved, codings)
        if outdated := [who for who, one in codings.items() if one.made_on is not None]:
            notes.append(f"not counted, as made on other words: {', '.join(outdated)}")
        if agreed := consensus(one.coding for one in codings.values() if one.made_on is None):
            analysis = store.analysis(saved.key)
            try:
                inputs, choices = _as_given(store.inputs(saved, analysis))
                if saved.model == WORDS_ONLY:
                    raise InputError("its files no longer give those that were coded")
            except InputError as error:
                notes.append(f"only its words are exported, since {error}")
                inputs, choices = {"transcript": (".json", _words_json(analysis))}, {}
            row = {"id": name, "name": saved.name, "label": agreed[0], "language": saved.language}
            row |= {"participant": saved.participant, "question": saved.question} | choices
            for column, (suffix, content) in inputs.items():
                path = f"{'media' if column == 'media' else 'transcripts'}/{name}{suffix}"
                row[column], files[path] = path, content
            rows.append((row, analysis.columns))
            tables[SEGMENTS] += [(name, *span) for span in agreed[1] if saved.timed]
        for note in notes:
            tables[NOTES].append((name, saved.name, note))
            log.warning("%s", printable(f"{saved.name}: {note}"))
    if not rows:
        whose = "that the coders agree on" if coder is None else f'from "{coder}"'
        changed = " on its present words" if tables[NOTES] else ""
        raise InputError(f"there is nothing to export: no answer has a label {whose}{changed}")
    written = {name: _csv([HEADERS[name], *table]) for name, table in tables.items()}
    return {MANIFEST: _csv(_manifest(rows)), **written, **files}


def _as_given(answer: Answer) -> tuple[dict[str, tuple[str, bytes | Path]], dict[str, object]]:
    """Its files with their suffixes, and the choices that pick its words out of them."""
    paths = {"media": answer.media, "transcript": answer.transcript, "rttm": answer.rttm}
    inputs: dict[str, tuple[str, bytes | Path]]
    inputs = {column: (path.suffix, path) for column, path in paths.items() if path}
    if answer.text is not None and answer.speaker:
        inputs["transcript"] = ".txt", encoded(answer.text)
    elif answer.text is not None:  # from a .txt file, "Pros:" would be read as a speaker
        inputs["transcript"] = ".json", encoded(json.dumps({"text": answer.text}))
    who = {"speaker": answer.speaker, "speakers": answer.speakers}
    return inputs, {**who, "track": answer.audio_track, "channel": answer.audio_channel}


def _words_json(analysis: Analysis) -> bytes:
    words = [{"word": one.text, "start": one.start, "end": one.end} for one in analysis.words]
    timed = words and analysis.words[0].start is not None
    return encoded(json.dumps({"words": words} if timed else {"text": analysis.transcript or ""}))


def _manifest(rows: Sequence[tuple[dict[str, object], Mapping[str, Any]]]) -> Iterator[list[Any]]:
    """The study's columns follow ours. One that Demur would read gets `input_` first."""
    titles = dict.fromkeys(title for _, own in rows for title in own)
    taken, theirs = {*COLUMNS, *HEADERS[MANIFEST]}, set(map(column_name, titles))
    names = {}
    for title in titles:
        name = title
        while column_name(name) in taken or (name != title and column_name(name) in theirs):
            name = f"input_{name}"
        ours = column_name(title)
        repeats = all(str(own.get(title) or "") in {"", str(row.get(ours))} for row, own in rows)
        if ours not in _IN_FILES and not (
            repeats and ours in HEADERS[MANIFEST] and ours != "label"
        ):
            names[title] = name
            taken.add(column_name(name))
    yield [*HEADERS[MANIFEST], *names.values()]
    for row, own in rows:
        yield [*map(row.get, HEADERS[MANIFEST]), *map(own.get, names)]


def _coding_rows(
    name: str, saved: Saved, codings: Mapping[str, Coded]
) -> Iterator[Sequence[object]]:
    unit = "seconds" if saved.timed else "words"
    for coder, coded in codings.items():
        marks: list[Sequence[object]]
        marks = [(mark.state, mark.start, mark.end, unit) for mark in coded.coding.marks]
        how = int(coded.blind), int(coded.made_on is not None)
        for mark in marks or [(None,) * 4]:
            yield name, coder, coded.coding.label, *mark, *how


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
