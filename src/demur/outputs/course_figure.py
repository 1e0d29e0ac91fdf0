"""An interview's course as a figure for a paper."""

import io
import warnings

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from demur.course import TENTHS, course_of, moments_per_ten_minutes
from demur.outputs.annotations import is_timed
from demur.outputs.phrases import coverage, printable
from demur.outputs.report.view import extent, place
from demur.records import Analysis

# Okabe and Ito's colours, which also differ in grey print.
MOMENT, OTHER_WORDS, OTHER_SPEAKER = "#D55E00", "#9ECAE1", "#ECECEC"
# The same bytes each time, and fonts that journals accept.
_STYLE = {"svg.hashsalt": "demur", "pdf.fonttype": 42, "font.size": 8}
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
    timed, threshold = is_timed(analysis), analysis.threshold or 0
    in_minutes = timed and extent(analysis) > 180
    unit = 60 if in_minutes else 1
    figure = Figure((7, 3.6), layout="constrained")
    scores, shares = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    legend = [
        Patch(color=MOMENT, label="moment of A/H"),
        Patch(color=OTHER_WORDS, label="other words"),
    ]

    asides = [turn for turn in analysis.turns if timed and turn.first_word is None]
    if asides:
        held = [((t.start or 0) / unit, ((t.end or 0) - (t.start or 0)) / unit) for t in asides]
        scores.broken_barh(held, (0, 1), color=OTHER_SPEAKER, linewidth=0)
        legend.append(Patch(color=OTHER_SPEAKER, label="someone else speaks"))
    bars = [(*at, one.probability) for one in analysis.curve if (at := place(one, timed))]
    starts, ends, heights = np.array(bars, float).reshape(-1, 3).T
    colours = np.where(heights >= threshold, MOMENT, OTHER_WORDS).tolist()
    widths = (ends - starts) / unit
    scores.bar(
        starts / unit,
        heights,
        widths,
        align="edge",
        color=colours,
        edgecolor=colours,
        linewidth=0.3,
    )
    legend.append(
        scores.axhline(threshold, color="#555555", linestyle=":", linewidth=0.8, label="threshold")
    )
    scores.set(ylim=(0, 1), ylabel="Probability of A/H")

    length = extent(analysis) / unit
    tenths = [np.nan if tenth.share is None else tenth.share for tenth in course_of(analysis)]
    shares.bar(
        np.arange(TENTHS) * length / TENTHS,
        tenths,
        length / TENTHS,
        align="edge",
        color=MOMENT,
        edgecolor="white",
    )
    axis = "Minutes" if in_minutes else "Seconds" if timed else "The speaker's words"
    top = max(0.2, 1.05 * np.nanmax(tenths))
    shares.set(xlim=(0, length), ylim=(0, top), xlabel=axis, ylabel="Words in\nmoments")
    shares.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axes in (scores, shares):
        axes.spines[["top", "right"]].set_visible(False)

    rate = moments_per_ten_minutes(analysis)
    who = f"{printable(analysis.speaker)}: " if analysis.speaker else ""
    often = f" ({rate:.1f} per ten minutes)" if rate and in_minutes else ""
    scores.set_title(f"{who}{coverage(analysis)}{often}", loc="left", parse_math=False)
    figure.legend(handles=legend, loc="outside lower center", ncols=4, frameon=False)
    return figure
