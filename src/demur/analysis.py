"""Analyse an answer: load it, decide whether a score would mean anything, and score."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from demur.abstention import nothing_to_read, reason_to_abstain
from demur.compute.runtime import runtime
from demur.errors import CrashError, InputError, LimitError, ModelError, SpeakerError
from demur.inputs.questions import BAH, question_key
from demur.inputs.runs import seconds_in
from demur.locating import located
from demur.models.base import Features, Model
from demur.models.moments import find_moments, score_curve
from demur.models.pipeline import measure, predict
from demur.parts import as_part, summarise
from demur.records import Analysis, Answer, Cause, SpeakerTurn, verdict_of
from demur.signals.clip import Clip, WordRange
from demur.signals.loading import load
from demur.signals.measures import cues, language, unusable
from demur.signals.splitting import split_answers

log = logging.getLogger(__name__)

# A base rate that moves the probability less than this, and not the verdict, gets no note.
NOTABLE_SHIFT = 0.1
_CAUSES: dict[type, Cause] = {LimitError: "limit", CrashError: "crash", SpeakerError: "speaker"}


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
    speakers = error.speakers if isinstance(error, SpeakerError) else ()
    return replace(
        _blank(answer, model), status="error", reason=reason, cause=cause, speakers=speakers
    )


def analyze_answer(answer: Answer, model: Model) -> list[Analysis]:
    """One result, or one for each speaker if all are asked for.

    A bad input gives an error result; only a model that cannot be had raises.
    """
    recipe = model.config.recipe
    if answer.needs_transcribing:
        from demur.signals.asr.whisper import load_whisper

        runtime().ahead(partial(load_whisper, recipe.transcriber, runtime()))
    try:
        clips = load(
            answer, recipe.transcriber, recipe.encoders.get("vision_encoder"), model.warm_up
        )
        if len(clips) == 1:
            return [analyze_clip(clips[0], answer, model)]
        return [analyze_clip(clip, of_speaker(answer, clip.speaker), model) for clip in clips]
    except ModelError:
        raise
    except Exception as error:  # one odd file must not cost a study its other results
        log.debug("while analysing %s", answer.id, exc_info=True)
        return [failure(answer, model, error)]


def of_speaker(answer: Answer, name: str | None) -> Answer:
    person = answer.participant and f"{answer.participant}: {name}"
    return replace(answer, id=f"{answer.id}: {name}", participant=person)


def analyze_clip(clip: Clip, answer: Answer, model: Model) -> Analysis:
    """`answer` says whose it is and to what question. Its files are not read."""
    result = _judge(_describe(clip, answer, model), clip, answer, model)
    warnings = (*result.warnings, *_about_the_question(result, model))
    result = replace(result, warnings=warnings, turns=tuple(_scored_turns(clip, result)))
    return located(result, None if answer.transcript else answer.text, clip.turns or ())


def _describe(clip: Clip, answer: Answer, model: Model) -> Analysis:
    """What was measured, which stands with or without a score."""
    face, sound, warnings = clip.sight.face, clip.sound, list(clip.warnings)
    if clip.sight.skipped:
        warnings.append(f"face cues were skipped: {clip.sight.skipped}")
    if clip.unclear:
        warnings.append(
            f"{seconds_in(clip.unclear):.1f} s of speech could not be made out, "
            f"first at {clip.unclear[0][0]:.1f} s"
        )
    source = model.config.recipe.transcriber if clip.transcribed else "text"
    return replace(
        _blank(answer, model),
        duration=None if clip.end is None else round(clip.end, 3),
        language=language(clip),
        transcript=" ".join(word.text for word in clip.words),
        transcript_source=answer.transcript.name if answer.transcript else source,
        words=tuple(clip.words),
        speaker=clip.speaker,
        speakers=tuple(clip.speakers),
        cues=tuple(cues(clip)),
        unusable=tuple(unusable(clip)),
        audio_track=sound.recording.track if sound else None,
        face_coverage=None if face is None else round(face.coverage, 3),
        contours=sound.voice.contours() if sound else None,
        warnings=tuple(warnings),
        incomplete=clip.sight.skipped is not None,
    )


def _judge(result: Analysis, clip: Clip, answer: Answer, model: Model) -> Analysis:
    if reason := reason_to_abstain(clip, model.config.languages):
        return replace(result, status="abstained", reason=reason)
    ranges, recipe = split_answers(clip), model.config.recipe
    if len(ranges) == 1:
        return _score(result, clip, measure(clip, answer, recipe), model)

    pieces = [clip.cut(*span) for span in ranges]
    reasons = [nothing_to_read(piece, model.config.languages) for piece in pieces]
    parts = [Analysis(result.id, "abstained", why, threshold=result.threshold) for why in reasons]
    # A reasoner is asked about one answer at a time.
    if model.reads_any_length and not recipe.reasoner and not all(reasons):
        return _score_whole(result, clip, measure(clip, answer, recipe), model, ranges, parts)
    judged = [
        part if part.reason else _score(part, piece, measure(piece, answer, recipe), model)
        for part, piece in zip(parts, pieces, strict=True)
    ]
    return summarise(result, ranges, judged)


def _score_whole(
    result: Analysis,
    clip: Clip,
    features: Features,
    model: Model,
    ranges: list[WordRange],
    parts: list[Analysis],
) -> Analysis:
    """Just as a short input is scored. Each part then takes the score of its best sentence."""
    firsts = [first for first, _ in ranges]
    unread = np.array([part.reason is not None for part in parts])
    owners = np.searchsorted(firsts, features.arrays["words"][:, 0], "right") - 1
    result = _score(result, clip, replace(features, ignored=unread[owners]), model)
    best = np.nan_to_num(_scores_by_word(result))
    found = [
        as_part(result, a, b, part if part.reason else part.scored(float(best[a:b].max())))
        for (a, b), part in zip(ranges, parts, strict=True)
    ]
    return replace(result, parts=tuple(found))


def _scores_by_word(result: Analysis) -> np.ndarray:
    """That of the best stretch that each word is in; NaN for a word in none."""
    best = np.full(len(result.words), np.nan)
    for one in result.curve:
        words = list(one.word_indices)
        best[words] = np.fmax(best[words], one.probability)
    return best


def _scored_turns(clip: Clip, result: Analysis) -> Iterator[SpeakerTurn]:
    best = _scores_by_word(result) if clip.dialogue else np.empty(0)
    for turn in clip.dialogue:
        own = (
            best[:0]
            if turn.first_word is None
            else best[turn.first_word : (turn.last_word or 0) + 1]
        )
        yield replace(turn, probability=max(own[np.isfinite(own)].tolist(), default=None))


def _score(result: Analysis, clip: Clip, features: Features, model: Model) -> Analysis:
    (prediction,) = predict(model, [features])
    if not prediction.used:
        needed = " or ".join(model.config.channels)
        return replace(result, status="abstained", reason=f"the model needs {needed}")
    alone = None
    if model.has_base_rate(model.config.known_question(features.question)):
        # A reasoner is not told the question, so its share of the probability stays as it is.
        asked = replace(features, question=model.config.known_question(features.question))
        given, bare = model.predict([asked, replace(features, question=None)])
        weight = model.config.fusion.weight if model.config.fusion else 0.0
        alone = prediction.probability + (1 - weight) * (bare.probability - given.probability)
    return replace(
        result.scored(prediction.probability),
        without_question=None if alone is None else round(alone, 4),
        used=prediction.used,
        rationale=prediction.rationale,
        moments=tuple(find_moments(features, prediction, clip.words, model.config)),
        curve=tuple(score_curve(features, prediction, clip.words)),
        warnings=result.warnings + prediction.warnings,
        incomplete=result.incomplete or prediction.reasoner in {"missing", "malformed"},
    )


def _about_the_question(result: Analysis, model: Model) -> Iterator[str]:
    asked, given, alone = question_key(result.question), result.probability, result.without_question
    if asked is None or given is None:
        return
    if alone is not None:
        threshold = model.config.threshold
        same = (verdict_of(alone, threshold), alone >= threshold) == (result.verdict, result.label)
        if not same or abs(given - alone) >= NOTABLE_SHIFT:
            yield f"this question's base rate moved the probability from {alone:.2f} to {given:.2f}"
    # Only where one could be expected: the bundled model has none for any user's own question.
    elif asked.startswith(BAH) or any(
        model.has_base_rate(known) and not known.startswith(BAH) for known in model.config.questions
    ):
        yield "the model has no base rate for this question, so only the answer counts"
