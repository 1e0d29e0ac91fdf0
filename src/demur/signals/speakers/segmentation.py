"""pyannote's segmentation network, which tells up to three voices apart within ten seconds."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from demur.compute.runtime import load_once
from demur.compute.sessions import open_session
from demur.errors import ModelError
from demur.inputs.recording import RATE
from demur.inputs.runs import FRAME_RATE
from demur.storage import cache_folder, write_whole

log = logging.getLogger(__name__)

MODEL, FILE = "onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx"
HOP = RATE // FRAME_RATE
WINDOW, TRACKS = 10 * FRAME_RATE, 3
# Samples between the network's outputs, and to the centre of its first.
STEP, CENTRE = 270, 495
# Its classes are nobody, each voice alone, and each pair.
_VOICES_IN_CLASS = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32
)


def download() -> Path:
    """The model's file. Once it is here, nothing asks the network about it again."""
    if named := os.environ.get("DEMUR_SPEAKER_MODEL"):
        return Path(named).expanduser()
    # Kept in Demur's cache, since importing the hub's client takes longer than hearing an answer.
    path = cache_folder() / "weights" / "pyannote-segmentation-3.0.onnx"
    if not path.is_file():
        write_whole(path, _fetch().read_bytes())
    return path


def _fetch() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        with suppress(FileNotFoundError):
            return Path(hf_hub_download(MODEL, FILE, local_files_only=True))
        log.info("Downloading %s (once).", MODEL)
        return Path(hf_hub_download(MODEL, FILE))
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f'cannot get "{MODEL}", which tells voices apart ({cause}). Run `demur download` '
            f"while online, or set DEMUR_SPEAKER_MODEL to a copy of its {FILE}"
        ) from error


@load_once
def _session(path: Path) -> Any:
    try:
        return open_session(path)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise ModelError(
            f'{path} cannot be opened as "{MODEL}". Replace it with a copy of that model\'s {FILE}'
        ) from error


def activity(samples: np.ndarray) -> np.ndarray:
    """For each 10 ms, the chance that each of three voices is talking. Their order is arbitrary."""
    session = _session(download())
    classes = session.run(None, {"input_values": samples[None, None].astype(np.float32)})[0][0]
    centres = (np.arange(len(samples) // HOP) + 0.5) * HOP
    nearest = np.rint((centres - CENTRE) / STEP).astype(int).clip(0, len(classes) - 1)
    return np.exp(classes[nearest]) @ _VOICES_IN_CLASS  # type: ignore[no-any-return]
