"""Commands for training and studying models."""

import json
import logging
import shlex
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import demur
from demur.cli.options import (
    AllowCode,
    Data,
    Folds,
    Json,
    ModelName,
    ReasonerUrl,
    RecipeName,
    Scheduler,
    Settings,
    Subgroups,
    parse_settings,
)

log = logging.getLogger(__name__)


def features(
    data: Data,
    recipe: RecipeName = "default",
    settings: Settings = None,
    out: Annotated[
        Path | None,
        Option("--out", "--export", metavar="FILE", help="Also write a .csv or .parquet table."),
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure a data set into the cache, and optionally export the features by name."""
    keys = parse_settings(settings)
    demur.features(data, recipe, overrides=keys, out=out, values=bool(out), scheduler=scheduler)
    if out:
        log.info("Wrote %s.", out)


def train(
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to save the model in.")],
    recipe: RecipeName = "default",
    settings: Settings = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model in DIR.")] = False,
    reasoner_url: ReasonerUrl = None,
) -> None:
    """Train a model. Run the same command again to resume after an interruption."""
    from demur.models.extensions import modules_of

    model = demur.train(
        data, recipe, out=out, overwrite=overwrite, overrides=parse_settings(settings)
    )
    command = ["demur", "evaluate", str(data), "--model", str(out)]
    if modules := modules_of(model.config.recipe.imports):
        command += ["--allow-code", ",".join(sorted(modules))]
    log.info("Saved. Score it with: %s", shlex.join(command))


def evaluate(
    data: Data,
    model: Annotated[
        str | None, Option(metavar="NAME|DIR", help="The model to score.  [default: default]")
    ] = None,
    split: Annotated[
        str | None,
        Option(metavar="NAME", help="train, val, test or all.  [default: test, else val]"),
    ] = None,
    against: Annotated[
        str | None,
        Option(
            metavar="NAME|DIR|FILE", help="A model, recipe or table of predictions to compare with."
        ),
    ] = None,
    cv: Folds = None,
    recipe: Annotated[
        str | None, Option("--recipe", metavar="RECIPE", help="Cross-validate this recipe.")
    ] = None,
    settings: Settings = None,
    repeats: Annotated[
        int, Option(min=1, metavar="N", help="Repeats of the cross-validation.")
    ] = 1,
    unseen_question: Annotated[
        bool, Option("--unseen-question", help="Cross-validate with each question held out too.")
    ] = False,
    no_question: Annotated[
        bool, Option("--no-question", help="Do not tell the model the question.")
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write a page, figures and predictions here.")
    ] = None,
    as_json: Json = False,
    by: Subgroups = None,
    allow_code: AllowCode = None,
    reasoner_url: ReasonerUrl = None,
) -> None:
    """Score a model or a recipe, with intervals and the shortcut baselines."""
    from rich.console import Console

    from demur.outputs.evaluation import show_evaluation

    report = demur.evaluate(
        data,
        model,
        split=split,
        against=against,
        recipe=recipe,
        overrides=parse_settings(settings),
        cv=cv,
        repeats=repeats,
        unseen_question=unseen_question,
        use_question=not no_question,
        by=by or (),
        out=out,
    )
    if as_json:
        print(json.dumps(report.to_dict()))
        for warning in report["warnings"]:
            log.warning("Warning: %s", warning)
    else:
        show_evaluation(Console(), report)


def ablate(
    data: Data,
    recipe: RecipeName = "default",
    settings: Settings = None,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUE", help="A variant to try, in place of the recipe's own. Repeatable."
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Run only the variants with this in their title. Repeatable."),
    ] = None,
    cv: Folds = None,
    by: Subgroups = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write Markdown, LaTeX and CSV here.")
    ] = None,
    as_json: Json = False,
    reasoner_url: ReasonerUrl = None,
    scheduler: Scheduler = None,
) -> None:
    """Change one part of a recipe at a time, and compare each with the whole. Resumable."""
    from rich.console import Console

    from demur.outputs.ablations import show_ablations

    rows = demur.ablate(
        data,
        recipe,
        overrides=parse_settings(settings),
        variants={one: parse_settings([one]) for one in vary or []},
        only=only or (),
        cv=cv,
        by=by or (),
        out=out,
        scheduler=scheduler,
    )
    if out:
        log.info("The Markdown, LaTeX and CSV tables are in %s.", out)
    if as_json:
        print(*map(json.dumps, rows), sep="\n")
    else:
        show_ablations(Console(), rows)
    if any("error" in row for row in rows):
        raise Exit(1)


def submit(
    data: Data,
    model: ModelName = "default",
    allow_code: AllowCode = None,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write in.")] = Path(
        "submission"
    ),
    trial: Annotated[int, Option(min=0, max=4, metavar="N", help="The trial's number.")] = 0,
    template: Annotated[
        Path | None, Option(metavar="FILE", help="The organisers' template, which sets the order.")
    ] = None,
    reasoner_url: ReasonerUrl = None,
) -> None:
    """Write the BAH challenge's file for the test split, with and without probabilities."""
    print(*demur.submit(data, model, out=out, trial=trial, template=template), sep="\n")
