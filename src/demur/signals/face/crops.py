"""Aligned faces for a vision encoder: cut from a picture, or read from BAH's own files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from demur.errors import InputError
from demur.inputs.bah import FRAME_RATE
from demur.inputs.video import Pace
from demur.signals.face.detection import MESH_MARGIN
from demur.signals.face.geometry import region_around

CROP_SIZE = 256
CROP_MARGIN = 1.2
_FRAME = re.compile(r"frame-(\d+)\.jpg")


def aligned_crop(image: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    region = region_around(mesh)
    return replace(region, side=region.side * CROP_MARGIN / MESH_MARGIN).cut(image, CROP_SIZE)


def stored_crops(
    folder: Path, duration: float | None, rate: float = 2.0
) -> Iterator[tuple[float, np.ndarray]]:
    """(time, RGB crop), `rate` a second: the first frame of each period that shows a face."""
    files = {
        int(match[1]): path
        for path in folder.glob("frame-*.jpg")
        if (match := _FRAME.fullmatch(path.name))
    }
    step = duration / (max(files, default=0) + 1) if duration else 1 / FRAME_RATE
    pace = Pace(rate)
    for number, path in sorted(files.items()):
        if not pace.due(number * step):
            continue
        content = path.read_bytes()
        # Where BAH's authors found no face, they wrote the previous crop again.
        if number - 1 not in files or content != files[number - 1].read_bytes():
            pace.take(number * step)
            yield number * step, _decoded(content, path)


def _decoded(content: bytes, path: Path) -> np.ndarray:
    data = np.frombuffer(content, np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB) if content else None
    if image is None:
        raise InputError(f"{path} is not a readable picture; extract the face crops again")
    return cv2.resize(image, (CROP_SIZE, CROP_SIZE), interpolation=cv2.INTER_AREA)
