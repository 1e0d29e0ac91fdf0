"""Analyse speech while it goes on: transcribe each phrase as it ends, then score the words."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import av
import numpy as np

from demur.analysis import analyze_clip, failure
from demur.batch import in_a_worker
from demur.errors import SpeakerError
from demur.inputs.recording import RATE
from demur.inputs.runs import runs
from demur.locating import located
from demur.models.base import Model
from demur.parts import joined, moved
from demur.records import Analysis, Answer, Word
from demur.signals.clip import Clip, Sound
from demur.signals.loading import clips_of, transcribed
from demur.signals.voice.detector import DETECTOR_HOP, speech_chances
from demur.signals.voice.tracks import DETECTOR_ON

FULL_SCALE = 2**15
SAMPLE_BYTES = 2
# Lengths in the detector's frames of 32 ms.
FRAMES_A_SECOND = RATE / DETECTOR_HOP
PHRASE_END = 10  # the silence that ends a phrase
CONTEXT = 32  # what the detector needs to settle
LONGEST_UNHEARD = 250  # speech without a pause is cut anyway
LONGEST_CUT = 900
# Whisper mishears a lone "um", and its language. So a short phrase is heard again with the next.
SHORTEST_SETTLED = 60
LEAD_IN = 30
MOST_GAIN = 30.0
PART_SECONDS = 60.0  # a longer answer is scored in parts, so that an update's cost is bounded
_LISTS = ("words", "cues", "moments", "curve", "unusable")


class LiveSession:
    """`add` and `update` may run on different threads; each on only one at a time."""

    def __init__(
        self, model: Model, rate: int, question: str | None, speaker: str | None = None
    ) -> None:
        self._model, self._rate, self._answer = (
            model,
            rate,
            Answer("live", question=question, speaker=speaker),
        )
        self._resampler = av.AudioResampler("s16", "mono", RATE)
        self._sound = bytearray()
        self._odd_byte = b""
        self.samples = 0
        self._peak = 1 / MOST_GAIN
        self._speech = np.empty(0)  # the detector's probability for each frame
        # Frames up to which the words have been heard, and up to which they will not change.
        self._heard = self._settled = 0
        self._part_start = 0
        # The current part's words on the session's clock: all so far, and how many are settled.
        self._words: list[Word] = []
        self._settled_words = 0
        self._parts = [Analysis("live", "abstained")]

    def add(self, pcm: bytes) -> None:
        """Take 16-bit little-endian mono samples, cut anywhere."""
        pcm = self._odd_byte + pcm
        whole = len(pcm) - len(pcm) % SAMPLE_BYTES
        samples, self._odd_byte = np.frombuffer(pcm[:whole], "<i2"), pcm[whole:]
        if not whole:
            return
        if self._rate != RATE:
            frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
            frame.sample_rate = self._rate
            blocks = [block.to_ndarray()[0] for block in self._resampler.resample(frame)]
            samples = np.concatenate([samples[:0], *blocks])
        self._sound += samples.tobytes()
        self.samples += len(samples)

    def update(self) -> Analysis | None:
        """The answer so far, if a phrase has ended since the last call."""
        self._detect()
        cut = self._phrase_end()
        if cut is None:
            return None
        if (self._settled - self._part_start) / FRAMES_A_SECOND > PART_SECONDS:
            self._part_start, self._settled_words = self._settled, 0
            self._parts.append(self._parts[-1])
        heard = in_a_worker(_hear, self._model, self._read(self._settled, cut))
        offset = self._settled / FRAMES_A_SECOND
        self._words[self._settled_words :] = [moved(word, 0, offset) for word in heard]
        self._heard = cut
        spoken = np.sum(self._speech[self._settled : cut] > DETECTOR_ON)
        if spoken >= SHORTEST_SETTLED or cut - self._settled > LONGEST_UNHEARD:
            self._settle(cut)
        self._parts[-1] = self._score(cut)
        return _joined(self._parts)

    def finish(self) -> Analysis:
        """The ordinary analysis of all the sound, which owes nothing to the updates."""
        return in_a_worker(_analyze, self._model, self._answer, self._read(0, None), None)

    def _read(self, first: int, stop: int | None) -> np.ndarray:
        size = DETECTOR_HOP * SAMPLE_BYTES
        return np.frombuffer(self._sound[first * size : stop and stop * size], np.int16)

    def _detect(self) -> None:
        known = len(self._speech)
        first, stop = (
            max(0, known - CONTEXT),
            min(self.samples // DETECTOR_HOP, known + LONGEST_CUT),
        )
        if stop == known:
            return
        samples = self._read(first, stop).astype(np.float32) / FULL_SCALE
        self._peak = max(self._peak, float(np.abs(samples).max()))
        found = speech_chances(samples / self._peak)
        self._speech = np.concatenate([self._speech, found[known - first :]])

    def _phrase_end(self) -> int | None:
        unheard = self._speech[self._heard : self._heard + LONGEST_CUT]
        speaking = unheard > DETECTOR_ON
        if not speaking.any():
            if len(unheard) > LONGEST_UNHEARD:  # a long silence need not be read again
                self._settle(self._heard + len(unheard) - LEAD_IN)
            return None
        began = int(speaking.argmax())
        pauses = [at for at, stop in runs(~speaking) if at > began and stop - at >= PHRASE_END]
        if pauses:
            return self._heard + pauses[-1] + PHRASE_END
        if len(unheard) - began > LONGEST_UNHEARD:
            return self._heard + len(unheard) - CONTEXT + int(unheard[-CONTEXT:].argmin())
        return None

    def _settle(self, frame: int) -> None:
        self._heard = self._settled = frame
        self._settled_words = len(self._words)

    def _score(self, cut: int) -> Analysis:
        """Hand the words to the ordinary analysis as the transcript of this part's sound."""
        offset = self._part_start / FRAMES_A_SECOND
        timed = [moved(word, 0, -offset) for word in self._words]
        samples = self._read(self._part_start, cut)
        part = in_a_worker(_analyze, self._model, self._answer, samples, timed)
        # Only the first part has a start to be slow about.
        cues = tuple(
            replace(cue, kind="pause") if offset and cue.kind == "onset_latency" else cue
            for cue in part.cues
        )
        part = replace(part, cues=cues)
        placed: dict[str, Any] = {
            name: tuple(moved(item, 0, offset) for item in getattr(part, name)) for name in _LISTS
        }
        return replace(
            part,
            duration=cut / FRAMES_A_SECOND,
            contours=None if offset else part.contours,
            transcript_source=self._model.config.recipe.transcriber,
            parts=(),
            **placed,
        )


def _hear(model: Model, samples: np.ndarray) -> Sequence[Word]:
    return transcribed(Clip(sound=Sound.of(samples, RATE)), model.config.recipe.transcriber).words


def _analyze(
    model: Model, answer: Answer, samples: np.ndarray, words: list[Word] | None
) -> Analysis:
    clip = Clip(words or (), Sound.of(samples, RATE))
    if words is None:
        try:
            clip, *_ = clips_of(clip, answer, model.config.recipe.transcriber)
        except SpeakerError as error:
            return failure(answer, model, error)
    return analyze_clip(clip, answer, model)


def _joined(parts: list[Analysis]) -> Analysis:
    firsts = [0, *accumulate(len(part.words) for part in parts[:-1])]
    whole = joined(parts[-1], parts, firsts, _LISTS)
    transcript = " ".join(word.text for word in whole.words)
    language = next((part.language for part in reversed(parts) if part.language), None)
    return located(replace(whole, transcript=transcript, language=language))
