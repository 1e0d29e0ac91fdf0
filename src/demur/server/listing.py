"""List the answers in files that are still on the user's machine, as `demur analyze` would.

The folder is rebuilt from its names, with only the tables filled in, for the same code to read.
"""

import posixpath
import unicodedata
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response
from pydantic import TypeAdapter
from starlette.concurrency import run_in_threadpool

from demur.errors import ColumnError, InputError
from demur.inputs.files import KNOWN_SUFFIXES, MANIFEST_SUFFIXES
from demur.inputs.folders import read_folder
from demur.inputs.manifests import Layout, read_manifest
from demur.inputs.sources import list_answers
from demur.inputs.utterances import holds_utterances
from demur.records import Analysis, Answer
from demur.server.analyzing import REFUSALS
from demur.server.bundles import About, Bundle, unpack
from demur.server.engine import TheEngine, json_response
from demur.server.uploads import parse_upload

router = APIRouter(tags=["folders and tables"])


class ToList(About):
    table: str | None = None
    text_columns: tuple[str, ...] = ()
    id_column: str | None = None


_ABOUT = TypeAdapter(ToList)


@router.post("/v1/list", responses=REFUSALS)
async def list_files(
    form: Annotated[Bundle, Form(media_type="multipart/form-data")], engine: TheEngine
) -> Response:
    """The answers in a folder, each as fields for `/v1/analyze`. Only tables need their bytes.

    Name one of the files as `table` to list its rows instead, with `text_columns` and `id_column`
    if it is a survey.
    """

    def work(folder: Path) -> dict[str, Any]:
        about = parse_upload(_ABOUT, form.about, "about")
        upload = _Upload(folder, unpack(about.files, form.contents, folder / "files"))
        if about.table is None:
            return upload.as_a_folder()
        return upload.rows_of(about.table, Layout(about.text_columns, about.id_column))

    async with engine.folder() as folder:
        return json_response(await run_in_threadpool(work, folder))


class _Upload:
    def __init__(self, folder: Path, paths: dict[str, Path]) -> None:
        self._folder, self._paths = folder, paths
        self._names = {path: name for name, path in paths.items()}
        self._alike = {_folded(name): path for name, path in paths.items()}
        self._absent: dict[Path, str] = {}

    def as_a_folder(self) -> dict[str, Any]:
        """A file that was given by itself, and not in a folder, is as one named to the command."""
        top = self._folder / "files"
        root, *more = [*top.iterdir()] or [top]
        root = top if more or not root.is_dir() else root
        found = read_folder(root)
        answers, skipped, tables = [one for one in found if not one.problem], [], []
        for one in found.skipped:
            path = Path(one.name)
            name, suffix = self._names.get(path, path.name), path.suffix.lower()
            if suffix in MANIFEST_SUFFIXES and not holds_utterances(path):
                tables.append({"name": name, "named": path.parent == top or not answers})
            elif path.parent == top and suffix not in {*KNOWN_SUFFIXES, ".rttm"}:
                answers.append(Answer(name, media=path))
            else:
                skipped.append({"name": name, "reason": one.reason})
        # The ids were made from the names on this disk, which may have lost a character.
        listed = [self._fields(one) for one in answers]
        for fields in listed:
            name = fields.get("file") or fields["transcript"]
            fields["id"] = name if root == top else name.partition("/")[2]
        return {"answers": listed, "skipped": skipped, "tables": tables}

    def rows_of(self, table: str, layout: Layout) -> dict[str, Any]:
        if table not in self._paths:
            raise InputError(f"{table} is not among the files")

        def locate(cell: str) -> Path:
            """Only ever by the names that were sent: the disk is not asked about a cell."""
            name = posixpath.join(posixpath.dirname(table), cell.replace("\\", "/"))
            name = posixpath.normpath(name)
            if not (path := self._paths.get(name) or self._alike.get(_folded(name))):
                path = self._folder / "absent" / str(len(self._absent))
                self._absent[path] = cell
            return path

        try:
            rows = read_manifest(self._paths[table], layout, locate)
        except ColumnError as error:
            if not error.titles:
                raise InputError(f"{table} has no columns") from error
            return {"answers": [], "skipped": [], "titles": error.titles}
        return {"answers": [*map(self._fields, list_answers(rows))], "skipped": rows.skipped}

    def _fields(self, answer: Answer) -> dict[str, Any]:
        files = {"file": answer.media, "transcript": answer.transcript, "rttm": answer.rttm}
        problem = answer.problem
        if absent := [self._absent[path] for path in files.values() if path in self._absent]:
            problem = f"{absent[0]} did not come with the table; add the folder that holds both"
        plain = ("id", "text", "participant", "question", "language", "speaker", "speakers")
        fields = {
            **{name: getattr(answer, name) for name in plain},
            **{name: path and self._names.get(path) for name, path in files.items()},
            "track": answer.audio_track,
            "channel": answer.audio_channel,
            "columns": Analysis("", "ok", columns=answer.columns).to_dict()["columns"] or None,
            "problem": problem,
        }
        return {name: value for name, value in fields.items() if value is not None}


def _folded(name: str) -> str:
    """As macOS and Windows match the name in a cell."""
    return unicodedata.normalize("NFC", name).casefold()
