"""pyannote's segmentation network, which tells up to three voices apart within ten seconds."""

import logging
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from demur.compute.runtime import load_once
from demur.compute.sessions import open_session
from demur.errors import ModelError
from demur.inputs.recording import RATE
from demur.inputs.runs import FRAME_RATE
from demur.signals.cache import digest
from demur.signals.pretrained.hub import CONVERSION_VERSION, from_the_hub, identity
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
    """The model's file, ready for use. Once it is here, nothing asks the network about it again."""
    named = os.environ.get("DEMUR_SPEAKER_MODEL")
    # Kept in Demur's cache, since importing the hub's client takes longer than hearing an answer.
    stamp = digest(named and identity(os.path.expanduser(named)), CONVERSION_VERSION)[:12]
    path = cache_folder() / "weights" / f"pyannote-segmentation-3.0-{stamp}.onnx"
    if not path.is_file():
        write_whole(path, _converted(Path(named).expanduser() if named else _fetch()))
    return path


def _fetch() -> Path:
    from huggingface_hub import hf_hub_download

    what = f'"{MODEL}", which tells voices apart'
    with from_the_hub(what, f"set DEMUR_SPEAKER_MODEL to a copy of its {FILE}"):
        with suppress(FileNotFoundError):
            return Path(hf_hub_download(MODEL, FILE, local_files_only=True))
        log.info("Downloading %s (once).", MODEL)
        return Path(hf_hub_download(MODEL, FILE))


def _converted(source: Path) -> bytes:
    from demur.signals.pretrained.recurrent import with_int8_lstms

    try:
        model = with_int8_lstms(source.read_bytes())
        open_session(model)
    except Exception as error:  # ONNX's errors share no narrower base
        raise ModelError(
            f'{source} cannot be opened as "{MODEL}". Replace it with a copy of its {FILE}'
        ) from error
    return model


_session = load_once(open_session)


def activity(samples: np.ndarray) -> np.ndarray:
    """For each 10 ms, the chance that each of three voices is talking. Their order is arbitrary."""
    session = _session(download())
    classes = session.run(None, {"input_values": samples[None, None].astype(np.float32)})[0][0]
    centres = (np.arange(len(samples) // HOP) + 0.5) * HOP
    nearest = np.rint((centres - CENTRE) / STEP).astype(int).clip(0, len(classes) - 1)
    return np.exp(classes[nearest]) @ _VOICES_IN_CLASS  # type: ignore[no-any-return]
