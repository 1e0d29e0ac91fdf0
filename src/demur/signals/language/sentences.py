"""Cut a speaker's words into sentences, which are what a moment is made of."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

import numpy as np

from demur.records import Word
from demur.signals.language.tokens import SENTENCE_END, Wording, is_backchannel

_ABBREVIATION = re.compile(r"(?:dr|mrs?|ms|prof|st|vs|e\.g|i\.e)\.", re.IGNORECASE)
# Longer than this, it is talk that nobody punctuated, and is cut at its pauses.
LONGEST_WORDS, SHORTEST_PIECE = 60, 8
LONGEST_PAUSE_SECONDS = 4.0


def sentences(wording: Wording, replies: Collection[int]) -> list[tuple[int, int]]:
    """The first word and the stop of each that says something.

    `replies` are the words at which the speaker takes the floor back.
    """
    words = wording.words
    saying = np.array([wording.word_of_token[token] for token in wording.said], int)
    cuts = [at for at in range(1, len(words)) if at in replies or _parted(words[at - 1], words[at])]
    found = []
    for span in pairwise([0, *cuts, len(words)]):
        for first, stop in _pieces(words, *span):
            if saying.searchsorted(stop) > saying.searchsorted(first):
                start = next(at for at in range(first, stop) if not is_backchannel(words[at].text))
                found.append((start, stop))
    return found


def _pause(before: Word, after: Word) -> float:
    return (after.start or 0) - (before.end or 0)


def _parted(before: Word, after: Word) -> bool:
    if not SENTENCE_END.search(before.text):
        return _pause(before, after) >= LONGEST_PAUSE_SECONDS
    trails_on = before.text.endswith(("..", "\u2026")) and after.text[0].islower()
    return not (trails_on or _ABBREVIATION.fullmatch(before.text))


def _pieces(words: Sequence[Word], first: int, stop: int) -> Iterator[tuple[int, int]]:
    def worth(at: int) -> tuple[float, bool, int]:
        before = words[at - 1]
        middle = first + LONGEST_WORDS // 2
        return round(_pause(before, words[at]), 1), before.text[-1] in ",;", -abs(at - middle)

    while stop - first > LONGEST_WORDS:
        cut = max(range(first + SHORTEST_PIECE, first + LONGEST_WORDS - SHORTEST_PIECE), key=worth)
        yield first, cut
        first = cut
    yield first, stop
