"""Give results back as the folder that `demur analyze --out` writes. The client holds them."""

import tempfile
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, TypeAdapter

from demur.batch import analyze_answers
from demur.errors import InputError
from demur.inputs.files import MEDIA_SUFFIXES
from demur.inputs.sources import list_answers
from demur.outputs.folder import ResultsFolder
from demur.records import Analysis, Answer
from demur.server.analyzing import REFUSALS, send_file, sent_back
from demur.server.bundles import About, Bundle, unpack
from demur.server.engine import Engine, TheEngine
from demur.server.uploads import check_duration, parse_upload
from demur.storage import JOURNAL, OutputFolder

router = APIRouter(tags=["folders and tables"])


class Entry(BaseModel):
    """With neither a result nor a problem, it is a question that was left unanswered."""

    id: str
    participant: str | None = None
    question: str | None = None
    columns: dict[str, Any] = {}
    file: str | None = None
    result: Analysis | None = None
    problem: str | None = None


class ToExport(About):
    answers: Annotated[list[Entry], Field(min_length=1)]


_ABOUT = TypeAdapter(ToExport)


@router.post("/v1/export", response_class=StreamingResponse, responses=REFUSALS)
async def export(
    form: Annotated[Bundle, Form(media_type="multipart/form-data")],
    request: Request,
    engine: TheEngine,
) -> Response:
    """A zip of the tables, annotation files and report for results that you send back.

    Each of `answers` has an `id`, a `result` or a `problem`, and may name its recording as `file`.
    """
    async with engine.folder() as folder:
        archive = await engine.on_recording(partial(_export, form, engine, folder), request)
    return send_file(archive, "application/zip", "demur-results.zip")


def _export(form: Bundle, engine: Engine, folder: Path) -> BinaryIO:
    about = parse_upload(_ABOUT, form.about, "about")
    recordings = unpack(about.files, form.contents, folder / "files")
    for path in recordings.values():
        check_duration(path, engine.settings.max_seconds)
    answers = list_answers([_answer(entry, recordings) for entry in about.answers])
    given = [entry.result for entry in about.answers]
    without = [answer for answer, result in zip(answers, given, strict=True) if result is None]
    made = iter(list(analyze_answers(without, engine.model)) if without else ())
    results = (
        [_of(result, answer)] if result else next(made)
        for answer, result in zip(answers, given, strict=True)
    )
    written = OutputFolder(folder / "results", travels=True)
    with sent_back(), ResultsFolder(written, answers, engine.model.digest) as out:
        for _ in out.complete(results, _of):
            pass
    return _zipped(written.path)


def _answer(entry: Entry, recordings: dict[str, Path]) -> Answer:
    if entry.file is not None and entry.file not in recordings:
        raise InputError(f"{entry.file} is not among the files")
    return Answer(
        entry.id,
        media=recordings[entry.file] if entry.file and entry.result else None,
        participant=entry.participant,
        question=entry.question,
        columns=entry.columns,
        problem=entry.problem,
    )


def _of(result: Analysis, answer: Answer) -> Analysis:
    """The path that a result came with is never used: only a recording that was sent is read."""
    return replace(
        result,
        id=answer.id,
        media=str(answer.media) if answer.media else None,
        participant=answer.participant or result.participant,
        question=answer.question or result.question,
        columns=answer.columns or result.columns,
    )


def _zipped(folder: Path) -> BinaryIO:
    """Without the journal, which could resume only from the uploads, and they are gone."""
    archive = tempfile.TemporaryFile()  # noqa: SIM115
    with zipfile.ZipFile(archive, "w") as zipped:
        for path in sorted(folder.rglob("*")):
            if path.is_file() and not path.name.startswith(JOURNAL):
                packing = (
                    zipfile.ZIP_STORED if path.suffix in MEDIA_SUFFIXES else zipfile.ZIP_DEFLATED
                )
                zipped.write(path, path.relative_to(folder), packing)
    return archive
