"""A transcript laid out as a table, with one utterance a row."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from demur.errors import InputError
from demur.inputs.clock import seconds_of
from demur.inputs.documents import check_unpacked_size
from demur.inputs.files import MANIFEST_SUFFIXES, has_file_suffix, parsing, read_text
from demur.inputs.grids import cell_text, readings, sheets
from demur.inputs.speaker_labels import is_role
from demur.inputs.stamps import in_seconds, times_in, with_bounds
from demur.inputs.turns import Turn

MAX_TABLE_MEGABYTES = 20
MAX_CELLS = 2_000_000
MOST_COLUMNS = 200
HEADER_SEARCH_ROWS = 20
ROWS_SAMPLED = 200

_UNIT = r"(?: ?time)?(?: (?:s|ms|secs?|seconds|msec))?"
# Each kind of column by its titles, the surest first.
_TITLES = {
    "text": (
        r"(?:utterance |spoken )?text|utterance|transcript(?:ion)?",
        r"content|dialog(?:ue)?|speech|words?|sentence|message|statement|value|line",
    ),
    "speaker": (r"speakers?(?: ?(?:name|label|id))?|interlocutor|talker", r"who|role|name|person"),
    "start": (rf"(?:start|begin|onset){_UNIT}", r"time ?(?:stamp|code|span)?|from|in|tmin"),
    "end": (rf"(?:end|stop|offset){_UNIT}", r"to|out|tmax"),
    "interview": (
        r"(?:interview|transcript|conversation|dialogue|session|file) ?(?:id|name|no)",
        r"interview|conversation|session|file",
    ),
}
_MANIFEST_TITLES = frozenset({"media", "label", "split", "question", "segments"})

Cells = Sequence[str]


class _Header:
    def __init__(self, cells: Cells) -> None:
        self.titles = [re.sub(r"[\W_]+", " ", cell[:100].casefold()).strip() for cell in cells]
        self.columns: dict[str, int] = {}
        for kind, patterns in _TITLES.items():
            found = (at for p in patterns for at, t in enumerate(self.titles) if re.fullmatch(p, t))
            if (at := next(found, None)) is not None:
                self.columns[kind] = at

    @property
    def of_utterances(self) -> bool:
        return "text" in self.columns and not self.columns.keys().isdisjoint({"speaker", "start"})

    def cell(self, cells: Cells, kind: str) -> str:
        at = self.columns.get(kind, len(cells))
        return cells[at].strip() if at < len(cells) else ""


def holds_utterances(path: Path) -> bool:
    """Whether a table is one transcript, and not a manifest or a survey with an answer a row."""
    if path.suffix.lower() not in MANIFEST_SUFFIXES:
        return False
    with suppress(InputError, OSError):
        if path.stat().st_size <= MAX_TABLE_MEGABYTES * 10**6 and (table := _table(path)):
            return _is_talk(table[0], list(islice(table[1], ROWS_SAMPLED)))
    return False


def _is_talk(header: _Header, rows: list[Cells]) -> bool:
    said = [(header.cell(row, "speaker"), header.cell(row, "text")) for row in rows]
    # In a manifest, the speaker is someone to pick from the row's own dialogue or file.
    picks = any(has_file_suffix(text) or _labels(name, text) for name, text in said)
    if picks or not said or not _MANIFEST_TITLES.isdisjoint(header.titles):
        return False
    names = {name for name, _ in said if name}
    timed = {"start", "end"} <= header.columns.keys() or (
        "start" in header.columns and all(_is_clock(header.cell(row, "start")) for row in rows)
    )
    if "speaker" not in header.columns:
        return timed and len(header.titles) == len(header.columns)
    title = header.titles[header.columns["speaker"]]
    if title == "speaker":
        return len(names) > 1 or timed
    if re.fullmatch(_TITLES["speaker"][0], title):
        return timed or 1 < len(names) < len(said)
    takes_turns = 1 < len(names) <= len(said) / 2 and "id" not in header.titles
    return takes_turns and (timed or all(map(is_role, names)))


def _labels(name: str, text: str) -> bool:
    label = rf"^[^:.?!\n]{{0,40}}\b{re.escape(name)}\b[^:.?!\n]{{0,40}}:"
    return bool(name and re.search(label, text, re.IGNORECASE | re.MULTILINE))


def _is_clock(cell: str) -> bool:
    return bool(re.fullmatch(r"[\d:.,\[\] -]*", cell)) and cell.count("-") < 2


def table_turns(path: Path) -> list[Turn]:
    table = _table(path)
    if table is None:
        raise InputError(
            f"{path.name} needs a column named text, and one named speaker or start, "
            "to be read as a transcript"
        )
    return _turns(*table)


def turns_in_columns(lines: Sequence[str]) -> list[Turn] | None:
    """Of a document that holds such a table, with tabs or bars between its cells."""
    rows = (line.strip("| ").split("|") if "\t" not in line else line.split("\t") for line in lines)
    header = _find_header(rows)
    if header is None:
        return None
    # A line with no cells is another paragraph of the words above it.
    before = [""] * header.columns["text"]
    return _turns(header, (row if len(row) > 1 else [*before, *row] for row in rows))


def _find_header(rows: Iterator[Cells]) -> _Header | None:
    headers = (_Header(row) for row in islice(rows, HEADER_SEARCH_ROWS) if len(row) <= MOST_COLUMNS)
    return next((header for header in headers if header.of_utterances), None)


def _table(path: Path) -> tuple[_Header, Iterator[Cells]] | None:
    for rows in _readings(path):
        with suppress(InputError):  # as with the wrong separator
            if header := _find_header(rows):
                return header, rows
    return None


def _readings(path: Path) -> Iterator[Iterator[Cells]]:
    suffix = path.suffix.lower()
    if suffix in {".jsonl", ".ndjson"}:
        yield _json_rows(path)
        return
    if suffix == ".xlsx":
        with parsing(path):
            check_unpacked_size(path)
    for grid in sheets(path, MAX_CELLS) if suffix == ".xlsx" else readings(path):
        yield ([cell_text(cell) for cell in cells] for _, cells in grid.lines)


def _json_rows(path: Path) -> Iterator[Cells]:
    titles: list[str] = []
    with parsing(path):
        for row in map(json.loads, filter(str.strip, read_text(path).split("\n"))):
            if not titles:
                yield (titles := list(row.keys()))
            yield [cell_text(row.get(title)) for title in titles]


def _turns(header: _Header, rows: Iterable[Cells]) -> list[Turn]:
    turns: list[Turn] = []
    interviews, speaker = set(), None
    for row in rows:
        text = header.cell(row, "text")
        if any(cell.strip() for cell in row[len(header.titles) :]):
            raise InputError(
                f'the row with "{text[:40]}" has more cells than the header; '
                "put quotes around text with separators"
            )
        if not text.strip("-") or text.casefold() == header.titles[header.columns["text"]]:
            continue
        speaker = header.cell(row, "speaker").rstrip(":") or speaker
        start, end = _times(header.cell(row, "start"))
        turns.append(Turn(text, start, _times(header.cell(row, "end"))[0] or end, speaker))
        interviews.add(header.cell(row, "interview"))
    if len(interviews - {""}) > 1:
        title = header.titles[header.columns["interview"]]
        raise InputError(
            f'the table holds {len(interviews - {""})} interviews, by its column "{title}"; '
            "save each as a file of its own"
        )
    if all(turn.start is not None and turn.end is not None for turn in turns):
        turns.sort(key=lambda turn: turn.start or 0)
    return with_bounds(in_seconds(turns))


def _times(cell: str) -> tuple[float | None, float | None]:
    if ":" in cell:
        return times_in(cell)
    with suppress(ValueError):
        return seconds_of(cell.removesuffix("s")), None
    return None, None
