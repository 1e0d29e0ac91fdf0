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
HEADINGS = (
    "variant",
    "macro-F1",
    "AP",
    "single seeds",
    "minus full",
    "McNemar p",
    "val F1",
    "fusion weight",
)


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


def _spread(seeds: Figures | None) -> str | None:
    return (
        f"{seeds['mean']:.3f} \u00b1 {seeds['sd']:.3f}"
        if seeds and seeds["sd"] is not None
        else None
    )


def _decimal(value: float | None, places: int = 3) -> str | None:
    return None if value is None else f"{value:.{places}f}"


def _cells(title: str, figures: Figures) -> list[str | None]:
    comparison = figures.get("comparison")
    return [
        title,
        *(with_interval(figures, name) for name in SCORES),
        _spread(figures.get("seed_macro_f1")),
        comparison and with_interval(comparison["difference"], "macro_f1", "+"),
        _decimal(comparison and comparison["mcnemar"]["p"]),
        _spread(figures.get("validation_seed_macro_f1"))
        or _decimal(figures.get("validation_macro_f1")),
        _decimal(figures.get("fusion_weight"), 1),
    ]


def _table(rows: Sequence[Figures]) -> list[list[str]]:
    """The headings, then the lines, without the columns that no line has a figure for."""
    columns = zip(HEADINGS, *(_cells(*entry) for entry in _entries(rows)), strict=True)
    filled = [column for column in columns if any(column[1:])]
    return [[cell or "-" for cell in line] for line in zip(*filled, strict=True)]


def _numbers(title: str, figures: Figures) -> dict[str, object]:
    row = {"variant": as_cell(title)}
    for name in SCORES:
        low, high = figures.get("intervals", {}).get(name, (None, None))
        row |= {name: figures.get(name), f"{name}_low": low, f"{name}_high": high}
    seeds, comparison = figures.get("seed_macro_f1", {}), figures.get("comparison")
    held_seeds = figures.get("validation_seed_macro_f1") or {}
    return row | {
        "seed_mean": seeds.get("mean"),
        "seed_sd": seeds.get("sd"),
        "minus_full": comparison and comparison["difference"]["macro_f1"],
        "mcnemar_p": comparison and comparison["mcnemar"]["p"],
        "error": as_cell(figures.get("error")),
        "validation_macro_f1": figures.get("validation_macro_f1"),
        "validation_seed_mean": held_seeds.get("mean"),
        "validation_seed_sd": held_seeds.get("sd"),
        "fusion_weight": figures.get("fusion_weight"),
    }


def show_ablations(console: Console, rows: Sequence[Figures]) -> None:
    title = f"Ablations, {rows[0]['split']}: {rows[0]['n']} answers"
    headings, *cells = _table(rows)
    show_section(console, (title, headings, cells))
    failures = [f"{row['variant']}: {row['error']}" for row in rows if "error" in row]
    show_notes(console, [*rows[0]["warnings"], *failures])


def ablation_files(folder: Path) -> list[Path]:
    """None of them may be there already."""
    paths = [folder / f"ablations.{suffix}" for suffix in ("md", "tex", "csv")]
    refuse_existing(paths, "choose another --out")
    return paths


def write_ablations(rows: Sequence[Figures], folder: Path) -> None:
    headings, *cells = _table(rows)
    markdown = "".join(
        "| " + " | ".join(re.sub(r"([\\|*_<\[`])", r"\\\1", cell) for cell in line) + " |\n"
        for line in [headings, ["---"] * len(headings), *cells]
    )
    latex = pd.DataFrame(cells, columns=headings).to_latex(index=False, escape=True)
    numbers = pd.DataFrame([_numbers(*entry) for entry in _entries(rows)]).to_csv(index=False)
    contents = (markdown, latex.replace("\u00b1", r"$\pm$"), numbers)
    for path, content in zip(ablation_files(folder), contents, strict=True):
        write_whole(path, content.encode())
