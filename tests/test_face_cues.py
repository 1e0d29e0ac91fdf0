"""The rules that turn tracks into cues, on made-up tracks."""

import numpy as np
import pytest

from demur.signals.face import Face, face_cues

TIMES = np.arange(100) / 10
EVENT = (TIMES >= 4) & (TIMES < 5.5)
WAVE = EVENT * np.sin(2 * np.pi * 2 * (TIMES - 4))
RESTING = {
    "x": 300, "y": 200, "size": 120, "yaw": 8, "pitch": -12, "roll": 14,
    "brow_height": 0.24, "brow_gap": 0.3,
    "mouth_width": 0.56, "corner_lift": 0, "lip_gap": 0.01, "lip_thickness": 0.19,
    "lip_colour": 0.03,
    "eye_opening": 0.32, "gaze_x": -0.06, "gaze_y": 0.05,
}  # fmt: skip
THIN_LIPS = {"lip_thickness": -0.01 * EVENT, "lip_colour": -0.015 * EVENT}
CHANGES = {
    "gaze_away": {"gaze_x": 0.12 * EVENT},
    "head_shake": {"yaw": 6 * WAVE},
    "head_nod": {"pitch": 6 * WAVE},
    "head_tilt": {"roll": -15 * EVENT},
    "brow_raise": {"brow_height": 0.06 * EVENT},
    "frown": {"brow_height": -0.03 * EVENT, "brow_gap": -0.02 * EVENT},
    "eye_closure": {"eye_opening": -0.25 * EVENT},
    "smile": {"mouth_width": 0.12 * EVENT, **THIN_LIPS},
    "lip_press": THIN_LIPS,
}


def face_with(times=TIMES, seen=True, **changes):
    noise = np.random.default_rng(0).normal(1, 0.005, len(times))
    tracks = {
        name: np.where(seen, value * noise + changes.get(name, 0), np.nan)
        for name, value in RESTING.items()
    }
    return Face(times, times[-1] + 0.1 if len(times) else 0.0, **tracks)


@pytest.mark.parametrize("kind", CHANGES)
def test_each_change_gives_its_cue_and_no_other(kind):
    [cue] = face_cues(face_with(**CHANGES[kind]))
    assert (cue.channel, cue.kind) == ("face", kind)
    assert (cue.start, cue.end) == pytest.approx((4, 5.5), abs=0.2)


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({}, id="an unusual resting pose"),
        pytest.param({"yaw": 24 * EVENT, "gaze_x": -0.09 * EVENT}, id="eyes stay on the camera"),
        pytest.param({"pitch": 8 * WAVE * (TIMES < 4.5)}, id="one beat of the head"),
        pytest.param({"yaw": 10 * np.sin(TIMES * 3)}, id="slow swaying"),
        pytest.param({"mouth_width": 0.12 * (WAVE > 0)}, id="syllables"),
        pytest.param({"mouth_width": 0.1 * EVENT, "corner_lift": -0.04 * EVENT}, id="a grimace"),
        pytest.param({"size": -90, **CHANGES["brow_raise"]}, id="too small to read"),
        pytest.param({"seen": (TIMES > 3.8) & (TIMES < 5), "roll": 30 * EVENT}, id="no baseline"),
        pytest.param({"times": TIMES * 10, **CHANGES["eye_closure"]}, id="a frame a second"),
        pytest.param({"times": np.arange(1200) / 10, "roll": np.repeat([0, 30], 600)}, id="moved"),
    ],
)
def test_what_is_not_a_cue(changes):
    assert face_cues(face_with(**changes)) == []


def test_no_cue_reaches_into_a_lost_stretch():
    face = face_with(seen=(TIMES < 5) | (TIMES >= 7), roll=20 * ((TIMES >= 4) & (TIMES < 7)))
    assert (face.lost, face.coverage) == ([(5, 7)], pytest.approx(0.8))
    assert [cue.end <= 5 for cue in face_cues(face)] == [True]


@pytest.mark.parametrize("frames", [0, 1, 2])
def test_hardly_any_video(frames):
    face = face_with(TIMES[:frames])
    assert (face_cues(face), face.lost, face.coverage) == ([], [], min(frames, 1))
