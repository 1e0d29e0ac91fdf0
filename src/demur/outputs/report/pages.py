"""Fill the templates, and write the pages with what they need beside them."""

from __future__ import annotations

import base64
import hashlib
import logging
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from demur import __version__
from demur.course import is_interview
from demur.errors import InputError, NotOursError
from demur.outputs.annotations import annotation_files, is_timed
from demur.outputs.phrases import printable
from demur.outputs.report import index, view
from demur.records import Analysis
from demur.storage import OutputFolder

if TYPE_CHECKING:
    from demur.learning.evaluation import Evaluation

log = logging.getLogger(__name__)

HERE = Path(__file__).parent
ANSWERS, ASSETS, INDEX = "answers", "assets", "index.html"
EVALUATION_PAGE = "evaluation.html"
EVALUATION_FILES = ("curves.png", "predictions.csv", "evaluation.json")
# Pages opened from disk cannot import modules, so these are joined in this order.
SCRIPTS = ("dom.js", "lanes.js", "timeline.js", "dock.js", "view.js", "table.js", "page.js")
STYLES = ("base.css", "view.css", "print.css")
FILE_TITLES = {
    ".eaf": "ELAN",
    ".TextGrid": "Praat",
    ".vtt": "WebVTT transcript",
    ".moments.vtt": "WebVTT moments",
    ".labels.txt": "Audacity",
}
FIGURE_TITLES = {".course.svg": "Figure (SVG)", ".course.pdf": "Figure (PDF)"}
STEM_CHARACTERS = 48


def make_templates(*folders: Path) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, HERE / "templates"]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["clock"] = view.clock
    templates.globals.update(index=index, view=view, version=__version__)
    return templates


TEMPLATES = make_templates()


@cache
def assets() -> dict[str, str]:
    def joined(names: Iterable[str]) -> str:
        return "\n".join((HERE / ASSETS / name).read_text("utf-8") for name in names)

    return {
        "demur.js": f'(() => {{\n"use strict";\n{joined(SCRIPTS)}}})();\n',
        "demur.css": joined(STYLES),
    }


def slug(name: str) -> str:
    """A piece of a file name that is safe on every system."""
    plain = re.sub(r"[^a-z0-9_]+", "-", name.lower())
    return plain[-STEM_CHARACTERS:].strip("-") or "answer"


def file_stem(answer_id: str) -> str:
    """Readable, and different for ids that differ only in case or in punctuation."""
    digest = hashlib.sha256(answer_id.encode("utf-8", "surrogatepass")).hexdigest()
    return f"{slug(answer_id)}-{digest[:16]}"


def encoded(text: str) -> bytes:
    """File names can hold bytes that are not text."""
    return text.encode("utf-8", "replace")


def render_view(
    analysis: Analysis,
    *,
    player: str | None = None,
    media: str | None = None,
    files: Iterable[dict[str, str]] = (),
    figure: str | None = None,
    problem: str | None = None,
) -> str:
    """One answer, as the report, the notebook and the app all show it.

    `player` is "audio" or "video", `media` its address, and `problem` why there is none.
    `figure` is the address of an interview's course.
    """
    return TEMPLATES.get_template("view.html").render(
        analysis=analysis,
        timed=is_timed(analysis),
        player=player,
        media=media,
        files=list(files),
        figure=figure,
        problem=problem,
    )


def write_report(analysis: Analysis, folder: Path | OutputFolder) -> Path:
    """Write one answer's page, its playable recording and its annotation files."""
    out, stem = OutputFolder.at(folder), f"{ANSWERS}/{file_stem(analysis.id)}"
    playable, shown = _write_media(analysis, out, stem)
    files = []
    annotations = annotation_files(analysis, playable, travels=out.travels)
    contents = {suffix: encoded(text) for suffix, text in annotations.items()}
    if is_interview(analysis):
        from demur.outputs.course_figure import course_files

        contents |= course_files(analysis)
        if analysis.parts:  # a short exchange is seen whole on the timeline
            shown["figure"] = Path(f"{stem}.course.svg").name
    for suffix, content in contents.items():
        with _keeping_edits(out, stem + suffix):
            out.write(stem + suffix, content)
        files.append(
            {
                "title": (FILE_TITLES | FIGURE_TITLES)[suffix],
                "href": Path(stem + suffix).name,
                # From disk, a browser shows a linked file, and saves only what the page holds.
                "packed": base64.b64encode(zlib.compress(content)).decode(),
            }
        )
    body = render_view(analysis, files=files, **shown)
    with _keeping_edits(out, f"{stem}.html"):
        _write_page(out, f"{stem}.html", "answer.html", title=analysis.id, body=body)
    return out.path / f"{stem}.html"


