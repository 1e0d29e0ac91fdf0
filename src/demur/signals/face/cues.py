"""Hesitation that can be seen, judged against the person's own usual pose and expression.

Talking moves the whole face, so a cue has to be large and has to last.
"""

from collections.abc import Iterator

import numpy as np

from demur.inputs.runs import FRAME_RATE, at_least, bridge, frame, runs, spans
from demur.records import Cue, Span
from demur.signals.face.tracks import Face

BASELINE_SECONDS = 15  # on either side, so that a new posture becomes the usual one
LEAST_SECONDS = 2.0  # of face, to know what is usual
LONGEST_STEP = 0.3  # seconds between frames; over more, a blink cannot be told from closed eyes
LEAST_SIZE = 40  # pixels between the eyes' outer corners, for brows and lips
FRONTAL_DEGREES = 25

GAZE_ACROSS, GAZE_UP = 15, 22  # degrees; the iris is placed less surely up and down
DEGREES_PER_EYE = 260  # the turn of the head that moving the iris by an eye's width would undo
TILT_DEGREES = 10
SWING_DEGREES, SWING_SECONDS, SWINGS = 6.0, 0.5, 3
CLOSED_RATIO = 0.55
BROW_RAISE, BROW_DROP, BROW_KNIT = 0.035, 0.015, 0.005
SMILE_WIDENING, SMILE_DROOP = 0.07, 0.015
LIPS_TOGETHER, PRESSED_RATIO, LEAST_COLOUR = 0.02, 0.75, 0.008


def face_cues(face: Face) -> list[Cue]:
    """In order of time."""
    if np.isfinite(face.size).sum() < 2:
        return []
    found = _head_and_eyes(face) | _brows_and_lips(face)
    cues = [Cue("face", kind, start, end) for kind, at in found.items() for start, end in at]
    return sorted(cues, key=lambda cue: cue.start or 0)


def _head_and_eyes(face: Face) -> dict[str, list[Span]]:
    opening = _on_clock(face, face.eye_opening)
    # Where the eyes point: a turn of the head that they make up for is not looking away.
    across = _change(_on_clock(face, face.yaw + DEGREES_PER_EYE * face.gaze_x))
    up = _change(_on_clock(face, face.pitch + DEGREES_PER_EYE * face.gaze_y))
    return {
        "gaze_away": _held(np.hypot(across / GAZE_ACROSS, up / GAZE_UP) > 1, 0.6),
        "head_shake": list(_swinging(face.times, face.yaw, face.pitch)),
        "head_nod": list(_swinging(face.times, face.pitch, face.yaw)),
        "head_tilt": _held(np.abs(_change(_on_clock(face, face.roll))) > TILT_DEGREES, 0.6),
        "eye_closure": _held(opening < CLOSED_RATIO * _usual(opening, 75), 0.5),
    }


def _brows_and_lips(face: Face) -> dict[str, list[Span]]:
    turn = np.hypot(*(track - np.nanmedian(track) for track in (face.yaw, face.pitch)))
    readable = (face.size >= LEAST_SIZE) & (turn < FRONTAL_DEGREES)

    def track(values: np.ndarray, where: np.ndarray = readable) -> np.ndarray:
        return _on_clock(face, np.where(where, values, np.nan))

    brows = _change(track(face.brow_height))
    knit = _change(track(face.brow_gap)) < -BROW_KNIT
    # A low percentile, since some people smile through most of an answer.
    wide = _change(track(face.mouth_width), 35) > SMILE_WIDENING
    smiling = wide & (_change(track(face.corner_lift)) > -SMILE_DROOP)
    # Against the closed mouth only, as an open one is redder. On some faces its gap is not 0.
    together = face.lip_gap < np.nanpercentile(face.lip_gap, 10) + LIPS_TOGETHER
    colour = track(face.lip_colour, readable & together)
    usual = _usual(colour)
    thinner = _change(track(face.lip_thickness)) < 0
    pressed = (colour < PRESSED_RATIO * usual) & (usual > LEAST_COLOUR) & thinner
    return {
        "brow_raise": _held(brows > BROW_RAISE, 0.4),
        "frown": _held((brows < -BROW_DROP) & knit & ~smiling, 0.6),
        "smile": _held(smiling, 0.7),
        "lip_press": _held(pressed & ~smiling, 0.4),
    }


def _on_clock(face: Face, values: np.ndarray) -> np.ndarray:
    """A track every 10 ms, as the voice's are; NaN wherever it would be a guess."""
    clock = np.arange(frame(face.duration)) / FRAME_RATE
    steps = np.concatenate([[np.inf], np.diff(face.times, append=face.duration)])
    close = steps[np.searchsorted(face.times, clock, "right")] <= LONGEST_STEP
    return np.where(close, np.interp(clock, face.times, values), np.nan)


def _usual(track: np.ndarray, percentile: float = 50) -> np.ndarray:
    reach = frame(BASELINE_SECONDS)
    knots = range(0, len(track), FRAME_RATE)
    levels = []
    for knot in knots:
        near = track[max(0, knot - reach) : knot + reach]
        near = near[np.isfinite(near)]
        if len(near) >= frame(LEAST_SECONDS):
            levels.append((knot, np.quantile(near[::5], percentile / 100)))
    if not levels:
        return np.full_like(track, np.nan)
    return np.interp(np.arange(len(track)), *np.transpose(levels))  # type: ignore[no-any-return]


def _change(track: np.ndarray, percentile: float = 50) -> np.ndarray:
    return track - _usual(track, percentile)  # type: ignore[no-any-return]


def _held(mask: np.ndarray, seconds: float) -> list[Span]:
    # Joined only afterwards, or a run of blinks or syllables would add up to a cue.
    return spans(bridge(at_least(mask, seconds), 0.1))


def _swinging(times: np.ndarray, angle: np.ndarray, other: np.ndarray) -> Iterator[Span]:
    """Quick swings to and fro, more about this axis than about the other."""
    for first, stop in runs(np.isfinite(angle)):
        turns = first + _turning_points(angle[first:stop].tolist())
        for start, end in runs(np.diff(times[turns]) <= SWING_SECONDS):
            during = slice(turns[start], turns[end] + 1)
            travel, across = (np.abs(np.diff(track[during])).sum() for track in (angle, other))
            if end - start >= SWINGS and travel > across:
                yield round(float(times[turns[start]]), 2), round(float(times[turns[end]]), 2)


def _turning_points(angles: list[float]) -> np.ndarray:
    """Peaks and troughs by turns, each at least SWING_DEGREES from the one before."""
    turns: list[int] = []
    low = high = direction = 0
    for index, angle in enumerate(angles):
        low = index if angle <= angles[low] else low
        high = index if angle >= angles[high] else high
        if direction <= 0 and angle - angles[low] >= SWING_DEGREES:
            turns.append(low)
            direction, high = 1, index
        elif direction >= 0 and angles[high] - angle >= SWING_DEGREES:
            turns.append(high)
            direction, low = -1, index
    return np.array([*turns, high if direction > 0 else low])
