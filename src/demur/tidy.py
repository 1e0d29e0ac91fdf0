"""The tidy tables, as rows and as DataFrames. docs/tables.md describes every column."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import TYPE_CHECKING, Any

from demur.course import Tenth, course_of, moments_per_ten_minutes
from demur.delivery import MEASURES, delivery_of
from demur.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

    from demur.records import Analysis, Table

Row = dict[str, Any]

_ANSWER_FIELDS = (
    *("id", "participant", "question", "status", "reason", "probability", "label"),
    *("threshold", "used", "duration", "language", "face_coverage", "transcript"),
    *("rationale", "warnings", "model", "verdict", "share", "without_question"),
)
_COUNTS = ("word_count", "moment_count", "cue_count")
_AGAINST_USUAL = tuple(f"{name}_vs_usual" for name in MEASURES)
_INTERVIEW = ("speaker", "moments_per_ten_minutes")
_WORDS, _CHARACTERS = ("first_word", "last_word"), ("start_char", "end_char")
_PASSAGE = ("id", "start", "end", "probability", "text", *_CHARACTERS, *_WORDS)
COLUMNS: dict[Table, tuple[str, ...]] = {
    "answers": (*_ANSWER_FIELDS, *_COUNTS, *MEASURES, *_AGAINST_USUAL, *_INTERVIEW),
    "moments": _PASSAGE,
    "curve": _PASSAGE,
    "cues": ("id", "start", "end", "channel", "kind", "text", *_WORDS),
    "turns": ("id", "speaker", "start", "end", "probability", "text", "before", *_WORDS),
    "course": ("id", *Tenth._fields),
    "words": ("id", "start", "end", "text"),
    "parts": (
        *("id", "start", "end", "status", "reason", "probability", "label", "text", "rationale"),
        *_WORDS,
    ),
}
_TYPES = dict.fromkeys(("label", *_COUNTS, *_WORDS, *_CHARACTERS), "Int64") | dict.fromkeys(
    (
        *("probability", "threshold", "duration", "start", "end", "share", "without_question"),
        *("face_coverage", "moments_per_ten_minutes", *MEASURES, *_AGAINST_USUAL),
    ),
    "float64",
)


def answer_row(analysis: Analysis) -> Row:
    """Demur's own columns, but for those that need the participant's other answers."""
    counted = (analysis.words, analysis.moments, analysis.cues)
    known = (analysis.status != "error", analysis.status == "ok", analysis.status != "error")
    return {
        **{name: getattr(analysis, name) for name in _ANSWER_FIELDS},
        "used": "+".join(analysis.used),
        "warnings": "; ".join(analysis.warnings),
        **{n: len(c) if k else None for n, c, k in zip(_COUNTS, counted, known, strict=True)},
        **delivery_of(analysis),
    }


def item_rows(analysis: Analysis, table: Table) -> Iterator[list[Any]]:
    names = COLUMNS[table][1:]
    items = course_of(analysis) if table == "course" else getattr(analysis, table)
    return ([analysis.id, *(getattr(item, name) for name in names)] for item in items)


class AnswerTable:
    """Demur's columns, then the user's. One of theirs with a name of ours gets `input_` first."""

    def __init__(self) -> None:
        self._rows: list[tuple[Row, list[Any], Any]] = []
        self._titles: dict[str, None] = {}

    def add(self, analysis: Analysis) -> None:
        row = answer_row(analysis)
        self._rows.append(
            (row, [analysis.speaker, moments_per_ten_minutes(analysis)], analysis.columns)
        )
        for title, cell in analysis.columns.items():
            repeats_ours = title in {"id", "participant", "question"} and (
                cell in (None, "") or str(cell) == row[title]
            )
            if not repeats_ours:
                self._titles[title] = None

    def header(self) -> list[str]:
        names = dict.fromkeys(COLUMNS["answers"])
        for title in self._titles:
            name = title
            while name in names or (name != title and name in self._titles):
                name = f"input_{name}"
            names[name] = None
        return list(names)

    def rows(self) -> Iterator[list[Any]]:
        levels: dict[tuple[str, str], list[float]] = defaultdict(list)
        for row, _, _ in self._rows:
            for name in MEASURES:
                if row["participant"] and row[name] is not None:
                    levels[row["participant"], name].append(row[name])
        usual = {key: fmean(values) for key, values in levels.items() if len(values) > 1}
        for row, interview, given in self._rows:
            against = (
                None
                if row[name] is None or (level := usual.get((row["participant"], name))) is None
                else round(row[name] - level, 3)
                for name in MEASURES
            )
            yield [*row.values(), *against, *interview, *map(given.get, self._titles)]


def as_frame(analyses: Iterable[Analysis], table: Table) -> DataFrame:
    import pandas as pd

    if table not in COLUMNS:
        raise InputError(f"there is no table {table!r}; choose one of: {', '.join(COLUMNS)}")
    if table == "answers":
        answers = AnswerTable()
        for analysis in analyses:
            answers.add(analysis)
        frame = pd.DataFrame(list(answers.rows()), columns=answers.header())
    else:
        rows = [row for analysis in analyses for row in item_rows(analysis, table)]
        frame = pd.DataFrame(rows, columns=list(COLUMNS[table]))
    return frame.astype({name: _TYPES[name] for name in COLUMNS[table] if name in _TYPES})
