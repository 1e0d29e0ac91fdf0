"""Turn a table with one answer a row into answers."""

from dataclasses import replace
from pathlib import Path

from demur.errors import InputError
from demur.inputs.tables import PROBLEM, Row, read_table
from demur.records import Answer

CONTENT_COLUMNS = ("media", "transcript", "text")
COLUMNS = (
    *CONTENT_COLUMNS,
    *("id", "participant", "question", "label", "split", "speaker", "track", "channel", "segments"),
    "language",
)
# How R, pandas and Excel write an empty cell.
MISSING = frozenset({"na", "n/a", "#n/a", "nan", "null", "<na>"})
LABELS = dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y"), 1) | dict.fromkeys(
    ("0", "0.0", "0,0", "false", "no", "n"), 0
)
SPLITS = {"training": "train", "valid": "val", "validation": "val", "dev": "val", "testing": "test"}


def read_manifest(path: Path) -> list[Answer]:
    """A row that cannot be read becomes an answer with a `problem`, so the rest go on."""
    answers = []
    for number, cells in read_table(path, COLUMNS, CONTENT_COLUMNS):
        row = {name: cell for name, cell in cells.items() if cell.casefold() not in MISSING}
        name = row.get("id") or row.get("media") or row.get("transcript") or f"row {number}"
        try:
            answers.append(replace(_answer(name, row, path.parent), manifest=path))
        except InputError as error:
            answers.append(Answer(name, problem=f"{path.name}, row {number}: {error}"))
    if not answers:
        raise InputError(f"{path.name} has a header but no rows")
    return answers


def split_name(name: str) -> str:
    return SPLITS.get(name.casefold(), name.casefold())


def _answer(name: str, row: Row, folder: Path) -> Answer:
    if PROBLEM in row:
        raise InputError(row[PROBLEM])
    if not any(column in row for column in CONTENT_COLUMNS):
        raise InputError("has no media, transcript or text")
    if "label" in row and row["label"].casefold() not in LABELS:
        raise InputError(f'the label is "{row["label"]}"; use 1 for A/H and 0 for none')
    transcript, text = row.get("transcript"), row.get("text")
    if transcript and " " in transcript and not Path(transcript).suffix[1:].isalnum():
        # Words where a file name belongs: "transcript" is a natural title for those too.
        transcript, text = None, text or transcript
    return Answer(
        name,
        media=_path(row.get("media"), folder),
        transcript=_path(transcript, folder),
        text=text,
        speaker=row.get("speaker"),
        question=row.get("question"),
        language=row.get("language"),
        participant=row.get("participant"),
        label=LABELS[row["label"].casefold()] if "label" in row else None,
        split=split_name(row["split"]) if "split" in row else None,
        audio_track=_number(row, "track"),
        audio_channel=_number(row, "channel"),
        coding=_path(row.get("segments"), folder),
        metadata={column: cell for column, cell in row.items() if column not in COLUMNS},
    )


def _path(cell: str | None, folder: Path) -> Path | None:
    return folder / Path(cell.replace("\\", "/")).expanduser() if cell else None


def _number(row: Row, column: str) -> int | None:
    cell = row.get(column, "").removesuffix(".0")
    if cell and not cell.isdecimal():
        raise InputError(f'the {column} is "{cell}"; use a number, counted from 1')
    return int(cell) if cell else None
