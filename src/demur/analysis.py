"""Analyse answers: measure, decide whether a score would mean anything, and score."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from demur.errors import InputError, ModelError
from demur.models.base import Model
from demur.models.moments import find_moments, score_curve
from demur.models.pipeline import measure, predict, signals_for
from demur.records import Analysis, Answer, Moment, Part
from demur.signals.measure import Signals
from demur.signals.runs import spans
from demur.signals.splitting import split_answers

log = logging.getLogger(__name__)

SHORTEST_SECONDS = 0.5
# Two words typed are meant; two words heard are often a noise that Whisper put words to.
FEWEST_TYPED_WORDS, FEWEST_HEARD_WORDS = 2, 3
MOST_UNCLEAR_SHARE = 0.5


def failure(answer: Answer, model: Model, reason: str | None = None) -> Analysis:
    return Analysis(
        answer.id,
        "error",
        reason,
        threshold=model.config.threshold,
        participant=answer.participant,
        question=answer.question,
        model=model.config.name,
        media=str(answer.media) if answer.media else None,
    )


def analyze_answer(answer: Answer, model: Model, workers: int = 1) -> Analysis:
    """A bad input gives an error result; only a model that cannot be had raises.

    `workers` is how many answers are being analysed side by side in this process.
    """
    result = failure(answer, model)
    try:
        signals = signals_for(answer, model.config.recipe, workers)
        return _judge(_describe(result, signals), signals, model)
    except (InputError, OSError) as error:
        return replace(result, reason=str(error))
    except ModelError:
        raise
    except Exception as error:  # one odd file must not cost a study its other results
        log.debug("while analysing %s", answer.id, exc_info=True)
        return replace(result, reason=f"unexpected {type(error).__name__}: {error}")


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
        warnings=(*signals.warnings, *_cautions(signals)),
    )


def _judge(result: Analysis, signals: Signals, model: Model) -> Analysis:
    if reason := reason_to_abstain(signals, model.config.languages):
        return replace(result, status="abstained", reason=reason)
    ranges = split_answers(signals)
    if len(ranges) == 1:
        return _score(result, signals, model)

    def judge_part(part: Signals) -> Analysis:
        reason = _nothing_to_read(part, model.config.languages)
        blank = Analysis(result.id, "abstained", reason)
        return blank if reason else _score(blank, part, model)

    return _summarise(result, ranges, [judge_part(signals.excerpt(*span)) for span in ranges])


def _score(result: Analysis, signals: Signals, model: Model) -> Analysis:
    features = measure(signals, model.config.recipe)
    (prediction,) = predict(model, [features])
    if not prediction.used:
        needed = " or ".join(model.config.channels)
        return replace(result, status="abstained", reason=f"the model needs {needed}")
    probability, threshold = round(prediction.probability, 4), model.config.threshold
    return replace(
        result,
        status="ok",
        probability=probability,
        label=int(probability >= threshold),
        used=prediction.used,
        rationale=prediction.rationale,
        moments=tuple(find_moments(features, prediction, signals.words, threshold)),
        curve=tuple(score_curve(features, prediction, signals.words)),
        warnings=result.warnings + prediction.warnings,
    )


def _summarise(
    result: Analysis, ranges: Sequence[tuple[int, int]], judged: Sequence[Analysis]
) -> Analysis:
    """Nearly any hour of talk holds some hesitancy, so the whole gets the mean of its answers."""
    words = result.words
    parts = tuple(
        Part(
            *(words[first].start, words[stop - 1].end, one.status, one.reason),
            *(one.probability, one.label, " ".join(word.text for word in words[first:stop])),
            *(first, stop - 1),
        )
        for (first, stop), one in zip(ranges, judged, strict=True)
    )
    scores = [part.probability for part in parts if part.probability is not None]
    if not scores:
        reason = f"none of its {len(parts)} answers could be scored; {parts[0].reason}"
        return replace(result, status="abstained", reason=reason, parts=parts)

    def gathered(name: str) -> tuple[Moment, ...]:
        return tuple(
            _shifted(moment, first)
            for (first, _), one in zip(ranges, judged, strict=True)
            for moment in getattr(one, name)
        )

    def distinct(name: str) -> tuple[Any, ...]:
        return tuple(
            dict.fromkeys(item for one in (result, *judged) for item in getattr(one, name))
        )

    probability = round(fmean(scores), 4)
    return replace(
        result,
        status="ok",
        probability=probability,
        label=int(probability >= (result.threshold or 0)),
        used=distinct("used"),
        moments=gathered("moments"),
        curve=gathered("curve"),
        warnings=distinct("warnings"),
        parts=parts,
    )


def _shifted(moment: Moment, words: int) -> Moment:
    if moment.first_word is None or moment.last_word is None:
        return moment
    return replace(moment, first_word=moment.first_word + words, last_word=moment.last_word + words)


def reason_to_abstain(signals: Signals, languages: Sequence[str]) -> str | None:
    heard = signals.transcript is None
    if heard and signals.sound is None:
        return "no speech: the file has no audio track"
    if heard and signals.heard.recording.duration < SHORTEST_SECONDS:
        return f"too short: {signals.heard.recording.duration:.2f} s of sound"
    if heard and not signals.heard.voice.has_speech:
        return "no speech was found in the recording"
    if not signals.words:
        return "no speech could be made out" if heard else "no speech: the text has no words"
    if reason := _nothing_to_read(signals, languages):
        return reason
    if heard:
        spoken = sum(end - start for start, end in spans(signals.heard.voice.speaking))
        if _unclear_seconds(signals) > MOST_UNCLEAR_SHARE * spoken:
            return "most of the speech could not be made out"
    return None


def _nothing_to_read(signals: Signals, languages: Sequence[str]) -> str | None:
    count = len(signals.wording.tokens)
    fewest = FEWEST_HEARD_WORDS if signals.transcript is None else FEWEST_TYPED_WORDS
    # Scripts without spaces look like one word, and are better reported by their language.
    if count < fewest and (signals.language in languages or signals.wording.text.isascii()):
        return f"too short: {count} word(s), and a score needs at least {fewest}"
    if signals.language not in languages:
        known = ", ".join(languages)
        return f'the language is "{signals.language}", and the model was measured only on: {known}'
    return None


def _unclear_seconds(signals: Signals) -> float:
    return sum(end - start for start, end in signals.speech.unclear)


def _cautions(signals: Signals) -> Iterator[str]:
    if signals.transcript is None and signals.speech.unclear:
        yield (
            f"{_unclear_seconds(signals):.1f} s of speech could not be made out, "
            f"first at {signals.speech.unclear[0][0]:.1f} s"
        )


def _transcript_source(signals: Signals) -> str:
    if signals.answer.transcript:
        return signals.answer.transcript.name
    return signals.transcriber if signals.transcript is None else "text"
