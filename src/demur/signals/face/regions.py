"""Square, possibly tilted parts of a picture."""

import math
from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True, slots=True)
class Region:
    """In pixels, with the picture's corner at (0, 0). `angle` is in radians, clockwise."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    @classmethod
    def along(cls, line: np.ndarray, centre: np.ndarray, side: float) -> Region:
        """The region in which `line` runs from left to right."""
        return cls(float(centre[0]), float(centre[1]), float(side), math.atan2(line[1], line[0]))

    def distance(self, other: Region) -> float:
        """Between the centres, in this region's sides."""
        return math.hypot(self.x - other.x, self.y - other.y) / self.side

    def _to_picture(self, size: int) -> np.ndarray:
        cos, sin = (self.side / size * part(self.angle) for part in (math.cos, math.sin))
        left, top = self.x - (cos - sin) * size / 2, self.y - (sin + cos) * size / 2
        return np.array([[cos, -sin, left], [sin, cos, top]])

    def cut(self, image: np.ndarray, size: int) -> np.ndarray:
        """`size` pixels square; black where the region leaves the picture."""
        matrix = self._to_picture(size)
        step = self.side / size
        if step > 2:  # interpolation would skip pixels, and landmarks would jitter
            reach = self.side / 2 * (abs(math.cos(self.angle)) + abs(math.sin(self.angle))) + step
            left, top = (max(0, int(centre - reach)) for centre in (self.x, self.y))
            image = image[top : max(0, int(self.y + reach)), left : max(0, int(self.x + reach))]
            matrix[:, 2] -= left, top
            while step > 2 and min(image.shape[:2]) > 1:
                even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
                image = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
                matrix, step = matrix / 2, step / 2
        if not image.size:
            return np.zeros((size, size, 3), np.uint8)
        matrix[:, 2] += (matrix[:, 0] + matrix[:, 1] - 1) / 2  # OpenCV counts from pixel centres
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, (size, size), flags=flags)

    def place(self, points: np.ndarray, size: int) -> np.ndarray:
        """(x, y, depth) points of a cut, in the picture."""
        matrix = self._to_picture(size)
        placed: np.ndarray = points * (self.side / size)
        placed[:, :2] = points[:, :2] @ matrix[:, :2].T + matrix[:, 2]
        return placed
