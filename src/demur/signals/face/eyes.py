"""Lids and gaze. Eyes move together, and each costs as much as a whole face, so one is watched."""

import math

import numpy as np

from demur.inputs.video import Pace
from demur.signals.face.detection import Networks
from demur.signals.face.geometry import EYE_CORNERS, EYE_TRACKS, eye_shape
from demur.signals.face.regions import Region

EYE_RATE = 5
SMALLEST_EYE = 10  # pixels across
NARROW = 0.17  # in eye widths
UNREAD = (math.nan,) * len(EYE_TRACKS)


class Eyes:
    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self._pace = Pace(EYE_RATE)
        self._side: int | None = None
        self._latest = UNREAD

    def read(self, image: np.ndarray, mesh: np.ndarray, time: float) -> tuple[float, ...]:
        """EYE_TRACKS; between readings, the latest."""
        if self._pace.take(time):
            self._latest = self._measure(image, mesh[EYE_CORNERS, :2])
        return self._latest

    def _measure(self, image: np.ndarray, corners: np.ndarray) -> tuple[float, ...]:
        widths = [math.dist(*pair) for pair in corners]
        if max(widths) < SMALLEST_EYE:
            return UNREAD
        if self._side is None:
            # The better lit and more visible one, for good: each eye has its own resting values.
            centres = corners.mean(axis=1)
            light = [Region(x, y, max(widths)).cut(image, 8).mean() for x, y in centres]
            self._side = int(np.multiply(light, widths).argmax())

        def shape(side: int) -> tuple[float, float, float]:
            return eye_shape(self._networks.eye(image, corners[side], mirrored=bool(side)))

        opening, across, up = shape(self._side)
        if opening < NARROW:  # a wink, or a hand over one eye, is not closed eyes
            return max(opening, shape(1 - self._side)[0]), math.nan, math.nan
        return opening, across, up
