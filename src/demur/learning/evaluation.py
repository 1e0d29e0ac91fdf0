"""Turn predictions into a report with error bars."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import binomtest

from demur.errors import InputError
from demur.inputs.tables import column_name
from demur.learning.examples import labels_of
from demur.learning.metrics import all_scores, macro_f1
from demur.learning.scoring import Predictions, Scored, frame_truth
from demur.signals.cache import Arrays

RESAMPLES = 1000
CELLS_AT_ONCE = 2_000_000
MOST_SUBGROUPS = 50
MARGINS = ("macro_f1", "average_precision")


@dataclass(frozen=True)
class Evaluation(Mapping[str, Any]):
    """The figures of `demur evaluate --json`, by key or as attributes, and what they came from."""

    figures: dict[str, Any]
    scored: Scored = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return self.figures

    def __getitem__(self, name: str) -> Any:
        return self.figures[name]

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("figures", ()):
            raise AttributeError(name)
        return self.figures[name]

    def __iter__(self) -> Any:
        return iter(self.figures)

    def __len__(self) -> int:
        return len(self.figures)


class Bootstrap:
    """Resample participants, not answers: one person's answers are not independent."""

    def __init__(self, scored: Scored) -> None:
        examples = scored.examples
        names, self.person = np.unique([example.group for example in examples], return_inverse=True)
        draws = np.random.default_rng(0).multinomial(
            len(names), np.full(len(names), 1 / len(names)), RESAMPLES
        )
        self.counts = np.vstack([np.ones(len(names)), draws])  # row 0 is the data as it is
        self.labels = labels_of(examples)
        self.questions = [example.features.question for example in examples]

    def run(self, score: Callable[[np.ndarray], Arrays], person: np.ndarray) -> Arrays:
        step = max(1, CELLS_AT_ONCE // len(person))
        parts = [
            score(self.counts[at : at + step][:, person]) for at in range(0, RESAMPLES + 1, step)
        ]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def answers(
        self, predictions: Sequence[tuple[np.ndarray, np.ndarray]], rows: np.ndarray | None = None
    ) -> Arrays:
        """Every score under every resample, averaged over the sets of predictions."""
        kept = np.arange(len(self.labels)) if rows is None else np.flatnonzero(rows)
        questions = [self.questions[index] for index in kept]

        def score(weights: np.ndarray) -> Arrays:
            return _mean(
                [
                    all_scores(self.labels[kept], scores[kept], called[kept], weights, questions)
                    for scores, called in predictions
                ]
            )

        return self.run(score, self.person[kept])


def _mean(results: Sequence[Arrays]) -> Arrays:
    return {name: np.mean([result[name] for result in results], axis=0) for name in results[0]}


def _number(value: float) -> float | None:
    return round(float(value), 4) if np.isfinite(value) else None


def _summary(samples: Arrays) -> dict[str, Any]:
    """Each score, and its 95% percentile interval."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        # Resampling noise only ever adds to a calibration error, so its samples are re-centred.
        if (error := samples.get("calibration_error")) is not None:
            centred = error[1:] - np.nanmean(error[1:]) + error[0]
            samples = samples | {"calibration_error": np.r_[error[0], centred]}
        intervals = {
            name: [_number(bound) for bound in np.nanpercentile(values[1:], [2.5, 97.5])]
            for name, values in samples.items()
        }
    return {name: _number(values[0]) for name, values in samples.items()} | {"intervals": intervals}


def _decisions(scored: Scored) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(repeat.probability, repeat.called) for repeat in scored.repeats]


def _margin(measure: str, ours: Arrays, shortcuts: dict[str, Arrays]) -> dict[str, Any] | None:
    """The model minus the shortcut that is best by this measure, on the same resamples."""
    theirs = {name: one[measure] for name, one in shortcuts.items() if np.isfinite(one[measure][0])}
    if not theirs or not np.isfinite(ours[measure][0]):
        return None
    # Of equals, the simplest.
    best = max(theirs, key=lambda name: (theirs[name][0], name == "majority", name != "both"))
    return {"shortcut": best} | _summary({"difference": ours[measure] - theirs[best]})


def summarise(
    scored: Scored, about: dict[str, Any], notes: Sequence[str] = (), by: Sequence[str] = ()
) -> Evaluation:
    """`by` names metadata columns to give subgroups' scores for."""
    by = [column_name(column) for column in by]
    if unknown := [c for c in by if not any(c in e.answer.metadata for e in scored.examples)]:
        raise InputError(f'no answer has the metadata "{unknown[0]}"')
    bootstrap, decisions = Bootstrap(scored), _decisions(scored)
    labels = bootstrap.labels
    called = np.array([called for _, called in decisions])
    figures: dict[str, Any] = about | {
        "n": len(labels),
        "participants": bootstrap.counts.shape[1],
        "positive_rate": _number(labels.mean()),
    }
    ours = bootstrap.answers(decisions)
    figures |= _summary(ours)
    figures["confusion"] = [
        [round(((labels == truth) & (called == call)).sum() / len(called)) for call in (0, 1)]
        for truth in (0, 1)
    ]
    shortcuts = {
        name: bootstrap.answers(
            [(one.shortcuts[name], one.shortcuts[name] >= 0.5) for one in scored.repeats]
        )
        for name in sorted(scored.repeats[0].shortcuts, key=len)
    }
    figures["shortcuts"] = {name: _summary(samples) for name, samples in shortcuts.items()}
    figures["over_best_shortcut"] = {name: _margin(name, ours, shortcuts) for name in MARGINS}
    for name in {"majority", "question"} & set(figures["shortcuts"]):
        # They cannot rank answers to one question; pooled folds would only make it look so.
        figures["shortcuts"][name]["within_question_auc"] = None
        figures["shortcuts"][name]["intervals"]["within_question_auc"] = [None, None]

    def subgroups(values: Sequence[str | None]) -> dict[str, Any]:
        members = np.array([value or "" for value in values])
        names, counts = np.unique(members[members != ""], return_counts=True)
        return {
            name: {"n": int(rows.sum()), "positive_rate": _number(labels[rows].mean())}
            | _summary(bootstrap.answers(decisions, rows))
            for name in sorted(names[np.argsort(-counts)[:MOST_SUBGROUPS]].tolist())
            for rows in [members == name]
        }

    figures["questions"] = subgroups(bootstrap.questions)
    figures["groups"] = {
        column: subgroups([example.answer.metadata.get(column) for example in scored.examples])
        for column in by
    }
    first = scored.repeats[0]
    if spread := seed_spread(labels, first):
        figures["seed_macro_f1"] = spread
    if first.replies:
        figures["reasoner_replies"] = {name: int(got.sum()) for name, got in first.replies.items()}
    figures["frames"] = _frames(scored, bootstrap)
    figures["warnings"] = list(notes)
    return Evaluation(figures, scored)


def macro_f1_of(labels: np.ndarray, called: np.ndarray) -> float | None:
    return _number(macro_f1(labels, called, np.ones((1, len(labels))))[0])


def seed_spread(labels: np.ndarray, predictions: Predictions) -> dict[str, float | None] | None:
    """Macro-F1 over an ensemble's single networks, each at its own threshold."""
    calls = predictions.seeds.values()
    if len(calls) < 2:
        return None
    seeds = np.array([macro_f1_of(labels, called) for called in calls], float)
    return {"mean": _number(seeds.mean()), "sd": _number(seeds.std(ddof=1))}


def _frames(scored: Scored, bootstrap: Bootstrap) -> dict[str, Any] | None:
    truths = [frame_truth(example)[1] for example in scored.examples]
    labels = np.concatenate(truths)
    if not labels.any():
        return None
    person = np.repeat(bootstrap.person, [len(truth) for truth in truths])

    def resample(repeat: Predictions) -> Arrays:
        # Neighbouring frames mostly agree, so count equal ones together.
        rows = np.c_[person, labels, repeat.frames.round(3), repeat.frames_called]
        unique, counts = np.unique(rows, axis=0, return_counts=True)
        owner, truth, scores, called = unique.T
        return bootstrap.run(
            lambda weights: all_scores(truth, scores, called, weights * counts), owner.astype(int)
        )

    return {"n": len(labels), "positive_rate": _number(labels.mean())} | _summary(
        _mean([resample(repeat) for repeat in scored.repeats])
    )


def compare(first: Scored, second: Scored) -> dict[str, Any]:
    """First minus second, on the same answers and the same resamples, and McNemar's exact test."""
    bootstrap = Bootstrap(first)
    ours, theirs = (bootstrap.answers(_decisions(scored)) for scored in (first, second))
    right, other = (scored.repeats[0].called == bootstrap.labels for scored in (first, second))
    wins, losses = int((right & ~other).sum()), int((~right & other).sum())
    return {
        "difference": _summary({name: ours[name] - theirs[name] for name in ours}),
        "mcnemar": {
            "only_first_right": wins,
            "only_second_right": losses,
            "p": float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0,
        },
    }
