"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from demur.errors import InputError

Data = Annotated[Path, Argument(metavar="DATA", help="A BAH folder or a manifest.")]
ModelName = Annotated[
    str, Option("--model", metavar="NAME|DIR", help="The bundled model, or a trained one's folder.")
]
RecipeName = Annotated[
    str, Option("--recipe", metavar="RECIPE", help="default, audio-text-mil, or a TOML file.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a recipe key. Repeatable."),
]
Transcriber = Annotated[
    str | None, Option(metavar="NAME|DIR", help="Another Whisper, such as openai/whisper-small.")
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
