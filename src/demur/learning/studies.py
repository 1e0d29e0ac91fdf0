"""What `demur evaluate` does: choose the answers, predict them, report."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from demur.errors import InputError
from demur.inputs.manifests import split_name
from demur.learning.datasets import labelled, load_dataset
from demur.learning.evaluation import Evaluation, compare, summarise
from demur.learning.examples import Example, measure_examples
from demur.learning.outside import read_predictions
from demur.learning.scoring import Scored, predict_examples
from demur.learning.shortcuts import cross_validated_shortcuts, shortcuts_from
from demur.learning.splits import with_splits
from demur.learning.validation import cross_validate
from demur.models.base import Model, ModelConfig
from demur.models.recipe import Recipe
from demur.models.store import load_model
from demur.records import Answer
from demur.signals.splitting import LONG_WORDS

log = logging.getLogger(__name__)


def _in_split(answers: Sequence[Answer], split: str) -> list[Answer]:
    if split == "all":
        return list(answers)
    chosen = [answer for answer in with_splits(answers) if answer.split == split]
    if not chosen:
        present = sorted({answer.split or "" for answer in with_splits(answers)})
        raise InputError(f'no labelled answer is in "{split}"; use {", ".join(present)} or all')
    return chosen


def last_split(answers: Sequence[Answer]) -> str:
    present = {answer.split for answer in answers}
    return next(split for split in ("test", "val", "train") if split in present)


def evaluate_model(
    data: Path,
    model: Model,
    split: str | None = None,
    against: Model | Path | None = None,
    *,
    use_question: bool = True,
    by: Sequence[str] = (),
) -> Evaluation:
    """Score the test split, or the next best; a whole manifest if the model never met it."""
    answers, recipe = labelled(load_dataset(data)), model.config.recipe
    if split is None and answers[0].split:
        split = last_split(answers)
    elif split is None:
        known = {*model.config.training.fingerprints, *model.config.training.tuned_on}
        met = any(example.fingerprint in known for example in measure_examples(answers, recipe))
        split = "test" if met else "all"
    chosen = _in_split(answers, split_name(split))

    def score(one: Model) -> Scored:
        examples = measure_examples(chosen, one.config.recipe)
        return Scored(examples, [predict_examples(one, examples, use_question=use_question)])

    scored = score(model)
    # Those saved with the model describe its own training data, which may be another study.
    training = [] if split_name(split) in {"all", "train"} else with_splits(answers)
    shortcuts, source = _study_shortcuts(
        scored.examples, [answer for answer in training if answer.split == "train"], recipe
    )
    scored = Scored(scored.examples, [replace(scored.repeats[0], shortcuts=shortcuts)])
    about = {"model": model.config.name, "split": split, "threshold": model.config.threshold}
    about["shortcuts_fitted_on"] = source
    report = summarise(scored, about, cautions(model.config, scored.examples), by)
    if isinstance(against, Path):
        other = read_predictions(against, scored.examples)
        report.figures["comparison"] = {"against": against.name} | compare(scored, other)
    elif against is not None:
        other = score(against)
        report.figures["comparison"] = {"against": against.config.name} | compare(scored, other)
        report.figures["warnings"] += cautions(against.config, other.examples)
    return report


def _study_shortcuts(
    examples: Sequence[Example], training: Sequence[Answer], recipe: Recipe
) -> tuple[dict[str, np.ndarray], str]:
    """Fitted on the study's training split, unless the scored answers have more to teach."""
    if len(training) >= len(examples):
        try:
            return shortcuts_from(measure_examples(training, recipe), examples), "train"
        except InputError:
            log.info("The train split cannot be read, so the shortcuts are cross-validated.")
    return cross_validated_shortcuts(examples), "folds"


def cautions(config: ModelConfig, examples: Sequence[Example]) -> list[str]:
    record = config.training
    trained, tuned, people = (
        set(record.fingerprints),
        set(record.tuned_on),
        set(record.participants),
    )
    total = len({example.group for example in examples})
    seen = {e.group for e in examples if e.fingerprint in trained or e.answer.participant in people}
    notes = []
    if seen:
        notes.append(
            f"{config.name} was trained on {len(seen)} of these {total} participants, so these "
            "scores are too high. Score other participants, or cross-validate with --cv"
        )
    if chose := {example.group for example in examples if example.fingerprint in tuned}:
        notes.append(
            f"{len(chose)} of these {total} participants chose the epoch or threshold of "
            f"{config.name}, so these scores are somewhat high"
        )
    if foreign := sum(e.language not in (*config.languages, None) for e in examples):
        notes.append(
            f"{foreign} answer(s) are in a language that {config.name} does not know. They are "
            "scored here, and `demur analyze` would abstain"
        )
    if wordless := sum(example.word_count == 0 for example in examples):
        notes.append(f"{wordless} answer(s) have no words; `demur analyze` would abstain on them")
    long = sum(example.word_count > LONG_WORDS for example in examples)
    if long and not config.recipe.adapter:
        notes.append(
            f"{long} answer(s) are long and scored whole; `demur analyze` would split them"
        )
    return notes


def _met_by_the_encoder(recipe: Recipe, examples: Sequence[Example]) -> list[str]:
    """No fold can make the bundled adapter forget what it was fine-tuned on."""
    if recipe.adapter != "default":
        return []
    seen = set(load_model("default").config.training.fingerprints)
    met = sum(example.fingerprint in seen for example in examples)
    note = (
        f"the bundled encoder was fine-tuned on {met} of these answers, so these scores are too "
        "high. Leave its fine-tuning out with --set start_from=none"
    )
    return [note] * bool(met)


def development_answers(data: Path, split: str | None) -> list[Answer]:
    """A data set's own test split stays out of cross-validation, unless asked for by name."""
    answers = labelled(load_dataset(data))
    if split:
        return _in_split(answers, split_name(split))
    kept = [answer for answer in answers if answer.split != "test"]
    if not kept:
        raise InputError("every answer is in the test split, which cross-validation leaves out")
    return kept


def validate_recipe(
    data: Path,
    recipe: Recipe,
    folds: int,
    repeats: int = 1,
    split: str | None = None,
    against: Recipe | Path | None = None,
    *,
    unseen_question: bool = False,
    use_question: bool = True,
    by: Sequence[str] = (),
) -> Evaluation:
    answers = development_answers(data, split)

    def score(one: Recipe) -> Scored:
        examples = measure_examples(answers, one)
        return cross_validate(
            examples,
            one,
            folds,
            repeats,
            unseen_question=unseen_question,
            use_question=use_question,
        )

    scored = score(recipe)
    kind = "participant and question" if unseen_question else "participant"
    method = f"{folds}-fold cross-validation by {kind}" + (f", {repeats} repeats" * (repeats > 1))
    about = {"model": f"recipe {recipe.name}", "split": method, "shortcuts_fitted_on": "folds"}
    report = summarise(scored, about, _met_by_the_encoder(recipe, scored.examples), by)
    if against is not None:
        other = (
            read_predictions(against, scored.examples)
            if isinstance(against, Path)
            else score(against)
        )
        report.figures["comparison"] = {"against": against.name} | compare(scored, other)
    return report
