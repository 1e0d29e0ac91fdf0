"""Commands for analysing answers."""

import json
import logging
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from demur.cli.options import (
    AllowCode,
    Json,
    ModelName,
    ReasonerUrl,
    Scheduler,
    Settings,
    parse_settings,
)
from demur.inputs.files import MEDIA_SUFFIXES

log = logging.getLogger(__name__)

HEARING = ("demur.batch", "demur.inputs.audio", "demur.signals.asr.transcription")


def start_workers(arguments: list[str]) -> None:
    """Before the command line is parsed, since their imports are much of a short job."""
    if arguments[:1] != ["analyze"] or any(one.startswith("--scheduler") for one in arguments):
        return
    if recordings := sum(
        one == "--sample" or Path(one).suffix.lower() in MEDIA_SUFFIXES for one in arguments
    ):
        from demur.compute.hardware import workers_for
        from demur.compute.pools import ANALYSTS

        ANALYSTS.start(workers_for(recordings), HEARING)


def analyze(
    inputs: Annotated[
        list[Path] | None,
        Argument(metavar="[INPUT]...", help="Recordings, transcripts, folders or tables."),
    ] = None,
    text: Annotated[str | None, Option(help="The words of an answer.")] = None,
    transcript: Annotated[
        Path | None, Option(metavar="FILE", help="A transcript to use in place of transcribing.")
    ] = None,
    speaker: Annotated[
        str | None,
        Option(metavar="WHO", help="Whose words: a name, a number, participant or all."),
    ] = None,
    speakers: Annotated[
        int | None, Option(min=1, metavar="N", help="How many people speak; else it is detected.")
    ] = None,
    rttm: Annotated[
        Path | None, Option(metavar="FILE", help="Who speaks when, from another tool.")
    ] = None,
    question: Annotated[
        str | None, Option(metavar="Q", help="Your name or wording for it, or bah:1 to bah:7.")
    ] = None,
    language: Annotated[
        str | None, Option(metavar="CODE", help="The answers' language, such as en; else detected.")
    ] = None,
    text_column: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A survey's column of typed answers. Repeatable."),
    ] = None,
    id_column: Annotated[
        str | None, Option(metavar="NAME", help="The column that names each respondent.")
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Compare the groups in this column. Repeat it to cross two."),
    ] = None,
    track: Annotated[int | None, Option(min=1, metavar="N", help="The audio track to use.")] = None,
    channel: Annotated[
        int | None, Option(min=1, metavar="N", help="The audio channel to use; 1 is left.")
    ] = None,
    model: ModelName = "default",
    allow_code: AllowCode = None,
    settings: Settings = None,
    reasoner_url: ReasonerUrl = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also write tables and pages here; a rerun resumes."),
    ] = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    sample: Annotated[
        bool, Option("--sample", help="Analyse the bundled synthetic sample.")
    ] = False,
) -> None:
    """Give a verdict, a probability, the moments behind it and the cues."""
    from rich.console import Console

    from demur import api
    from demur.batch import Batch
    from demur.compute.cluster import on_cluster
    from demur.inputs.manifests import Layout
    from demur.inputs.sources import gather
    from demur.outputs import terminal
    from demur.progress import progress

    answers = gather(
        [*(inputs or []), *[api.SAMPLE] * sample],
        text=text,
        transcript=transcript,
        layout=Layout(tuple(text_column or ()), id_column),
        speaker=speaker,
        speakers=speakers,
        rttm=rttm,
        question=question,
        language=language,
        track=track,
        channel=channel,
    )
    batch = Batch(answers, api.load(model, **parse_settings(settings)), out, by or ())
    console = Console(stderr=as_json)
    with on_cluster(scheduler), closing(iter(batch)) as analyses:
        for analysis in progress(analyses, "Analysing", len(answers)):
            if as_json:
                print(json.dumps(analysis.to_dict()), flush=True)
            elif len(answers) == 1:
                terminal.show(console, analysis)
            else:
                terminal.show_line(console, analysis)
    if batch.comparison:
        batch.comparison.show(console)
    if out:
        log.info("The tables are in %s, and the report is %s.", out, out / "index.html")
    if batch.failed:
        raise Exit(1)


def download(
    model: ModelName = "default", allow_code: AllowCode = None, settings: Settings = None
) -> None:
    """Fetch everything needed to analyse offline."""
    from demur import api
    from demur.storage import cache_folder

    api.download(api.load(model, **parse_settings(settings)))
    log.info("Ready to work offline. The cache is in %s.", cache_folder())
