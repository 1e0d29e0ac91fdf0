"""Read a table as people save it: CSV, TSV, xlsx, JSON Lines or a DataFrame."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from demur.errors import ColumnError, InputError, LimitError
from demur.inputs.exports import whole_header
from demur.inputs.files import read_text
from demur.inputs.grids import Grid, Line, cell_text, frame_grid, is_filled, readings, sheets
from demur.records import Skipped

if TYPE_CHECKING:
    from pandas import DataFrame

HEADER_SEARCH_ROWS = 50
MAX_ROWS = 1_000_000
COLUMNS_LISTED = 200
TOO_MANY_CELLS = "has more cells than the header; put quotes around text with separators"


@dataclass(frozen=True, slots=True)
class Row:
    place: str  # "row 3", with its sheet if there are several
    cells: dict[str, str]  # by `column_name`, without the blank ones
    given: dict[str, object] = field(default_factory=dict)  # every cell, under its title
    problem: str | None = None


@dataclass(frozen=True)
class Table:
    name: str
    titles: dict[str, str]  # by `column_name`
    rows: list[Row]
    skipped: Sequence[Skipped] = ()

    def lacks(self, what: str) -> ColumnError:
        titles = tuple(self.titles.values())
        listed = ", ".join(f'"{title[:200]}"' for title in titles[:COLUMNS_LISTED])
        rest = f" and {len(titles) - COLUMNS_LISTED} more" * (len(titles) > COLUMNS_LISTED)
        message = f"{self.name} needs {what}. Its columns are: {listed or 'none'}{rest}"
        return ColumnError(message, titles)


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().casefold())


def read_table(
    source: Path | DataFrame, columns: Collection[str], needs: Collection[str], what: str = ""
) -> Table:
    """The header is the early row that names the most of `columns`, and at least one of `needs`.

    `what` says what is needed, where no row does.
    """
    if not isinstance(source, Path):
        table = _from_grids("the DataFrame", [frame_grid(source)], columns, needs, search=1)
    elif source.suffix.lower() in {".jsonl", ".ndjson"}:
        table = _from_json(source)
    else:
        grids = sheets(source) if source.suffix.lower() == ".xlsx" else readings(source)
        table = _from_grids(source.name, grids, columns, needs, HEADER_SEARCH_ROWS)
    if table.titles.keys().isdisjoint(needs):
        raise table.lacks(what or f"a column named {' or '.join(needs)}")
    if len(table.rows) > MAX_ROWS:
        raise LimitError(f"{table.name} is over the limit of {MAX_ROWS:,} rows")
    return table


class _Headed:
    """A grid and its likeliest header: the one with the best `score`, else its first wide row."""

    def __init__(
        self, grid: Grid, columns: Collection[str], needs: Collection[str], search: int
    ) -> None:
        self.grid = grid
        top: list[Line] = []
        self.error: InputError | None = None  # fatal only if this is the right separator
        try:
            top.extend(islice(grid.lines, search + 2))
        except InputError as error:
            self.error = error
        texts = [[cell_text(cell) for cell in cells] for _, cells in top]

        def merit(at: int) -> tuple[int, bool]:
            names = set(map(column_name, whole_header(texts[at], texts[at + 1 : at + 3])[0])) - {""}
            score = 0 if names.isdisjoint(needs) else len(names.intersection(columns))
            return score, not score and len(names) > 1

        self.at = max(range(min(search, len(top))), key=merit, default=0)
        self.score = merit(self.at)[0] if top else 0
        self.first = texts[self.at] if top else []
        self.titles, extra = whole_header(self.first, texts[self.at + 1 : self.at + 3])
        self.body = chain(top[self.at + 1 + extra :], grid.lines)


def _from_grids(
    name: str, grids: list[Grid], columns: Collection[str], needs: Collection[str], search: int
) -> Table:
    found = [_Headed(grid, columns, needs, search) for grid in grids]
    best = max(found, key=lambda one: (one.score, not one.score and (-one.at, len(one.titles))))
    if best.error and (best.score or not best.titles):
        raise best.error
    if not best.score:
        return Table(name, {column_name(title): title for title in best.titles if title}, [])
    # A sheet of notes may well mention a column's name, but not in its first row.
    usable = [one for one in found if one.score == best.score or (one.score and not one.at)]
    usable = [best] if best.grid.delimited else usable
    skipped = [
        Skipped(f'{name}, sheet "{one.grid.sheet}"', "it has no column of answers")
        for one in found
        if one.grid.sheet and one.titles and one not in usable
    ]
    table = Table(name, {}, [], skipped)
    for one in usable:
        if one.error:
            raise one.error
        _add_rows(table, one, columns, one.grid.sheet if len(usable) > 1 else None)
    return table


def _add_rows(table: Table, found: _Headed, columns: Collection[str], sheet: str | None) -> None:
    lines = list(islice(_without_repeated_headers(found), MAX_ROWS + 1))
    if len(lines) > MAX_ROWS:
        raise LimitError(f"{table.name} is over the limit of {MAX_ROWS:,} rows")
    widths = {len(cells) for _, cells in lines}
    width = len(found.titles) if found.grid.delimited else max([len(found.titles), *widths])
    # Some programs end every row but the header with a separator.
    padded = len(lines) > 1 and len(widths) == 1
    padded = padded and not any(is_filled(cells[width:]) for _, cells in lines)
    titles = _distinct_titles(found.titles, width, lines, columns, table.name)
    names = {index: column_name(title) for index, title in titles.items()}
    table.titles.update({names[index]: title for index, title in titles.items()})
    for number, cells in lines:
        place = f"{sheet}, row {number}" if sheet else f"row {number}"
        given = {title: cells[at] if at < len(cells) else "" for at, title in titles.items()}
        texts = zip(names.values(), map(cell_text, given.values()), strict=True)
        filled = {name: text for name, text in texts if text.strip()}
        if len(cells) > width and not padded:
            table.rows.append(Row(place, filled, problem=TOO_MANY_CELLS))
        else:
            table.rows.append(Row(place, filled, {"sheet": sheet} | given if sheet else given))


def _without_repeated_headers(found: _Headed) -> Iterator[Line]:
    """Exports that were pasted together. In a table of one column, it could be an answer."""
    header = found.first if len(found.first) > 1 else None
    return (line for line in found.body if line[1] != header)


def _distinct_titles(
    given: Sequence[str], width: int, lines: list[Line], columns: Collection[str], table: str
) -> dict[int, str]:
    """By position. A column without a title is kept if anything is in it."""
    titles: dict[int, str] = {}
    uses: Counter[str] = Counter()
    for at in range(width):
        title = given[at] if at < len(given) else ""
        if not title and not any(is_filled(cells[at : at + 1]) for _, cells in lines):
            continue
        title = title or f"column {at + 1}"
        while uses[name := column_name(title)]:
            if name in columns:
                raise InputError(f'{table} has two columns named "{title}"; rename one')
            uses[name] += 1
            title = f"{title} ({uses[name]})"
        uses[name] = 1
        titles[at] = title
    return titles


def _from_json(path: Path) -> Table:
    lines = enumerate(read_text(path).split("\n"), 1)
    rows = [
        _json_row(f"row {number}", line)
        for number, line in islice((one for one in lines if one[1].strip()), MAX_ROWS + 1)
    ]
    if rows and all(row.problem for row in rows):
        raise InputError(f"{path.name}, {rows[0].place}: {rows[0].problem}")
    titles: Iterable[str] = dict.fromkeys(title for row in rows for title in row.given)
    return Table(path.name, {column_name(title): title for title in titles}, rows)


def _json_row(place: str, line: str) -> Row:
    try:
        given = dict(json.loads(line).items())
    except ValueError, AttributeError, RecursionError:
        return Row(place, {}, problem="is not a JSON object")
    cells = {column_name(title): cell_text(value) for title, value in given.items()}
    return Row(place, {name: cell for name, cell in cells.items() if cell.strip()}, given)
