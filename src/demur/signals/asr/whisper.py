"""Whisper on CTranslate2: one encoder pass serves language, words and their times.

Every step takes a list, so that windows of one recording and of several go through together.
"""

import json
import re
import zlib
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import attrgetter
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import tokenizers
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer

from demur.compute.batching import together
from demur.compute.ctranslate import as_array, as_storage, load_model
from demur.compute.runtime import Runtime
from demur.inputs.recording import RATE
from demur.inputs.runs import runs
from demur.records import Word
from demur.signals.pretrained.hub import whisper_folder

WINDOW_SECONDS = 30
MEL_FRAMES = 3000
MEL_HOP = 160
STEPS_PER_SECOND = 50
# Whisper copies the style of what came before. This holds no hedge, so it cannot plant one.
DISFLUENT_PROMPT = (
    " So, um, I was, uh, I was on my way there. And, um, yeah, it's, uh, it's a long walk."
)
# Whisper's own signs of a failed decoding, and a pace that nobody speaks at.
LEAST_LOG_PROBABILITY, MOST_COMPRESSION = -1.0, 2.4
MOST_TOKENS_PER_SECOND, SHORT_BUDGETS, MOST_TOKENS = 10, (48, 112), 224
LOOP_REPEATS, LOOP_TOKENS = 3, 24
# Accented English is often ranked second; other languages leave it almost nothing.
ENGLISH_SHARE = 0.2
# For the decoder, and for the other steps. One window keeps a processor busy, except in the
# decoder, which waits on its weights.
WINDOWS_AT_ONCE = {"cpu": (4, 1), "cuda": (16, 16)}
_SAME_LANGUAGE = attrgetter("language")
_SAME_PROMPT = attrgetter("language", "disfluent", "budget")


