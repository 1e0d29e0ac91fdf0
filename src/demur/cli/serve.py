"""Commands for the local app and for what is corrected in it."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from demur.cli.options import AllowCode, ModelName, ReasonerUrl, parse_settings
from demur.cli.options import Settings as RecipeKeys
from demur.server.settings import Settings, default_store

log = logging.getLogger(__name__)

StoreFolder = Annotated[
    Path | None,
    Option(
        "--store",
        metavar="DIR",
        envvar="DEMUR_STORE",
        help="Where answers saved for review are kept.  [default: your data folder]",
    ),
]


def serve(
    inputs: Annotated[
        list[Path] | None,
        Argument(metavar="[INPUT]...", help="Recordings, folders or manifests to add to review."),
    ] = None,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")
    ] = Settings.port,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Anything but loopback needs a token.")
    ] = Settings.host,
    token: Annotated[
        str | None, Option(envvar="DEMUR_TOKEN", help="A secret that clients must send.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name the server goes by. Repeatable.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A site that may call it. Repeatable.")
    ] = None,
    model: ModelName = "default",
    allow_code: AllowCode = None,
    keys: RecipeKeys = None,
    reasoner_url: ReasonerUrl = None,
    store: StoreFolder = None,
    bring_back: Annotated[
        bool, Option("--bring-back", help="Add inputs again that were deleted in review.")
    ] = False,
    max_megabytes: Annotated[
        float, Option(min=0, metavar="N", help="The largest upload.")
    ] = Settings.max_megabytes,
    max_minutes: Annotated[
        float, Option(min=0, max=360, metavar="N", help="The longest recording.")
    ] = Settings.max_minutes,
    max_queue: Annotated[
        int, Option(min=1, metavar="N", help="The most uploads in hand at once.")
    ] = Settings.max_queue,
    max_live: Annotated[
        int, Option(min=1, metavar="N", help="The most live sessions at once.")
    ] = Settings.max_live,
) -> None:
    """Run the app and the HTTP API on this machine."""
    settings = Settings(
        *(host, port, token, tuple(allow_host or ()), tuple(allow_origin or ())),
        *(store or default_store(), max_megabytes, max_minutes, max_queue, max_live),
    )
    from demur import api
    from demur.inputs.sources import gather
    from demur.server import app
    from demur.server.intake import add_to_review, score_with

    loaded = api.load(model, **parse_settings(keys))
    if inputs:
        add_to_review(gather(inputs), loaded, settings.store, bring_back=bring_back)
    score_with(loaded, settings.store)
    app.serve(loaded, settings)


def corrections(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write a data set for `demur train` here.")
    ] = None,
    coder: Annotated[
        str | None, Option(metavar="NAME", help="Export this coder's labels, not the majority's.")
    ] = None,
    store: StoreFolder = None,
) -> None:
    """Show how well the coders agree, and export their corrections."""
    from demur.outputs.phrases import printable
    from demur.server.agreement import agreement
    from demur.server.corrections import data_set, write_folder
    from demur.server.store import Store

    opened = Store(store or default_store())
    log.info("%d answers are saved in %s.", len(opened.answers()), opened.folder)
    for how, blind in (("", False), (", blind", True)):
        for row in agreement(opened, blind=blind):
            kappa = "undefined" if row["kappa"] is None else f"{row['kappa']:.2f}"
            pair = printable(f"{row['first']} and {row['second'] or 'the model'}{how}")
            print(f"{pair}: kappa {kappa}; the same label on {row['agreed']} of {row['n']}")
    if out:
        manifest = write_folder(data_set(opened, coder), out)
        log.info("Train on it with: demur train %s --out MODEL", manifest)
