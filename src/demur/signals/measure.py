"""Everything that can be measured about one answer, each thing at most once and only if asked."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from demur.compute.hardware import cores
from demur.compute.threads import map_in_order
from demur.errors import InputError, NoAudioTrackError
from demur.inputs.runs import frame, mask_of, spans
from demur.inputs.transcripts import given_transcript
from demur.inputs.turns import Transcript, split_words
from demur.records import Answer, Channel, Cue, Span, Unusable, Word
from demur.signals import cache
from demur.signals.asr.alignment import borrow_times, words_of_turns
from demur.signals.cache import Arrays
from demur.signals.face.embeddings import Embeddings, Sight, embed_stored_crops, look
from demur.signals.language.cues import language_cues
from demur.signals.language.identification import identify_language, language_code
from demur.signals.language.tokens import Wording
from demur.signals.pretrained.hub import identity

if TYPE_CHECKING:
    from demur.inputs.recording import Recording
    from demur.signals.asr.transcription import Speech
    from demur.signals.voice.tracks import Voice

Value = TypeVar("Value")

LEAST_AGREEMENT = 0.4
OVERRUN_SECONDS = 1.0
TURN_SECONDS = 1.0  # less of someone else is only a listener's "right"
PHRASE_WORDS = 2  # fewer on average, and a transcript's turns are words


class measured(Generic[Value]):  # noqa: N801
    """`functools.cached_property`, without the lock that Python 3.11 shares between instances.

    That lock would let only one answer at a time be measured.
    """

    def __init__(self, measure: Callable[[Any], Value]) -> None:
        self._measure = measure
        self.__doc__ = measure.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._measure.__name__] = self._measure(instance)
        return value


@dataclass(frozen=True)
class Sound:
    recording: Recording
    voice: Voice


class Signals:
    """Audio libraries are imported on first use, so that text alone starts quickly."""

    def __init__(
        self,
        answer: Answer,
        transcriber: str,
        workers: int = 1,
        vision_encoder: str | None = None,
        *,
        use_cache: bool = False,
    ) -> None:
        if answer.problem:
            raise InputError(answer.problem)
        self.answer = answer
        self.stated_language = language_code(answer.language) if answer.language else None
        self.transcriber = transcriber
        self.workers = workers
        self.use_cache = use_cache
        self.vision_encoder = vision_encoder
        self.start = 0.0
        self.warnings: list[str] = []

    @measured
    def content_key(self) -> str:
        """Changes when what was said changes; not when a file is moved or relabelled."""
        answer = self.answer
        media = cache.file_digest(answer.media) if answer.media else None
        parts = (
            answer.audio_track,
            answer.audio_channel,
            self.transcript,
            identity(self.transcriber),
            *filter(None, [self.stated_language]),
        )
        # Without a recording, the crops set the answer's length.
        if answer.crops and not answer.media:
            return cache.digest(len(list(answer.crops.iterdir())), *parts)
        return cache.digest(media, *parts)

    def cached(self, name: str, settings: object, compute: Callable[[], Arrays]) -> Arrays:
        """`compute()`, kept on disk under the content and `settings` if the cache is in use."""
        if not self.use_cache:
            return compute()
        return cache.remember(cache.digest(self.content_key, name, settings), compute)

    @measured
    def transcript(self) -> Transcript | None:
        transcript = given_transcript(self.answer)
        if transcript:
            self.warnings += transcript.warnings
        return transcript

    @measured
    def sound(self) -> Sound | None:
        """The first audio track that holds speech."""
        answer, transcript = self.answer, self.transcript
        if answer.media is None:
            return None
        from demur.inputs.audio import audio_tracks
        from demur.signals.voice.tracks import measure_voice

        sound = None
        try:
            for recording in audio_tracks(answer.media, answer.audio_track, answer.audio_channel):
                if recording.takes_turns and answer.audio_channel is None and transcript is None:
                    raise InputError(
                        "the channels hold different speakers; pick the participant's with "
                        "--channel or a manifest's channel column"
                    )
                candidate = Sound(recording, measure_voice(recording, self._others_talking()))
                sound = candidate if sound is None or candidate.voice.has_speech else sound
                if sound.voice.has_speech:
                    break
        except NoAudioTrackError as error:
            if transcript is not None:
                self.warnings.append(f"{error}, so the voice was not analysed")
        if sound:
            self.warnings += sound.recording.warnings
        return sound

    @measured
    def sight(self) -> Sight:
        if self.sound and not self.sound.recording.beside_video:
            return Sight()
        # Stored crops take the place of the video's for the encoder.
        return look(self.answer, None if self.answer.crops else self.vision_encoder, self.workers)

    def look_while_listening(self) -> None:
        """Measure a video's face and its words at the same time, if there are cores to spare."""
        video = self.sound is not None and self.sound.recording.beside_video
        timed = self.transcript is not None and self.transcript.timed
        if video and not timed and self.workers == 1 and cores() > 1:
            self.workers = 2
            list(map_in_order(partial(getattr, self), ("words", "sight"), self.workers))

    @property
    def notes(self) -> list[str]:
        """Every warning about what has been measured so far."""
        skipped = vars(self).get("sight", Sight()).skipped
        return [*self.warnings, *[f"face cues were skipped: {skipped}"] * bool(skipped)]

    @measured
    def face_embeddings(self) -> Embeddings | None:
        if self.answer.crops and self.vision_encoder:
            length = self.sound.recording.duration if self.sound else None
            return embed_stored_crops(self.answer, self.vision_encoder, self.workers, length)
        return self.sight.embeddings

    @property
    def heard(self) -> Sound:
        """`sound`, for code that only runs when there is some."""
        if self.sound is None:
            raise InputError(f"{self.answer.id} has no sound")
        return self.sound

    @property
    def others(self) -> list[Span]:
        """When someone else is talking, as far as the transcript or the channels tell."""
        return self._others_talking() + (self.sound.recording.others if self.sound else [])

    def _others_talking(self) -> list[Span]:
        transcript = self.transcript
        if not transcript or not transcript.others:
            return []
        from demur.inputs.media import MAX_SECONDS

        frames = frame(min(MAX_SECONDS, max(end for _, end in transcript.others)))
        own = ((turn.start or 0, turn.end or 0) for turn in transcript.turns)
        return spans(mask_of(transcript.others, frames) & ~mask_of(own, frames))

    @measured
    def speech(self) -> Speech:
        """What Whisper hears."""
        from demur.signals.asr.transcription import Speech, transcribe

        def listen() -> Arrays:
            speech = Speech([])
            if self.sound and self.sound.voice.has_speech:
                recording, voice = self.sound.recording, self.sound.voice
                speech = transcribe(
                    recording, voice, self.transcriber, self.workers, self.stated_language
                )
            return cache.pack(asdict(speech))

        heard = cache.unpack(self.cached("speech", None, listen))
        words = [Word(**word) for word in heard["words"]]
        return Speech(words, heard["language"], tuple(map(tuple, heard["unclear"])))

    @measured
    def words(self) -> list[Word]:
        """The given transcript's words if there is one, with the best times to be had."""
        transcript, sound = self.transcript, self.sound
        if transcript is None:
            return self.speech.words
        speaking = sound.voice.speaking if sound else None
        duration = sound.recording.duration if sound else None
        if transcript.timed:
            overrun = max(turn.end or 0 for turn in transcript.turns) - (duration or 0)
            if duration is not None and overrun > OVERRUN_SECONDS:
                self.warnings.append(
                    f"the transcript runs {overrun:.1f} s past the end of the recording"
                )
            return words_of_turns(transcript.turns, speaking, duration)
        texts = [text for turn in transcript.turns for text in split_words(turn.text)]
        if speaking is None or not texts:
            return [Word(text) for text in texts]
        words, agreement = borrow_times(texts, self.speech.words, speaking)
        if agreement < LEAST_AGREEMENT:
            self.warnings.append(
                f"only {agreement:.0%} of the transcript's words were heard in the recording, "
                "so their times are rough; check that the two belong together"
            )
        return words

    @measured
    def wording(self) -> Wording:
        return Wording(self.words)

    @measured
    def phrases(self) -> list[tuple[int, int]]:
        """Ranges of words: the transcript's own timed phrases, or else sentences."""
        if self.transcript and self.transcript.timed:
            sizes = [len(split_words(turn.text)) for turn in self.transcript.turns]
            if sum(sizes) >= PHRASE_WORDS * len(sizes):
                return list(pairwise([0, *accumulate(size for size in sizes if size)]))
        return self.wording.passage_words

    @measured
    def replies(self) -> set[int]:
        """The words at which the participant takes the floor back from someone else."""
        transcript = self.transcript
        if transcript and transcript.replies:
            firsts = [0, *accumulate(len(split_words(turn.text)) for turn in transcript.turns)]
            return {firsts[turn] for turn in transcript.replies}
        starts = [word.start or 0 for word in self.words]
        return {bisect_left(starts, (a + b) / 2) for a, b in self.others if b - a >= TURN_SECONDS}

    @measured
    def language(self) -> str | None:
        if not self.words:
            return None
        if self.stated_language:
            return self.stated_language
        if self.transcript is None and self.speech.language != "en":
            return self.speech.language
        return identify_language(self.wording.tokens)

    def excerpt(self, first: int, stop: int) -> Signals:
        """Some of the words and their stretch of the tracks, still on the recording's clock."""
        if self.vision_encoder:
            _ = self.face_embeddings  # measured before copying, so that the parts share it
        part = copy(self)
        for name in ("wording", "language"):
            vars(part).pop(name, None)
        words = self.words[first:stop]
        phrases = [
            (max(a, first) - first, min(b, stop) - first)
            for a, b in self.phrases
            if a < stop and b > first
        ]
        ends = [word.end for word in words if word.end is not None]
        vars(part).update(words=words, phrases=phrases, duration=max(ends, default=None))
        vars(part)["cues"] = part._cues_within(self.cues, first, stop)
        part.start, part.use_cache = words[0].start or 0.0, False
        return part

    def _cues_within(self, cues: Sequence[Cue], first: int, stop: int) -> list[Cue]:
        start, end = self.words[0].start or 0, self.duration or 0
        return [
            cue
            if cue.first_word is None
            else replace(cue, first_word=cue.first_word - first, last_word=None)
            for cue in cues
            if (
                start <= (cue.start or 0) < end
                if cue.first_word is None
                else first <= cue.first_word < stop
            )
        ]

    @measured
    def duration(self) -> float | None:
        """Where the answer ends on the clock; None for untimed text."""
        if self.sound:
            return self.sound.recording.duration
        ends = [word.end for word in self.words if word.end is not None]
        if self.sight.face is not None:
            ends.append(self.sight.face.duration)
        elif self.answer.crops and self.face_embeddings:
            ends += self.face_embeddings.times[-1:]
        return max(ends, default=None)

    @measured
    def unusable(self) -> list[Unusable]:
        found: list[tuple[Channel, str, Sequence[Span]]] = []
        if self.sound:
            found += [
                ("voice", "the sound is missing", self.sound.recording.gaps),
                ("voice", "someone else is talking", self.others),
            ]
        if self.transcript is None:
            found.append(("language", "the words are unclear", self.speech.unclear))
        if self.sight.face is not None:
            found.append(("face", "no face was found", self.sight.face.lost))
        return [Unusable(channel, *span, reason) for channel, reason, at in found for span in at]

    @measured
    def cues(self) -> list[Cue]:
        """In order of time, or of the words where there are no times."""
        cues = []
        if self.language == "en":
            cues += language_cues(self.wording, heard=self.sound is not None)
        if self.sound:
            from demur.signals.voice.cues import voice_cues

            cues += voice_cues(self.sound.voice, self.words)
        if self.sight.face is not None:
            from demur.signals.face import face_cues

            cues += face_cues(self.sight.face)
        return sorted(cues, key=lambda cue: (cue.start or 0, cue.first_word or 0))
