"""How words are laid before a fine-tuned encoder, in training and in use alike."""

import zlib
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from tokenizers import Tokenizer

# A long text is read in stretches of this many words, each with some context on both sides.
STRETCH_WORDS, CONTEXT_WORDS = (64, 128), 16


def spelt(tokens: Sequence[str]) -> list[str]:
    """Each with its space and "I" with its capital, as in what the encoder first learnt."""
    return [f" I{token[1:]}" if token[:2] in {"i", "i'"} else f" {token}" for token in tokens]


def word_pieces(tokenizer: Tokenizer, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the pieces of words that bring their own spaces, and each piece's word."""
    encoded = tokenizer.encode("".join(words), add_special_tokens=False)
    ends = np.cumsum([len(word) for word in words])
    return np.array(encoded.ids, int), ends.searchsorted([end for _, end in encoded.offsets])


def stretches(tokens: Sequence[str]) -> list[tuple[int, int]]:
    """Ranges that cover the tokens.

    The words themselves choose the cuts, so talk that is added in one place leaves the stretches
    further off, and their scores, as they were.
    """
    shortest, longest = STRETCH_WORDS
    cuts = [0]
    while len(tokens) - cuts[-1] > longest + CONTEXT_WORDS:
        places = range(cuts[-1] + shortest, cuts[-1] + longest + 1)
        cuts.append(min(places, key=lambda at: zlib.crc32("".join(tokens[at - 2 : at]).encode())))
    return list(pairwise([*cuts, len(tokens)]))
