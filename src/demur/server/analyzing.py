"""The routes that analyse an upload, and keep nothing."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from demur import __version__
from demur.errors import InputError
from demur.outputs.report.pages import render_view
from demur.outputs.report.playable import (
    Plan,
    media_type,
    plan_playback,
    write_playable,
)
from demur.records import ALL, Analysis, Answer
from demur.server.engine import TheEngine, json_response
from demur.server.uploads import Submission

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
    view: Annotated[bool, Query(description="Add `view`: the report's HTML for it.")] = False,
) -> Response:
    """Analyse one answer. The result is the object that `demur analyze --json` prints.

    With the speaker `all`, it is a list of them.
    """
    async with engine.folder() as folder:
        answer = await engine.receive(form, folder)
        analyses = await engine.analyze(answer, request)
        replies = [
            one.to_dict() | (await run_in_threadpool(_shown, answer, one) if view else {})
            for one in analyses
        ]
    status = {None: 200, "limit": 413}.get(analyses[0].cause, 422)
    several = status == 200 and (answer.speaker or "").strip().casefold() == ALL
    return json_response(replies if several else replies[0], status)


def playback(answer: Answer, analysis: Analysis) -> Plan | None:
    if answer.media is None or analysis.status == "error":
        return None
    try:
        return plan_playback(answer.media, analysis.audio_track or 1)
    except InputError:
        return None


def _shown(answer: Answer, analysis: Analysis) -> dict[str, Any]:
    """The page plays its own copy of the file, unless that must be converted first."""
    plan = playback(answer, analysis)
    return {
        "view": render_view(analysis, player=plan.player if plan else None),
        "convert_track": None if plan is None or plan.as_it_is else analysis.audio_track or 1,
    }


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
