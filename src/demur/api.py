"""Demur from Python. The command line is a thin layer over these."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from demur.batch import analyze_answers
from demur.compute.cluster import on_cluster
from demur.errors import DemurError, InputError
from demur.inputs.sources import is_collection, list_answers
from demur.models.base import Model
from demur.models.pipeline import with_settings
from demur.models.store import DATA, load_model
from demur.progress import progress
from demur.records import Analysis, Answer, Cue, Moment, Results, Word
from demur.signals.weights import fetch, whisper_folder

if TYPE_CHECKING:
    from demur.learning.evaluation import Evaluation

__all__ = ["Analysis", "Answer", "Cue", "DemurError", "Moment", "Results", "Word"]

PathName = str | PathLike[str]
Source = PathName | Answer

SAMPLE = DATA / "synthetic-sample.flac"
FOLDS = 5


def load(model: PathName | Model = "default", **settings: Any) -> Model:
    """Open the bundled model, or a folder that `train` wrote.

    `settings` are recipe keys that need no retraining, such as `transcriber` or `reasoner`.
    """
    if not isinstance(model, Model):
        model = load_model(model if isinstance(model, str) else Path(model))
    return with_settings(model, settings)


def analyze(
    source: Source | Iterable[Source] | None = None,
    *,
    text: str | None = None,
    transcript: PathName | None = None,
    speaker: str | None = None,
    question: str | int | None = None,
    language: str | None = None,
    track: int | None = None,
    channel: int | None = None,
    model: PathName | Model = "default",
    out: PathName | None = None,
    scheduler: str | None = None,
) -> Any:
    """Analyse a recording, transcript or `text`, and return its `Analysis`.

    A folder, a manifest or a list gives `Results`. An input that cannot be read gives a result
    with the status "error"; only a wrong call or a missing model raises `DemurError`.
    """
    single = source is None or isinstance(source, str | PathLike | Answer)
    sources: Any = [] if source is None else [source] if single else list(source)  # type: ignore[arg-type]
    if not single and not sources:
        return Results()
    answers = gather(sources, text, transcript, speaker, question, track, channel, language)
    with on_cluster(scheduler):
        analyses = analyze_answers(answers, load(model), Path(out) if out else None)
        results = Results(progress(analyses, "Analysing", len(answers)))
    many = not single or (isinstance(source, str | PathLike) and is_collection(Path(source)))
    return results if many else results[0]


def gather(
    sources: list[Source],
    text: str | None = None,
    transcript: PathName | None = None,
    speaker: str | None = None,
    question: str | int | None = None,
    track: int | None = None,
    channel: int | None = None,
    language: str | None = None,
) -> list[Answer]:
    """The answers to analyse. Options fill in whatever a manifest leaves open."""
    answers = list_answers([s if isinstance(s, Answer) else Path(s) for s in sources])
    if text is not None and transcript is not None:
        raise InputError("give the words as text or as a transcript, not both")
    if text is not None or transcript is not None:
        path = None if transcript is None else Path(transcript)
        if len(answers) > 1 or (answers and answers[0].media is None and not answers[0].problem):
            raise InputError(
                "text or a transcript goes with one recording, or alone; for more, use a manifest"
            )
        answer = answers[0] if answers else Answer(path.name if path else "text")
        answers = [replace(answer, text=text, transcript=path)]
    if not answers:
        raise InputError(
            "nothing to analyse: give a recording, transcript, folder, manifest or text"
        )
    return [
        replace(
            answer,
            speaker=answer.speaker or speaker,
            question=answer.question or (None if question is None else str(question)),
            audio_track=answer.audio_track or track,
            audio_channel=answer.audio_channel or channel,
            language=answer.language or language,
        )
        for answer in answers
    ]


def download(model: PathName | Model = "default") -> None:
    """Fetch everything that analysing with a model needs, so that it works offline."""
    from demur.signals.face.detection import networks

    loaded = load(model)
    whisper_folder(loaded.config.recipe.transcriber)
    loaded.download(loaded.config.recipe)
    networks()
    reasoner, fusion = loaded.config.recipe.reasoner, loaded.config.fusion
    if reasoner and not (fusion and fusion.served):
        fetch(reasoner, "reasoner")


def train(
    data: PathName,
    recipe: PathName = "default",
    *,
    out: PathName,
    overwrite: bool = False,
    **keys: Any,
) -> Model:
    """Train on a BAH folder or a manifest, and save in `out`. `keys` override the recipe's."""
    from demur.learning.recipes import load_recipe
    from demur.learning.training import train_model

    return train_model(Path(data), load_recipe(recipe, keys), Path(out), overwrite=overwrite)


def evaluate(
    data: PathName,
    model: PathName | Model | None = None,
    *,
    split: str | None = None,
    against: PathName | Model | None = None,
    recipe: PathName | None = None,
    overrides: Mapping[str, Any] | None = None,
    cv: int | None = None,
    repeats: int = 1,
    unseen_question: bool = False,
    use_question: bool = True,
    by: Sequence[str] = (),
) -> Evaluation:
    """Score a trained model on a split or, with `cv` or `recipe`, cross-validate a recipe."""
    from demur.learning import recipes, studies

    if model is not None and recipe is not None:
        raise InputError("give a model or a recipe, not both")
    if not (cv or recipe or unseen_question or repeats > 1):
        other = None if against is None else load(against)
        return studies.evaluate_model(
            Path(data),
            load(model or "default", **(overrides or {})),
            split,
            other,
            use_question=use_question,
            by=by,
        )

    def recipe_of(name: PathName | Model, keys: Mapping[str, Any]) -> Any:
        if isinstance(name, Model) or Path(name).is_dir():
            return recipes.override(load(name).config.recipe, keys)
        return recipes.load_recipe(name, keys)

    return studies.validate_recipe(
        Path(data),
        recipe_of(recipe or model or "default", overrides or {}),
        cv or FOLDS,
        repeats,
        split,
        None if against is None else recipe_of(against, {}),
        unseen_question=unseen_question,
        use_question=use_question,
        by=by,
    )
