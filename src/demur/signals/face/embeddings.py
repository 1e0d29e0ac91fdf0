"""What can be seen in an answer: the face's tracks and, for some recipes, its embeddings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from demur.compute.hardware import threads_for
from demur.errors import ModelError
from demur.records import Answer

if TYPE_CHECKING:
    from demur.signals.face import Face

CROPS_A_SECOND = 2.0
CROPS_AT_ONCE = 8


class Embeddings:
    """Encodes faces as they are decoded, so that only their vectors are kept."""

    def __init__(self, encoder: str, workers: int) -> None:
        from demur.signals.pretrained.encoders import load_vision_encoder

        self._encode, self._workers = load_vision_encoder(encoder), workers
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
            self._vectors.append(self._encode(self._waiting, self._workers))
            self._waiting = []

    def vectors(self) -> np.ndarray:
        self._flush()
        self._vectors = [np.concatenate(self._vectors)] if len(self._vectors) > 1 else self._vectors
        return self._vectors[0]


@dataclass(frozen=True)
class Sight:
    face: Face | None = None
    embeddings: Embeddings | None = None
    skipped: str | None = None  # why the face models could not be had


def look(answer: Answer, vision_encoder: str | None, workers: int) -> Sight:
    """One pass over the video gives the tracks and feeds the encoder."""
    if answer.media is None:
        return Sight()
    from demur.signals.face import measure_face

    embeddings = Embeddings(vision_encoder, workers) if vision_encoder else None
    try:
        on_crop = embeddings.add if embeddings else None
        face = measure_face(answer.media, on_crop, CROPS_A_SECOND, threads_for(workers))
    except ModelError as error:
        if embeddings:
            raise
        return Sight(skipped=str(error))
    return Sight(face, embeddings)


def embed_stored_crops(
    answer: Answer, encoder: str, workers: int, duration: float | None
) -> Embeddings:
    from demur.signals.face import stored_crops

    embeddings = Embeddings(encoder, workers)
    for time, crop in stored_crops(answer.crops, duration, CROPS_A_SECOND) if answer.crops else ():
        embeddings.add(time, crop)
    return embeddings
