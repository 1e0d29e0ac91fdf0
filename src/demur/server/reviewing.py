"""The routes of review. Plain functions, which FastAPI runs away from the event loop."""

import tempfile
import textwrap
from dataclasses import replace
from operator import attrgetter
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import Field, StringConstraints
from starlette.concurrency import run_in_threadpool

from demur.errors import InputError, LimitError
from demur.outputs.report.pages import render_view
from demur.outputs.report.playable import media_type
from demur.outputs.report.view import place
from demur.records import Analysis
from demur.server import corrections
from demur.server.agreement import agreement
from demur.server.analyzing import ONE_ANSWER, REFUSALS, TheForm, send_file
from demur.server.codings import Coded, Coder, Coding, ConflictError, Mark
from demur.server.database import NotSavedError
from demur.server.engine import TheEngine
from demur.server.intake import keep_upload
from demur.server.store import Store

router = APIRouter(prefix="/v1/review", tags=["review"])


async def _store(engine: TheEngine) -> Store:
    return Store(engine.settings.store)


TheStore = Annotated[Store, Depends(_store)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
TheCoder = Annotated[Name, Query(description="The coder's name.")]
AnyCoder = Annotated[Name | None, Query(description="A coder's name.")]


@router.post("/answers", status_code=201, responses=REFUSALS, dependencies=ONE_ANSWER)
async def save(form: TheForm, request: Request, engine: TheEngine, store: TheStore) -> Any:
    """Analyse one answer and keep it for review. No other route keeps an upload.

    A file that is there already keeps its key and its codings.
    """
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
            return keep_upload(store, answer, analysis, engine.model)

        key = (
            await engine.on_recording(keep, request)
            if answer.media
            else await run_in_threadpool(keep)
        )
    return {"key": key}


@router.get("/coders")
def coders(store: TheStore) -> list[Coder]:
    """Everyone who has coded, and whether they code blind."""
    return store.codings.coders()


@router.put("/coders")
def enrol(
    coder: TheCoder,
    store: TheStore,
    blind: Annotated[bool | None, Query(description="Hide the model from this coder.")] = None,
) -> Coder:
    """Start coding. Names match in any letter case, and the reply has the spelling in use."""
    return store.codings.enrol(coder, blind)


@router.get("/answers")
def queue(store: TheStore, coder: AnyCoder = None) -> list[dict[str, Any]]:
    """The saved answers, each with `coder`'s label: least certain first or, if blind, at random."""
    who, codings, answers = store.codings.coder(coder), store.codings.by_answer(), store.answers()
    if who.blind:
        # Keys are random, and the same for everyone, so coders who stop early still overlap.
        answers.sort(key=attrgetter("key"))
    own = [codings.get(saved.key, {}).get(who.name, Coded(Coding())) for saved in answers]
    return [
        {
            "key": saved.key,
            "id": saved.name,
            "participant": saved.participant,
            "probability": None if who.blind else saved.probability,
            "coded": coded.label,
            "outdated": coded.made_on is not None,
        }
        for saved, coded in zip(answers, own, strict=True)
    ]


def _without_the_model(analysis: Analysis) -> Analysis:
    """Only what is listed gets through, so a field added later is hidden too."""
    shown = (
        *("duration", "language", "transcript", "words", "participant", "question", "contours"),
        *("transcript_source", "speaker", "speakers", "unusable", "audio_track"),
    )
    return Analysis(
        *(analysis.id, "abstained", "hidden while you code blind"),
        turns=tuple(replace(turn, probability=None) for turn in analysis.turns),
        **{name: getattr(analysis, name) for name in shown},
    )


@router.get("/answers/{key}")
def show(key: str, store: TheStore, coder: AnyCoder = None) -> dict[str, Any]:
    """A saved answer's result, its `view`, and `coder`'s coding or else the model's moments.

    If the answer has changed since that coding, `made_on` has its words at the time.
    """
    who, saved, analysis = store.codings.coder(coder), store.answer(key), store.analysis(key)
    if who.blind:
        analysis = _without_the_model(analysis)
    spans = (place(moment, saved.timed) for moment in analysis.moments)
    marks = [Mark(start=at[0], end=at[1], state="open") for at in spans if at and at[0] < at[1]]
    coded = store.codings.by_answer(key).get(key, {}).get(who.name, Coded(Coding(marks=marks)))
    if saved.playable and not (store.folder / saved.playable).is_file():
        lost = f"{saved.playable} has gone. If the study has moved, serve it from its new place."
        view = render_view(analysis, problem=lost)
    else:
        media = f"{router.prefix}/answers/{key}/media"
        view = render_view(analysis, player=saved.player, media=media)
    own = {"coding": coded.coding.within(saved.extent), "made_on": coded.made_on}
    return (
        analysis.to_dict()
        | own
        | {"key": key, "edition": saved.edition, "blind": who.blind, "view": view}
    )


@router.get("/answers/{key}/media", response_class=FileResponse)
def media(key: str, store: TheStore) -> Response:
    """The recording, in a form that browsers play."""
    playable = store.answer(key).playable
    if playable is None or not (path := store.folder / playable).is_file():
        raise NotSavedError("this answer has no recording")
    return FileResponse(path, media_type=media_type(path.suffix))


class Change(Coding):
    seen: Coding | None = Field(default=None, description="The coding that this one replaces.")
    edition: int | None = Field(default=None, description="The answer's, as it was shown.")


@router.put(
    "/answers/{key}/coding",
    responses={409: {"description": "`seen` or `edition` is out of date; nothing was saved."}},
)
def code(key: str, coder: TheCoder, change: Change, store: TheStore) -> Coding:
    """Replace a coder's label and moments. They are on disk when this answers."""
    coding = Coding(label=change.label, marks=change.marks)
    try:
        store.codings.save(key, coder, coding, change.seen, change.edition)
    except ConflictError as error:
        raise HTTPException(409, str(error)) from error
    return coding


@router.delete("/answers/{key}", status_code=204)
def delete(key: str, store: TheStore) -> None:
    """Delete one answer, with its files and every coder's corrections. It stays deleted."""
    store.delete(key)


@router.delete("/answers", status_code=204)
def delete_all(store: TheStore) -> None:
    """Delete everything that was saved."""
    store.delete(None)


@router.get("/agreement")
def agreement_so_far(
    store: TheStore,
    coder: Annotated[Name | None, Query(description="Only theirs, with the model.")] = None,
    blind: Annotated[bool, Query(description="Only over labels given blind.")] = False,
) -> list[dict[str, Any]]:
    """Cohen's kappa on labels, between coders and with the model (where `second` is null)."""
    rows = agreement(store, blind=blind)
    if coder is None:
        return rows
    who = store.codings.coder(coder)
    return [
        row for row in rows if (row["first"], row["second"]) == (who.name, None) and not who.blind
    ]


@router.post("/agreement")
def reveal_agreement(coder: TheCoder, store: TheStore) -> dict[str, list[dict[str, Any]]]:
    """Show it to a coder, over `all` labels and `blind` ones. Their labels count as they stand."""
    store.codings.fix_for_agreement(coder)
    hidden = store.codings.coder(coder).blind
    return {
        name: [row for row in agreement(store, blind=blind) if row["second"] or not hidden]
        for name, blind in (("all", False), ("blind", True))
    }


@router.get("/export", response_class=StreamingResponse)
def export(store: TheStore, coder: AnyCoder = None) -> Response:
    """A zip with a manifest for `demur train`: `coder`'s labels, or else the majority's."""
    files = corrections.data_set(store, coder)
    archive = tempfile.TemporaryFile()  # noqa: SIM115
    corrections.write_zip(files, archive)
    return send_file(archive, "application/zip", "demur-corrections.zip")
