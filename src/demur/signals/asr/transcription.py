"""Transcribe what the voice detector heard, and check that the words account for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from demur.compute.batching import chunks
from demur.compute.runtime import runtime
from demur.inputs.recording import RATE, Recording
from demur.inputs.runs import FRAME_RATE, bridge, frame, mask_of, runs, spans, widen
from demur.records import Span, Word
from demur.signals.asr.alignment import align_words, fit_to_speech
from demur.signals.asr.network import WINDOWS_AT_ONCE
from demur.signals.asr.whisper import WINDOW_SECONDS, Heard, load_whisper
from demur.signals.language.tokens import is_filler
from demur.signals.voice.tracks import Voice

PADDING_SECONDS = 0.3
# Speech without a word for this long was skipped, not just loosely timed.
SKIPPED_SECONDS = 0.7
CONTEXT_SECONDS = 0.5
WINDOWS_FOR_A_WORKER = 2
RETRY_SECONDS = 12  # Whisper skips less of a short stretch

# The stretches of a recording that Whisper hears as one.
Window = list[Span]


@dataclass(frozen=True)
class Speech:
    words: list[Word]
    language: str | None = None
    # Speech that the detector heard and Whisper could not make out.
    unclear: tuple[Span, ...] = ()


def transcribe(
    recording: Recording,
    voice: Voice,
    transcriber: str,
    stated_language: str | None = None,
) -> Speech:
    """Silence is left out, since that is where Whisper invents words.

    With cores to spare, a long recording runs its windows side by side, since none needs another.
    """
    wanted = widen(voice.detected | voice.speaking, PADDING_SECONDS)
    windows = list(_windows(wanted, voice, WINDOW_SECONDS))
    if not windows:
        return Speech([])
    share = runtime().spread(len(windows) // WINDOWS_FOR_A_WORKER)
    whisper = load_whisper(transcriber, share)

    def hear(group: list[Window]) -> list[Heard]:
        sounds = [np.concatenate([recording.read(*span) for span in one]) for one in group]
        return whisper.hear([samples[: WINDOW_SECONDS * RATE] for samples in sounds])

    opening = hear(windows[:1])
    stated = stated_language if stated_language and whisper.knows(stated_language) else None
    language = stated or whisper.languages(opening)[0]

    def listen(disfluent: bool, group: list[Window]) -> list[list[Word]]:
        heard = opening + hear(group[1:]) if group[0] is windows[0] else hear(group)
        found = whisper.words([replace(h, language=language, disfluent=disfluent) for h in heard])
        return [_on_the_clock(*pair, voice) for pair in zip(found, group, strict=True)]

    def words_in(chosen: list[Window], disfluent: bool) -> Iterator[list[Word]]:
        groups = chunks(chosen, min(WINDOWS_AT_ONCE, -(-len(chosen) // share.lanes) or 1))
        return chain.from_iterable(share.map(partial(listen, disfluent), groups))

    words = [word for found in words_in(windows, language == "en") for word in found]
    # The prompt that keeps fillers sometimes makes Whisper skip a phrase. Without it, it returns.
    skipped = mask_of(_uncovered(words, voice), len(voice.speaking))
    retries = list(_windows(widen(skipped, CONTEXT_SECONDS) & wanted, voice, RETRY_SECONDS))
    for again in words_in(retries, False):
        words = _fill_in(words, again, skipped)
    return Speech(words, language, tuple(_uncovered(words, voice)))


def _windows(wanted: np.ndarray, voice: Voice, seconds: float) -> Iterator[Window]:
    """Pack the wanted stretches into windows, cutting long ones where they are quietest."""
    limit = frame(seconds)
    window: Window = []
    room = limit
    for first, stop in runs(wanted):
        start = first
        while start < stop:
            if window and stop - start > room and room < limit // 2:
                yield window
                window, room = [], limit
            end = stop
            if stop - start > room:
                earliest = start + room * 2 // 3
                loudness = np.convolve(voice.level[earliest : start + room], np.ones(20), "valid")
                end = earliest + 10 + int(loudness.argmin())
            window.append((start / FRAME_RATE, end / FRAME_RATE))
            room, start = (room - (end - start) if end == stop else 0), end
    if window:
        yield window


def _on_the_clock(words: Sequence[Word], window: Sequence[Span], voice: Voice) -> list[Word]:
    """Move words from a packed window's time to the recording's."""
    frames = np.concatenate([np.arange(frame(start), frame(end)) for start, end in window])
    placed: list[Word] = []
    for word in words:
        first = min(frame(word.start or 0), len(frames) - 1)
        claimed = frames[first : max(first + 1, frame(word.end or 0))]
        placed.append(fit_to_speech(word.text, claimed, voice.speaking, opens=not placed))
    return placed


def _uncovered(words: Sequence[Word], voice: Voice) -> list[Span]:
    said = mask_of(((word.start or 0, word.end or 0) for word in words), len(voice.speaking))
    missed = voice.speaking & voice.detected & ~said
    return [
        (start, end)
        for start, end in spans(bridge(missed, PADDING_SECONDS) & ~said)
        if missed[frame(start) : frame(end)].sum() >= frame(SKIPPED_SECONDS)
    ]


def _fill_in(words: list[Word], again: Sequence[Word], skipped: np.ndarray) -> list[Word]:
    """Add the words that only a second hearing has, where they fall on skipped speech."""
    if not again:
        return words
    first = sum((word.end or 0) <= (again[0].start or 0) for word in words)
    stop = max(first, sum((word.start or 0) < (again[-1].end or 0) for word in words))
    known = words[first:stop]
    merged: list[Word] = []
    for same, old, new in align_words([w.text for w in known], [w.text for w in again]):
        had, has = known[old], again[new]
        if same:  # the second hearing times them better, having no gap to stretch over
            merged += [replace(at, text=word.text) for word, at in zip(had, has, strict=True)]
        elif (
            len(has) > len(had)
            and skipped[frame(has[0].start or 0) : frame(has[-1].end or 0)].any()
        ):
            fillers = [word for word in had if is_filler(word.text)]
            merged += [*has, *fillers]
        else:
            merged += had
    return sorted([*words[:first], *merged, *words[stop:]], key=lambda word: word.start or 0)
