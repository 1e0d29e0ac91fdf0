"""Tidy CSV tables of answers, moments, cues and the parts of long inputs."""

import csv
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from demur.records import TABLE_COLUMNS, Analysis, Table
from demur.storage import atomically

TABLES: tuple[Table, ...] = ("answers", "moments", "cues", "parts")


def as_cell(value: object) -> object:
    """Keep a spreadsheet from running someone's text as a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def write_tables(analyses: Iterable[Analysis], folder: Path) -> None:
    with ExitStack() as stack:
        writers = {}
        for table in TABLES:
            draft = stack.enter_context(atomically(folder / f"{table}.csv"))
            file = stack.enter_context(
                draft.open("w", encoding="utf-8", errors="replace", newline="")
            )
            writers[table] = csv.writer(file)
            writers[table].writerow(TABLE_COLUMNS[table])
        for analysis in analyses:
            for table, writer in writers.items():
                writer.writerows(map(as_cell, row.values()) for row in analysis.rows(table))
