"""Where moments lie in the user's text, and how much of the talk they cover."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from demur.inputs.turns import split_words
from demur.records import Analysis, Moment
from demur.signals.clip import WordRange
from demur.signals.language.tokens import is_backchannel

# Beyond this, a word that markup has changed would be sought through the whole text.
SEARCH_CHARACTERS = 20_000


def located(result: Analysis, text: str | None = None, turns: Sequence[WordRange] = ()) -> Analysis:
    """With `share`, and offsets into the `text` that `turns` came from or else the transcript."""
    if result.probability is None:
        return result
    words = [word.text for word in result.words]
    if text is None:
        text, ends = " ".join(words), accumulate(len(word) + 1 for word in words)
        places = [(start, end - 1) for start, end in pairwise([0, *ends])]
    else:
        places = _places(text, [words[first:stop] for first, stop in turns])

    def placed(moment: Moment) -> Moment:
        if moment.first_word is None or moment.last_word is None:
            return moment
        start, end = places[moment.first_word][0], places[moment.last_word][1]
        quoted = text[start:end]
        # As it was typed, unless markup or someone else's words lie within it.
        own = split_words(quoted) == words[moment.first_word : moment.last_word + 1]
        return replace(moment, text=quoted if own else moment.text, start_char=start, end_char=end)

    counted = {at for at, word in enumerate(words) if not is_backchannel(word)}
    covered = {at for moment in result.moments for at in moment.word_indices}
    return replace(
        result,
        share=round(len(covered & counted) / max(1, len(counted)), 4),
        moments=tuple(map(placed, result.moments)),
        curve=tuple(map(placed, result.curve)),
    )


def _places(text: str, turns: Sequence[list[str]]) -> list[tuple[int, int]]:
    """Each word's start and end. A word that cannot be found takes no room."""
    places, at = [], 0

    def find(wanted: str) -> int:
        return text.find(wanted, at, at + len(wanted) + SEARCH_CHARACTERS)

    for turn in turns:
        at = max(at, find(" ".join(turn)))  # past the other speaker, who may use the same words
        for word in turn:
            starts = []
            for piece in word.split():
                if (found := find(piece)) >= 0:
                    starts.append(found)
                    at = found + len(piece)
            places.append((min(starts, default=at), at))
    return places
