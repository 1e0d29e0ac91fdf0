"""Whisper on CTranslate2: one encoder pass serves language, words and their times."""

import json
import re
import zlib
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import tokenizers
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer

from demur.inputs.audio import RATE
from demur.records import Word
from demur.signals.hardware import load_ctranslate2, load_once
from demur.signals.runs import runs
from demur.signals.weights import converted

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
MOST_TOKENS_PER_SECOND, MOST_TOKENS = 10, 224
LOOP_REPEATS, LOOP_TOKENS = 3, 24
# Accented English is often ranked second; other languages leave it almost nothing.
ENGLISH_SHARE = 0.2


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
    """Up to 30 s of sound, encoded."""

    encoding: Any
    samples: int


class Whisper:
    def __init__(self, folder: Path, workers: int) -> None:
        bands = json.loads((folder / "preprocessor_config.json").read_bytes())["feature_size"]
        self._mel = FeatureExtractor(feature_size=bands)
        self._vocabulary = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        silence = ctranslate2.StorageView.from_array(np.zeros((1, bands, MEL_FRAMES), np.float32))
        self._model = load_ctranslate2(
            ctranslate2.models.Whisper, folder, workers, lambda model: model.encode(silence)
        )

    def hear(self, samples: np.ndarray) -> Heard:
        mel = self._mel(np.pad(samples, (0, WINDOW_SECONDS * RATE - len(samples))))
        features = np.ascontiguousarray(mel[None, :, :MEL_FRAMES], np.float32)
        return Heard(self._model.encode(ctranslate2.StorageView.from_array(features)), len(samples))

    def language(self, heard: Heard) -> str:
        if not self._model.is_multilingual:
            return "en"
        ranked = self._model.detect_language(heard.encoding)[0]
        best, probability = ranked[0]
        return "en" if dict(ranked)["<|en|>"] >= ENGLISH_SHARE * probability else str(best[2:-2])

    def words(self, heard: Heard, language: str, *, disfluent: bool) -> list[Word] | None:
        """Words timed from the start of the sound, or None if the decoding cannot be trusted."""
        tokenizer = Tokenizer(self._vocabulary, self._model.is_multilingual, "transcribe", language)
        prompt = [tokenizer.sot_prev, *tokenizer.encode(DISFLUENT_PROMPT)] if disfluent else []
        prompt += [*tokenizer.sot_sequence, tokenizer.no_timestamps]
        budget = min(MOST_TOKENS, 16 + MOST_TOKENS_PER_SECOND * heard.samples // RATE)
        result = self._model.generate(
            heard.encoding,
            [prompt],
            beam_size=1,
            # CTranslate2 writes at most half of max_length, and counts the prompt against it.
            max_length=max(2 * budget, budget + len(prompt)),
            return_scores=True,
        )[0]
        tokens = before_loop([token for token in result.sequences_ids[0] if token < tokenizer.eot])
        text, ran_on = tokenizer.decode(tokens), len(tokens) >= budget
        if (
            not tokens
            or (ran_on and budget < MOST_TOKENS)
            or result.scores[0] < LEAST_LOG_PROBABILITY
            or (
                ran_on and len(text.encode()) > MOST_COMPRESSION * len(zlib.compress(text.encode()))
            )
            or (disfluent and DISFLUENT_PROMPT[13:40] in text)
        ):
            return None
        return self._align(heard, tokens, tokenizer)

    def _align(self, heard: Heard, tokens: list[int], tokenizer: Tokenizer) -> list[Word]:
        alignment = self._model.align(
            heard.encoding, tokenizer.sot_sequence, [tokens], heard.samples // MEL_HOP
        )[0]
        token_at, step_at = np.array(alignment.alignments).T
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


def whisper_folder(name: str) -> Path:
    def convert(source: Path, target: Path) -> None:
        from demur.signals.conversion import convert_whisper

        convert_whisper(source, target)

    return converted(name, "transcriber", convert)


@load_once
def load_whisper(name: str, workers: int) -> Whisper:
    return Whisper(whisper_folder(name), workers)
