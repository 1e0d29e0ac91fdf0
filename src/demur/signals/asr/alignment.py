"""Give words their times: fitted to the sound, spread over a phrase, or borrowed."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from demur.inputs.runs import FRAME_RATE, frame
from demur.inputs.turns import Turn, split_words
from demur.records import Word
from demur.signals.language.tokens import is_filler, plain

GAP_FRAMES = 20  # a word holds no silence longer than this
SECONDS_PER_WORD = 0.4  # only to end a last phrase that has no end and no recording


def fit_to_speech(text: str, claimed: np.ndarray, speaking: np.ndarray, *, opens: bool) -> Word:
    """Shrink a word to one stretch of sound, no longer than it could take to say.

    Whisper's words touch, so each also claims the pause, or the skipped speech, before it.
    """
    sounding = claimed[speaking[claimed]]
    if not len(sounding):
        sounding = claimed[-1:]
    pieces = np.split(sounding, np.flatnonzero(np.diff(sounding) > GAP_FRAMES) + 1)
    longest = 1.2 if is_filler(text) else 0.45 + 0.08 * len(text)
    piece = (pieces[-1] if opens and len(pieces[-1]) > 5 else max(pieces, key=len))[
        -frame(longest) :
    ]
    return Word(text, int(piece[0]) / FRAME_RATE, int(piece[-1] + 1) / FRAME_RATE)


def spread(
    texts: Sequence[str], start: float, end: float, speaking: np.ndarray | None
) -> list[Word]:
    """Share a phrase's time among its words by their length, skipping pauses where known."""
    if len(texts) < 2:
        return [Word(text, start, end) for text in texts]
    shares = np.cumsum([0] + [len(text) + 2 for text in texts], dtype=float)
    shares /= shares[-1]
    sounding = (
        np.empty(0) if speaking is None else np.flatnonzero(speaking[frame(start) : frame(end)])
    )
    if len(sounding) < 5 * len(texts):
        bounds = np.round(start + shares * (end - start), 3).tolist()
        return [Word(text, *span) for text, span in zip(texts, pairwise(bounds), strict=True)]
    frames = (frame(start) + sounding).tolist()
    cuts = (shares * len(frames)).astype(int).tolist()
    return [
        Word(text, frames[first] / FRAME_RATE, (frames[max(first, stop - 1)] + 1) / FRAME_RATE)
        for text, (first, stop) in zip(texts, pairwise(cuts), strict=True)
    ]


def words_of_turns(
    turns: Sequence[Turn], speaking: np.ndarray | None, duration: float | None
) -> list[Word]:
    """Words of timed turns, kept within the recording if there is one."""
    words = []
    for turn in turns:
        texts, start = split_words(turn.text), max(0.0, turn.start or 0.0)
        end = (
            turn.end if turn.end is not None else duration or start + SECONDS_PER_WORD * len(texts)
        )
        if duration is not None:
            start, end = min(start, duration), min(end, duration)
        words += spread(texts, start, max(start, end), speaking)
    return words


def align_words(ours: Sequence[str], theirs: Sequence[str]) -> Iterator[tuple[bool, slice, slice]]:
    """Cut two versions of a text into runs that are the same and runs that differ."""
    left, right = (["".join(plain(text)) for text in side] for side in (ours, theirs))
    done = (0, 0)
    for block in Levenshtein.opcodes(left, right).as_matching_blocks():
        if done != (block.a, block.b):
            yield False, slice(done[0], block.a), slice(done[1], block.b)
        done = (block.a + block.size, block.b + block.size)
        if block.size:
            yield True, slice(block.a, done[0]), slice(block.b, done[1])


def borrow_times(
    texts: Sequence[str], heard: Sequence[Word], speaking: np.ndarray
) -> tuple[list[Word], float]:
    """Time an untimed transcript from the recogniser's words; also the share that matched."""
    words: list[Word] = []
    matched = 0
    for same, own, other in align_words(texts, [word.text for word in heard]):
        if len(texts[own]) == len(heard[other]):
            pairs = zip(texts[own], heard[other], strict=True)
            words += [Word(text, at.start, at.end) for text, at in pairs]
            matched += same * len(texts[own])
        else:
            start = (words[-1].end or 0.0) if words else 0.0
            following = heard[other.stop : other.stop + 1]
            end = (following[0].start or 0.0) if following else len(speaking) / FRAME_RATE
            words += spread(texts[own], start, max(start, end), speaking)
    return words, matched / max(1, len(texts))