def before_loop(tokens: list[int]) -> list[int]:
    """Keep one turn of a phrase that the decoder got stuck on.

    If it really was said that often, the rest shows up as speech without words, and is heard again.
    """
    ids = np.array(tokens)
    starts = [
        start + period
        for period in range(1, len(tokens) // LOOP_REPEATS + 1)
        for start, stop in runs(ids[period:] == ids[:-period])
        if stop - start + period >= max(LOOP_TOKENS, LOOP_REPEATS * period)
    ]
    return tokens[: min(starts, default=len(tokens))]


@dataclass(frozen=True)
class Heard:
    """Up to 30 s of sound, encoded, and how to read it."""

    encoding: np.ndarray
    samples: int
    language: str = "en"
    disfluent: bool = False
    tokens: tuple[int, ...] = ()

    @property
    def budget(self) -> int:
        """The most tokens worth waiting for. There are few sizes, since a batch shares one."""
        needed = 16 + MOST_TOKENS_PER_SECOND * self.samples // RATE
        return next((size for size in SHORT_BUDGETS if needed <= size), MOST_TOKENS)


class Whisper:
    def __init__(self, folder: Path, workers: int, threads: int) -> None:
        bands = json.loads((folder / "preprocessor_config.json").read_bytes())["feature_size"]
        self._mel = FeatureExtractor(feature_size=bands)
        self._vocabulary = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        silence = as_storage([np.zeros((bands, MEL_FRAMES))])
        self._model = load_model(
            ctranslate2.models.Whisper, folder, workers, threads, lambda m: m.encode(silence)
        )
        self.at_once, self._wide = WINDOWS_AT_ONCE[self._model.device]

    def hear(self, sounds: list[np.ndarray]) -> list[Heard]:
        return together(self._encode, sounds, self._wide)

    def knows(self, language: str) -> bool:
        return self._vocabulary.token_to_id(f"<|{language}|>") is not None

    def languages(self, windows: list[Heard]) -> list[str]:
        return together(self._detect, windows, self._wide)

    def words(self, windows: list[Heard]) -> list[list[Word]]:
        """Each one's words, timed from its start; none where no decoding can be trusted."""
        read = together(self._decode, windows, self.at_once, _SAME_PROMPT)
        failed = [at for at, heard in enumerate(read) if heard.disfluent and not heard.tokens]
        again = [replace(read[at], disfluent=False) for at in failed]
        plainly = together(self._decode, again, self.at_once, _SAME_PROMPT)
        for at, heard in zip(failed, plainly, strict=True):
            read[at] = heard
        trusted = [heard for heard in read if heard.tokens]
        timed = iter(together(self._align, trusted, self._wide, _SAME_LANGUAGE))
        return [next(timed) if heard.tokens else [] for heard in read]

    def _tokenizer(self, language: str) -> Any:
        return Tokenizer(self._vocabulary, self._model.is_multilingual, "transcribe", language)

    def _encode(self, sounds: list[np.ndarray]) -> list[Heard]:
        padded = (np.pad(sound, (0, WINDOW_SECONDS * RATE - len(sound))) for sound in sounds)
        mels = as_storage([self._mel(samples)[:, :MEL_FRAMES] for samples in padded])
        return list(map(Heard, as_array(self._model.encode(mels)), map(len, sounds)))

    def _detect(self, windows: list[Heard]) -> list[str]:
        if not self._model.is_multilingual:
            return ["en"] * len(windows)
        return [
            "en" if dict(ranked)["<|en|>"] >= ENGLISH_SHARE * ranked[0][1] else ranked[0][0][2:-2]
            for ranked in self._model.detect_language(_encodings(windows))
        ]

    def _decode(self, windows: list[Heard]) -> list[Heard]:
        tokenizer, budget = self._tokenizer(windows[0].language), windows[0].budget
        style = [tokenizer.sot_prev, *tokenizer.encode(DISFLUENT_PROMPT)] * windows[0].disfluent
        prompt = [*style, *tokenizer.sot_sequence, tokenizer.no_timestamps]
        results = self._model.generate(
            _encodings(windows),
            [prompt] * len(windows),
            beam_size=1,  # beams of 2 to 5 gave no fewer errors
            # CTranslate2 writes at most half of max_length, and counts the prompt against it.
            max_length=max(2 * budget, budget + len(prompt)),
            return_scores=True,
        )
        return [
            replace(heard, tokens=_trusted(result, heard, tokenizer))
            for heard, result in zip(windows, results, strict=True)
        ]

    def _align(self, windows: list[Heard]) -> list[list[Word]]:
        tokenizer = self._tokenizer(windows[0].language)
        tokens = [list(heard.tokens) for heard in windows]
        frames = [heard.samples // MEL_HOP for heard in windows]
        paths = self._model.align(_encodings(windows), tokenizer.sot_sequence, tokens, frames)
        return [
            _timed_words(ids, path.alignments, tokenizer)
            for ids, path in zip(tokens, paths, strict=True)
        ]


def _encodings(windows: list[Heard]) -> Any:
    return as_storage([heard.encoding for heard in windows])


def _trusted(result: Any, heard: Heard, tokenizer: Any) -> tuple[int, ...]:
    tokens = before_loop([token for token in result.sequences_ids[0] if token < tokenizer.eot])
    text, ran_on = tokenizer.decode(tokens), len(tokens) >= heard.budget
    repetitive = len(text.encode()) > MOST_COMPRESSION * len(zlib.compress(text.encode()))
    failed = (
        result.scores[0] < LEAST_LOG_PROBABILITY
        or (ran_on and (heard.budget < MOST_TOKENS or repetitive))
        or (heard.disfluent and DISFLUENT_PROMPT[13:40] in text)
    )
    return () if failed else tuple(tokens)


def _timed_words(tokens: list[int], path: list[tuple[int, int]], tokenizer: Any) -> list[Word]:
    token_at, step_at = np.array(path).T
    entered = np.searchsorted(token_at, np.arange(len(tokens) + 1)).clip(max=len(step_at) - 1)
    times = (step_at[entered] / STEPS_PER_SECOND).tolist()
    pieces, groups = tokenizer.split_to_word_tokens(tokens)
    bounds = [0, *accumulate(map(len, groups))]
    words: list[Word] = []
    for piece, first, stop in zip(pieces, bounds, bounds[1:], strict=False):
        # Punctuation, and the later parts of "uh-huh" or "3.5", belong to the word before.
        attaches = not piece[0].isspace() and (piece[0].isascii() or not piece[0].isalpha())
        if words and (attaches or not re.search(r"\w", piece)):
            words[-1] = Word(words[-1].text + piece.rstrip(), words[-1].start, times[stop])
        elif re.search(r"\w", piece):
            words.append(Word(piece.strip(), times[first], times[stop]))
    return words


def load_whisper(name: str, share: Runtime) -> Whisper:
    return share.model(Whisper, whisper_folder(name))
