"""An ablation study as a table: for the terminal, and as Markdown, CSV and LaTeX."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from rich.console import Console

from demur.outputs.evaluation import (
    SHORTCUT_NAMES,
    Figures,
    show_notes,
    show_section,
    with_interval,
)
from demur.outputs.tables import as_cell
from demur.storage import refuse_existing, write_whole

SCORES = ("macro_f1", "average_precision")
HEADINGS = ("variant", "macro-F1", "AP", "single seeds", "minus full", "McNemar p")


def _entries(rows: Sequence[Figures]) -> list[tuple[str, Figures]]:
    """The variants; then the full recipe's subgroups and the shortcuts."""
    return [
        *((row["variant"], row) for row in rows),
        *(
            (f"full, {column} = {value} (n = {part['n']})", part)
            for column, groups in rows[0]["groups"].items()
            for value, part in groups.items()
        ),
        *((f"shortcut: {SHORTCUT_NAMES[n]}", part) for n, part in rows[0]["shortcuts"].items()),
    ]


def _cells(title: str, figures: Figures) -> list[str]:
    seeds, comparison = figures.get("seed_macro_f1"), figures.get("comparison")
    return [
        title,
        *(with_interval(figures, name) for name in SCORES),
        f"{seeds['mean']:.3f} \u00b1 {seeds['sd']:.3f}" if seeds else "-",
        with_interval(comparison["difference"], "macro_f1", "+") if comparison else "-",
        f"{comparison['mcnemar']['p']:.3f}" if comparison else "-",
    ]


def _numbers(title: str, figures: Figures) -> dict[str, object]:
    row = {"variant": as_cell(title)}
    for name in SCORES:
        low, high = figures.get("intervals", {}).get(name, (None, None))
        row |= {name: figures.get(name), f"{name}_low": low, f"{name}_high": high}
    seeds, comparison = figures.get("seed_macro_f1", {}), figures.get("comparison")
    return row | {
        "seed_mean": seeds.get("mean"),
        "seed_sd": seeds.get("sd"),
        "minus_full": comparison and comparison["difference"]["macro_f1"],
        "mcnemar_p": comparison and comparison["mcnemar"]["p"],
        "error": as_cell(figures.get("error")),
    }


def show_ablations(console: Console, rows: Sequence[Figures]) -> None:
    title = f"Ablations, {rows[0]['split']}: {rows[0]['n']} answers"
    show_section(console, (title, HEADINGS, [_cells(*entry) for entry in _entries(rows)]))
    failures = [f"{row['variant']}: {row['error']}" for row in rows if "error" in row]
    show_notes(console, [*rows[0]["warnings"], *failures])


def ablation_files(folder: Path) -> list[Path]:
    """None of them may be there already."""
    paths = [folder / f"ablations.{suffix}" for suffix in ("md", "tex", "csv")]
    refuse_existing(paths, "choose another --out")
    return paths


def write_ablations(rows: Sequence[Figures], folder: Path) -> None:
    entries = _entries(rows)
    cells = [_cells(*entry) for entry in entries]
    markdown = "".join(
        "| " + " | ".join(re.sub(r"([\\|*_<\[`])", r"\\\1", cell) for cell in line) + " |\n"
        for line in [HEADINGS, ["---"] * len(HEADINGS), *cells]
    )
    latex = pd.DataFrame(cells, columns=HEADINGS).to_latex(index=False, escape=True)
    numbers = pd.DataFrame([_numbers(*entry) for entry in entries]).to_csv(index=False)
    contents = (markdown, latex.replace("\u00b1", r"$\pm$"), numbers)
    for path, content in zip(ablation_files(folder), contents, strict=True):
        write_whole(path, content.encode())
