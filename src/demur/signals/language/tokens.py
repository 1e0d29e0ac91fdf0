"""The words of an answer, reduced to what was said: no case, punctuation or fillers.

Recognisers and typists differ in exactly those three things, so everything that scores or matches
text reads this form.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from demur.records import Word
from demur.signals.language import lexicon

_TOKEN = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
_APOSTROPHES = str.maketrans(dict.fromkeys("\u2019\u2018\u02bc`", "'"))
_FILLER = re.compile(lexicon.FILLER)
_BACKCHANNEL = re.compile(rf"\W*(?:{lexicon.BACKCHANNEL})\W*", re.IGNORECASE)
SENTENCE_END = re.compile(r"[.!?\u2026][\"'\u201d\u2019)]*$")
_PATTERNS = {
    name: re.compile(rf"(?<![\w'])(?:{'|'.join(phrases)})(?![\w'])")
    for name, phrases in (lexicon.HEDGES | lexicon.MARKERS).items()
}
LONGEST_REPEAT = 4
PASSAGE_WORDS = (4, 35)
PASSAGE_BREAK_SECONDS = 1.5

# A run of tokens, from the first up to but not including the second.
TokenRange = tuple[int, int]


def plain(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).translate(_APOSTROPHES).lower()
    return [lexicon.APOSTROPHES.get(token, token) for token in _TOKEN.findall(folded)]


def is_filler(text: str) -> bool:
    tokens = plain(text)
    # "uh-huh" and "mm-hmm" mean yes, and the ER is a place.
    return len(tokens) == 1 and bool(_FILLER.fullmatch(tokens[0])) and "ER" not in text


def is_backchannel(text: str) -> bool:
    """Whether a word only shows that someone is listening, as "mm-hmm" does."""
    return bool(_BACKCHANNEL.fullmatch(text))


class Wording:
    """Plain tokens, each remembering the word that it came from."""

    def __init__(self, words: Sequence[Word]) -> None:
        self.words = words
        self.fillers: list[int] = []
        self.tokens: list[str] = []
        self.word_of_token: list[int] = []
        for index, word in enumerate(words):
            if is_filler(word.text):
                self.fillers.append(index)
            else:
                tokens = plain(word.text)
                self.tokens += tokens
                self.word_of_token += [index] * len(tokens)

    @cached_property
    def text(self) -> str:
        return " ".join(self.tokens)

    @cached_property
    def markers(self) -> dict[str, list[TokenRange]]:
        """Where each family of the lexicon occurs, and where words are repeated."""
        starts = np.cumsum([0] + [len(token) + 1 for token in self.tokens])
        found = {
            name: [
                (int(starts.searchsorted(hit.start())), int(starts.searchsorted(hit.end())))
                for hit in pattern.finditer(self.text)
            ]
            for name, pattern in _PATTERNS.items()
        }
        # "Don't really want to" is resistance, whatever its last words say.
        resisted = {index for run in found["resistance"] for index in range(*run)}
        found["desire"] = [run for run in found["desire"] if run[1] - 1 not in resisted]
        return found | {"repetition": self._repetitions()}

    def _repetitions(self) -> list[TokenRange]:
        tokens, found, start = self.tokens, [], 0
        while start < len(tokens):
            end = start + 1
            for size in range(1, LONGEST_REPEAT + 1):
                phrase, stop = tokens[start : start + size], start + size
                while tokens[stop : stop + size] == phrase:
                    stop += size
                if stop > start + size and not lexicon.FLUENT_DOUBLES.issuperset(phrase):
                    found.append((start, stop))
                    end = stop
                    break
            start = end
        return found

    def ends_sentence(self, token: int) -> bool:
        return bool(SENTENCE_END.search(self.words[self.word_of_token[token]].text))

    @cached_property
    def passages(self) -> list[TokenRange]:
        """Sentence-sized runs that cover the tokens: short ones joined, long ones divided."""
        shortest, longest = PASSAGE_WORDS
        count = len(self.tokens)
        cuts = [0]
        for token in range(1, count - shortest + 1):
            if token - cuts[-1] >= shortest and self._breaks_before(token):
                cuts.append(token)
        return [
            (int(first), int(stop))
            for start, end in pairwise([*cuts, count])
            for first, stop in pairwise(np.linspace(start, end, -(-(end - start) // longest) + 1))
        ]

    @cached_property
    def passage_words(self) -> list[tuple[int, int]]:
        """The first word and the stop of each passage. Fillers join the one they lead into."""
        return list(pairwise([0, *(self.word_range(run)[1] + 1 for run in self.passages)]))

    @cached_property
    def said(self) -> list[int]:
        """The tokens that say something, which is all but those of backchannels."""
        listening = {at for at, word in enumerate(self.words) if is_backchannel(word.text)}
        return [token for token, word in enumerate(self.word_of_token) if word not in listening]

    def _breaks_before(self, token: int) -> bool:
        before, after = (self.words[self.word_of_token[index]] for index in (token - 1, token))
        if before is after:
            return False
        waited = (after.start or 0) - (before.end or 0)
        return self.ends_sentence(token - 1) or waited >= PASSAGE_BREAK_SECONDS

    def word_range(self, run: TokenRange) -> tuple[int, int]:
        """The first and last word, inclusive, that a run of tokens came from."""
        return self.word_of_token[run[0]], self.word_of_token[run[1] - 1]