def report_is_whole(analysis: Analysis, folder: Path) -> bool:
    """Whether every file of `write_report` is there."""
    stem = f"{folder / ANSWERS}/{file_stem(analysis.id)}"
    suffixes = [".html", *(FILE_TITLES if is_timed(analysis) else ())]
    suffixes += FIGURE_TITLES if is_interview(analysis) else ()
    if not all(os.path.exists(stem + suffix) for suffix in suffixes):
        return False
    if not _has_player(analysis):
        return True
    from demur.outputs.report.playable import SUFFIXES

    return any(os.path.exists(stem + suffix) for suffix in SUFFIXES)


@contextmanager
def _keeping_edits(out: OutputFolder, name: str) -> Iterator[None]:
    try:
        yield
    except NotOursError:
        log.warning("Keeping %s, which was edited; delete it to get a new one.", out.path / name)


def _has_player(analysis: Analysis) -> bool:
    return bool(analysis.media) and analysis.status != "error"


def _write_media(
    analysis: Analysis, out: OutputFolder, stem: str
) -> tuple[Path | None, dict[str, Any]]:
    if not _has_player(analysis):
        return None, {}
    from demur.outputs.report.playable import plan_playback, write_playable

    source = Path(analysis.media or "")
    try:
        plan = plan_playback(source, analysis.audio_track or 1)
        name = stem + plan.suffix
        with _keeping_edits(out, name), out.writing(name) as draft:
            write_playable(source, draft.with_suffix(""), plan)
    except InputError as error:
        log.warning("The page of %s has no player: %s", *map(printable, (analysis.id, str(error))))
        return None, {"problem": str(error)}
    return out.path / name, {"player": plan.player, "media": Path(name).name}


def write_index(
    analyses: Iterable[Analysis], folder: Path | OutputFolder, beside: Iterable[str] = ()
) -> Path:
    """Write index.html, which links to the pages of `write_report` and to the files `beside` it."""
    rows = [
        index.index_row(analysis) | {"href": f"{ANSWERS}/{file_stem(analysis.id)}.html"}
        for analysis in analyses
    ]
    files = [name for name in beside if name != INDEX]
    out = OutputFolder.at(folder)
    return _write_page(out, INDEX, "index.html", title="Answers", rows=rows, files=files)


def write_evaluation_page(report: Evaluation, folder: Path) -> Path:
    """Write evaluation.html, which shows the curves.png in the same folder."""
    from demur.outputs.conclusion import conclusion, terms
    from demur.outputs.evaluation import heading, sections

    return _write_page(
        OutputFolder(folder),
        EVALUATION_PAGE,
        "evaluation.html",
        title="Evaluation",
        heading=heading(report),
        conclusion=conclusion(report),
        terms=terms(report),
        warnings=report["warnings"],
        sections=sections(report),
        files=[name for name in EVALUATION_FILES if (folder / name).is_file()],
    )


def notebook_html(analysis: Analysis) -> str:
    """The view in a frame of its own. It holds no recording, since notebooks get shared."""
    template = TEMPLATES.get_template("notebook.html")
    html = template.render(analysis=analysis, body=render_view(analysis), assets=assets())
    return encoded(html).decode()


def _write_page(out: OutputFolder, name: str, template: str, **values: Any) -> Path:
    for asset, content in _asset_files().items():
        with _keeping_edits(out, asset):
            out.ensure(asset, content)
    root = "../" * name.count("/")
    out.write(name, encoded(TEMPLATES.get_template(template).render(root=root, **values)))
    return out.path / name


@cache
def _asset_files() -> dict[str, bytes]:
    return {f"{ASSETS}/{name}": encoded(text) for name, text in assets().items()}
