"""Evaluations for the terminal, and as files."""

import csv
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from demur.learning.evaluation import Evaluation
from demur.outputs.conclusion import conclusion, terms
from demur.outputs.phrases import printable
from demur.outputs.tables import as_cell
from demur.storage import atomically, write_whole

SCORE_NAMES = {
    "macro_f1": "macro-F1",
    "weighted_f1": "weighted F1",
    "f1_positive": "F1, A/H",
    "f1_negative": "F1, no A/H",
    "accuracy": "accuracy",
    "average_precision": "AP",
    "official_ap": "AP, organisers' way",
    "auc": "AUC",
    "within_question_auc": "within-question AUC",
    "calibration_error": "calibration error",
    "brier": "Brier score",
}
HEADLINE = ("macro_f1", "average_precision", "within_question_auc")
SHORTCUT_NAMES = {
    "majority": "majority",
    "word_count": "word count",
    "question": "question",
    "both": "both",
}

Figures = Mapping[str, Any]
# A title, the column headings and the rows.
Section = tuple[str, Sequence[str], Sequence[Sequence[str]]]


def with_interval(figures: Figures, name: str, sign: str = "") -> str:
    if figures.get(name) is None:
        return "-"
    low, high = figures["intervals"][name]
    interval = "" if low is None else f" ({low:{sign}.2f}, {high:{sign}.2f})"
    return f"{figures[name]:{sign}.3f}{interval}"


def sections(report: Figures) -> list[Section]:
    margins = report["over_best_shortcut"]
    levels = {"answers": report} | ({"frames": report["frames"]} if report["frames"] else {})
    found: list[Section] = [
        (
            "Against shortcuts that never hear the answer",
            ["", *(SCORE_NAMES[name] for name in HEADLINE)],
            [
                [title, *(with_interval(figures, name) for name in HEADLINE)]
                for title, figures in [("this model", report)]
                + [
                    (title, report["shortcuts"][name])
                    for name, title in SHORTCUT_NAMES.items()
                    if name in report["shortcuts"]
                ]
            ]
            + [
                [
                    "minus best",
                    *(with_interval(margins.get(n) or {}, "difference", "+") for n in HEADLINE),
                ]
            ],
        ),
        (
            "Scores (95% intervals over participants)",
            ["", *levels],
            [
                [title, *(with_interval(level, name) for level in levels.values())]
                for name, title in SCORE_NAMES.items()
            ],
        ),
        (
            "Confusion",
            ["", "called no A/H", "called A/H"],
            [
                [title, *map(str, counts)]
                for title, counts in zip(("no A/H", "A/H"), report["confusion"], strict=True)
            ],
        ),
    ]
    found += [
        (
            f"By {column}",
            [column, "n", "A/H rate", "macro-F1", "AUC"],
            [
                [value, str(part["n"]), f"{part['positive_rate']:.2f}"]
                + [with_interval(part, name) for name in ("macro_f1", "auc")]
                for value, part in groups.items()
            ],
        )
        for column, groups in ({"question": report["questions"]} | report["groups"]).items()
    ]
    if replies := report.get("reasoner_replies"):
        found.append(("The reasoner's replies", list(replies), [list(map(str, replies.values()))]))
    if comparison := report.get("comparison"):
        test = comparison["mcnemar"]
        rows = [[SCORE_NAMES[n], with_interval(comparison["difference"], n, "+")] for n in HEADLINE]
        wins = f"{test['only_first_right']} won, {test['only_second_right']} lost"
        rows.append(["McNemar", f"p = {test['p']:.3f} ({wins})"])
        found.append((f"This model minus {comparison['against']}", ["", "difference"], rows))
    return [section for section in found if section[2]]


def heading(report: Figures) -> str:
    return (
        f"{report['model']}, {report['split']}: {report['n']} answers by "
        f"{report['participants']} participants, {report['positive_rate']:.0%} with A/H"
    )


def show_section(console: Console, section: Section) -> None:
    title, columns, rows = section
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console.print(Text(f"\n{printable(title)}", "bold"), table)


def show_notes(console: Console, notes: Sequence[str]) -> None:
    for note in notes:
        console.print(Text.assemble(("Warning: ", "bold yellow"), printable(note)))


def show_evaluation(console: Console, report: Figures) -> None:
    finding, figures = conclusion(report)
    console.print(Text.assemble((finding, "bold"), " ", figures))
    console.print(Text(f"\n{printable(heading(report))}"))
    show_notes(console, report["warnings"])
    for section in sections(report):
        show_section(console, section)
    console.print(Text("\nTerms", "bold"))
    meanings = Table.grid(padding=(0, 2))
    for term, meaning in terms(report).items():
        meanings.add_row(Text(term), Text(meaning, "dim"))
    console.print(meanings)


def write_evaluation(report: Evaluation, folder: Path) -> None:
    from demur.outputs.curves import draw_curves

    write_whole(folder / "evaluation.json", json.dumps(report.to_dict(), indent=1).encode())
    with atomically(folder / "curves.png") as draft:
        draw_curves(report.scored).savefig(draft, dpi=130)
    with (
        atomically(folder / "predictions.csv") as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(
            ["id", "participant", "question", "label", "repeat", "probability", "called"]
        )
        for number, repeat in enumerate(report.scored.repeats, 1):
            for row, example in enumerate(report.scored.examples):
                answer = example.answer
                cells = (answer.id, answer.participant, answer.question, answer.label, number)
                scores = (round(repeat.probability[row], 6), int(repeat.called[row]))
                writer.writerow([*map(as_cell, cells), *scores])
