"""Look at an answer: the face's tracks and, for some recipes, its embeddings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from demur.compute.runtime import runtime
from demur.errors import ModelError
from demur.signals.clip import Sight
from demur.signals.face.crops import stored_crops
from demur.signals.face.tracks import Face, measure_face

CROPS_A_SECOND = 2.0
CROPS_AT_ONCE = 8


class Embeddings:
    """Encodes faces as they are decoded, so that only their vectors are kept."""

    def __init__(self, encoder: str) -> None:
        from demur.signals.pretrained.encoders import load_vision_encoder

        self._encode = load_vision_encoder(encoder)
        self._waiting: list[np.ndarray] = []
        self._vectors = [np.empty((0, self._encode.width), np.float32)]
        self.times: list[float] = []

    def add(self, time: float, crop: np.ndarray) -> None:
        self.times.append(time)
        self._waiting.append(crop)
        if len(self._waiting) == CROPS_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            self._vectors.append(self._encode(self._waiting))
            self._waiting = []

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        self._flush()
        return np.array(self.times), np.concatenate(self._vectors)


def look(
    video: Path | None,
    crops: Path | None,
    encoder: str | None,
    end: float | None,
    passed: Sequence[Face],
) -> Sight:
    """One pass over the video gives the tracks and feeds the encoder, unless `crops` are stored."""
    embeddings, face, skipped = Embeddings(encoder) if encoder else None, None, None
    on_crop = embeddings.add if embeddings and not crops else None
    try:
        face = (
            measure_face(video, on_crop, CROPS_A_SECOND, runtime().threads, passed)
            if video
            else None
        )
    except ModelError as error:
        if on_crop:
            raise
        skipped = str(error)
    if embeddings and crops:
        for time, crop in stored_crops(crops, end, CROPS_A_SECOND):
            embeddings.add(time, crop)
    return Sight(face, embeddings.finish() if embeddings else None, skipped)
