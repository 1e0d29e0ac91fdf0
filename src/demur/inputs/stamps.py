"""The time stamps in transcripts, and how they are put on the recording's clock."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise
from statistics import median

from demur.errors import InputError
from demur.inputs.clock import seconds_of
from demur.inputs.turns import Turn

HOUR = 3600
DAY = 24 * HOUR
LATEST_START = 6 * HOUR  # no recording is longer, so a later first stamp is a time of day
LONGEST_OVERLAP = 60  # a stamp that goes further back belongs to another clock
PRE_ROLL = 60  # an editor's timeline can start this long before the hour
LONGEST_WORD = 20  # seconds; words that last longer were timed in milliseconds
SECONDS_A_CHARACTER = 0.07  # only to place turns after the last stamp
FRAMES_A_SECOND = 30  # the usual rates differ by less than a stamp's precision

_HALF_DAY = r" ?[AaPp]\.?[Mm]\b\.?"
_FRACTION = r"(?:[.,]\d{1,6}(?![\d:])|-\d(?![\d:]))?"
_LONG = rf"\d{{1,2}}:\d{{1,2}}:\d{{1,2}}(?:[:;]\d\d)?{_FRACTION}(?:{_HALF_DAY})?"
_CLOCK = rf"(?:{_LONG}|\d{{1,3}}:\d\d{_FRACTION}(?:{_HALF_DAY})?)(?!\d)"
_SECONDS = r"\d{1,5}\.\d{1,6}s?"
_DATE = r"(?:\d{1,4}[/.-]\d\d?[/.-]\d{1,4},?[ T])?"
_TO = r"(?: {0,3}(?:-{0,2}>|[,\u2013\u2014-]|to) {0,3}|\t| {1,3})"
_SPAN = rf"(?:{_DATE}{_CLOCK}(?:{_TO}{_CLOCK})?|{_SECONDS}{_TO}{_SECONDS})"
MARKED_STAMP = rf"(?:[(\[{{#] ?{_SPAN} ?[)\]}}#]|\x15\d+_\d+\x15)"
_UNITS = r"\((?:(?:\d{1,2}h )?\d{1,2}m )?\d{1,2}s\)"  # also a pause, so only before the words
SURE_STAMP = rf"(?:{MARKED_STAMP}|{_LONG}(?:{_TO}{_LONG})?)"
ANY_STAMP = rf"(?:{MARKED_STAMP}|{_UNITS}|{_SPAN})"
_TIME = re.compile(rf"{_DATE}({_CLOCK})|({_SECONDS})")


def times_in(stamp: str) -> tuple[float | None, float | None]:
    """A stamp's start, and its end if it has one."""
    if chat := re.fullmatch(r"\x15(\d+)_(\d+)\x15", stamp):
        return int(chat[1]) / 1000, int(chat[2]) / 1000
    if re.fullmatch(_UNITS, stamp):
        return seconds_of(":".join(re.findall(r"\d+", stamp))), None
    times = [_seconds(clock or seconds) for clock, seconds in _TIME.findall(stamp)]
    start, end, *_ = *times, None, None
    return start, end


def _seconds(time: str) -> float:
    digits = re.sub(rf"{_HALF_DAY}|s", "", time).replace("-", ".")
    parts = re.split("[:;]", digits)
    if len(parts) == 4:
        return round(seconds_of(":".join(parts[:3])) + seconds_of(parts[3]) / FRAMES_A_SECOND, 3)
    if re.search(_HALF_DAY, time):
        seconds = seconds_of(digits if len(parts) == 3 else f"{digits}:00") % (DAY / 2)
        return seconds + (DAY / 2 if "p" in time.lower() else 0)
    return seconds_of(digits)


def in_seconds(turns: list[Turn]) -> list[Turn]:
    """Files seldom say that they count milliseconds, but the pace of the words does."""
    paces = [
        (turn.end - turn.start) / len(turn.text.split())
        for turn in turns
        if turn.start is not None and turn.end and turn.text.strip()
    ]
    whole = all((time or 0) % 1 == 0 for turn in turns for time in (turn.start, turn.end))
    if not (paces and whole and median(paces) > LONGEST_WORD):
        return turns
    return [replace(t, start=t.start and t.start / 1000, end=t.end and t.end / 1000) for t in turns]


def with_bounds(turns: list[Turn]) -> list[Turn]:
    """Fill each missing start or end from the neighbouring turns, and mark that turn as rough.

    Stamps that are too few to place the turns, or that run backwards, are dropped.
    """
    stamps = [time for turn in turns for time in (turn.start, turn.end) if time is not None]
    runs = [list(run) for _, run in groupby(turns, key=lambda turn: turn.speaker)]
    placed = sum(any((t.start, t.end) != (None, None) for t in run) for run in runs)
    if stamps and stamps[0] > LATEST_START:
        turns = [_from_time_of_day(turn, stamps[0]) for turn in turns]
    starts = [time for t in turns if (time := t.end if t.start is None else t.start) is not None]
    if 2 * placed <= len(runs) or any(b < a - LONGEST_OVERLAP for a, b in pairwise(starts)):
        return [replace(turn, start=None, end=None, rough=False) for turn in turns]
    edges = _edges(turns)
    bounded = []
    for turn, (before, after) in zip(turns, pairwise(edges), strict=True):
        start = (before or 0.0) if turn.start is None else turn.start
        end = after if turn.end is None else turn.end
        rough = turn.rough or turn.start is None or turn.end is None
        bounded.append(replace(turn, start=start, end=end and max(start, end), rough=rough))
    return bounded


def _from_time_of_day(turn: Turn, origin: float) -> Turn:
    start, end = (
        None if t is None else round((t - origin) % DAY, 3) for t in (turn.start, turn.end)
    )
    return replace(turn, start=start, end=end, rough=True)


def _edges(turns: list[Turn]) -> list[float | None]:
    """When each turn starts and the last ends. Unstamped turns share a gap by their length."""
    between = [a.end if b.start is None else b.start for a, b in pairwise(turns)]
    known = [turns[0].start or 0.0, *between, turns[-1].end]
    written = [0, *accumulate(len(turn.text) + 1 for turn in turns)]
    marks = [(at, time) for at, time in enumerate(known) if time is not None]
    for (first, start), (last, end) in pairwise(marks):
        pace = (end - start) / (written[last] - written[first])
        for at in range(first + 1, last):
            known[at] = round(start + pace * (written[at] - written[first]), 3)
    last, time = marks[-1]
    for at in range(last + 1, len(turns)):
        known[at] = round(time + SECONDS_A_CHARACTER * (written[at] - written[last]), 3)
    return known


def on_the_clock(turns: Sequence[Turn], duration: float) -> list[Turn]:
    """Turns of a recording this long: without an editor's whole hours, and the last one ended."""
    # A start of 0 was filled in, where a layout gives only ends.
    starts = [turn.start for turn in turns if turn.start] or [0.0]
    first, last = min(starts), max(starts)
    offset = (first + PRE_ROLL) // HOUR * HOUR if last > duration else 0
    if offset and last - offset > duration:
        raise InputError(
            f"the transcript runs from {first:,.0f} to {last:,.0f} s and the recording lasts "
            f"{duration:,.0f} s, and an offset of {offset // HOUR:.0f} h does not explain it; "
            "export it with times from the recording's start"
        )

    def moved(turn: Turn) -> Turn:
        if turn.start is None:
            return turn
        start = max(0.0, round(turn.start - offset, 6))
        end = max(start, duration) if turn.end is None else round(turn.end - offset, 6)
        return replace(turn, start=start, end=end)

    return list(map(moved, turns))
