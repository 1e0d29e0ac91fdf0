"""Test-time adaptation: entropy minimisation on the normalisation layers (Tent)."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from demur.models.layers import Batch

LEARNING_RATE = 1e-3


def entropy(outputs: dict[str, Tensor]) -> Tensor:
    """Of the answer's prediction, plus the mean of its windows'."""
    answer, windows = (
        functional.binary_cross_entropy(safe, safe)
        for safe in (
            p.clamp(1e-6, 1 - 1e-6) for p in (outputs["logit"].sigmoid(), outputs["local"])
        )
    )
    return answer + windows


def adapted[Module: nn.Module](network: Module, batch: Batch, steps: int) -> Module:
    """A copy fitted to one answer, so that no answer's score depends on another's."""
    copy = deepcopy(network).eval()
    norms = [module for module in copy.modules() if isinstance(module, nn.LayerNorm)]
    affine = [p for norm in norms for p in norm.parameters() if p.requires_grad]
    optimiser = torch.optim.Adam(affine, LEARNING_RATE)
    for _ in range(steps):
        optimiser.zero_grad()
        entropy(copy(batch)).backward(inputs=affine)  # type: ignore[no-untyped-call]
        optimiser.step()
    return copy
