"""Whisper: one pass over a window gives its words and their times.

Every step takes a list, so that windows of one recording and of several go through together.
"""

import zlib
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

import numpy as np

from demur.compute.batching import together
from demur.compute.runtime import Runtime
from demur.inputs.recording import RATE
from demur.records import Word
from demur.signals.asr.loops import before_loop
from demur.signals.asr.network import (
    STEP_SAMPLES,
    WINDOWS_AT_ONCE,
    Decoding,
    Encoding,
    Network,
    Reading,
)
from demur.signals.asr.timing import token_steps
from demur.signals.asr.vocabulary import DISFLUENT_PROMPT, Vocabulary
from demur.signals.pretrained.hub import whisper_folder

WINDOW_SECONDS = 30
# Whisper's own signs of a failed decoding, and a pace that nobody speaks at.
LEAST_LOG_PROBABILITY, MOST_COMPRESSION = -1.0, 2.4
MOST_TOKENS_PER_SECOND, SPARE_TOKENS, MOST_TOKENS = 10, 32, 224
# Accented English is often ranked second; other languages leave it almost nothing.
ENGLISH_SHARE = 0.2
_SAME_PROMPT = attrgetter("language", "disfluent")


@dataclass(frozen=True)
class Heard:
    """Up to 30 s of sound, encoded, and how to read it."""

    encoding: Encoding
    samples: int
    language: str = "en"
    disfluent: bool = False

    @property
    def budget(self) -> int:
        """The most tokens worth waiting for."""
        return min(MOST_TOKENS, SPARE_TOKENS + MOST_TOKENS_PER_SECOND * self.samples // RATE)


class Whisper:
    def __init__(self, folder: Path, threads: int) -> None:
        self._vocabulary, self._network = Vocabulary(folder), Network(folder, threads)

    def hear(self, sounds: list[np.ndarray]) -> list[Heard]:
        return [Heard(self._network.encode(sound), len(sound)) for sound in sounds]

    def knows(self, language: str) -> bool:
        return language in self._vocabulary.languages

    def languages(self, windows: list[Heard]) -> list[str]:
        if not self._vocabulary.multilingual:
            return ["en"] * len(windows)
        return together(self._detect, windows, WINDOWS_AT_ONCE)

    def words(self, windows: list[Heard]) -> list[list[Word]]:
        """Each one's words, timed from its start; none where no decoding can be trusted."""
        found = together(self._decode, windows, WINDOWS_AT_ONCE, _SAME_PROMPT)
        failed = [at for at, heard in enumerate(windows) if heard.disfluent and not found[at]]
        again = [replace(windows[at], disfluent=False) for at in failed]
        plainly = together(self._decode, again, WINDOWS_AT_ONCE, _SAME_PROMPT)
        for at, words in zip(failed, plainly, strict=True):
            found[at] = words
        return found

    def _detect(self, windows: list[Heard]) -> list[str]:
        names, tokens = map(list, zip(*self._vocabulary.languages.items(), strict=True))
        decoding = Decoding(self._network, [heard.encoding for heard in windows], (), 1)
        logits = decoding.step([self._vocabulary.opening] * len(windows))[0][:, tokens]
        logits[:, names.index("en")] -= np.log(ENGLISH_SHARE)
        return [names[best] for best in logits.argmax(axis=1)]

    def _decode(self, windows: list[Heard]) -> list[list[Word]]:
        readings = self._network.decode(
            [heard.encoding for heard in windows],
            self._vocabulary.prompt(windows[0].language, windows[0].disfluent),
            self._vocabulary.end,
            [heard.budget for heard in windows],
        )
        return list(map(self._timed_words, readings, windows, strict=True))

    def _trusted(self, reading: Reading, heard: Heard) -> list[int]:
        tokens = before_loop(reading.tokens)
        text, ran_on = self._vocabulary.text(tokens), len(tokens) >= heard.budget
        repetitive = len(text.encode()) > MOST_COMPRESSION * len(zlib.compress(text.encode()))
        failed = (
            reading.log_probability < LEAST_LOG_PROBABILITY * len(reading.tokens)
            or (ran_on and (heard.budget < MOST_TOKENS or repetitive))
            or (heard.disfluent and DISFLUENT_PROMPT[13:40] in text)
        )
        return [] if failed else tokens

    def _timed_words(self, reading: Reading, heard: Heard) -> list[Word]:
        if not (tokens := self._trusted(reading, heard)):
            return []
        rows = heard.encoding.rows[: max(1, heard.samples // STEP_SAMPLES)]
        steps = token_steps(np.array(reading.looks[: len(tokens) + 1]), rows)
        times = (steps * STEP_SAMPLES / RATE).tolist()
        words = self._vocabulary.words(tokens, heard.language)
        return [Word(text, times[first], times[stop]) for text, first, stop in words]


def load_whisper(name: str, share: Runtime) -> Whisper:
    return share.model(Whisper, whisper_folder(name))
