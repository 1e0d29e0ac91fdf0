"""Fill the templates, and write the pages with what they need beside them."""

from __future__ import annotations

import hashlib
import logging
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from demur import __version__
from demur.errors import InputError
from demur.outputs.annotations import annotation_files, is_timed
from demur.outputs.phrases import verdict
from demur.outputs.report import view
from demur.records import Analysis
from demur.storage import write_whole

if TYPE_CHECKING:
    from demur.learning.evaluation import Evaluation

log = logging.getLogger(__name__)

HERE = Path(__file__).parent
ANSWERS, ASSETS = "answers", "assets"
# Pages opened from disk cannot import modules, so these are joined in this order.
SCRIPTS = ("dom.js", "lanes.js", "timeline.js", "view.js", "table.js", "page.js")
STYLES = ("base.css", "view.css")
FILE_TITLES = {
    ".eaf": "ELAN",
    ".TextGrid": "Praat",
    ".vtt": "WebVTT transcript",
    ".moments.vtt": "WebVTT moments",
    ".labels.txt": "Audacity",
}
STEM_CHARACTERS = 48
EXCERPT_CHARACTERS = 110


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
    templates.globals.update(view=view, version=__version__)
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
    problem: str | None = None,
) -> str:
    """One answer, as the report, the notebook and the app all show it.

    `player` is "audio" or "video", `media` its address, and `problem` why there is none.
    """
    return TEMPLATES.get_template("view.html").render(
        analysis=analysis,
        timed=is_timed(analysis),
        player=player,
        media=media,
        files=list(files),
        problem=problem,
    )


def write_report(analysis: Analysis, folder: Path) -> Path:
    """Write one answer's page, its playable recording and its annotation files."""
    stem = folder / ANSWERS / file_stem(analysis.id)
    page = stem.with_name(f"{stem.name}.html")
    playable, shown = _write_media(analysis, stem)
    earlier = page.read_bytes() if page.is_file() else b""
    files = []
    for suffix, text in annotation_files(analysis, playable).items():
        path, content = stem.with_name(stem.name + suffix), encoded(text)
        # The page lists each file's digest, so a file that is not on it has been edited since.
        digest = _digest(content)
        if path.is_file() and _digest(path.read_bytes()).encode() not in earlier:
            log.warning("Keeping %s, which was edited; delete it to get a new one.", path)
        else:
            write_whole(path, content)
        files.append({"title": FILE_TITLES[suffix], "href": path.name, "digest": digest})
    body = render_view(analysis, files=files, **shown)
    return _write_page(page, folder, "answer.html", title=analysis.id, body=body)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _write_media(analysis: Analysis, stem: Path) -> tuple[Path | None, dict[str, Any]]:
    if not analysis.media or analysis.status == "error":
        return None, {}
    from demur.outputs.report.playable import plan_playback, write_playable

    try:
        plan = plan_playback(Path(analysis.media), analysis.audio_track or 1)
        playable = write_playable(Path(analysis.media), stem, plan)
    except InputError as error:
        return None, {"problem": str(error)}
    return playable, {"player": plan.player, "media": playable.name}


def write_index(analyses: Iterable[Analysis], folder: Path) -> Path:
    """Write index.html, which links to the pages that `write_report` writes."""
    rows = [
        {
            "id": analysis.id,
            "href": f"{ANSWERS}/{file_stem(analysis.id)}.html",
            "participant": analysis.participant or "",
            "question": analysis.question or "",
            "verdict": verdict(analysis),
            "probability": analysis.probability,
            "moments": len(analysis.moments),
            "duration": analysis.duration,
            "excerpt": (analysis.reason or analysis.transcript or "")[:EXCERPT_CHARACTERS],
        }
        for analysis in analyses
    ]
    return _write_page(folder / "index.html", folder, "index.html", title="Answers", rows=rows)


def write_evaluation_page(report: Evaluation, folder: Path) -> Path:
    """Write evaluation.html, which shows the curves.png in the same folder."""
    from demur.outputs.evaluation import heading, sections

    names = ("curves.png", "predictions.csv", "evaluation.json")
    return _write_page(
        folder / "evaluation.html",
        folder,
        "evaluation.html",
        title="Evaluation",
        heading=heading(report),
        warnings=report["warnings"],
        sections=sections(report),
        files=[name for name in names if (folder / name).is_file()],
    )


def notebook_html(analysis: Analysis) -> str:
    """The view in a frame of its own. It holds no recording, since notebooks get shared."""
    template = TEMPLATES.get_template("notebook.html")
    html = template.render(analysis=analysis, body=render_view(analysis), assets=assets())
    return encoded(html).decode()


def _write_page(page: Path, folder: Path, template: str, **values: Any) -> Path:
    for name, text in assets().items():
        path, content = folder / ASSETS / name, encoded(text)
        if not path.is_file() or path.read_bytes() != content:
            write_whole(path, content)
    root = "" if page.parent == folder else "../"
    write_whole(page, encoded(TEMPLATES.get_template(template).render(root=root, **values)))
    return page
