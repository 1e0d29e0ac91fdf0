"""Whisper's tokens. Only a table of them is kept, since its tokenizer is slow to load."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tokenizers import Tokenizer
from tokenizers.decoders import ByteLevel

# Whisper copies the style of what came before. This holds no hedge, so it cannot plant one.
# Converted models hold it as tokens, so a change needs a new `CONVERSION_VERSION`.
DISFLUENT_PROMPT = (
    " So, um, I was, uh, I was on my way there. And, um, yeah, it's, uh, it's a long walk."
)
SMALLEST_MULTILINGUAL = 51_865
WITHOUT_SPACES = frozenset({"zh", "ja", "th", "lo", "my", "yue"})
FILE = "vocabulary.json"


def write_vocabulary(source: Path, target: Path, size: int) -> None:
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    ids = tokenizer.get_vocab()
    kept = {
        "tokens": sorted(ids, key=ids.__getitem__),
        "style": tokenizer.encode(DISFLUENT_PROMPT, add_special_tokens=False).ids,
        "multilingual": size >= SMALLEST_MULTILINGUAL,
    }
    (target / FILE).write_text(json.dumps(kept))


class Vocabulary:
    def __init__(self, folder: Path) -> None:
        kept = json.loads((folder / FILE).read_bytes())
        self._tokens: list[str] = kept["tokens"]
        self._style: list[int] = kept["style"]
        self.multilingual: bool = kept["multilingual"]
        self.end = self._tokens.index("<|endoftext|>")
        self._special = {
            name[2:-2]: at for at, name in enumerate(self._tokens[self.end :], self.end)
        }
        self.opening = self._special["startoftranscript"]
        self.languages = {n: at for n, at in self._special.items() if re.fullmatch("[a-z]{2,3}", n)}

    def prompt(self, language: str, disfluent: bool) -> list[int]:
        special = self._special
        style = [special["startofprev"], *self._style] * disfluent
        task = [special[language], special["transcribe"]] * self.multilingual
        return [*style, self.opening, *task, special["notimestamps"]]

    def text(self, tokens: Sequence[int]) -> str:
        return str(ByteLevel().decode([self._tokens[token] for token in tokens]))

    def words(self, tokens: Sequence[int], language: str) -> list[tuple[str, int, int]]:
        """Each word, with its first token and its stop."""
        words: list[tuple[str, int, int]] = []
        for piece, first, stop in self._pieces(tokens):
            is_character = language in WITHOUT_SPACES and piece[0].isalpha() and not piece.isascii()
            if piece[0].isspace() or is_character or not words:
                words.append((piece.strip(), first, stop))
            else:  # punctuation, and the later parts of "walking", "uh-huh" or "3.5"
                words[-1] = (words[-1][0] + piece.rstrip(), words[-1][1], stop)
        return _with_their_punctuation(words)

    def _pieces(self, tokens: Sequence[int]) -> Iterator[tuple[str, int, int]]:
        """The shortest runs that end on a whole character."""
        first = 0
        for stop in range(1, len(tokens) + 1):
            piece = self.text(tokens[first:stop])
            if not piece.endswith("\ufffd"):
                yield piece, first, stop
                first = stop


def _with_their_punctuation(words: list[tuple[str, int, int]]) -> list[tuple[str, int, int]]:
    """A dash that stands alone belongs to the word before."""
    joined: list[tuple[str, int, int]] = []
    for text, first, stop in words:
        if re.search(r"\w", text):
            joined.append((text, first, stop))
        elif joined:
            joined[-1] = (f"{joined[-1][0]} {text}".rstrip(), joined[-1][1], stop)
    return joined
