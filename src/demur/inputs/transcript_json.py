"""The JSON that speech recognisers write: segments and words, under each one's own keys."""

import json
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

from demur.errors import InputError
from demur.inputs.clock import seconds_of
from demur.inputs.files import check_characters, read_text
from demur.inputs.stamps import in_seconds, with_bounds
from demur.inputs.turns import Turn

Item = dict[str, Any]

_SEGMENTS = ("utterances", "segments", "transcription", "monologues", "sentences", "transcript")
_WORDS = ("words", "elements")
_TEXT = ("punctuated_word", "word", "text", "transcript", "content", "value", "utterance")
_START = ("start", "start_time", "startTime", "ts")
_END = ("end", "end_time", "endTime", "end_ts")
_SPEAKER = ("speaker_name", "speaker", "speaker_label", "speaker_id", "channel_label", "role")
WORDS_SEARCHED = 12  # how far a timed word may be from where the text has got to


def read_json(path: Path) -> list[Turn]:
    document = json.loads(read_text(path))
    if isinstance(document, list):
        document = {"segments": document}
    if "chunks" in document:
        return join_pieces(turns_from_chunks(document["chunks"]))
    results = document.get("results")
    if isinstance(results, dict) and "channels" in results:
        return _deepgram(results["channels"])
    if isinstance(results, dict) and "items" in results:
        return _amazon(results)
    segments = _list_in(document, _SEGMENTS)
    words = [_turn(word) for word in _list_in(document, _WORDS)]
    if not (segments or words or isinstance(document.get("text"), str) or "segments" in document):
        raise InputError(
            f'{path.name} is not a recogniser\'s JSON: it has no "segments", "words" or "text"'
        )
    if any(segment.keys().isdisjoint((*_TEXT, *_WORDS)) for segment in segments):
        raise InputError(f'{path.name} has a segment with no "text"')
    phrases = [_turn(segment) for segment in segments] or [Turn(document.get("text") or "")]
    check_characters(sum(len(phrase.text) for phrase in phrases))
    within = [[_turn(word) for word in _list_in(segment, _WORDS)] for segment in segments]
    if words and not any(within):
        within = _shared_out(words, phrases)
    turns = [
        turn
        for phrase, own in zip(phrases, within or [[]], strict=True)
        for turn in _timed_words(phrase, own)
    ]
    turns = in_seconds(join_pieces(turns))
    return with_bounds(turns) if all(turn.end is None for turn in turns) else turns


def _list_in(item: Item, keys: Sequence[str]) -> list[Item]:
    return next((item[key] for key in keys if item.get(key) and isinstance(item[key], list)), [])


def _turn(item: Item) -> Turn:
    text, start, end, speaker = (
        next((item[key] for key in keys if item.get(key) is not None), None)
        for keys in (_TEXT, _START, _END, _SPEAKER)
    )
    if offsets := item.get("offsets"):  # whisper.cpp
        start, end = offsets["from"] / 1000, offsets["to"] / 1000
    start, end = (t if t is None else seconds_of(str(t).removesuffix("s")) for t in (start, end))
    text = "" if text is None else str(text)
    if item.get("speaker_turn_next"):
        text += " [SPEAKER_TURN]"
    return Turn(text, start, end, None if speaker is None else str(speaker))


def _deepgram(channels: list[Item]) -> list[Turn]:
    turns = []
    for number, channel in enumerate(channels, 1):
        best = channel["alternatives"][0]
        for word in map(_turn, best.get("words") or [best]):
            name = f"channel {number} {word.speaker or ''}" if len(channels) > 1 else word.speaker
            turns.append(replace(word, speaker=name))
    return sorted(turns, key=lambda turn: turn.start or 0)


def _amazon(results: Item) -> list[Turn]:
    """Older results name the speakers in a list of their own."""
    speakers = {
        item["start_time"]: item["speaker_label"]
        for segment in (results.get("speaker_labels") or {}).get("segments", ())
        for item in segment["items"]
    }
    words = (
        _turn({"speaker": speakers.get(item.get("start_time")), **item, **item["alternatives"][0]})
        for item in results["items"]
    )
    return join_pieces(list(words))


