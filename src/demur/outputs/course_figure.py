"""An interview's course as a figure for a paper."""

import io
import warnings
from textwrap import shorten

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from demur.course import TENTHS, course_of
from demur.outputs.annotations import is_timed
from demur.outputs.phrases import coverage, printable
from demur.outputs.report.view import extent, place
from demur.records import Analysis

# Okabe and Ito's colours, which also differ in grey print.
MOMENT, OTHER_WORDS, OTHER_SPEAKER = "#D55E00", "#9ECAE1", "#B0B0B0"
INK = "#333333"
# The same bytes each time, and fonts that journals accept.
_STYLE = {"svg.hashsalt": "demur", "pdf.fonttype": 42, "font.size": 8, "axes.linewidth": 0.6}
_UNDATED = {"svg": "Date", "pdf": "CreationDate"}


def course_files(analysis: Analysis) -> dict[str, bytes]:
    """The content of each file, by its suffix."""
    files = {}
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type, unused-ignore]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _draw(analysis)
        for kind, date in _UNDATED.items():
            figure.savefig(content := io.BytesIO(), format=kind, metadata={date: None})
            files[f".course.{kind}"] = content.getvalue()
    return files


def _draw(analysis: Analysis) -> Figure:
    timed = is_timed(analysis)
    in_minutes = timed and extent(analysis) > 180
    unit = 60 if in_minutes else 1
    heights = {"scores": 6, "shares": 3.4}
    if timed and analysis.turns:
        heights = {"turns": 1.2} | heights
    figure = Figure((6.3, 1 + sum(heights.values()) / 4), layout="constrained")
    panels = figure.subplot_mosaic(
        [[name] for name in heights], sharex=True, height_ratios=list(heights.values())
    )
    if "turns" in panels:
        _draw_turns(panels["turns"], analysis, unit)
    _draw_scores(panels["scores"], analysis, unit)
    _draw_shares(panels["shares"], analysis, extent(analysis) / unit)
    axis = "Time (min)" if in_minutes else "Time (s)" if timed else "Words spoken"
    panels["shares"].set(xlim=(0, extent(analysis) / unit), xlabel=axis)
    for axes in panels.values():
        axes.spines[["top", "right"]].set_visible(False)
    figure.align_ylabels()

    who = f"{shorten(printable(analysis.speaker), 30)}: " if analysis.speaker else ""
    figure.suptitle(who + coverage(analysis), x=0.01, ha="left", fontsize=9, parse_math=False)
    return figure


def _draw_turns(axes: Axes, analysis: Analysis, unit: int) -> None:
    for row, colour in enumerate((INK, OTHER_SPEAKER)):
        turns = (turn for turn in analysis.turns if (turn.first_word is None) == row)
        spans = [at for turn in turns if (at := place(turn, True))]
        held = [(start / unit, (end - start) / unit) for start, end in spans]
        axes.broken_barh(held, (row - 0.35, 0.7), color=colour, linewidth=0)
    axes.set_yticks([0, 1], ["Speaker", "Others"])
    axes.tick_params(length=0)
    axes.spines[["left", "bottom"]].set_visible(False)


def _draw_scores(axes: Axes, analysis: Analysis, unit: int) -> None:
    timed, threshold = is_timed(analysis), analysis.threshold or 0
    bars = [(*at, one.probability) for one in analysis.curve if (at := place(one, timed))]
    starts, ends, heights = np.array(bars, float).reshape(-1, 3).T
    colours = np.where(heights >= threshold, MOMENT, OTHER_WORDS).tolist()
    edges = {"edgecolor": colours, "linewidth": 0.3}  # so that the briefest passage still shows
    axes.bar(starts / unit, heights, (ends - starts) / unit, align="edge", color=colours, **edges)
    legend = [
        Patch(color=MOMENT, label="Moment of A/H"),
        Patch(color=OTHER_WORDS, label="Other passage"),
        axes.axhline(threshold, color=INK, linestyle=":", linewidth=0.8, label="Threshold"),
    ]
    axes.set(ylim=(0, 1), yticks=[0, 0.25, 0.5, 0.75, 1], ylabel="Probability of A/H")
    axes.figure.legend(handles=legend, loc="outside lower center", ncols=3, frameon=False)


def _draw_shares(axes: Axes, analysis: Analysis, length: float) -> None:
    """Each tenth has its figure, which tells one with no A/H from one with no words."""
    tenths, width = course_of(analysis), length / TENTHS
    shares = [tenth.share or 0 for tenth in tenths]
    bars = axes.bar((np.arange(TENTHS) + 0.5) * width, shares, 0.94 * width, color=MOMENT)
    labels = ["\u2013" if tenth.share is None else f"{tenth.share:.0%}" for tenth in tenths]
    axes.bar_label(bars, labels, padding=1, fontsize=7)
    axes.set(ylim=(0, 1.25), yticks=[0, 0.5, 1], ylabel="Words in moments,\neach tenth")
    axes.spines["left"].set_bounds(0, 1)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
