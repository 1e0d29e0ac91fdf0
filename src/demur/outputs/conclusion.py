"""An evaluation in plain words: what it shows, and what its terms mean."""

from collections.abc import Mapping
from typing import Any

# Resampling fewer people than this gives intervals that are far too narrow.
FEWEST_PARTICIPANTS = 5
_SHORTCUTS = {
    "majority": "giving the commoner label every time",
    "word_count": "guessing from the number of words",
    "question": "guessing from which question was asked",
    "both": "guessing from the question and the number of words",
}
_MEASURES = {"macro_f1": "In labelling, its macro-F1", "average_precision": "In ranking, its AP"}
_FITTED_ON = {
    "train": "this study's train split",
    "folds": "this study by cross-validation, so never on the answers that they score",
}


# By whether the model is clearly above (1) or below (-1) the best shortcut in macro-F1, then by
# whether it is above in AP. Where A/H is rare every shortcut says no, and even random calls beat
# that in macro-F1; so a win takes both.
_FINDINGS = {
    (1, True): "The model beats the best shortcut.",
    (1, False): "The model labels better than a shortcut, but does not clearly rank better.",
    (0, True): "The model ranks better than a shortcut, but does not clearly label better.",
    (0, False): "The model is not clearly better than a shortcut.",
    (-1, True): "The model ranks better than a shortcut, but labels worse.",
    (-1, False): "The model does worse than a shortcut.",
}


def conclusion(report: Mapping[str, Any]) -> tuple[str, str]:
    """The finding, and the figures behind it."""
    margins = report["over_best_shortcut"]
    if not all(margins.values()) or report["positive_rate"] in {0, 1}:
        return (
            "These answers cannot show how good the model is.",
            "That takes several answers with A/H and several without.",
        )
    enough = report["participants"] >= FEWEST_PARTICIPANTS
    sides, sentences = [], []
    for name, title in _MEASURES.items():
        margin = margins[name]
        (low, high), best = margin["intervals"]["difference"], margin["shortcut"]
        interval = ""
        if enough and low is not None:
            sides.append((low > 0) - (high < 0))
            interval = f" (95% interval {low:+.3f} to {high:+.3f})"
        sentences.append(
            f"{title} is {report[name]:.3f}, against {report['shortcuts'][best][name]:.3f} for "
            f"{_SHORTCUTS[best]}: a difference of {margin['difference']:+.3f}{interval}."
        )
    if report["warnings"]:
        sentences.append("Read the warnings before you rely on this.")
    finding = "There are too few participants to tell whether the model beats a shortcut."
    if len(sides) == len(_MEASURES):
        finding = _FINDINGS[sides[0], sides[1] > 0]
    return finding, " ".join(sentences)


def terms(report: Mapping[str, Any]) -> dict[str, str]:
    shortcuts = [name for name in _SHORTCUTS if name in report["shortcuts"]]
    found = {
        "shortcuts": "Rules that ignore what was said, fitted on "
        f"{_FITTED_ON[report['shortcuts_fitted_on']]}. "
        + " ".join(f"{n.replace('_', ' ').capitalize()} is {_SHORTCUTS[n]}." for n in shortcuts),
        "minus best": "This model's score minus that of the best shortcut in the column.",
        "(low, high)": "A 95% interval, from resampling participants. A difference is clear when "
        "its interval leaves out 0.",
        "F1": "From 0 to 1: high when a label is both found and seldom given wrongly. Macro-F1 is "
        "the mean for A/H and no A/H; weighted F1 counts the commoner one more.",
        "AP": "Average precision: how well A/H answers are ranked first, at any threshold. Chance "
        "is the rate of A/H. BAH's organisers compute it on a grid.",
        "AUC": "The chance that an answer with A/H scores above one without; 0.5 is chance. "
        "Within-question AUC pairs only answers to the same question.",
        "calibration error": "The mean gap between the probabilities and the rates that follow.",
        "Brier score": "The mean squared error of the probabilities. Lower is better.",
    }
    if report["frames"]:
        found["frames"] = "The same scores for each instant of the answers that are coded in time."
    if "comparison" in report:
        found["McNemar"] = "A test on the answers that only one of the two systems gets right."
    return found
