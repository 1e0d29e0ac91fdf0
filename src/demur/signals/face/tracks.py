"""Pose and expression of one face, ten times a second, from one pass over the video."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from demur.inputs.runs import runs
from demur.inputs.video import Pace, Picture, open_video
from demur.records import Span
from demur.signals.face.crops import aligned_crop
from demur.signals.face.detection import networks
from demur.signals.face.eyes import Eyes
from demur.signals.face.following import Follower
from demur.signals.face.geometry import (
    EYE_TRACKS,
    HEAD_TRACKS,
    SHAPE_TRACKS,
    head_and_shape,
    lip_colour,
)

OnCrop = Callable[[float, np.ndarray], None]

RATE = 10  # a head shakes at up to 4 Hz
LONGEST_FRAME = 1.0  # seconds without a new picture, beyond which the video has dropped out
LATE_START = 0.2  # less is an encoder's delay
TRACKS = (*HEAD_TRACKS, *SHAPE_TRACKS, "lip_colour", *EYE_TRACKS)


@dataclass(frozen=True)
class Face:
    """Tracks with one value for each of `times`, NaN where there is no face.

    Left and right are the picture's. Brows and lips are measured in units of `size`.
    """

    times: np.ndarray  # of the frames that were looked at
    duration: float  # when the video ends
    x: np.ndarray  # pixels, of the point between the eyes
    y: np.ndarray
    size: np.ndarray  # pixels between the eyes' outer corners
    yaw: np.ndarray  # degrees to the right
    pitch: np.ndarray  # degrees up
    roll: np.ndarray  # degrees clockwise
    brow_height: np.ndarray
    brow_gap: np.ndarray
    mouth_width: np.ndarray
    corner_lift: np.ndarray
    lip_gap: np.ndarray
    lip_thickness: np.ndarray
    lip_colour: np.ndarray  # mean redness above the skin's; 0 in black and white
    # In eye widths. NaN also where the eyes are too small to read, and gaze where they are shut.
    eye_opening: np.ndarray
    gaze_x: np.ndarray  # of the iris, to the right
    gaze_y: np.ndarray  # up

    @property
    def tracks(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in TRACKS}

    @property
    def lost(self) -> list[Span]:
        """Stretches without the face, or without any picture."""
        if not len(self.times):
            return []
        following = np.append(self.times[1:], self.duration)
        dropped = following - self.times > LONGEST_FRAME + 1 / RATE
        ends = np.where(dropped, self.times + 1 / RATE, following)
        # A wait for the first frame, then by turns a frame and the wait after it.
        edges = [0.0, *np.column_stack([self.times, ends]).ravel().tolist(), self.duration]
        absent = np.isnan(self.size)
        blank = dropped | absent | np.append(absent[1:], False)
        missing = np.append(
            self.times[0] > LATE_START or absent[0], np.column_stack([absent, blank])
        )
        return [(edges[start], edges[stop]) for start, stop in runs(missing)]

    @property
    def coverage(self) -> float:
        """The share of `duration` in which the face was followed."""
        lost = sum(end - start for start, end in self.lost)
        return 1 - lost / self.duration if self.duration else 0.0


def measure_face(
    path: Path,
    on_crop: OnCrop | None = None,
    crop_rate: float = 2.0,
    threads: int = 1,
    passed: Sequence[Face] = (),
) -> Face | None:
    """None if the file has no video. `threads` decode; the networks run on the caller's.

    `on_crop(time, rgb)` gets `crop_rate` aligned faces a second, which never changes the tracks.
    A face that is where one of those `passed` usually is, is not taken.
    """
    looks, crops = Pace(RATE), Pace(crop_rate)
    with open_video(path, [looks, crops] if on_crop else [looks], threads) as pictures:
        return None if pictures is None else _measure(pictures, looks, crops, on_crop, passed)


def _measure(
    pictures: Iterator[Picture],
    looks: Pace,
    crops: Pace,
    on_crop: OnCrop | None,
    passed: Sequence[Face],
) -> Face:
    taken = [tuple(np.nanmedian([face.x, face.y, face.size], axis=1)) for face in passed]
    follower, eyes = Follower(networks(), taken), Eyes(networks())
    times, rows, duration = array("d"), array("f"), 0.0
    mesh = None
    for picture in pictures:
        time, duration = picture.time, round(picture.time + picture.duration, 6)
        if looks.take(time):
            image = picture.rgb()
            mesh = shown = follower.follow(image, time)
            times.append(time)
            if mesh is None:
                rows.extend([np.nan] * len(TRACKS))
            else:
                rows.extend((*head_and_shape(mesh), lip_colour(image, mesh)))
                rows.extend(eyes.read(image, mesh, time))
        elif on_crop and mesh is not None and crops.due(time):
            image = picture.rgb()
            shown = follower.peek(image)
        else:
            continue
        if on_crop and shown is not None and crops.take(time):
            on_crop(time, aligned_crop(image, shown))
    columns = np.array(rows).reshape(-1, len(TRACKS)).T
    return Face(np.array(times), duration, **dict(zip(TRACKS, columns, strict=True)))
