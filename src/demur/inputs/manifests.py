"""Turn a table into answers: one a row for a manifest, one for each named cell of a survey."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from demur.errors import InputError
from demur.inputs.files import has_file_suffix
from demur.inputs.listing import Listing
from demur.inputs.tables import Row, Table, column_name, read_table
from demur.records import Answer

if TYPE_CHECKING:
    from pandas import DataFrame

CONTENT_COLUMNS = ("media", "transcript", "text")
COLUMNS = (
    *CONTENT_COLUMNS,
    *("id", "participant", "question", "label", "split", "speaker", "track", "channel", "segments"),
    *("language", "speakers", "rttm"),
)
# What Qualtrics, REDCap and SurveyMonkey call a respondent.
RESPONDENT_COLUMNS = ("id", "responseid", "response_id", "record_id", "respondent_id")
# How R, pandas, Excel and respondents write an empty cell.
MISSING = frozenset(
    {"", "na", "n/a", "n/a.", "n.a.", "#n/a", "nan", "null", "<na>", "not applicable"}
)
LABELS = dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y"), 1) | dict.fromkeys(
    ("0", "0.0", "0,0", "false", "no", "n"), 0
)
SPLITS = {"training": "train", "valid": "val", "validation": "val", "dev": "val", "testing": "test"}

Cells = dict[str, str]
Locate = Callable[[str], Path]


@dataclass(frozen=True)
class Layout:
    """The columns that the user named, in a table that was not made for Demur."""

    text_columns: tuple[str, ...] = ()
    id_column: str | None = None


MANIFEST = Layout()


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def read_manifest(
    source: Path | DataFrame, layout: Layout = MANIFEST, locate: Locate | None = None
) -> Listing:
    """A row that cannot be read becomes an answer with a `problem`, so the rest go on.

    `locate` gives the file that a cell names, where that may not be just any on this machine.
    """
    asked = {column_name(title): title for title in layout.text_columns}
    named = asked | ({column_name(layout.id_column): layout.id_column} if layout.id_column else {})
    if asked:
        table = read_table(source, named, asked, f'the column "{layout.text_columns[0]}"')
    else:
        what = "a column named media, transcript or text, or --text-column to name one of answers"
        table = read_table(source, (*COLUMNS, *named), CONTENT_COLUMNS, what)
    if absent := [title for name, title in named.items() if name not in table.titles]:
        raise table.lacks(f'the column "{absent[0]}"')
    if not table.rows:
        raise InputError(f"{table.name} has a header but no rows")
    usual = (name for name in RESPONDENT_COLUMNS if asked and name in table.titles)
    id_column = column_name(layout.id_column or next(usual, "id"))
    path = source if isinstance(source, Path) else None
    if asked:
        return Listing(_survey(table, id_column, list(asked), path), table.skipped)
    locate = locate or partial(_beside, path.parent if path else Path())
    return Listing(_rows(table, id_column, path, locate), table.skipped)


def split_name(name: str) -> str:
    return SPLITS.get(name.casefold(), name.casefold())


def _present(row: Row) -> Cells:
    return {name: cell.strip() for name, cell in row.cells.items() if not is_missing(cell)}


def _survey(table: Table, id_column: str, asked: list[str], path: Path | None) -> Iterator[Answer]:
    """A survey's "label" or "channel" is its own, so only two of a manifest's columns count."""
    for row in table.rows:
        cells = _present(row)
        respondent = cells.get(id_column, row.place)
        for column in asked:
            question = table.titles[column]
            yield Answer(
                f"{respondent}:{question}" if len(asked) > 1 else respondent,
                text=row.cells[column] if column in cells else None,
                question=question,
                participant=cells.get("participant", respondent),
                language=cells.get("language"),
                manifest=path,
                problem=row.problem and f"{table.name}, {row.place}: {row.problem}",
                columns=row.given,
            )


def _rows(table: Table, id_column: str, path: Path | None, locate: Locate) -> Iterator[Answer]:
    transcripts = [row.cells["transcript"] for row in table.rows if "transcript" in row.cells]
    mostly_files = 2 * sum(has_file_suffix(cell.strip()) for cell in transcripts) > len(transcripts)
    for row in table.rows:
        cells = _present(row)
        text = row.cells["text"] if "text" in cells else None
        # Words where a file name belongs: "transcript" is a natural title for those too.
        if "transcript" in cells and not _names_file(cells["transcript"], locate, mostly_files):
            del cells["transcript"]
            text = text or row.cells["transcript"]
        name = cells.get(id_column) or cells.get("media") or cells.get("transcript") or row.place
        fields: dict[str, Any]
        try:
            if row.problem:
                raise InputError(row.problem)
            fields = _fields(cells, locate) | {"text": text}
        except InputError as error:
            fields = {"problem": f"{table.name}, {row.place}: {error}"}
        yield Answer(name, manifest=path, columns=row.given, **fields)


def _names_file(cell: str, locate: Locate, among_files: bool) -> bool:
    signs = (has_file_suffix(cell), len(cell.split()) == 1, among_files)
    return sum(signs) > 1 or (signs[0] and os.path.isfile(locate(cell)))


def _fields(cells: Cells, locate: Locate) -> dict[str, Any]:
    if "label" in cells and cells["label"].casefold() not in LABELS:
        raise InputError(f'the label is "{cells["label"]}"; use 1 for A/H and 0 for none')
    files = {"media": "media", "transcript": "transcript", "rttm": "rttm", "coding": "segments"}
    return {
        **{name: locate(cells[column]) for name, column in files.items() if column in cells},
        **{name: cells.get(name) for name in ("speaker", "question", "language", "participant")},
        "label": LABELS[cells["label"].casefold()] if "label" in cells else None,
        "split": split_name(cells["split"]) if "split" in cells else None,
        "audio_track": _number(cells, "track"),
        "audio_channel": _number(cells, "channel"),
        "speakers": _number(cells, "speakers"),
        "metadata": {column: cell for column, cell in cells.items() if column not in COLUMNS},
    }


def _beside(folder: Path, cell: str) -> Path:
    return folder / os.path.expanduser(cell.replace("\\", "/"))


def _number(cells: Cells, column: str) -> int | None:
    cell = cells.get(column, "").removesuffix(".0")
    if cell and not cell.isdecimal():
        raise InputError(f'the {column} is "{cell}"; use a number, counted from 1')
    return int(cell) if cell else None
