"""Compare groups of answers, with no labels: how often A/H is found, and how much."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from demur.errors import InputError
from demur.inputs.grids import cell_text
from demur.inputs.tables import Table, column_name
from demur.outputs.phrases import printable
from demur.outputs.tables import writing_csv
from demur.records import Analysis, Answer
from demur.storage import OutputFolder

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from rich.console import Console

TABLE, FIGURE = FILES = ("groups.csv", "groups.png")
COLUMNS = (
    *("answers", "scored", "participants", "with_ah", "rate", "rate_low", "rate_high"),
    *("mean_share", "mean_share_low", "mean_share_high"),
)
CONFIDENCE = 0.95
GROUPS_DRAWN, LABEL_CHARACTERS = 40, 36
BLANK = "(blank)"
_OWN_FIELDS = ("question", "participant", "speaker")
_TITLES = {"rate": "Answers with A/H", "mean_share": "Mean share of words in moments"}


def find_columns(answers: Iterable[Answer | Analysis], by: Sequence[str]) -> list[str]:
    """The titles that `by` stands for, whatever its letter case."""
    titles = dict.fromkeys(title for answer in answers for title in answer.columns)
    known = {column_name(title): title for title in titles} | {name: name for name in _OWN_FIELDS}
    for title in by:
        if title not in titles and column_name(title) not in known:
            raise Table("the input", known, []).lacks(f'the column "{title}" to compare groups by')
    if not by:
        raise InputError("name a column to compare groups by")
    return list(dict.fromkeys(t if t in titles else known[column_name(t)] for t in by))


def mean_with_interval(people: Sequence[Sequence[float]]) -> tuple[float | None, ...]:
    """The mean of values from 0 to 1, given for each participant, and its interval.

    It is Wilson's interval at the sample size that the variance between participants implies. A
    bootstrap would have no width in a group where nobody has A/H.
    """
    from scipy.special import stdtrit

    count, total = len(people), sum(map(len, people))
    if not count:
        return None, None, None
    mean = sum(map(sum, people)) / total
    if count < 2:
        return round(mean, 4), None, None
    spread = sum((sum(values) - mean * len(values)) ** 2 for values in people)
    variance = spread / total**2 * count / (count - 1)
    size = mean * (1 - mean) / variance if variance > 1e-12 else count
    if all(value in {0, 1} for values in people for value in values):
        size = min(size, total)
    pull = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) ** 2 / size
    centre, half = mean + pull / 2, math.sqrt(pull * mean * (1 - mean) + pull**2 / 4)
    ends = ((centre - half) / (1 + pull), (centre + half) / (1 + pull))
    return round(mean, 4), *(round(max(0.0, end), 4) for end in ends)


@dataclass(frozen=True, slots=True)
class _Score:
    participant: str
    label: int | None
    share: float | None


class Comparison:
    """Takes results one at a time. Several columns give a group for each combination."""

    def __init__(self, by: Sequence[str]) -> None:
        self.by = list(by)
        self._groups: dict[tuple[str, ...], list[_Score]] = defaultdict(list)

    def add(self, analysis: Analysis) -> None:
        cells = (
            getattr(analysis, title) if title in _OWN_FIELDS else analysis.columns.get(title)
            for title in self.by
        )
        group = tuple(cell_text(cell).strip() or BLANK for cell in cells)
        score = _Score(analysis.participant or analysis.id, analysis.label, analysis.share)
        self._groups[group].append(score)

    def figures(self) -> dict[tuple[str, ...], dict[str, Any]]:
        ordered = sorted(self._groups, key=lambda group: list(map(_order, group)))
        return {group: _figures(self._groups[group]) for group in ordered}

    def table(self) -> tuple[list[str], list[list[Any]]]:
        header = [*(f"input_{title}" if title in COLUMNS else title for title in self.by), *COLUMNS]
        return header, [[*group, *row.values()] for group, row in self.figures().items()]

    def to_frame(self) -> DataFrame:
        import pandas as pd

        header, rows = self.table()
        return pd.DataFrame(rows, columns=header).astype(dict.fromkeys(COLUMNS[4:], "float64"))

    def write(self, out: OutputFolder) -> None:
        header, rows = self.table()
        with writing_csv(out, TABLE) as file:
            file.write([header, *rows])
        with out.writing(FIGURE) as draft, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.draw().savefig(draft, dpi=130)

    def show(self, console: Console) -> None:
        from rich import box, table
        from rich.text import Text

        shown = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for title in self.by:
            shown.add_column(Text(printable(title)), overflow="fold")
        for title in ("answers", "scored", "people", "with A/H", "mean share"):
            shown.add_column(title, justify="right", no_wrap=True)
        for group, row in self.figures().items():
            cells = (*group, *(row[n] for n in COLUMNS[:3]), *(_worded(row, n) for n in _TITLES))
            shown.add_row(*(Text(printable(str(cell))) for cell in cells))
        console.print(shown)
        console.print(Text(f"In brackets: {CONFIDENCE:.0%} intervals over participants.", "dim"))

    def draw(self) -> Figure:
        from matplotlib.figure import Figure
        from matplotlib.ticker import PercentFormatter

        every = self.figures()
        largest = set(sorted(every, key=lambda group: -every[group]["scored"])[:GROUPS_DRAWN])
        rows = {group: row for group, row in every.items() if group in largest}
        figure = Figure((10, 1.6 + 0.42 * len(rows)), layout="constrained")
        panels = figure.subplots(1, 2, sharey=True)
        for axes, (name, title) in zip(panels, _TITLES.items(), strict=True):
            for at, row in enumerate(rows.values()):
                if row[f"{name}_low"] is not None:
                    axes.hlines(at, row[f"{name}_low"], row[f"{name}_high"], "#0072B2")
                if row[name] is not None:
                    axes.plot(row[name], at, "o", color="#0072B2", clip_on=False)
            axes.set(title=title, xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5))
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(axis="x", color="#e5e5e5")
            axes.spines[["top", "right"]].set_visible(False)
        labels = [f"{_short(group)} (n = {row['scored']})" for group, row in rows.items()]
        panels[0].set_yticks(range(len(rows)), labels, parse_math=False)
        figure.suptitle(f"By {_short(self.by)}", parse_math=False, fontweight="bold")
        note = f"n counts scored answers. Lines are {CONFIDENCE:.0%} intervals over participants."
        if len(rows) < len(every):
            note += f" These are the {len(rows)} largest of {len(every)} groups."
        figure.supxlabel(note, fontsize="small")
        return figure


def _figures(scores: list[_Score]) -> dict[str, Any]:
    labels, shares = defaultdict(list), defaultdict(list)
    for score in scores:
        if score.label is not None:
            labels[score.participant].append(score.label)
            if score.share is not None:
                shares[score.participant].append(score.share)
    scored = [label for own in labels.values() for label in own]
    values = (
        *(len(scores), len(scored), len(labels), sum(scored)),
        *mean_with_interval(list(labels.values())),
        *mean_with_interval(list(shares.values())),
    )
    return dict(zip(COLUMNS, values, strict=True))


def _order(cell: str) -> tuple[bool, int, str]:
    """Whole numbers by size, then words, then the blank group."""
    return cell == BLANK, len(cell) if cell.isdecimal() else 10**6, cell.casefold()


def _worded(row: dict[str, Any], name: str) -> str:
    mean, low, high = (row[name + end] for end in ("", "_low", "_high"))
    if mean is None:
        return "-"
    return f"{mean:.0%}" + ("" if low is None else f" ({100 * low:.0f}-{100 * high:.0f})")


def _short(cells: Sequence[str]) -> str:
    cut = (c if len(c) <= LABEL_CHARACTERS else f"{c[:LABEL_CHARACTERS]}..." for c in cells)
    return printable(", ".join(cut))
