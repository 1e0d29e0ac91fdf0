"""The headers of more than one row that survey tools write."""

import re
from collections.abc import Sequence

_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")
# Qualtrics repeats these under their codes, in the row that has the questions' wording.
_QUALTRICS_FIELDS = frozenset({"startdate", "enddate", "recordeddate", "responseid"})
# What SurveyMonkey writes under a question that has only one column.
_ONLY_COLUMN = frozenset({"response", "openendedresponse"})

Cells = Sequence[str]


def whole_header(first: Cells, below: Sequence[Cells]) -> tuple[list[str], int]:
    """The titles of a header that starts at `first`, and how many rows `below` belong to it."""
    titles = [" ".join(cell.split()) for cell in first]
    for count, cells in enumerate(below[:2], 1):
        if any(_IMPORT_ID.match(cell) for cell in cells):
            return titles, count
    if not below:
        return titles, 0
    pairs = [(_bare(title), _bare(cell)) for title, cell in zip(titles, below[0], strict=False)]
    if any(cell in _QUALTRICS_FIELDS and title in {cell, "v1"} for title, cell in pairs):
        return titles, 1
    kinds = {cell for _, cell in pairs}
    exported = {("respondentid", ""), ("collectorid", "")} <= set(pairs)
    if exported or (pairs and not pairs[0][1] and "openendedresponse" in kinds):
        return _with_subtitles(titles, below[0]), 1
    return titles, 0


def _bare(cell: str) -> str:
    return re.sub(r"[\W_]+", "", cell[:100].casefold())


def _with_subtitles(titles: Cells, subtitles: Cells) -> list[str]:
    """SurveyMonkey names a question once, and each of its columns in the row below."""
    joined, question = [], ""
    for index in range(max(len(titles), len(subtitles))):
        title, subtitle = ("".join(row[index : index + 1]).strip() for row in (titles, subtitles))
        question = title or question
        alone = not subtitle or (title and _bare(subtitle) in _ONLY_COLUMN)
        joined.append(title if alone else f"{question} - {subtitle}")
    return joined
