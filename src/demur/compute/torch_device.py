"""Where PyTorch runs, and in which number format."""

from functools import cache

import torch

from demur.compute.hardware import chosen_device
from demur.errors import ModelError


def device() -> torch.device:
    if (chosen := chosen_device()) is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    kind, number = chosen
    if kind == "cpu":
        return torch.device(kind)
    if number >= torch.get_device_module(kind).device_count():
        raise ModelError(f"DEMUR_DEVICE names {kind}:{number}, which PyTorch does not find")
    return torch.device(kind, number)


@cache
def fast_dtype(where: torch.device) -> torch.dtype:
    """bfloat16 where the hardware does it natively. Emulated, it is slower than float32."""
    if where.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = where.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
