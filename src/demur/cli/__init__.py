"""The `demur` command. Each command imports what it needs, so that `--help` is instant."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from demur import __version__
from demur.cli import analyze, research, serve
from demur.errors import DemurError

app = typer.Typer(
    help="Find ambivalence and hesitancy (A/H) in recorded answers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    analyze.analyze,
    analyze.download,
    serve.serve,
    serve.corrections,
    research.features,
    research.train,
    research.evaluate,
    research.ablate,
    research.submit,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"demur {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None: ...


class _Messages(logging.Handler):
    """Looks up standard error each time, since a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def main() -> None:
    # NumPy's BLAS threads only spin beside the models' own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # spares the interpreter a last search for cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a narrow locale must not lose a result
    log = logging.getLogger("demur")
    log.handlers = [_Messages()]
    log.setLevel(logging.DEBUG if os.environ.get("DEMUR_DEBUG") else logging.INFO)
    try:
        analyze.start_workers(sys.argv[1:])
        app(prog_name="demur")
    except (DemurError, OSError) as error:
        log.debug("", exc_info=True)
        log.error("Error: %s", error)
        sys.exit(1)
