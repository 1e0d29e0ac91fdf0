"""A vector in context for each word, from a BERT or RoBERTa on ONNX Runtime.

This is the encoder of the default recipe. It starts in a tenth of the time that PyTorch takes.
"""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import tokenizers
from safetensors.numpy import load_file

from demur.compute.batching import chunks, together
from demur.compute.runtime import runtime
from demur.compute.sessions import best_device, open_session
from demur.signals.language.context import CONTEXT_WORDS, spelt, stretches, word_pieces
from demur.signals.pretrained.adapters import ADAPTER
from demur.signals.pretrained.hub import word_encoder_folder

MOST_PIECES = 256  # attention costs the square of this; longer texts go in even parts
STRETCHES_AT_ONCE = 64
# Lengths that share a batch, and its size. In int8, padding would move a text's rounding, and
# its score would depend on its neighbours.
BATCHES = {"cpu": (1, 8), "cuda": (32, 64)}


class WordEncoder:
    def __init__(self, folder: Path, threads: int) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._opening, self._closing = self._tokenizer.encode("").ids
        positions = json.loads((folder / "settings.json").read_bytes())["max_tokens"]
        self._room = min(MOST_PIECES, positions - 2)
        self._session = open_session(folder / "encoder.onnx", threads, best_device())
        self._band_width, self._at_once = BATCHES[best_device().kind]
        self._head = load_file(folder / ADAPTER) if (folder / ADAPTER).exists() else {}

    def __call__(self, tokens: Sequence[str]) -> np.ndarray:
        """One row for each token."""
        ids, owners = word_pieces(self._tokenizer, [*tokens[:1], *(f" {t}" for t in tokens[1:])])
        (states,) = self._encode([ids])
        return _by_word(states, owners, len(tokens))

    def scored(self, tokens: Sequence[str]) -> Iterator[np.ndarray]:
        """With an adapter: each token's vector and, as a last column, its logit of A/H.

        The rows come a stretch at a time, so that hours of talk need not be held at once.
        """
        ranges = stretches(tokens)
        for at in range(0, len(ranges), STRETCHES_AT_ONCE):
            group = [(max(0, a - CONTEXT_WORDS), a, b) for a, b in ranges[at:][:STRETCHES_AT_ONCE]]
            read = [tokens[start : stop + CONTEXT_WORDS] for start, _, stop in group]
            pieces = [word_pieces(self._tokenizer, spelt(words)) for words in read]
            encoded = self._encode([ids for ids, _ in pieces])
            for (start, first, stop), words, (_, owners), states in zip(
                group, read, pieces, encoded, strict=True
            ):
                vectors = _by_word(states, owners, len(words))[first - start : stop - start]
                yield np.c_[vectors, vectors @ self._head["weight"].T + self._head["bias"]]

    def _encode(self, texts: list[np.ndarray]) -> list[np.ndarray]:
        """The states of each text's pieces."""
        split = [np.array_split(ids, len(ids) // self._room + 1) for ids in texts]
        parts = [part.tolist() for its in split for part in its]
        encode = partial(together, self._states, size=self._at_once, kind=self._band)
        states: Iterator[np.ndarray]
        if (lanes := runtime().lanes) > 1:
            states = chain.from_iterable(
                runtime().map(encode, chunks(parts, len(parts) // lanes or 1))
            )
        else:
            states = iter(encode(parts))
        return [np.concatenate([next(states) for _ in its]) for its in split]

    def _band(self, ids: list[int]) -> int:
        return len(ids) // self._band_width

    def _states(self, parts: list[list[int]]) -> list[np.ndarray]:
        lengths = np.array([len(ids) + 2 for ids in parts], np.int32)
        padded = np.zeros((len(parts), lengths.max()), np.int64)
        for row, ids in zip(padded, parts, strict=True):
            row[: len(ids) + 2] = [self._opening, *ids, self._closing]
        (states,) = self._session.run(None, {"ids": padded, "lengths": lengths})
        return [rows[1 : 1 + len(ids)] for rows, ids in zip(states, parts, strict=True)]


def _by_word(states: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """The mean of each word's pieces."""
    vectors = np.zeros((count, states.shape[1]), np.float32)
    if len(owners):
        owned, firsts, sizes = np.unique(owners, return_index=True, return_counts=True)
        vectors[owned] = np.add.reduceat(states, firsts) / sizes[:, None]
    return vectors


def load_word_encoder(
    name: str, layers: int | None, centred: bool, adapter: str | None
) -> WordEncoder:
    folder = word_encoder_folder(name, layers, centred, adapter)
    return runtime().model(WordEncoder, folder)
