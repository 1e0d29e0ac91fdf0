"""The three networks: where faces are, a face's 468 points, and an eye's lids and iris."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from demur.compute.runtime import load_once
from demur.signals.face.models import DETECTOR, IRIS, MESH, face_models
from demur.signals.face.regions import Region

DETECTOR_SIZE, MESH_SIZE, EYE_SIZE = 128, 192, 64
MESH_MARGIN, EYE_MARGIN = 1.5, 2.3  # as the networks were trained
SURE_DETECTION, SURE_MESH = 0.0, 0.0  # logits
SAME_FACE = 0.3  # regions whose centres are closer, in sides, hold one face
# Cell centres of a 16 x 16 grid twice each, then of an 8 x 8 grid six times each.
_ANCHORS = DETECTOR_SIZE * np.array(
    [
        ((column + 0.5) / cells, (row + 0.5) / cells)
        for cells, repeats in ((16, 2), (8, 6))
        for row, column, _ in np.ndindex(cells, cells, repeats)
    ]
)


class Networks:
    def __init__(self, folder: Path) -> None:
        from demur.signals.face.runtime import Network

        self._detector = Network(folder / DETECTOR)
        self._mesh = Network(folder / MESH)
        self._iris = Network(folder / IRIS)

    def faces(self, image: np.ndarray, views: Iterable[Region]) -> list[Region]:
        """A region for `mesh` around each face in the views, largest first."""
        found = []
        for view in views:
            boxes, logits = self._detector(view.cut(image, DETECTOR_SIZE), low=-1.0)
            for index in np.flatnonzero(logits > SURE_DETECTION):
                centre, size, first_eye, second_eye = boxes[0, index, :8].reshape(4, 2)
                centre = view.place((centre + _ANCHORS[index])[None], DETECTOR_SIZE)[0]
                side = MESH_MARGIN * size.max() * view.side / DETECTOR_SIZE
                found.append(
                    (logits.flat[index], Region.along(second_eye - first_eye, centre, side))
                )
        kept: list[Region] = []
        for _, region in sorted(found, key=lambda pair: -pair[0]):
            if region.side > 0 and all(other.distance(region) > SAME_FACE for other in kept):
                kept.append(region)
        return sorted(kept, key=lambda region: -region.side)

    def mesh(self, image: np.ndarray, region: Region) -> np.ndarray | None:
        """468 (x, y, depth) points in the picture's pixels, or None if no face is there."""
        points, logit = self._mesh(region.cut(image, MESH_SIZE))
        return region.place(points.reshape(-1, 3), MESH_SIZE) if logit.item() > SURE_MESH else None

    def eye(self, image: np.ndarray, corners: np.ndarray, mirrored: bool) -> np.ndarray:
        """16 (x, y) points on the lids, then the iris's centre. `corners` run left to right.

        The network knows only the eye on the picture's left, so the other is `mirrored`.
        """
        line = corners[1, :2] - corners[0, :2]
        region = Region.along(line, corners.mean(axis=0), EYE_MARGIN * float(np.hypot(*line)))
        cut = region.cut(image, EYE_SIZE)
        outline, iris = self._iris(cut[:, ::-1] if mirrored else cut)
        points = np.vstack([outline.reshape(-1, 3)[:16, :2], iris.reshape(-1, 3)[:1, :2]])
        if mirrored:
            points[:, 0] = EYE_SIZE - points[:, 0]
        return region.place(points, EYE_SIZE)


@load_once
def networks() -> Networks:
    folder = face_models()
    # OpenCV's pool is process-wide, and spins on cores that decoding and other answers need.
    cv2.setNumThreads(1)
    return Networks(folder)
