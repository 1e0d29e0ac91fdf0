"""The pieces that every transcript format is read into."""

import html
import re
from dataclasses import dataclass

from demur.records import Span

# Transcribers' tags (<UNIN/>, <v Name>, <00:01.200>) and notes ([laughs]) are not speech.
_MARKUP = re.compile(
    r"\x1b\[[\d;]*m|\x00"
    r"|</?[A-Za-z][^<>]{0,80}>|<[\d:.]{5,15}>|\[[^\[\]]{0,80}\]|\{\\[^{}]{0,20}\}"
    r"|\((?:laugh\w*|sigh\w*|pause\w*|cough\w*|inaudible|silence|music)\)",
    re.IGNORECASE,
)
# Also break where typists leave out the space: "well...maybe", "I--I", "yes,but".
_WORD_BREAK = re.compile(r"\s+|(?:(?<=\.\.)|(?<=--)|(?<=[\u2014\u2026,;!?]))(?=[^\W\d_])")


@dataclass(frozen=True, slots=True)
class Turn:
    """A word, phrase or paragraph by one speaker."""

    text: str
    start: float | None = None
    end: float | None = None
    speaker: str | None = None


@dataclass(frozen=True, slots=True)
class Transcript:
    """The participant's turns, and when anyone else was talking."""

    turns: tuple[Turn, ...]
    others: tuple[Span, ...] = ()
    warnings: tuple[str, ...] = ()
    # Which turns reply to someone else, and so begin a new answer.
    replies: tuple[int, ...] = ()

    @property
    def timed(self) -> bool:
        return bool(self.turns) and all(turn.start is not None for turn in self.turns)


def strip_markup(text: str) -> str:
    return html.unescape(_MARKUP.sub("", text)).strip()


def split_words(text: str) -> list[str]:
    """Words with their punctuation attached."""
    words: list[str] = []
    for piece in _WORD_BREAK.split(text.replace("\u200b", "")):
        if any(character.isalnum() for character in piece):
            words.append(piece)
        elif piece and words:
            words[-1] += f" {piece}"
    return words
