"""Where CTranslate2 runs, and in which number format."""

import logging
import os
from collections.abc import Callable, Hashable
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar

import ctranslate2
import numpy as np

from demur.compute.hardware import threads_for

log = logging.getLogger(__name__)

Loaded = TypeVar("Loaded")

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


_loaded: dict[Hashable, tuple[tuple[int, int], Any]] = {}
_loading = RLock()


def on_these_cores(kind: Callable[[Path, int, int], Loaded], folder: Path, workers: int) -> Loaded:
    """`kind(folder, workers, threads)`, kept until the cores are shared out another way.

    A model's threads are fixed when it loads, and a copy for each share would fill the memory.
    """
    share, key = (workers, threads_for(workers)), (kind, folder)
    with _loading:
        if key not in _loaded or _loaded[key][0] != share:
            _loaded.pop(key, None)
            _loaded[key] = share, kind(folder, *share)
        return _loaded[key][1]  # type: ignore[no-any-return]
