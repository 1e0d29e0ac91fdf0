"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from demur.errors import InputError


def _name_reasoner(url: str | None) -> None:
    """Through the environment, which worker processes inherit."""
    if url:
        os.environ["DEMUR_REASONER_URL"] = url


def _allow_code(modules: str | None) -> None:
    if modules:
        os.environ["DEMUR_ALLOW_CODE"] = modules


Data = Annotated[Path, Argument(metavar="DATA", help="A BAH folder or a manifest.")]
ModelName = Annotated[
    str, Option("--model", metavar="NAME|DIR", help="The bundled model, or a trained one's folder.")
]
RecipeName = Annotated[
    str,
    Option(
        "--recipe",
        metavar="RECIPE",
        help="default, audio-text-mil, prism-ah, prism-ah-compact, or a TOML file.",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a recipe key. Repeatable."),
]
ReasonerUrl = Annotated[
    str | None,
    Option(
        metavar="URL",
        callback=_name_reasoner,
        help="An OpenAI-compatible server that runs the reasoner.",
    ),
]
AllowCode = Annotated[
    str | None,
    Option(
        metavar="MODULE,...",
        callback=_allow_code,
        help="Modules that a model with its own features or network may import.",
    ),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster whose scheduler is here.")
]
Subgroups = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Also score subgroups, such as gender.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Folds = Annotated[
    int | None, Option("--cv", min=2, metavar="FOLDS", help="Cross-validate by participant.")
]


def parse_settings(settings: list[str] | None) -> dict[str, str]:
    parsed = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f'"{setting}" should be KEY=VALUE')
        parsed[key.strip()] = value.strip()
    return parsed
