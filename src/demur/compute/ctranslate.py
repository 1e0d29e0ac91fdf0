"""Where CTranslate2 runs, and in which number format."""

import ctypes
import logging
import sys
from collections.abc import Callable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np

from demur.compute.hardware import chosen_device

log = logging.getLogger(__name__)


# Fastest first. Whisper was trained in half precision, and the text encoder is nearer to
# float32 in it than in int8.
FORMATS = {"cuda": ("float16", "int8_float32", "float32"), "cpu": ("int8_float32", "float32")}
# CTranslate2 opens the last by name, and that needs the first. PyTorch may bring another version.
CUBLAS = (
    ("cublasLt64_12.dll", "cublas64_12.dll")
    if sys.platform == "win32"
    else ("libcublasLt.so.12", "libcublas.so.12")
)


def has_gpu() -> bool:
    return gpu_number() is not None


def gpu_number() -> int | None:
    """The CUDA device to run on, if there is one that works."""
    return _usable_gpu(chosen_device())


@cache
def _usable_gpu(chosen: tuple[str, int] | None) -> int | None:
    kind, number = chosen or ("cuda", 0)
    if kind != "cuda":
        return None
    if number >= ctranslate2.get_cuda_device_count():
        if chosen:
            log.warning("There is no GPU cuda:%d; running on the CPU.", number)
        return None
    try:
        _load_cublas()
    except OSError:
        log.warning(
            "The GPU needs CUDA 12's cuBLAS; running on the CPU. Install Demur with its [cuda] "
            "extra, or set DEMUR_DEVICE=cpu."
        )
        return None
    return number


def _load_cublas() -> None:
    """From the [cuda] extra, whose folder the system does not search, or else the system's own."""
    installed = {
        file.name: str(file.locate())
        for package in metadata.distributions(name="nvidia-cublas-cu12")
        for file in package.files or ()
    }
    for name in CUBLAS:
        ctypes.CDLL(installed.get(name, name), winmode=0)


def number_format(device: str) -> str:
    supported = ctranslate2.get_supported_compute_types(device)
    return next(name for name in FORMATS[device] if name in supported)


def load_model(
    kind: Any, folder: Path, workers: int, threads: int, probe: Callable[[Any], object]
) -> Any:
    """On the GPU if `probe` runs there, and otherwise on the CPU."""

    def load(device: str, number: int = 0) -> Any:
        cores = {"inter_threads": workers, "intra_threads": threads}
        return kind(
            str(folder), device, device_index=number, compute_type=number_format(device), **cores
        )

    if (number := gpu_number()) is not None:
        try:
            model = load("cuda", number)
            probe(model)  # an old driver or a full memory only shows at the first product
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
