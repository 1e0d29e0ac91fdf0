"""Tidy CSV tables of answers, moments and cues, written as the results come in."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from demur.errors import InputError
from demur.records import TABLE_COLUMNS, Analysis, Answer, Table

TABLES: tuple[Table, ...] = ("answers", "moments", "cues")


def as_cell(value: object) -> object:
    """Keep a spreadsheet from running someone's text as a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def check_folder(folder: Path, answers: Sequence[Answer]) -> None:
    """Allow a run to replace its own earlier tables, and nothing else."""
    ids = {as_cell(answer.id) for answer in answers}
    for table in TABLES:
        path = folder / f"{table}.csv"
        if not path.is_file() or not path.stat().st_size:
            continue
        csv.field_size_limit(2**31 - 1)
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            rows = csv.reader(file)
            if tuple(next(rows)) != TABLE_COLUMNS[table]:
                raise InputError(f"{path} is not Demur's and would be lost; choose another --out")
            if other := next((row[0] for row in rows if row and row[0] not in ids), None):
                raise InputError(
                    f'{path} holds results for other inputs, such as "{other}"; '
                    "choose another --out, or analyse them all in one run"
                )


def write_tables(analyses: Iterable[Analysis], folder: Path) -> Iterator[Analysis]:
    """Pass the analyses through, so that an interrupted run keeps its finished rows."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        files = {}
        for analysis in analyses:
            for table in TABLES:
                # Opened late: a run that fails before its first result leaves the old tables.
                if table not in files:
                    path = folder / f"{table}.csv"
                    files[table] = stack.enter_context(
                        path.open("w", encoding="utf-8", errors="replace", newline="")
                    )
                    csv.writer(files[table]).writerow(TABLE_COLUMNS[table])
                rows = ([as_cell(cell) for cell in row.values()] for row in analysis.rows(table))
                csv.writer(files[table]).writerows(rows)
                files[table].flush()
            yield analysis
