"""The cells of a table file or a DataFrame, before anything is known about its header."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, tee
from pathlib import Path
from typing import TYPE_CHECKING

from demur.errors import InputError, LimitError
from demur.inputs.files import MAX_TEXT_FILE_BYTES, parsing, read_text

if TYPE_CHECKING:
    from pandas import DataFrame

# A row's number and its cells.
Line = tuple[int, Sequence[object]]
_END = "\0"  # no text file holds one


@dataclass(frozen=True)
class Grid:
    lines: Iterator[Line]
    sheet: str | None = None
    # Only then can a separator in someone's words push cells out of their columns.
    delimited: bool = False


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def is_filled(cells: Sequence[object]) -> bool:
    return any(cell_text(cell).strip() for cell in cells)


def readings(path: Path) -> list[Grid]:
    """The file as read with each usual separator; the header decides between them."""
    text = read_text(path)
    csv.field_size_limit(MAX_TEXT_FILE_BYTES)
    separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    return [Grid(_delimited(text, mark, path.name), delimited=True) for mark in separators]


def _delimited(text: str, mark: str, name: str) -> Iterator[Line]:
    # Tab-separated files often hold bare quotation marks, so only the others are read strictly.
    lines, echo = tee(chain(io.StringIO(text), [_END]))
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=mark != "\t")
    line = 1
    try:
        for number, cells in enumerate(reader, 1):
            if cells == [_END]:
                return
            if reader.line_num > line and any(_holds_rows(cell, mark) for cell in cells):
                raise csv.Error
            typed = "".join(islice(echo, reader.line_num + 1 - line))
            # A lone "" is how a table of one column writes an empty cell.
            if is_filled(cells) or typed.strip() == '""':
                yield number, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: a quotation mark is out of place or never closed; "
            'put the cell in quotes, and double each " within it'
        ) from error


def _holds_rows(cell: str, mark: str) -> bool:
    """An open quotation mark runs on to the end of the file, or to another row's."""
    return cell.endswith(_END) or (mark == "\t" and "\t" in cell and "\n" in cell)


def sheets(path: Path, max_cells: float = math.inf) -> list[Grid]:
    import openpyxl

    def lines(sheet: openpyxl.worksheet.worksheet.Worksheet) -> Iterator[Line]:
        sheet.reset_dimensions()  # some programs state too few rows
        nonlocal max_cells
        with parsing(path):
            for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
                # A small file can place a cell so far out that the empty ones take hours.
                if (max_cells := max_cells - len(values) - 1) < 0:
                    raise LimitError(f"{path.name} is over the limit of cells for a transcript")
                if is_filled(values):
                    yield number, [cell_text(value) for value in values]

    with parsing(path):
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    return [Grid(lines(sheet), sheet.title) for sheet in book.worksheets]


def frame_grid(frame: DataFrame) -> Grid:
    """Every row counts, even an empty one, so that the results line up with the frame."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    values = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return Grid(enumerate([list(frame.columns), *values]))