def _shared_out(words: list[Turn], phrases: list[Turn]) -> list[list[Turn]]:
    """Each phrase's words, where they come as one list."""
    starts = [phrase.start or 0 for phrase in phrases]
    shares: list[list[Turn]] = [[] for _ in phrases]
    for word in words:
        middle = ((word.start or 0) + (word.end or word.start or 0)) / 2
        shares[max(0, bisect_right(starts, middle) - 1)].append(word)
    return shares


def join_pieces(pieces: Sequence[Turn]) -> list[Turn]:
    """Whisper starts each word with a space, so " uh" and "-huh" are one. So are "no" and "."."""
    pieces = [piece for piece in pieces if piece.text.strip()]
    spaced = 2 * sum(piece.text.startswith(" ") for piece in pieces) >= len(pieces)
    words: list[list[Turn]] = []
    for piece in pieces:
        text = piece.text
        part = len(text.split()) == 1 and (not text[0].isspace() if spaced else text[0] in "-'")
        mark = text.strip() in ".,?!;:" or text.strip() == "..."
        if words and (mark or (part and piece.speaker in {None, words[-1][0].speaker})):
            words[-1].append(piece)
        else:
            words.append([piece])
    return [
        replace(
            word[0],
            text="".join(piece.text for piece in word),
            end=next((piece.end for piece in reversed(word) if piece.end is not None), None),
        )
        for word in words
    ]


def _timed_words(phrase: Turn, pieces: list[Turn]) -> Iterator[Turn]:
    """Every word of the phrase. Those with no time, such as WhisperX's numerals, take the gap."""
    pieces = join_pieces(pieces)
    if not pieces:
        yield phrase
        return
    words = _as_written(phrase.text, pieces) or pieces
    runs = [list(run) for _, run in groupby(words, key=lambda word: word.start is None)]
    end = phrase.start
    speaker = phrase.speaker or next((word.speaker for word in words if word.speaker), None)
    for at, run in enumerate(runs, 1):
        if run[0].start is None:
            following = runs[at][0].start if at < len(runs) else phrase.end
            text = " ".join(word.text.strip() for word in run)
            run[:] = [Turn(text, following if end is None else end, following, run[0].speaker)]
        for word in run:
            speaker = word.speaker or phrase.speaker or speaker
            end = word.start if word.end is None else word.end
            yield replace(word, text=f" {word.text.strip()}", speaker=speaker)


def _as_written(text: str, pieces: list[Turn]) -> list[Turn] | None:
    """The text's own words, which have the punctuation, timed by the pieces that spell them."""
    words = [Turn(word) for word in text.split()]
    spelled = [_letters(word.text) for word in words]
    letters, starts = "".join(spelled), [0, *accumulate(map(len, spelled))]
    reached = missed = 0
    for piece in pieces:
        wanted = _letters(piece.text)
        at = bisect_right(starts, reached) - 1
        if not letters.startswith(wanted, reached):
            ahead = spelled[at + 1 : at + WORDS_SEARCHED]
            if wanted not in ahead:
                missed += 1
                continue
            at += 1 + ahead.index(wanted)
            reached = starts[at]
        if wanted:
            reached += len(wanted)
            first = piece if words[at].start is None else words[at]
            words[at] = replace(first, text=words[at].text, end=piece.end)
    return words if words and missed <= len(pieces) / 5 else None


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def turns_from_chunks(chunks: list[dict[str, Any]]) -> list[Turn]:
    """Hugging Face's chunks, whose clock restarts with each of Whisper's 30 s windows.

    A missing end becomes the next start; after the last chunk it stays None.
    """
    turns: list[Turn] = []
    offset = raw_end = reached = 0.0
    for chunk in chunks:
        start, end = chunk.get("timestamp") or (None, None)
        start = raw_end if start is None else float(start)
        if start < raw_end - 1:
            offset = reached
        begins = offset + start
        if end is not None and end < start:  # the window turned over inside this chunk
            offset = begins
        raw_end = start if end is None else float(end)
        reached = offset + raw_end
        if turns and turns[-1].end is None:
            turns[-1] = replace(turns[-1], end=begins)
        turns.append(Turn(chunk.get("text") or "", begins, None if end is None else reached))
    return turns
