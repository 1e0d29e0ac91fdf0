"""Run the face models in ONNX Runtime, at over twice the speed of OpenCV's own TFLite reader."""

from pathlib import Path

import numpy as np

from demur.compute.sessions import open_session
from demur.signals import cache
from demur.signals.pretrained.hub import CONVERSION_VERSION
from demur.storage import cache_folder


def _as_onnx(tflite: bytes) -> bytes:
    """Kept, since importing the library that writes ONNX takes longer than analysing a clip."""

    def translate() -> cache.Arrays:
        from demur.signals.face.translation import to_onnx

        return {"model": np.frombuffer(to_onnx(tflite), np.uint8)}

    path = cache_folder() / "weights" / f"face-{cache.digest(tflite, CONVERSION_VERSION)[:12]}"
    return cache.remember_at(path, translate, mode=0o666)["model"].tobytes()


class Network:
    """Runs on the caller's thread; any number may call at once."""

    def __init__(self, path: Path) -> None:
        self._session = open_session(_as_onnx(path.read_bytes()))

    def __call__(self, image: np.ndarray, low: float = 0.0) -> list[np.ndarray]:
        """The outputs for an RGB picture, with its colours scaled from `low` to 1."""
        planes = image.transpose(2, 0, 1)[None].astype(np.float32, order="C")
        planes *= (1 - low) / 255
        planes += low
        return list(self._session.run(None, {"image": planes}))
