"""Read a table as people save it: CSV, TSV, xlsx or JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from demur.errors import InputError, LimitError
from demur.inputs.files import MAX_TEXT_FILE_BYTES, parsing, read_text

HEADER_SEARCH_ROWS = 50
MAX_ROWS = 1_000_000
# Set on a row whose cells cannot be matched to the header.
PROBLEM = "\0problem"

Row = dict[str, str]


def read_table(path: Path, columns: Iterable[str], needs: Iterable[str]) -> list[tuple[int, Row]]:
    """Numbered rows without their blank cells.

    The header is the early row that names the most of `columns`, and at least one of `needs`.
    """
    known, needed = set(columns), list(needs)

    def header_score(cells: list[str]) -> int:
        names = {column_name(cell) for cell in cells}
        return len(names & known) if names.intersection(needed) else 0

    suffix = path.suffix.lower()
    if suffix in {".jsonl", ".ndjson"}:
        rows = list(islice(_json_rows(path), MAX_ROWS + 1))
        found = any(header_score(list(row)) or PROBLEM in row for _, row in rows)
    else:
        grids = _sheets(path) if suffix == ".xlsx" else _delimited(path)
        rows, found = _rows_under_header(grids, header_score, path)
    if not found:
        raise InputError(f"{path.name} needs a column named {' or '.join(needed)}")
    if len(rows) > MAX_ROWS:
        raise LimitError(f"{path.name} is over the limit of {MAX_ROWS:,} rows")
    return rows


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().casefold())


def _rows_under_header(
    grids: list[Iterator[list[str]]], score: Callable[[list[str]], int], path: Path
) -> tuple[list[tuple[int, Row]], bool]:
    best: tuple[int, int, list[list[str]], Iterator[list[str]]] = (0, 0, [], iter(()))
    for grid in grids:
        top: list[list[str]] = []
        try:
            top.extend(islice(grid, HEADER_SEARCH_ROWS))
        except csv.Error as error:  # fatal only if this turns out to be the right separator
            grid = _failing(error)  # noqa: PLW2901
        for index, cells in enumerate(top):
            if score(cells) > best[0]:
                best = (score(cells), index, top, grid)
    found, at, top, rest = best
    if not found:
        return [], False
    header = [column_name(cell) for cell in top[at]]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f'{path.name} has two columns named "{twice[0]}"')
    try:
        body = [*top[at + 1 :], *islice(rest, MAX_ROWS + 1)]
    except csv.Error as error:
        raise InputError(f"{path.name} has a quotation mark out of place ({error})") from error
    rows = []
    for number, cells in enumerate(body, at + 2):
        row = {
            name: cell.strip()
            for name, cell in zip(header, cells, strict=False)
            if name and cell.strip()
        }
        if any(cell.strip() for cell in cells[len(header) :]):
            row[PROBLEM] = "has more cells than the header; put quotes around text with separators"
        if row and [column_name(cell) for cell in cells] != header:
            rows.append((number, row))
    return rows, True


def _failing(error: Exception) -> Iterator[list[str]]:
    raise error
    yield


def _delimited(path: Path) -> list[Iterator[list[str]]]:
    """The file as read with each usual separator; the header decides between them."""
    text = read_text(path)
    csv.field_size_limit(MAX_TEXT_FILE_BYTES)
    separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    # Tab-separated files often hold bare quotation marks, so only the others are read strictly.
    return [
        csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True, strict=mark != "\t")
        for mark in separators
    ]


def _sheets(path: Path) -> list[Iterator[list[str]]]:
    import openpyxl

    with parsing(path):
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    return [
        ([_cell(value) for value in row] for row in sheet.iter_rows(values_only=True))
        for sheet in book.worksheets
    ]


def _json_rows(path: Path) -> Iterator[tuple[int, Row]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            cells = {column_name(key): _cell(value) for key, value in json.loads(line).items()}
        except (ValueError, AttributeError, RecursionError):
            cells = {PROBLEM: "is not a JSON object"}
        yield number, {name: cell for name, cell in cells.items() if cell}


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()
