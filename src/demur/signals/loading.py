"""Load an answer's files into a clip. Audio libraries are imported on first use."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import accumulate, pairwise
from operator import call

from demur.compute.runtime import runtime
from demur.errors import InputError, NoAudioTrackError
from demur.inputs.runs import frame, mask_of, spans
from demur.inputs.transcripts import given_transcript
from demur.inputs.turns import Transcript, split_words
from demur.records import Answer, Span, Word
from demur.signals import cache
from demur.signals.asr.alignment import borrow_times, words_of_turns
from demur.signals.clip import Clip, Sound
from demur.signals.language.identification import language_code
from demur.signals.pretrained.hub import identity

LEAST_AGREEMENT = 0.4
OVERRUN_SECONDS = 1.0
TURN_SECONDS = 1.0  # less of someone else is only a listener's "right"


def load(answer: Answer, transcriber: str, vision_encoder: str | None = None) -> Clip:
    """A video's words and face are read at the same time, if there are cores to spare."""
    clip, transcript = _opened(answer)
    listen = partial(_with_words, clip, transcript, transcriber)
    if not _can_be_seen(answer, clip):
        return listen()
    steps = listen, partial(with_face, clip, answer, vision_encoder)
    heard, seen = runtime().spread(1 if transcript and transcript.timed else 2).map(call, steps)
    return replace(heard, sight=seen.sight)


def load_words(answer: Answer, transcriber: str, key: str) -> Clip:
    """Without the face, and with what Whisper hears cached under `key`."""
    return _with_words(*_opened(answer), transcriber, key)


def with_face(clip: Clip, answer: Answer, vision_encoder: str | None) -> Clip:
    if not _can_be_seen(answer, clip):
        return clip
    from demur.signals.face.embeddings import look

    duration = clip.sound.recording.duration if clip.sound else None
    video = answer.media if not clip.sound or clip.sound.recording.beside_video else None
    return replace(clip, sight=look(video, answer.crops, vision_encoder, duration))


def content_key(answer: Answer, transcriber: str) -> str:
    """Changes when what was said changes; not when a file is moved or relabelled."""
    media = cache.file_digest(answer.media) if answer.media else None
    crops = answer.crops and sorted((p.name, p.stat().st_size) for p in answer.crops.iterdir())
    choices = answer.audio_track, answer.audio_channel, answer.language
    return cache.digest(media, crops, choices, given_transcript(answer), identity(transcriber))


def _can_be_seen(answer: Answer, clip: Clip) -> bool:
    return bool(answer.crops or (clip.sound.recording.beside_video if clip.sound else answer.media))


def _opened(answer: Answer) -> tuple[Clip, Transcript | None]:
    """The clip as yet without words, and the transcript that came with it."""
    if answer.problem:
        raise InputError(answer.problem)
    language = language_code(answer.language) if answer.language else None
    transcript = given_transcript(answer)
    warnings, others = [*transcript.warnings] if transcript else [], _others_talking(transcript)
    try:
        sound = _first_track_with_speech(answer, transcript, others)
    except NoAudioTrackError as error:
        sound = None
        if transcript:
            warnings.append(f"{error}, so the voice was not analysed")
    if sound:
        warnings += sound.recording.warnings
        others += sound.recording.others
    return Clip(sound=sound, language=language, others=others, warnings=warnings), transcript


def _first_track_with_speech(
    answer: Answer, transcript: Transcript | None, others: Sequence[Span]
) -> Sound | None:
    if answer.media is None:
        return None
    from demur.inputs.audio import audio_tracks
    from demur.signals.voice.tracks import measure_voice

    first = None
    for recording in audio_tracks(answer.media, answer.audio_track, answer.audio_channel):
        if recording.takes_turns and answer.audio_channel is None and transcript is None:
            raise InputError(
                "the channels hold different speakers; pick the participant's with "
                "--channel or a manifest's channel column"
            )
        sound = Sound(recording, measure_voice(recording, others))
        if sound.voice.has_speech:
            return sound
        first = first or sound
    return first


def _others_talking(transcript: Transcript | None) -> list[Span]:
    if not transcript or not transcript.others:
        return []
    from demur.inputs.media import MAX_SECONDS

    frames = frame(min(MAX_SECONDS, max(end for _, end in transcript.others)))
    own = ((turn.start or 0, turn.end or 0) for turn in transcript.turns)
    return spans(mask_of(transcript.others, frames) & ~mask_of(own, frames))


def transcribed(clip: Clip, transcriber: str, key: str | None = None) -> Clip:
    """With the words that Whisper hears."""
    sound = clip.sound
    if sound is None or not sound.voice.has_speech:
        return replace(clip, words=(), turns=None)
    from demur.signals.asr.transcription import transcribe

    def listen() -> cache.Arrays:
        speech = transcribe(sound.recording, sound.voice, transcriber, clip.language)
        return cache.pack(asdict(speech))

    heard = cache.unpack(cache.remember(cache.digest(key, "speech"), listen) if key else listen())
    # Whisper takes much accented speech for English, so that is left for the words to confirm.
    language = clip.language or (None if heard["language"] == "en" else heard["language"])
    words, unclear = [Word(**word) for word in heard["words"]], list(map(tuple, heard["unclear"]))
    return replace(clip, words=words, turns=None, language=language, unclear=unclear)


def _with_words(
    clip: Clip, transcript: Transcript | None, transcriber: str, key: str | None = None
) -> Clip:
    """The transcript's words if there is one, with the best times to be had."""
    if transcript is None:
        clip = transcribed(clip, transcriber, key)
        return replace(clip, replies=_replies_by_time(clip.words, clip.others))
    sound, turns, warnings = clip.sound, transcript.turns, list(clip.warnings)
    texts = [split_words(turn.text) for turn in turns]
    words = [Word(text) for its in texts for text in its]
    if transcript.timed:
        duration = sound.recording.duration if sound else None
        overrun = max(turn.end or 0 for turn in turns) - (duration or 0)
        if sound and overrun > OVERRUN_SECONDS:
            warnings.append(f"the transcript runs {overrun:.1f} s past the end of the recording")
        words = words_of_turns(turns, sound.voice.speaking if sound else None, duration)
    elif sound and words:
        heard = transcribed(clip, transcriber, key).words
        words, agreement = borrow_times([word.text for word in words], heard, sound.voice.speaking)
        if agreement < LEAST_AGREEMENT:
            warnings.append(
                f"only {agreement:.0%} of the transcript's words were heard in the recording, "
                "so their times are rough; check that the two belong together"
            )
    speakers = (turn.speaker for turn, its in zip(turns, texts, strict=True) for _ in its)
    words = [Word(w.text, w.start, w.end, name) for w, name in zip(words, speakers, strict=True)]
    firsts = [0, *accumulate(map(len, texts))]
    replies = frozenset(firsts[turn] for turn in transcript.replies)
    return replace(
        clip,
        words=words,
        turns=[(first, stop) for first, stop in pairwise(firsts) if stop > first],
        turns_are_timed=transcript.timed,
        replies=replies or _replies_by_time(words, clip.others),
        warnings=warnings,
    )


def _replies_by_time(words: Sequence[Word], others: Sequence[Span]) -> frozenset[int]:
    starts = [word.start or 0 for word in words]
    return frozenset(bisect_left(starts, (a + b) / 2) for a, b in others if b - a >= TURN_SECONDS)
