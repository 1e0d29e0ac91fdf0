"""Analyse answers: measure, decide whether a score would mean anything, and score."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from demur.abstention import nothing_to_read, reason_to_abstain
from demur.errors import CrashError, InputError, LimitError, ModelError
from demur.models.base import Model
from demur.models.moments import find_moments, score_curve
from demur.models.pipeline import measure, predict, signals_for
from demur.parts import summarise
from demur.records import Analysis, Answer, Cause
from demur.signals.measure import Signals
from demur.signals.splitting import split_answers

log = logging.getLogger(__name__)

_CAUSES: dict[type, Cause] = {LimitError: "limit", CrashError: "crash"}


def _blank(answer: Answer, model: Model) -> Analysis:
    return Analysis(
        answer.id,
        "abstained",
        threshold=model.config.threshold,
        participant=answer.participant,
        question=answer.question,
        model=model.config.name,
        media=str(answer.media) if answer.media else None,
    )


def failure(answer: Answer, model: Model, error: Exception) -> Analysis:
    reason, cause = str(error), _CAUSES.get(type(error), "unreadable")
    if not isinstance(error, InputError | OSError):
        reason, cause = f"unexpected {type(error).__name__}: {error}", "unexpected"
    return replace(_blank(answer, model), status="error", reason=reason, cause=cause)


def analyze_answer(answer: Answer, model: Model, workers: int = 1) -> Analysis:
    """A bad input gives an error result; only a model that cannot be had raises.

    `workers` is how many answers are being analysed side by side in this process.
    """
    try:
        signals = signals_for(answer, model.config.recipe, workers)
        signals.look_while_listening()
        return _judge(_describe(_blank(answer, model), signals), signals, model)
    except ModelError:
        raise
    except Exception as error:  # one odd file must not cost a study its other results
        log.debug("while analysing %s", answer.id, exc_info=True)
        return failure(answer, model, error)


def _describe(result: Analysis, signals: Signals) -> Analysis:
    """What was measured, which stands with or without a score."""
    words, duration, face = signals.words, signals.duration, signals.sight.face
    return replace(
        result,
        duration=None if duration is None else round(duration, 3),
        language=signals.language,
        transcript=" ".join(word.text for word in words),
        transcript_source=_transcript_source(signals),
        words=tuple(words),
        cues=tuple(signals.cues),
        unusable=tuple(signals.unusable),
        audio_track=signals.sound.recording.track if signals.sound else None,
        face_coverage=None if face is None else round(face.coverage, 3),
        contours=signals.sound.voice.contours() if signals.sound else None,
        warnings=(*signals.notes, *_cautions(signals)),
        incomplete=signals.sight.skipped is not None,
    )


def _judge(result: Analysis, signals: Signals, model: Model) -> Analysis:
    if reason := reason_to_abstain(signals, model.config.languages):
        return replace(result, status="abstained", reason=reason)
    ranges = split_answers(signals)
    if len(ranges) == 1:
        return _score(result, signals, model)

    def judge_part(part: Signals) -> Analysis:
        reason = nothing_to_read(part, model.config.languages)
        blank = Analysis(result.id, "abstained", reason, threshold=result.threshold)
        return blank if reason else _score(blank, part, model)

    return summarise(result, ranges, [judge_part(signals.excerpt(*span)) for span in ranges])


def _score(result: Analysis, signals: Signals, model: Model) -> Analysis:
    features = measure(signals, model.config.recipe)
    (prediction,) = predict(model, [features])
    if not prediction.used:
        needed = " or ".join(model.config.channels)
        return replace(result, status="abstained", reason=f"the model needs {needed}")
    return replace(
        result.scored(prediction.probability),
        used=prediction.used,
        rationale=prediction.rationale,
        moments=tuple(find_moments(features, prediction, signals.words, model.config.threshold)),
        curve=tuple(score_curve(features, prediction, signals.words)),
        warnings=result.warnings + prediction.warnings,
        incomplete=result.incomplete or prediction.reasoner == "missing",
    )


def _cautions(signals: Signals) -> Iterator[str]:
    if signals.transcript is None and signals.speech.unclear:
        yield (
            f"{signals.speech.unclear_seconds:.1f} s of speech could not be made out, "
            f"first at {signals.speech.unclear[0][0]:.1f} s"
        )


def _transcript_source(signals: Signals) -> str:
    if signals.answer.transcript:
        return signals.answer.transcript.name
    return signals.transcriber if signals.transcript is None else "text"
