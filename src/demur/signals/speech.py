"""Transcribe what the voice detector heard, and check that the words account for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from threading import Lock

import numpy as np

from demur.inputs.audio import RATE, Recording
from demur.records import Span, Word
from demur.signals.hardware import map_in_order, workers_for
from demur.signals.runs import FRAME_RATE, bridge, frame, mask_of, runs, spans, widen
from demur.signals.timing import align_words, fit_to_speech
from demur.signals.voice import Voice
from demur.signals.whisper import WINDOW_SECONDS, Heard, Whisper
from demur.signals.wording import is_filler

PADDING_SECONDS = 0.3
# Speech without a word for this long was skipped, not just loosely timed.
SKIPPED_SECONDS = 0.7
CONTEXT_SECONDS = 0.5
WINDOWS_FOR_A_WORKER = 2
RETRY_SECONDS = 12  # Whisper skips less of a short stretch


@dataclass(frozen=True)
class Speech:
    words: list[Word]
    language: str | None = None
    # Speech that the detector heard and Whisper could not make out.
    unclear: tuple[Span, ...] = ()


def transcribe(
    recording: Recording, voice: Voice, load: Callable[[int], Whisper], spare_cores: bool = False
) -> Speech:
    """Silence is left out, since that is where Whisper invents words.

    No window depends on another, so with `spare_cores` a long recording's run side by side.
    `load` gives a Whisper for that many at once.
    """
    wanted = widen(voice.detected | voice.speaking, PADDING_SECONDS)
    windows = list(_windows(wanted, voice, WINDOW_SECONDS))
    if not windows:
        return Speech([])
    workers = workers_for(len(windows) // WINDOWS_FOR_A_WORKER) if spare_cores else 1
    whisper, reading = load(workers), Lock()

    def hear(window: list[Span]) -> Heard:
        with reading:
            samples = np.concatenate([recording.read(start, end) for start, end in window])
        return whisper.hear(samples[: WINDOW_SECONDS * RATE])

    opening = hear(windows[0])
    language = whisper.language(opening)

    def listen(window: list[Span], disfluent: bool = language == "en") -> list[Word]:
        heard = opening if window is windows[0] else hear(window)
        found = whisper.words(heard, language, disfluent=True) if disfluent else None
        found = found or whisper.words(heard, language, disfluent=False) or []
        return _on_the_clock(found, window, voice)

    words = [word for found in map_in_order(listen, windows, workers) for word in found]

    # The prompt that keeps fillers sometimes makes Whisper skip a phrase. Without it, it returns.
    skipped = mask_of(_uncovered(words, voice), len(voice.speaking))
    retries = _windows(widen(skipped, CONTEXT_SECONDS) & wanted, voice, RETRY_SECONDS)
    for again in map_in_order(partial(listen, disfluent=False), retries, workers):
        words = _fill_in(words, again, skipped)
    return Speech(words, language, tuple(_uncovered(words, voice)))


def _windows(wanted: np.ndarray, voice: Voice, seconds: float) -> Iterator[list[Span]]:
    """Pack the wanted stretches into windows, cutting long ones where they are quietest."""
    limit = frame(seconds)
    window: list[Span] = []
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
