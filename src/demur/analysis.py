"""Analyse answers: measure, decide whether a score would mean anything, and score."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from demur.abstention import nothing_to_read, reason_to_abstain
from demur.errors import CrashError, InputError, LimitError, ModelError
from demur.inputs.questions import BAH, question_key
from demur.locating import located
from demur.models.base import Features, Model
from demur.models.moments import find_moments, score_curve
from demur.models.pipeline import measure, predict, signals_for
from demur.parts import as_part, summarise
from demur.records import Analysis, Answer, Cause, verdict_of
from demur.signals.measure import Signals
from demur.signals.splitting import split_answers

log = logging.getLogger(__name__)

# A base rate that moves the probability less than this, and not the verdict, gets no note.
NOTABLE_SHIFT = 0.1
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
        result = _judge(_describe(_blank(answer, model), signals), signals, model)
        result = replace(result, warnings=(*result.warnings, *_about_the_question(result, model)))
        if answer.transcript or signals.transcript is None:
            return located(result)
        return located(result, answer.text, signals.transcript.turns)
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
    ranges, recipe = split_answers(signals), model.config.recipe
    if len(ranges) == 1:
        return _score(result, signals, measure(signals, recipe), model)

    excerpts = [signals.excerpt(*span) for span in ranges]
    reasons = [nothing_to_read(part, model.config.languages) for part in excerpts]
    blanks = [Analysis(result.id, "abstained", why, threshold=result.threshold) for why in reasons]
    # A reasoner is asked about one answer at a time.
    if model.reads_any_length and not recipe.reasoner and not all(reasons):
        return _score_whole(result, signals, model, ranges, blanks)
    judged = [
        blank if blank.reason else _score(blank, part, measure(part, recipe), model)
        for blank, part in zip(blanks, excerpts, strict=True)
    ]
    return summarise(result, ranges, judged)


def _score_whole(
    result: Analysis,
    signals: Signals,
    model: Model,
    ranges: list[tuple[int, int]],
    parts: list[Analysis],
) -> Analysis:
    """Just as a short input is scored. Each part then takes the score of its best sentence."""
    features = measure(signals, model.config.recipe)
    firsts = [first for first, _ in ranges]
    unread = np.array([part.reason is not None for part in parts])
    owners = np.searchsorted(firsts, features.arrays["words"][:, 0], "right") - 1
    result = _score(result, signals, replace(features, ignored=unread[owners]), model)
    best = np.zeros(len(result.words))
    for sentence in result.curve:
        best[sentence.first_word : (sentence.last_word or 0) + 1] = sentence.probability
    found = [
        as_part(result, a, b, part if part.reason else part.scored(float(best[a:b].max())))
        for (a, b), part in zip(ranges, parts, strict=True)
    ]
    return replace(result, parts=tuple(found))


def _score(result: Analysis, signals: Signals, features: Features, model: Model) -> Analysis:
    (prediction,) = predict(model, [features])
    if not prediction.used:
        needed = " or ".join(model.config.channels)
        return replace(result, status="abstained", reason=f"the model needs {needed}")
    return replace(
        result.scored(prediction.probability),
        without_question=_without_question(features, model),
        used=prediction.used,
        rationale=prediction.rationale,
        moments=tuple(find_moments(features, prediction, signals.words, model.config.threshold)),
        curve=tuple(score_curve(features, prediction, signals.words)),
        warnings=result.warnings + prediction.warnings,
        incomplete=result.incomplete or prediction.reasoner == "missing",
    )


def _without_question(features: Features, model: Model) -> float | None:
    if not model.has_base_rate(model.config.known_question(features.question)):
        return None
    return round(predict(model, [replace(features, question=None)])[0].probability, 4)


def _about_the_question(result: Analysis, model: Model) -> Iterator[str]:
    asked, given, alone = question_key(result.question), result.probability, result.without_question
    if asked is None or given is None:
        return
    if alone is not None:
        threshold = model.config.threshold
        same = (
            verdict_of(alone, threshold) == result.verdict and (alone >= threshold) == result.label
        )
        if not same or abs(given - alone) >= NOTABLE_SHIFT:
            yield f"this question's base rate moved the probability from {alone:.2f} to {given:.2f}"
    # Only where one could be expected: the bundled model has none for any user's own question.
    elif asked.startswith(BAH) or any(
        model.has_base_rate(known) and not known.startswith(BAH) for known in model.config.questions
    ):
        yield "the model has no base rate for this question, so only the answer counts"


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
