"""What an answer consists of, once loaded: its words, its sound and its face, on one clock."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate

import numpy as np

from demur.records import Span, Speaker, SpeakerTurn, Word

if TYPE_CHECKING:
    from demur.inputs.recording import Recording
    from demur.signals.face import Face
    from demur.signals.voice.tracks import Voice

# From the first word up to, but not including, the second.
WordRange = tuple[int, int]


@dataclass(frozen=True)
class Sound:
    recording: Recording
    voice: Voice

    @classmethod
    def of(cls, samples: np.ndarray, rate: int) -> Sound:
        """From mono samples, as integers or as floats within 1."""
        from demur.inputs.audio import from_samples
        from demur.signals.voice.tracks import measure_voice

        recording = from_samples(samples, rate)
        return cls(recording, measure_voice(recording))


@dataclass(frozen=True)
class Sight:
    face: Face | None = None
    # The times and vectors of the aligned faces, for a recipe with a vision encoder.
    embeddings: tuple[np.ndarray, np.ndarray] | None = None
    skipped: str | None = None  # why the face models could not be had


@dataclass(frozen=True, eq=False)
class Clip:
    """One speaker's answer, or a stretch of it. Any part may be absent."""

    words: Sequence[Word] = ()
    sound: Sound | None = None
    sight: Sight = field(default_factory=Sight)
    start: float = 0.0
    stop: float | None = None
    # Stated or heard. Without it, the words decide.
    language: str | None = None
    # A transcript's own turns, and whether it timed them. None where Whisper gave the words.
    turns: Sequence[WordRange] | None = ()
    turns_are_timed: bool = False
    # The words at which the speaker takes the floor back, and when someone else has it.
    replies: frozenset[int] = frozenset()
    others: Sequence[Span] = ()
    # If several people speak: whose words these are, who there is, and every turn.
    speaker: str | None = None
    speakers: Sequence[Speaker] = ()
    dialogue: Sequence[SpeakerTurn] = ()
    # Speech that Whisper could not make out.
    unclear: Sequence[Span] = ()
    warnings: Sequence[str] = ()
    # The clip that this one was cut from, and at which of its words.
    origin: tuple[Clip, int] | None = field(default=None, repr=False)
    measured: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def transcribed(self) -> bool:
        return self.turns is None

    @property
    def end(self) -> float | None:
        """On the clock; None for untimed text."""
        if self.stop is not None or self.origin:
            return self.stop
        if self.sound:
            return self.sound.recording.duration
        ends = [word.end for word in self.words if word.end is not None]
        if self.sight.face is not None:
            ends.append(self.sight.face.duration)
        elif self.sight.embeddings:
            ends += self.sight.embeddings[0][-1:].tolist()
        return max(ends, default=None)

    def samples(self) -> np.ndarray:
        """At 16 kHz and a standard level; none without a recording."""
        if self.sound is None:
            return np.empty(0, np.float32)
        return self.sound.recording.read(self.start, self.end or 0)

    def cut(self, first: int, stop: int, span: Span | None = None) -> Clip:
        """Some of the words, and their stretch of the clock or else `span`. Nothing is copied."""
        words = self.words[first:stop]
        start, end = span or (
            (words[0].start or 0.0) if words else 0.0,
            max((word.end for word in words if word.end is not None), default=None),
        )
        turns = self.turns and [
            (max(a, first) - first, min(b, stop) - first)
            for a, b in self.turns
            if a < stop and b > first
        ]
        replies = frozenset(at - first for at in self.replies if first < at < stop)
        return replace(
            self,
            words=words,
            start=start,
            stop=end,
            turns=turns,
            replies=replies,
            origin=(self, first),
        )


def once[**Settings, Value](
    measure: Callable[Concatenate[Clip, Settings], Value],
) -> Callable[Concatenate[Clip, Settings], Value]:
    """Keep a measurement with its clip, so that whoever asks next has it for nothing."""

    @wraps(measure)
    def kept(clip: Clip, /, *args: Settings.args, **kwargs: Settings.kwargs) -> Value:
        key = measure, args, *kwargs.items()
        if key not in clip.measured:
            clip.measured[key] = measure(clip, *args, **kwargs)
        return clip.measured[key]  # type: ignore[no-any-return]

    return kept
