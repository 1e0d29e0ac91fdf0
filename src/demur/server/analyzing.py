"""The routes that analyse an upload, and keep nothing."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter
from starlette.concurrency import run_in_threadpool

from demur import __version__
from demur.errors import InputError
from demur.inputs.questions import BAH, question_key
from demur.outputs.report.pages import render_view
from demur.outputs.report.playable import (
    Plan,
    media_type,
    plan_playback,
    write_playable,
)
from demur.outputs.report.view import headline
from demur.records import ALL, Analysis, Answer
from demur.server.choices import choices
from demur.server.engine import TheEngine, json_response
from demur.server.uploads import Submission, Texts, parse_upload

router = APIRouter(tags=["analysis"])

TheForm = Annotated[Submission, Form(media_type="multipart/form-data")]
REFUSALS: dict[int | str, dict[str, Any]] = {
    413: {"description": "Too large or too long."},
    422: {"description": "The input cannot be read; `reason` says why."},
    429: {"description": "The queue is full; try again after `Retry-After` seconds."},
}


async def _each_field_once(request: Request) -> None:
    """A form's model would keep only the last of two."""
    form = await request.form()
    for name in Submission.model_fields:
        if (count := len(form.getlist(name))) > 1:
            raise InputError(f'the form has {count} "{name}" fields; send one answer a request')


_RESULT = TypeAdapter(Analysis)
ONE_ANSWER = [Depends(_each_field_once)]


@router.get("/healthz")
async def health() -> dict[str, str]:
    """Answers once the models are loaded, however busy the server is. It needs no token."""
    return {"status": "ok", "version": __version__}


@router.post("/v1/analyze", response_model=Analysis, responses=REFUSALS, dependencies=ONE_ANSWER)
async def analyze(
    form: TheForm,
    request: Request,
    engine: TheEngine,
    view: Annotated[
        bool, Query(description="Add `view`, the report's HTML, and `choices`.")
    ] = False,
) -> Response:
    """Analyse one answer. The result is the object that `demur analyze --json` prints.

    With the speaker `all`, it is a list of them.
    """
    async with engine.folder() as folder:
        answer = await engine.receive(form, folder)
        analyses = await engine.analyze(answer, request)
        if view:
            replies = await run_in_threadpool(_shown, answer, analyses)
        else:
            replies = [analysis.to_dict() for analysis in analyses]
    status = {None: 200, "limit": 413}.get(analyses[0].cause, 422)
    several = status == 200 and (answer.speaker or "").strip().casefold() == ALL
    return json_response(replies if several else replies[0], status)


@router.post("/v1/analyze/texts", response_model=list[Analysis], responses=REFUSALS)
async def analyze_texts(body: Texts, request: Request, engine: TheEngine) -> Response:
    """Analyse many texts, which is faster than a request for each. Results are in their order."""
    analyses = await engine.analyze_texts(body.answers(), request)
    return await run_in_threadpool(lambda: json_response([one.to_dict() for one in analyses]))


def playback(answer: Answer, analysis: Analysis) -> Plan | None:
    if answer.media is None or analysis.status == "error":
        return None
    try:
        return plan_playback(answer.media, analysis.audio_track or 1)
    except InputError:
        return None


def _shown(answer: Answer, analyses: list[Analysis]) -> list[dict[str, Any]]:
    """The page plays its own copy of the file, unless that must be converted first."""
    first = analyses[0]
    plan = playback(answer, first)
    shared = {
        "player": (player := plan.player if plan else None),
        "convert_track": None if plan is None or plan.as_it_is else first.audio_track or 1,
        "choices": choices(answer, first),
    }
    return [
        one.to_stored()
        | shared
        | {"view": render_view(one, player=player), "headline": headline(one)}
        for one in analyses
    ]


@router.post("/v1/relabel", include_in_schema=False)
def relabel(
    result: UploadFile,
    engine: TheEngine,
    participant: Annotated[str | None, Form()] = None,
    question: Annotated[str | None, Form()] = None,
    player: Annotated[Literal["audio", "video"] | None, Form()] = None,
) -> Response:
    """A result's view under other labels, or null if its answer must be analysed again."""
    analysis = parse_upload(_RESULT, result, "result")
    asked = [question_key(one) or "" for one in (question, analysis.question)]
    # Only BAH's questions can change a result, unless the model was trained on others.
    matters = any(key.startswith(BAH) for key in asked) or not all(
        key.startswith(BAH) for key in engine.model.config.questions
    )
    if question != analysis.question and matters:
        return json_response(None)
    with sent_back():
        analysis = replace(analysis, participant=participant, question=question)
        return json_response(render_view(analysis, player=player))


@contextmanager
def sent_back() -> Iterator[None]:
    """Around work on a result from a client, whose parts may no longer fit together."""
    try:
        yield
    except (LookupError, ValueError, TypeError, ArithmeticError) as error:
        raise InputError("a result is not as Demur gave it; analyse its answer again") from error


@router.post(
    "/v1/playable", response_class=StreamingResponse, responses=REFUSALS, dependencies=ONE_ANSWER
)
async def playable(form: TheForm, request: Request, engine: TheEngine) -> Response:
    """Send back the recording in `file`, in a form that browsers play."""
    async with engine.folder() as folder:
        answer = await engine.receive(form, folder)
        if (media := answer.media) is None:
            raise InputError("send a recording as the file")

        def convert() -> tuple[BinaryIO, str]:
            plan = plan_playback(media, answer.audio_track or 1)
            path = write_playable(media, folder / "playable", plan)
            return _unnamed(path), media_type(plan.suffix)

        return send_file(*await engine.on_recording(convert, request))


def _unnamed(path: Path) -> BinaryIO:
    """A copy that has no name on disk, and so cannot be left behind."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    with path.open("rb") as file:
        shutil.copyfileobj(file, copy)
    return copy


def send_file(file: BinaryIO, kind: str, name: str | None = None) -> Response:
    """Stream an open file from its start, and close it."""

    def blocks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(lambda: file.read(2**20), b"")

    headers = {"Content-Length": str(file.seek(0, os.SEEK_END))}
    if name:
        headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return StreamingResponse(blocks(), headers=headers, media_type=kind)
