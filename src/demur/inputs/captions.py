"""SRT and WebVTT, as programs write them and as people leave them after editing."""

import html
import io
import re
from pathlib import Path

from demur.errors import InputError
from demur.inputs.clock import seconds_of
from demur.inputs.files import read_text
from demur.inputs.turns import Turn

_TIMES = re.compile(r"^ *(\d+:[\d:.,]+) *[-\u2013\u2014]+> *(\d+:[\d:.,]+)", re.MULTILINE)
_NOT_SPEECH = re.compile(r"(?:NOTE|STYLE|REGION)\b|\d+\Z")
_VOICE_TAG = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]*)>")
_WORD_TIMESTAMP = re.compile(r"<\d[\d:.]+>")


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
        pieces = [None, *_VOICE_TAG.split("\n".join(fresh))]
        turns += [
            Turn(text, start, end, speaker and html.unescape(speaker).strip())
            for speaker, text in zip(pieces[::2], pieces[1::2], strict=True)
            if text and text.strip()
        ]
    return turns


def _tidied(content: str) -> str:
    """Times in one spelling, and words after an empty line kept with the caption above them."""
    content = "\n".join(line.rstrip() for line in content.strip().split("\n"))
    content = _TIMES.sub(lambda times: f"{times[1]} --> {times[2]}".replace(",", "."), content)
    return "".join(
        ("\n\n" if "-->" in block or _NOT_SPEECH.match(block) else "\n") + block
        for block in re.split(r"\n{2,}", content)
    ).lstrip()
