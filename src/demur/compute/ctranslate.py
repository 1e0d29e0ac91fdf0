"""Where CTranslate2 runs, and in which number format."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np

log = logging.getLogger(__name__)

# Fastest first. Whisper was trained in half precision, and the text encoder is nearer to
# float32 in it than in int8.
FORMATS = {"cuda": ("float16", "int8_float32", "float32"), "cpu": ("int8_float32", "float32")}


def has_gpu() -> bool:
    return os.environ.get("DEMUR_DEVICE") != "cpu" and ctranslate2.get_cuda_device_count() > 0


def number_format(device: str) -> str:
    supported = ctranslate2.get_supported_compute_types(device)
    return next(name for name in FORMATS[device] if name in supported)


def load_model(
    kind: Any, folder: Path, workers: int, threads: int, probe: Callable[[Any], object]
) -> Any:
    """On the GPU if `probe` runs there, and otherwise on the CPU."""

    def load(device: str) -> Any:
        cores = {"inter_threads": workers, "intra_threads": threads}
        return kind(str(folder), device, compute_type=number_format(device), **cores)

    if has_gpu():
        try:
            model = load("cuda")
            probe(model)  # a missing cuBLAS only shows at the first product
        except (RuntimeError, ValueError) as error:
            log.warning("The GPU cannot be used (%s); running on the CPU.", error)
        else:
            return model
    return load("cpu")


def as_array(storage: Any) -> np.ndarray:
    """A float32 copy, from any device and format."""
    if storage.dtype != ctranslate2.DataType.float32:
        storage = storage.to(ctranslate2.DataType.float32)
    if storage.device != "cpu":
        storage = storage.to_device(ctranslate2.Device.cpu)
    return np.array(storage)


def as_storage(arrays: list[np.ndarray]) -> Any:
    return ctranslate2.StorageView.from_array(np.array(arrays, np.float32, order="C"))
