"""A vector in context for each word, from a BERT or RoBERTa on CTranslate2.

This is the encoder of the default recipe. It starts in a tenth of the time that PyTorch takes.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import ctranslate2
import numpy as np
import tokenizers

from demur.compute.batching import together
from demur.compute.ctranslate import as_array, load_model, on_these_cores
from demur.signals.weights import word_encoder_folder

MOST_PIECES = 256  # attention costs the square of this; longer texts go in even parts
# Lengths that share a batch, and its size. In int8, padding would move a text's rounding, and
# its score would depend on its neighbours.
BATCHES = {"cpu": (1, 8), "cuda": (32, 64)}


class WordEncoder:
    def __init__(self, folder: Path, workers: int, threads: int) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._opening, self._closing = self._tokenizer.encode("").ids
        positions = json.loads((folder / "config.json").read_bytes())["max_tokens"]
        self._room = min(MOST_PIECES, positions - 2)
        self._model = load_model(
            ctranslate2.Encoder, folder, workers, threads, lambda m: m.forward_batch([[0, 0]])
        )

    def __call__(self, tokens: Sequence[str]) -> np.ndarray:
        """One row for each token: the mean of its word pieces."""
        encoded = self._tokenizer.encode(" ".join(tokens), add_special_tokens=False)
        parts = np.array_split(np.array(encoded.ids, int), len(encoded) // self._room + 1)
        size = BATCHES[self._model.device][1]
        states = np.concatenate(
            together(self._states, [p.tolist() for p in parts], size, self._band)
        )
        starts = np.cumsum([0] + [len(token) + 1 for token in tokens])
        owners = np.searchsorted(starts, [end for _, end in encoded.offsets], "right") - 1
        vectors = np.zeros((len(tokens), states.shape[1]), np.float32)
        if len(owners):
            owned, firsts, counts = np.unique(owners, return_index=True, return_counts=True)
            vectors[owned] = np.add.reduceat(states, firsts) / counts[:, None]
        return vectors

    def _band(self, ids: list[int]) -> int:
        return len(ids) // BATCHES[self._model.device][0]

    def _states(self, parts: list[list[int]]) -> list[np.ndarray]:
        output = self._model.forward_batch([[self._opening, *ids, self._closing] for ids in parts])
        states = as_array(output.last_hidden_state)
        return [rows[1 : 1 + len(ids)] for rows, ids in zip(states, parts, strict=True)]


def load_word_encoder(name: str, layers: int | None, centred: bool, workers: int) -> WordEncoder:
    return on_these_cores(WordEncoder, word_encoder_folder(name, layers, centred), workers)
