"""Split a long recording or transcript into answers of the length that the models know."""

from itertools import pairwise

import numpy as np

from demur.signals.clip import Clip
from demur.signals.measures import wording

# BAH's longest answer has 278 words and lasts 96 s; its average lasts 27 s.
LONG_WORDS, LONG_SECONDS = 300, 120.0
PART_WORDS = (30, 120)
PART_SECONDS = 60.0
TURN_GAP_SECONDS = 4.0
SENTENCE_END_WORTH = 1.0  # as good a place to cut as a pause of this many seconds


def split_answers(clip: Clip) -> list[tuple[int, int]]:
    """The first word and the stop of each answer. Every word is in exactly one."""
    words = clip.words
    starts, ends = np.array([(word.start or 0, word.end or 0) for word in words], float).T
    if len(words) <= LONG_WORDS and ends.max() - starts[0] <= LONG_SECONDS:
        return [(0, len(words))]
    # gaps[i] and worth[i] are about a cut before word i.
    gaps = np.r_[0, starts[1:] - np.maximum.accumulate(ends)[:-1]]
    worth = np.maximum(gaps, 0)
    worth[[first for first, _ in wording(clip).passage_words]] += SENTENCE_END_WORTH

    turns = clip.replies or set(np.flatnonzero(gaps >= TURN_GAP_SECONDS).tolist())
    shortest, longest = PART_WORDS
    cuts = [0]
    for first, stop in pairwise(sorted({0, *turns, len(words)})):
        at = first
        while stop - at > longest or (
            stop - at > 2 * shortest and ends[stop - 1] - starts[at] > PART_SECONDS
        ):
            in_time = at + np.searchsorted(starts[at : at + longest], starts[at] + PART_SECONDS)
            last = max(at + shortest, min(int(in_time), stop - shortest))
            at += shortest + int(worth[at + shortest : last + 1].argmax())
            cuts.append(at)
        cuts.append(stop)
    return list(pairwise(cuts))
