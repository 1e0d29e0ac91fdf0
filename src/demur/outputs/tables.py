"""The tidy tables as CSV files."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from demur.records import Analysis, Table
from demur.storage import OutputFolder
from demur.tidy import COLUMNS, AnswerTable, item_rows

FILES: dict[Table, str] = {table: f"{table}.csv" for table in COLUMNS if table != "words"}
_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")


def as_cell(value: object) -> object:
    """Keep a spreadsheet from running someone's text as a formula. A number stays a number."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return value if _NUMBER.fullmatch(value) else f"'{value}"
    return value


class _CsvWriter:
    def __init__(self, file: Any) -> None:
        self._writer = csv.writer(file)

    def write(self, rows: Iterable[Sequence[object]]) -> None:
        self._writer.writerows(map(as_cell, row) for row in rows)


@contextmanager
def writing_csv(out: OutputFolder, name: str) -> Iterator[_CsvWriter]:
    with (
        out.writing(name) as draft,
        draft.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        yield _CsvWriter(file)


def write_tables(analyses: Iterable[Analysis], out: OutputFolder) -> None:
    answers = AnswerTable()
    with ExitStack() as stack:
        files = {table: stack.enter_context(writing_csv(out, n)) for table, n in FILES.items()}
        answers_file = files.pop("answers")
        for table, file in files.items():
            file.write([COLUMNS[table]])
        for analysis in analyses:
            answers.add(analysis)
            for table, file in files.items():
                file.write(item_rows(analysis, table))
        answers_file.write([answers.header()])
        answers_file.write(answers.rows())
