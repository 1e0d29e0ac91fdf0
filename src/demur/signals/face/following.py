"""Stay with one face from picture to picture."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from demur.signals.face.detection import MESH_MARGIN, Networks
from demur.signals.face.geometry import region_around
from demur.signals.face.regions import Region

SMALLEST_FACE = 32  # pixels from brow to chin
RECENTRE = 0.06  # of a region's side; further off centre, the mesh is bent
NEAR, NEAR_SIZE = 0.35, 1.5  # sides away, and times the size, for a face to be where it was
ALIKE = 0.8  # correlation of thumbnails; different people reach about 0.75
THUMBNAIL = 16
ELSEWHERE = 1.5  # eye distances from another face
REMEMBER_EVERY, ADAPTATION = 5, 0.3  # sightings, and the weight of the newest thumbnail
ESTABLISHED = 5  # sightings; a face seen less may have been a mistake, and is not waited for
CLOSE_SEARCH_SECONDS = 1.0
CLOSE_VIEWS = 3  # across the longer side


class Follower:
    """Takes the largest face at first. Once that is lost, only takes a face that is where it was,
    or that looks like it.
    """

    def __init__(self, networks: Networks, taken: Sequence[tuple[float, ...]] = ()) -> None:
        """`taken` are the x, y and eye distance of faces to pass over."""
        self._networks, self._taken = networks, taken
        self._region: Region | None = None
        self._in_sight = False
        self._sightings = 0
        self._likeness: np.ndarray = np.zeros(3 * THUMBNAIL**2)
        self._searched = -math.inf

    def follow(self, image: np.ndarray, time: float) -> np.ndarray | None:
        """The face's mesh in the next picture."""
        mesh = self.peek(image) if self._in_sight else None
        if mesh is None:
            mesh = self._search(image, time)
        self._in_sight = mesh is not None
        if mesh is not None:
            self._region = region_around(mesh)
            if self._sightings % REMEMBER_EVERY == 0:
                self._likeness += ADAPTATION * (_thumbnail(image, self._region) - self._likeness)
            self._sightings += 1
        return mesh

    def peek(self, image: np.ndarray) -> np.ndarray | None:
        """The mesh where the face last was, without remembering anything."""
        return self._fit(image, self._region) if self._region else None

    def _fit(self, image: np.ndarray, region: Region) -> np.ndarray | None:
        for _ in range(2):
            mesh = self._networks.mesh(image, region)
            if mesh is None:
                return None
            tried, region = region, region_around(mesh)
            if max(region.distance(tried), abs(tried.side / region.side - 1) / 2) < RECENTRE:
                break
        return mesh if region.side >= MESH_MARGIN * SMALLEST_FACE else None

    def _search(self, image: np.ndarray, time: float) -> np.ndarray | None:
        height, width = image.shape[:2]
        views = [Region(width / 2, height / 2, max(width, height))]
        if self._region:
            views.append(replace(self._region, side=2 * self._region.side))
        mesh = self._pick(image, views)
        # The detector misses a face under a tenth of its view, but close views cost ten times more.
        if mesh is None and time - self._searched >= CLOSE_SEARCH_SECONDS:
            self._searched = time
            mesh = self._pick(image, _close_views(width, height))
        return mesh

    def _pick(self, image: np.ndarray, views: list[Region]) -> np.ndarray | None:
        fitted = (self._fit(image, region) for region in self._networks.faces(image, views))
        meshes = [mesh for mesh in fitted if mesh is not None and self._is_free(mesh)]
        for mesh in meshes:
            if self._is_the_same(image, region_around(mesh)):
                return mesh
        return meshes[0] if meshes and self._sightings < ESTABLISHED else None

    def _is_free(self, mesh: np.ndarray) -> bool:
        centre = mesh[:, :2].mean(axis=0)
        return all(math.dist(centre, (x, y)) > ELSEWHERE * size for x, y, size in self._taken)

    def _is_the_same(self, image: np.ndarray, region: Region) -> bool:
        if (last := self._region) is None:
            return False
        if last.distance(region) < NEAR and 1 / NEAR_SIZE < region.side / last.side < NEAR_SIZE:
            return True
        return bool(_thumbnail(image, region) @ _unit(self._likeness) > ALIKE)


def _close_views(width: int, height: int) -> list[Region]:
    """Overlapping by half, so that a small face is whole in one of them."""
    side = max(width, height) / CLOSE_VIEWS
    across, down = (
        np.linspace(side / 2, length - side / 2, max(1, round(2 * length / side) - 1)).tolist()
        for length in (width, height)
    )
    return [Region(x, y, side) for x in across for y in down]


def _thumbnail(image: np.ndarray, region: Region) -> np.ndarray:
    face = replace(region, side=region.side / MESH_MARGIN).cut(image, THUMBNAIL).reshape(-1, 3)
    return _unit((face - face.mean(axis=0)).ravel())


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (float(np.linalg.norm(vector)) or 1.0)  # type: ignore[no-any-return]
