"""Find where Whisper's decoder starts to repeat itself."""

import numpy as np

from demur.inputs.runs import runs

LOOP_REPEATS, LOOP_TOKENS = 3, 24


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


def is_stuck(tokens: list[int]) -> bool:
    """Whether they end in a loop, after which nothing would be kept."""
    for period in range(1, len(tokens) // LOOP_REPEATS + 1):
        length = max(LOOP_TOKENS, LOOP_REPEATS * period)
        if length <= len(tokens) and tokens[period - length :] == tokens[-length:-period]:
            return True
    return False
