"""Recognise the results that Demur 0.1 and 0.2 wrote, which kept no ledger of their files."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from demur.outputs.report.pages import ANSWERS, INDEX, file_stem
from demur.outputs.tables import FILES
from demur.records import Analysis, Table
from demur.storage import OutputFolder, content_digest
from demur.tidy import COLUMNS, answer_row, item_rows

# Columns have since been added, each at the end.
_WIDTHS: dict[Table, int] = {"answers": 16, "moments": 5, "cues": 6, "parts": 9}
_FOOTER = re.compile(rb"Demur 0\.[12]\.0 is a research aid[^<]*</footer>\s*</body>\s*</html>\s*$")
_ASSET_DIGESTS = {"cbc305c5afe1cf44", "5372665f5e45e5f3"}
_DRAFT = re.compile(r"\.[0-9a-f]{32}\.\w+")


def adopt_results(out: OutputFolder, analyses: Iterable[Analysis]) -> None:
    """A table is unchanged if it holds what the journal does."""
    expected = {table: Counter([COLUMNS[table][:width]]) for table, width in _WIDTHS.items()}
    for analysis in analyses:
        for table, width in _WIDTHS.items():
            own = table == "answers"
            rows = [list(answer_row(analysis).values())] if own else item_rows(analysis, table)
            expected[table].update(tuple(map(_as_written, row[:width])) for row in rows)
        _adopt_report(out, f"{ANSWERS}/{file_stem(analysis.id)}")
    csv.field_size_limit(2**31 - 1)
    for table, rows_written in expected.items():
        path = out.path / FILES[table]
        with suppress(OSError, ValueError), path.open(encoding="utf-8", newline="") as file:
            if Counter(tuple(map(_as_written, row)) for row in csv.reader(file)) == rows_written:
                out.adopt(FILES[table])
    _adopt_page(out, INDEX)
    for asset in out.path.glob("assets/demur.*"):
        if content_digest(asset)[:16] in _ASSET_DIGESTS:
            out.adopt(f"assets/{asset.name}")
    for draft in (out.path / ANSWERS).glob(".*"):
        if _DRAFT.fullmatch(draft.name):
            draft.unlink()


def _as_written(value: object) -> str:
    text = "" if value is None else str(value)
    return text.encode("utf-8", "replace").decode().lstrip("'")


def _adopt_page(out: OutputFolder, name: str) -> str:
    """Gives the page, if it is one of Demur's."""
    path = out.path / name
    if not path.is_file() or not _FOOTER.search(page := path.read_bytes()):
        return ""
    out.adopt(name)
    return page.decode("utf-8", "replace")


def _adopt_report(out: OutputFolder, stem: str) -> None:
    """A page names its recording, and has the digest of each annotation file."""
    page = _adopt_page(out, f"{stem}.html")
    for suffix in set(re.findall(rf'"{re.escape(Path(stem).name)}(\.[\w.]+)"', page)):
        path = out.path / (stem + suffix)
        annotation = suffix.endswith((".eaf", ".TextGrid", ".vtt", ".txt"))
        if path.is_file() and (not annotation or content_digest(path)[:16] in page):
            out.adopt(stem + suffix)
