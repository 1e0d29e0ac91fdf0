"""The pieces that every transcript format is read into."""

import html
import re
from dataclasses import dataclass

# Colours, tags (<i>, <UNIN/>, <00:01.200>), bold type and invisible marks.
_STYLE = re.compile(
    r"\x1b\[[\d;]*m|</?[A-Za-z][^<>]{0,80}>|<[\d:.]{5,15}>|\{\\[^{}]{0,20}\}"
    r"|(?<![\w*])\*\*(?=\w)|(?<=[^\s*])\*\*(?![\w*])"
    r"|[\x00\xad\u200b\u200e\u200f\u202a-\u202e\ufeff]"
)
# Transcribers' notes are not speech.
_NOTES = re.compile(
    r"\[[^\[\]]{0,80}\]"
    r"|\(\([^()]{0,80}\)\)|\((?:\.{1,3}|\d\.\d)\)"
    r"|\((?:laugh\w*|sigh\w*|pause\w*|cough\w*|silence|music|crosstalk"
    r"|(?:inaudible|unintelligible)[\d:. ]{0,12})\)",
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
    # The times only bound the turn: it may start later and end sooner.
    rough: bool = False


def strip_style(text: str) -> str:
    return _STYLE.sub("", text)


def strip_markup(text: str) -> str:
    return html.unescape(_NOTES.sub("", strip_style(text))).strip()


def ends_sentence(text: str) -> bool:
    return text.rstrip(" \"')\u2019\u201d").endswith((".", "?", "!", "\u2026"))


def split_words(text: str) -> list[str]:
    """Words with their punctuation attached."""
    words: list[str] = []
    for piece in _WORD_BREAK.split(text.replace("\u200b", "")):
        if any(character.isalnum() for character in piece):
            words.append(piece)
        elif piece and words:
            words[-1] += f" {piece}"
    return words
