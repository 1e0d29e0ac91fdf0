"""What the landmarks say: the head's pose, and the shape of brows, eyes and lips."""

import math

import numpy as np

from demur.signals.face.detection import MESH_MARGIN
from demur.signals.face.regions import Region

# Points of MediaPipe's mesh. Pairs are the picture's left, then its right.
EYE_CORNERS = np.array([[33, 133], [362, 263]])
_SIDES = np.array([[33, 133, 127, 234, 93, 116], [263, 362, 356, 454, 323, 345]])
_FOREHEAD, _MIDFACE = [10, 109, 338, 67, 297], [2, 98, 327, 205, 425]
_BROWS, _INNER_BROWS = [105, 66, 107, 52, 65, 334, 296, 336, 282, 295], [[55, 107], [285, 336]]
_MOUTH_CORNERS = [61, 291]
_LIP_EDGES = [[37, 0, 267], [82, 13, 312], [87, 14, 317], [84, 17, 314]]  # from top to bottom
_LOWER_LID, _UPPER_LID, _LID_CORNERS, _IRIS = [3, 4, 5], [11, 12, 13], [0, 8], 16

HEAD_TRACKS = ("x", "y", "size", "yaw", "pitch", "roll")
SHAPE_TRACKS = ("brow_height", "brow_gap", "mouth_width", "corner_lift", "lip_gap", "lip_thickness")
EYE_TRACKS = ("eye_opening", "gaze_x", "gaze_y")


def region_around(mesh: np.ndarray) -> Region:
    """Where to look for the same face in the next picture."""
    line = mesh[EYE_CORNERS[1, 1], :2] - mesh[EYE_CORNERS[0, 0], :2]
    axes = np.array([line, (-line[1], line[0])]) / np.hypot(*line)
    level = axes @ mesh[:, :2].T
    low, high = level.min(axis=1), level.max(axis=1)
    return Region.along(line, (low + high) / 2 @ axes, MESH_MARGIN * (high - low).max())


def _head_axes(mesh: np.ndarray) -> np.ndarray:
    """Unit vectors across, down and into the face, from points that expressions hardly move."""
    across = (mesh[_SIDES[1]] - mesh[_SIDES[0]]).sum(axis=0)
    across /= np.linalg.norm(across)
    down = (mesh[_MIDFACE] - mesh[_FOREHEAD]).sum(axis=0)
    down -= across * (down @ across)
    down /= np.linalg.norm(down)
    return np.array([across, down, np.cross(across, down)])


def head_and_shape(mesh: np.ndarray) -> tuple[float, ...]:
    """HEAD_TRACKS, then SHAPE_TRACKS, which are measured with the head turned to the front."""
    axes, eyes = _head_axes(mesh), mesh[EYE_CORNERS.ravel()]
    centre, size = eyes.mean(axis=0), math.dist(eyes[0], eyes[-1])
    angles = (
        math.asin(axes[0, 2]),
        math.atan2(-axes[1, 2], axes[2, 2]),
        math.atan2(axes[0, 1], axes[0, 0]),
    )
    x, y = axes[:2] @ (mesh - centre).T / size
    top, upper, lower, bottom = y[_LIP_EDGES].mean(axis=1)
    left_brow, right_brow = x[_INNER_BROWS].mean(axis=1)
    left_corner, right_corner = x[_MOUTH_CORNERS]
    return (
        *(centre[0], centre[1], size, *map(math.degrees, angles)),
        *(-y[_BROWS].mean(), right_brow - left_brow),
        *(right_corner - left_corner, upper - y[_MOUTH_CORNERS].mean()),
        *(lower - upper, upper - top + bottom - lower),
    )


def lip_colour(image: np.ndarray, mesh: np.ndarray) -> float:
    """How much red shows between nose and chin. The mesh hardly sees lips being pressed thin."""
    left, right = mesh[EYE_CORNERS[0, 0]], mesh[EYE_CORNERS[1, 1]]
    centre = mesh[_LIP_EDGES[1] + _LIP_EDGES[2]].mean(axis=0)
    mouth = Region.along(right - left, centre, 0.4 * math.dist(left, right)).cut(image, 48)
    red, green, _ = mouth[:, 10:-10].mean(axis=1).T
    redness = (red - green) / (red + green + 1)
    skin = np.linspace(redness[:4].mean(), redness[-4:].mean(), len(redness))
    return float(np.maximum(redness - skin, 0).mean())


def eye_shape(eye: np.ndarray) -> tuple[float, float, float]:
    """EYE_TRACKS of one eye, in its own widths."""
    left, right = sorted(eye[_LID_CORNERS].tolist())
    line = np.subtract(right, left)
    x, y = np.array([line, (-line[1], line[0])]) @ (eye - np.add(left, right) / 2).T / (line @ line)
    return y[_LOWER_LID].mean() - y[_UPPER_LID].mean(), x[_IRIS], -y[_IRIS]
