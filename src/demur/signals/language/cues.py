"""Hesitation and conflict in the words. These are patterns to look at, not verdicts."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import partial

from demur.records import Channel, Cue
from demur.signals.language import lexicon
from demur.signals.language.sentiment import sentiment
from demur.signals.language.tokens import TokenRange, Wording

NEARBY_TOKENS = 20
CLAUSE_TOKENS = 12
FEELING = 0.3
_CUT_OFF = ("-", "\u2013", "\u2014")
# VADER scores these as feelings; in speech they mostly are not.
_NOT_FEELINGS = frozenset({"well", "okay", "ok", "yeah", "yes", "no", "sure", "pretty", "want"})
_LIKING = frozenset({"i", "do", "don't", "really", "just", "still", "not", "we"})


def language_cues(wording: Wording, first_word: int = 0, *, heard: bool) -> list[Cue]:
    """A filler is a voice cue where it was `heard`, and a language cue where only read."""
    markers, cue = wording.markers, partial(_cue, wording, first_word)
    found: dict[str, Iterable[TokenRange]] = {
        "hedge": [run for family in lexicon.HEDGES for run in markers[family]],
        "contrast": markers["contrast"],
        "repetition": markers["repetition"],
        "self_correction": [*markers["self_correction"], *_cut_off_words(wording)],
        "want_resist": _wanting_against_resisting(wording),
        "mixed_feeling": [*markers["torn"], *_opposed_feelings(wording)],
    }
    cues = [
        cue("language", kind, *wording.word_range(run))
        for kind, ranges in found.items()
        for run in _joined(ranges)
    ]
    channel: Channel = "voice" if heard else "language"
    return cues + [cue(channel, "filler", index, index) for index in wording.fillers]


def _cue(wording: Wording, offset: int, channel: Channel, kind: str, first: int, last: int) -> Cue:
    words = wording.words[first : last + 1]
    text = " ".join(word.text for word in words).strip(",.;:!? ")
    return Cue(channel, kind, words[0].start, words[-1].end, text, offset + first, offset + last)


def _joined(ranges: Iterable[TokenRange]) -> list[TokenRange]:
    joined: list[TokenRange] = []
    for start, stop in sorted(ranges):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(stop, joined[-1][1]))
        else:
            joined.append((start, stop))
    return joined


def _cut_off_words(wording: Wording) -> Iterator[TokenRange]:
    for token, index in enumerate(wording.word_of_token[:-1]):
        text = wording.words[index].text
        if text.endswith(_CUT_OFF) and " " not in text:
            yield token, token + 1


def _around(ranges: list[TokenRange], token: int) -> list[TokenRange]:
    """The last range that starts before a token and the first that starts from it on."""
    index = bisect_left(ranges, (token, 0))
    near = ranges[max(0, index - 1) : index + 1]
    return [run for run in near if abs(run[0] - token) <= NEARBY_TOKENS]


def _wanting_against_resisting(wording: Wording) -> Iterator[TokenRange]:
    """A wish and a reluctance with a contrast between them, or in separate sentences."""
    markers = wording.markers
    for wish in markers["desire"]:
        for reluctance in _around(markers["resistance"], wish[0]):
            (start, gap_start), (gap_end, stop) = sorted([wish, reluctance])
            contrasts = _around(markers["contrast"], gap_start)
            if any(gap_start <= at < gap_end for at, _ in contrasts) or any(
                wording.ends_sentence(token) for token in range(gap_start - 1, gap_end)
            ):
                yield start, stop


def _opposed_feelings(wording: Wording) -> Iterator[TokenRange]:
    """A good feeling on one side of a contrast and a bad one on the other."""
    count = len(wording.tokens)
    for start, stop in wording.markers["contrast"]:
        first, last = start, stop
        while first > max(0, start - CLAUSE_TOKENS):
            first -= 1
            if first and wording.ends_sentence(first - 1):
                break
        while last < min(count, stop + CLAUSE_TOKENS):
            last += 1
            if wording.ends_sentence(last - 1):
                break
        before, after = _feeling(wording, first, start), _feeling(wording, stop, last)
        if before * after < 0 and min(abs(before), abs(after)) >= FEELING:
            yield first, last


def _feeling(wording: Wording, start: int, stop: int) -> float:
    tokens = wording.tokens
    return sentiment(
        [
            token
            for index, token in enumerate(tokens[start:stop], start)
            if token not in _NOT_FEELINGS and (token != "like" or tokens[index - 1] in _LIKING)
        ]
    ).net
