"""Precision-recall, threshold and reliability curves."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve

from demur.learning.calibration import THRESHOLDS, f1_curve
from demur.learning.examples import labels_of
from demur.learning.metrics import calibration_bins
from demur.learning.scoring import Scored

# Okabe and Ito's colours, which colour-blind readers can tell apart.
MODEL, BASELINE, GUIDE = "#0072B2", "#D55E00", "#888888"


def draw_curves(scored: Scored) -> Figure:
    labels = np.tile(labels_of(scored.examples), len(scored.repeats))
    systems = [("model", [repeat.probability for repeat in scored.repeats], MODEL, "-")]
    for key, title in (("both", "question + word count"), ("word_count", "word count")):
        if key in scored.repeats[0].shortcuts and len(systems) == 1:
            systems.append((title, [one.shortcuts[key] for one in scored.repeats], BASELINE, "--"))
    figure = Figure((12, 4), layout="constrained")
    precision, threshold, reliability = figure.subplots(1, 3)
    for title, repeats, colour, style in systems:
        scores = np.concatenate(repeats)
        line = {"color": colour, "linestyle": style, "label": title}
        if labels.any():
            precisions, recalls, _ = precision_recall_curve(labels, scores)
            precision.step(recalls, precisions, where="post", **line)
        threshold.plot(THRESHOLDS, f1_curve(labels, scores), **line)
        bins = calibration_bins(scores)
        bins = bins[:, bins.any(axis=0)]
        sizes = bins.sum(axis=0)
        points = (scores @ bins / sizes, labels @ bins / sizes)
        reliability.plot(*points, **line)
        reliability.scatter(*points, s=10 + 400 * sizes / sizes.sum(), color=colour, clip_on=False)
    precision.axhline(labels.mean(), color=GUIDE, linestyle=":", label="chance")
    reliability.plot([0, 1], [0, 1], color=GUIDE, linestyle=":")

    precision.set(title="Precision and recall", xlabel="recall", ylabel="precision")
    threshold.set(title="Macro-F1 by threshold", xlabel="threshold", ylabel="macro-F1")
    reliability.set(
        title="Reliability (larger dots hold more answers)",
        xlabel="predicted probability",
        ylabel="share with A/H",
    )
    for axes in (precision, threshold, reliability):
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
        axes.spines[["top", "right"]].set_visible(False)
    handles, _ = precision.get_legend_handles_labels()
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    return figure
