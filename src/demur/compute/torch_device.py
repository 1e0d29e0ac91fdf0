"""Where PyTorch runs, and in which number format."""

import os
from functools import cache

import torch

from demur.errors import InputError


def device() -> torch.device:
    if chosen := os.environ.get("DEMUR_DEVICE"):
        try:
            return torch.device(chosen)
        except RuntimeError as error:
            raise InputError(
                f"DEMUR_DEVICE={chosen} is not a device; use cpu, cuda or mps"
            ) from error
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@cache
def fast_dtype(where: torch.device) -> torch.dtype:
    """bfloat16 where the hardware does it natively. Emulated, it is slower than float32."""
    if where.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = where.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
