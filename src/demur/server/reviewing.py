"""The routes of review. Plain functions, which FastAPI runs away from the event loop."""

import tempfile
import textwrap
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import StringConstraints
from starlette.concurrency import run_in_threadpool

from demur.errors import InputError, LimitError
from demur.outputs.report.pages import render_view
from demur.outputs.report.playable import media_type
from demur.outputs.report.view import place
from demur.server import corrections
from demur.server.analyzing import ONE_ANSWER, REFUSALS, TheForm, playback, send_file
from demur.server.engine import TheEngine
from demur.server.store import Coding, Mark, NotSavedError, Store

router = APIRouter(prefix="/v1/review", tags=["review"])


async def _store(engine: TheEngine) -> Store:
    return Store(engine.settings.store)


TheStore = Annotated[Store, Depends(_store)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
AnyCoder = Annotated[Name | None, Query(description="A coder's name.")]


@router.post("/answers", status_code=201, responses=REFUSALS, dependencies=ONE_ANSWER)
async def save(form: TheForm, request: Request, engine: TheEngine, store: TheStore) -> Any:
    """Analyse one answer and keep it for review. No other route keeps an upload."""
    async with engine.folder() as folder:
        answer = await engine.receive(form, folder)
        analysis, *more = await engine.analyze(answer, request)
        if more:
            raise InputError("an answer for review is one speaker's; name them in place of all")
        if analysis.status == "error":
            raise (LimitError if analysis.cause == "limit" else InputError)(analysis.reason)

        if analysis.id == "text":  # a queue of answers all named so would be no use
            analysis = replace(
                analysis,
                id=textwrap.shorten(analysis.transcript or "text", 48, placeholder="\u2026"),
            )

        def keep() -> str:
            return store.add(answer, analysis, playback(answer, analysis))

        key = (
            await engine.on_recording(keep, request)
            if answer.media
            else await run_in_threadpool(keep)
        )
    return {"key": key}


@router.get("/answers")
def queue(store: TheStore, coder: AnyCoder = None) -> list[dict[str, Any]]:
    """The saved answers, least certain first, each with the label that `coder` gave it."""
    codings = store.codings()
    return [
        {
            "key": saved.key,
            "id": saved.name,
            "participant": saved.participant,
            "probability": saved.probability,
            "coded": codings.get(saved.key, {}).get(coder or "", Coding()).label,
        }
        for saved in store.answers()
    ]


@router.get("/answers/{key}")
def show(key: str, store: TheStore, coder: AnyCoder = None) -> dict[str, Any]:
    """A saved answer's result, its `view`, and `coder`'s coding or else the model's moments."""
    saved, analysis = store.answer(key), store.analysis(key)
    spans = (place(moment, saved.timed) for moment in analysis.moments)
    marks = [Mark(start=at[0], end=at[1], state="open") for at in spans if at and at[0] < at[1]]
    coding = store.codings(key).get(key, {}).get(coder or "", Coding(marks=marks))
    media = f"{router.prefix}/answers/{key}/media"
    view = render_view(analysis, player=saved.player, media=media)
    return analysis.to_dict() | {"key": key, "coding": coding, "view": view}


@router.get("/answers/{key}/media", response_class=FileResponse)
def media(key: str, store: TheStore) -> Response:
    """The recording, in a form that browsers play."""
    playable = store.answer(key).playable
    if playable is None or not (path := store.folder / playable).is_file():
        raise NotSavedError("this answer has no recording")
    return FileResponse(path, media_type=media_type(path.suffix))


@router.put("/answers/{key}/coding")
def code(
    key: str,
    coder: Annotated[Name, Query(description="The coder's name.")],
    coding: Coding,
    store: TheStore,
) -> Coding:
    """Replace a coder's label and moments. They are on disk when this answers."""
    store.code(key, coder, coding)
    return coding


@router.delete("/answers/{key}", status_code=204)
def delete(key: str, store: TheStore) -> None:
    """Delete one answer, with its files and every coder's corrections."""
    store.delete(key)


@router.delete("/answers", status_code=204)
def delete_all(store: TheStore) -> None:
    """Delete everything that was saved."""
    store.delete(None)


@router.get("/agreement")
def agreement(store: TheStore) -> list[dict[str, Any]]:
    """Cohen's kappa on labels, between coders and with the model (where `second` is null)."""
    return corrections.agreement(store)


@router.get("/export", response_class=StreamingResponse)
def export(store: TheStore, coder: AnyCoder = None) -> Response:
    """A zip with a manifest for `demur train`: `coder`'s labels, or else the majority's."""
    files = corrections.data_set(store, coder)
    archive = tempfile.TemporaryFile()  # noqa: SIM115
    corrections.write_zip(files, archive)
    return send_file(archive, "application/zip", "demur-corrections.zip")
