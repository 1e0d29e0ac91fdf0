"""SRT and WebVTT, as programs write them and as people leave them after editing."""

import html
import io
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from demur.errors import InputError
from demur.inputs.clock import seconds_of
from demur.inputs.files import read_text
from demur.inputs.turns import Turn, strip_style

_TIMES = re.compile(r"^ *(\d+:[\d:.,]+) *[-\u2013\u2014]+> *(\d+:[\d:.,]+)", re.MULTILINE)
_NOT_SPEECH = re.compile(r"(?:NOTE|STYLE|REGION)\b|\d+\Z")
_VOICE_TAG = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]*)>")
_WORD_TIMESTAMP = re.compile(r"<\d[\d:.]+>")
_NAME_IN_IDENTIFIER = re.compile(r'\d+ "(.+)" \(\d+\)')  # as Webex writes it
_HIGHLIGHT = re.compile(r"<(?:u|b|font\b[^<>]{0,60})>")
LONGEST_CAPTION_WORDS = 100


def read_captions(path: Path) -> list[Turn]:
    import webvtt

    content = _tidied(read_text(path))
    kind = "vtt" if content.startswith("WEBVTT") else "srt"
    document = webvtt.from_buffer(io.StringIO(content), format=kind)
    # The parser passes over what it cannot read, which would lose words without a sign.
    for skipped in document.parse_issues:
        for line in skipped.lines[:-1]:
            if "-->" in line:
                raise InputError(f'{path.name} has a caption with unreadable times: "{line[:80]}"')
    # YouTube's automatic captions scroll: each cue repeats the line before.
    scrolling = bool(_WORD_TIMESTAMP.search(content))
    turns: list[Turn] = []
    shown: list[str] = []
    for caption in document.captions:
        # The parser escapes SRT's text, and with it the tags that transcribers write there.
        written = map(html.unescape, caption.lines) if kind == "srt" else caption.lines
        lines = [_WORD_TIMESTAMP.sub("", re.sub(r"</?c[^>]*>", "", row)) for row in written]
        fresh = [line for line in lines if not (scrolling and line.strip() in shown)]
        shown = [line.strip() for line in lines]
        start, end = (seconds_of(time) for time in (caption.start, caption.end))
        named = _NAME_IN_IDENTIFIER.fullmatch(caption.identifier or "")
        pieces = [named and named[1], *_VOICE_TAG.split("\n".join(fresh))]
        turns += [
            Turn(text, start, end, speaker and html.unescape(speaker).strip())
            for speaker, text in zip(pieces[::2], pieces[1::2], strict=True)
            if text and text.strip()
        ]
    return turns if scrolling else _unrolled(_without_highlights(turns))


def _without_highlights(turns: list[Turn]) -> list[Turn]:
    """Karaoke captions show a phrase once for each word, with that word marked."""
    merged: list[Turn] = []
    reached = -1
    for turn in turns:
        mark = _HIGHLIGHT.search(turn.text)
        at = len(strip_style(turn.text[: mark.start()])) if mark else None
        last = merged[-1] if merged else None
        same = last and (last.speaker, strip_style(last.text)) == (
            turn.speaker,
            strip_style(turn.text),
        )
        # Between two words, the phrase is shown with nothing marked.
        if same and (reached >= 0 if at is None else at > reached):
            merged[-1] = replace(merged[-1], end=turn.end)
        else:
            merged.append(turn)
            reached = -1
        reached = reached if at is None else at
    return merged


def _unrolled(turns: list[Turn]) -> list[Turn]:
    """Live captions roll or grow: most of them begin with the end of the one before."""
    shown = [strip_style(turn.text).split() for turn in turns]
    repeats = [0, *(_repeated(before, words) for before, words in pairwise(shown))]
    moving = sum(0 < count < len(words) for count, words in zip(repeats, shown, strict=True))
    if moving < 2 or sum(map(bool, repeats)) < len(turns) / 2:
        return turns
    fresh: list[Turn] = []
    for turn, count, words in zip(turns, repeats, shown, strict=True):
        if count < len(words):
            text = strip_style(turn.text).split(maxsplit=count)[-1] if count else turn.text
            fresh.append(replace(turn, text=text))
    return fresh


def _repeated(before: list[str], words: list[str]) -> int:
    """How many words the two share. One alone can be chance, unless it is a whole caption."""
    most = min(len(before), len(words))
    counts = range(min(most, LONGEST_CAPTION_WORDS), 1 if most > 1 else 0, -1)
    return next((count for count in counts if before[-count:] == words[:count]), 0)


def _tidied(content: str) -> str:
    """Times in one spelling, and words after an empty line kept with the caption above them."""
    content = "\n".join(line.rstrip() for line in content.strip().split("\n"))
    content = _TIMES.sub(lambda times: f"{times[1]} --> {times[2]}".replace(",", "."), content)
    return "".join(
        ("\n\n" if "-->" in block or _NOT_SPEECH.match(block) else "\n") + block
        for block in re.split(r"\n{2,}", content)
    ).lstrip()
