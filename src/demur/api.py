"""Analysing from Python. The command line is a thin layer over the same parts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Protocol, TypedDict, Unpack, overload

from demur.batch import Batch
from demur.compute.cluster import on_cluster
from demur.errors import InputError
from demur.inputs.manifests import Layout
from demur.inputs.objects import Unpacker, as_path, expect, is_list, typed_answers
from demur.inputs.sources import Input, gather, is_collection
from demur.models.base import Model
from demur.models.pipeline import with_settings
from demur.models.store import DATA, load_model
from demur.outputs.groups import FILES as GROUP_FILES
from demur.outputs.groups import Comparison, find_columns
from demur.progress import progress
from demur.records import ALL, NOTEBOOK_VIEWS, Analysis, Answer, Results
from demur.signals.pretrained.hub import fetch, whisper_folder
from demur.storage import OutputFolder

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from pandas import DataFrame

SAMPLE = DATA / "synthetic-sample.flac"


class Frame(Protocol):
    """A pandas DataFrame, for type checkers that have no stubs for pandas."""

    def itertuples(self) -> Any: ...


PathName = str | PathLike[str]
type Recording = bytes | bytearray | memoryview | tuple[ArrayLike, float]
type Source = PathName | Answer | Recording | IO[bytes] | IO[str] | Frame
Names = str | Sequence[str]


class Options(TypedDict, total=False):
    transcript: PathName | None
    speaker: str | int | None
    speakers: int | None
    rttm: PathName | None
    question: str | int | None
    language: str | None
    track: int | None
    channel: int | None
    id_column: str | None
    by: Names
    model: PathName | Model
    out: PathName | None
    scheduler: str | None


def _draw(analysis: Analysis) -> str:
    from demur.outputs.report import notebook_html

    return notebook_html(analysis)


NOTEBOOK_VIEWS.append(_draw)


def load(model: PathName | Model = "default", *, allow_code: Names = (), **settings: Any) -> Model:
    """Open the bundled model, or a folder that `train` wrote.

    `settings` are recipe keys that need no retraining, such as `transcriber` or `reasoner`.
    `allow_code` names the modules that a model with its own features or network may import.
    """
    expect("model", model, (str, PathLike, Model), "a name, a folder or what load() gives")
    if not isinstance(model, Model):
        name = model if isinstance(model, str) else Path(model or "default")
        model = load_model(name, _names("allow_code", allow_code))
    return with_settings(model, settings)


@overload
def analyze(  # type: ignore[overload-overlap]
    source: Answer | Recording | None = None, *, text: str | None = None, **options: Unpack[Options]
) -> Analysis: ...
@overload
def analyze(source: PathName | IO[bytes], *, text: str, **options: Unpack[Options]) -> Analysis: ...
@overload
def analyze(
    source: Source | Iterable[Source], *, text_column: Names, **options: Unpack[Options]
) -> Results: ...
@overload
def analyze(  # type: ignore[overload-overlap]
    source: PathName | IO[bytes] | IO[str], **options: Unpack[Options]
) -> Analysis | Results: ...
@overload
def analyze(source: Frame | Iterable[Source | None], **options: Unpack[Options]) -> Results: ...
@overload
def analyze(*, text: Iterable[str | None], **options: Unpack[Options]) -> Results: ...
def analyze(
    source: Any = None,
    *,
    text: Any = None,
    transcript: PathName | None = None,
    speaker: str | int | None = None,
    speakers: int | None = None,
    rttm: PathName | None = None,
    question: str | int | None = None,
    language: str | None = None,
    track: int | None = None,
    channel: int | None = None,
    text_column: Names = (),
    id_column: str | None = None,
    by: Names = (),
    model: PathName | Model = "default",
    out: PathName | None = None,
    scheduler: str | None = None,
) -> Analysis | Results:
    """Analyse a recording, transcript or `text`, and return its `Analysis`.

    A folder, a table, a list or `speaker="all"` gives `Results`. An input that cannot be read
    gives a result with the status "error"; only a wrong call or a missing model raises.
    """
    for name, word in {"language": language, "id_column": id_column}.items():
        expect(name, word, str, "a string")
    for name, number in {"track": track, "channel": channel, "speakers": speakers}.items():
        expect(name, number, Integral, "a whole number")
    expect("speaker", speaker, (str, Integral), "a name, a number, participant or all")
    expect("question", question, (str, Integral), "a string")
    layout, groups = Layout(_names("text_column", text_column), id_column), _names("by", by)
    if groups and not out:
        raise InputError("by= writes its comparison in out=; demur.compare gives a DataFrame")
    many = is_list(source) or is_list(text)
    with Unpacker(tables=bool(layout.text_columns)) as unpacker:
        inputs: list[Input]
        if source is None and many:
            inputs, text = list(typed_answers(text)), None
        else:
            expect("text", text, str, "a string or, without a source, a list of strings")
            inputs = [] if source is None else unpacker.unpack(source)
        if many and not inputs:
            return Results()
        answers = gather(
            inputs,
            text=text,
            transcript=as_path("transcript", transcript),
            layout=layout,
            speaker=None if speaker is None else str(speaker),
            speakers=speakers,
            rttm=as_path("rttm", rttm),
            question=None if question is None else str(question),
            language=language,
            track=track,
            channel=channel,
        )
        batch = Batch(answers, load(model), as_path("out", out or None), groups)
        with on_cluster(scheduler), closing(iter(batch)) as analyses:
            results = Results(
                replace(one, media=None) if one.media in unpacker.temporary else one
                for one in progress(analyses, "Analysing", len(answers))
            )
    results.skipped = tuple(answers.skipped)
    many = many or len(results) > 1 or str(speaker).casefold() == ALL
    return results if many or (text is None and any(map(is_collection, inputs))) else results[0]


def _names(argument: str, names: Names | None) -> tuple[str, ...]:
    listed = tuple(names or ()) if names is None or isinstance(names, list | tuple) else (names,)
    for name in listed:
        expect(argument, name, str, "a column's name, or a list of them")
    return tuple(map(str, listed))


def compare(results: Iterable[Analysis], by: Names, *, out: PathName | None = None) -> DataFrame:
    """The rate of A/H and the mean `share` in each group, with intervals over participants.

    `by` names one of the input's columns, or several to cross. `out` gets the table and a figure.
    """
    expect("results", results, Iterable, "what analyze() gives for several answers")
    analyses = list(results)
    for analysis in analyses:
        expect("each result", analysis, Analysis, "an Analysis")
    comparison = Comparison(find_columns(analyses, _names("by", by)))
    for analysis in analyses:
        comparison.add(analysis)
    if folder := as_path("out", out):
        (files := OutputFolder(folder)).check(GROUP_FILES)
        comparison.write(files)
    return comparison.to_frame()


def download(model: PathName | Model = "default") -> None:
    """Fetch everything that analysing with a model needs, so that it works offline."""
    from demur.signals import speakers
    from demur.signals.face.detection import networks

    loaded = load(model)
    whisper_folder(loaded.config.recipe.transcriber)
    loaded.download(loaded.config.recipe)
    networks()
    speakers.download()
    reasoner, fusion = loaded.config.recipe.reasoner, loaded.config.fusion
    if reasoner and not (fusion and fusion.served):
        fetch(reasoner, "reasoner")
