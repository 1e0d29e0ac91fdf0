"""Where ONNX Runtime runs a graph, and in which number format."""

import logging
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from demur.compute.hardware import chosen_device

log = logging.getLogger(__name__)

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


@dataclass(frozen=True)
class Device:
    kind: str = "cpu"
    number: int = 0
    number_format: str = "int8"


PROCESSOR = Device()


def open_session(model: Path | bytes, threads: int = 1, device: Device = PROCESSOR) -> Any:
    import onnxruntime  # type: ignore[import-untyped, unused-ignore]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures are raised as well
    # An arena for each graph would keep the most that it has ever needed.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Its default search for the best convolution starts again at every new length.
    settings = {"device_id": device.number, "cudnn_conv_algo_search": "HEURISTIC"}
    providers = [(CUDA, settings)] if device.kind == "cuda" else [CPU]
    return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)


def best_device() -> Device:
    """For Whisper and the default text encoder: a GPU, if there is one that works."""
    return _usable(chosen_device())


@cache
def _usable(chosen: tuple[str, int] | None) -> Device:
    import onnxruntime  # type: ignore[import-untyped, unused-ignore]

    kind, number = chosen or ("cuda", 0)
    if kind != "cuda":
        return PROCESSOR
    if CUDA not in onnxruntime.get_available_providers():
        if chosen:
            log.warning("A GPU needs the package onnxruntime-gpu; running on the CPU.")
        return PROCESSOR
    gpu = Device(kind, number, "float16")
    try:
        onnxruntime.preload_dlls()  # from the [cuda] extra, whose folders no system searches
        _try_out(gpu)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = str(error).strip().partition("\n")[0]
        log.warning("The GPU cuda:%d cannot be used (%s); running on the CPU.", number, cause)
        return PROCESSOR
    return gpu


def _try_out(gpu: Device) -> None:
    """An old driver or a missing library only shows at the first product."""
    from demur.compute.graphs import GraphWriter

    graph, ones = GraphWriter(), np.ones((1, 1, 1), np.float32)
    result = graph("MatMul", graph("Conv", graph.input("x", np.float32), ones), ones)
    session = open_session(graph.model({"y": result}).SerializeToString(), device=gpu)
    if CUDA not in session.get_providers():
        raise OSError("its driver or libraries did not load")
    session.run(None, {"x": ones})
