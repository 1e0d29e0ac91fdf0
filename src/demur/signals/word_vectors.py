"""A vector in context for each word, from a BERT or RoBERTa on CTranslate2 in int8.

This is the encoder of the default recipe. It starts in a tenth of the time that PyTorch takes.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import ctranslate2
import numpy as np
import tokenizers

from demur.signals.hardware import load_ctranslate2, load_once
from demur.signals.weights import converted

MOST_PIECES = 256  # attention costs the square of this; longer texts go in even parts


class WordEncoder:
    def __init__(self, folder: Path, workers: int) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._opening, self._closing = self._tokenizer.encode("").ids
        positions = json.loads((folder / "config.json").read_bytes())["max_tokens"]
        self._room = min(MOST_PIECES, positions - 2)
        self._model = load_ctranslate2(
            ctranslate2.Encoder, folder, workers, lambda model: model.forward_batch([[0, 0]])
        )

    def __call__(self, tokens: Sequence[str]) -> np.ndarray:
        """One row for each token: the mean of its word pieces."""
        encoded = self._tokenizer.encode(" ".join(tokens), add_special_tokens=False)
        parts = np.array_split(np.array(encoded.ids, int), len(encoded) // self._room + 1)
        states = np.concatenate([self._states(part.tolist()) for part in parts])
        starts = np.cumsum([0] + [len(token) + 1 for token in tokens])
        owners = np.searchsorted(starts, [end for _, end in encoded.offsets], "right") - 1
        vectors = np.zeros((len(tokens), states.shape[1]), np.float32)
        if len(owners):
            owned, firsts, counts = np.unique(owners, return_index=True, return_counts=True)
            vectors[owned] = np.add.reduceat(states, firsts) / counts[:, None]
        return vectors

    def _states(self, ids: list[int]) -> np.ndarray:
        states = self._model.forward_batch([[self._opening, *ids, self._closing]]).last_hidden_state
        if states.device != "cpu":
            states = states.to(ctranslate2.DataType.float32).to_device(ctranslate2.Device.cpu)
        return np.array(states)[0, 1:-1]


def word_encoder_folder(name: str, layers: int | None) -> Path:
    def convert(source: Path, target: Path) -> None:
        from demur.signals.conversion import convert_text_encoder

        convert_text_encoder(source, target, layers)

    return converted(name, "text_encoder", convert, f"layers={layers}")


@load_once
def load_word_encoder(name: str, layers: int | None, workers: int) -> WordEncoder:
    return WordEncoder(word_encoder_folder(name, layers), workers)
