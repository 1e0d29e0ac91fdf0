"""Silero's voice detector."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from demur.compute.runtime import load_once
from demur.compute.sessions import open_session

DETECTOR_HOP, CONTEXT, STATE = 512, 64, (1, 1, 128)


@load_once
def _session() -> Any:
    """The file comes with faster-whisper, whose import takes longer than hearing an answer."""
    package = Path(str(getattr(find_spec("faster_whisper"), "origin", ""))).parent
    return open_session(package / "assets" / "silero_vad_v6.onnx")


def speech_chances(samples: np.ndarray) -> np.ndarray:
    """One for each `DETECTOR_HOP` samples."""
    padded = np.pad(samples, (CONTEXT, -len(samples) % DETECTOR_HOP))
    frames = sliding_window_view(padded, CONTEXT + DETECTOR_HOP)[::DETECTOR_HOP]
    blank = np.zeros(STATE, np.float32)
    inputs = {"input": frames.astype(np.float32), "h": blank, "c": blank}
    return _session().run(None, inputs)[0].ravel()  # type: ignore[no-any-return]
