"""Analyse answers: measure, decide whether a score would mean anything, and score."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from demur.errors import InputError, ModelError, NoAudioTrackError
from demur.inputs.questions import question_key
from demur.models.base import Features, Model
from demur.models.moments import find_moments, score_curve
from demur.records import Analysis, Answer
from demur.signals.hardware import map_in_order, workers_for
from demur.signals.measure import Signals
from demur.signals.runs import spans

log = logging.getLogger(__name__)

SHORTEST_SECONDS = 0.5
# Two words typed are meant; two words heard are often a noise that Whisper put words to.
FEWEST_TYPED_WORDS, FEWEST_HEARD_WORDS = 2, 3
MOST_UNCLEAR_SHARE = 0.5
LONGEST_WORDS = 400  # the longest of BAH's answers has under 300


def analyze_answers(
    answers: Sequence[Answer], model: Model, transcriber: str | None = None
) -> Iterator[Analysis]:
    """One result for each answer, in order. A model that cannot be had stops the batch."""
    workers = workers_for(len(answers))
    transcriber = transcriber or model.config.recipe.transcriber

    def analyze(answer: Answer) -> Analysis:
        result = Analysis(
            answer.id,
            "error",
            threshold=model.config.threshold,
            participant=answer.participant,
            question=answer.question,
            model=model.config.name,
            media=str(answer.media) if answer.media else None,
        )
        try:
            return _judge(result, Signals(answer, transcriber, workers), model)
        except NoAudioTrackError as error:
            return replace(result, status="abstained", reason=f"no speech: {error}")
        except (InputError, OSError) as error:
            return replace(result, reason=str(error))
        except ModelError:
            raise
        except Exception as error:  # one odd file must not cost a study its other results
            log.debug("while analysing %s", answer.id, exc_info=True)
            return replace(result, reason=f"unexpected {type(error).__name__}: {error}")

    return map_in_order(analyze, answers, workers)


def _judge(result: Analysis, signals: Signals, model: Model) -> Analysis:
    words, duration = signals.words, signals.duration
    result = replace(
        result,
        duration=None if duration is None else round(duration, 3),
        language=signals.language,
        transcript=" ".join(word.text for word in words),
        transcript_source=_transcript_source(signals),
        words=tuple(words),
        cues=tuple(signals.cues),
        unusable=tuple(signals.unusable),
        contours=signals.sound.voice.contours() if signals.sound else None,
        warnings=(*signals.warnings, *_cautions(signals)),
    )
    if reason := reason_to_abstain(signals, model.config.languages):
        return replace(result, status="abstained", reason=reason)

    arrays = model.measure(signals, model.config.recipe)
    features = Features(arrays, question_key(signals.answer.question))
    (prediction,) = model.predict([features])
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
        moments=tuple(find_moments(features, prediction, words, threshold)),
        curve=tuple(score_curve(features, prediction, words)),
        warnings=result.warnings + prediction.warnings,
    )


def reason_to_abstain(signals: Signals, languages: Sequence[str]) -> str | None:
    heard = signals.transcript is None
    if heard and signals.heard.recording.duration < SHORTEST_SECONDS:
        return f"too short: {signals.heard.recording.duration:.2f} s of sound"
    if heard and not signals.heard.voice.has_speech:
        return "no speech was found in the recording"
    if not signals.words:
        return "no speech could be made out" if heard else "no speech: the text has no words"
    count = len(signals.wording.tokens)
    fewest = FEWEST_HEARD_WORDS if heard else FEWEST_TYPED_WORDS
    # Scripts without spaces look like one word, and are better reported by their language.
    if count < fewest and (signals.language in languages or signals.wording.text.isascii()):
        return f"too short: {count} word(s), and a score needs at least {fewest}"
    if signals.language not in languages:
        known = ", ".join(languages)
        return f'the language is "{signals.language}", and the model was measured only on: {known}'
    if heard:
        spoken = sum(end - start for start, end in spans(signals.heard.voice.speaking))
        if _unclear_seconds(signals) > MOST_UNCLEAR_SHARE * spoken:
            return "most of the speech could not be made out"
    return None


def _unclear_seconds(signals: Signals) -> float:
    return sum(end - start for start, end in signals.speech.unclear)


def _cautions(signals: Signals) -> Iterator[str]:
    if signals.transcript is None and signals.speech.unclear:
        yield (
            f"{_unclear_seconds(signals):.1f} s of speech could not be made out, "
            f"first at {signals.speech.unclear[0][0]:.1f} s"
        )
    if len(signals.words) > LONGEST_WORDS:
        yield (
            f"{len(signals.words):,} words is far longer than the answers that the model knows; "
            "rely on the moments, not on the overall probability"
        )


def _transcript_source(signals: Signals) -> str:
    if signals.answer.transcript:
        return signals.answer.transcript.name
    return signals.transcriber if signals.transcript is None else "text"
