"""Parts that the networks share.

Answers have different numbers of windows. Their windows are packed end to end, so no layer spends
work on padding and no statistic can see it. Only attention lays them out in rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from demur.signals.cache import Arrays

OUTLIER = 6.0


@dataclass(frozen=True)
class Batch:
    inputs: dict[str, Tensor]  # a row for each window
    valid: Tensor  # answers by windows; False where a row is padding

    @classmethod
    def of(cls, answers: Sequence[Arrays], where: torch.device) -> Batch:
        inputs = {
            name: torch.from_numpy(np.concatenate([answer[name] for answer in answers])).to(where)
            for name in answers[0]
        }
        lengths = torch.tensor([len(next(iter(answer.values()))) for answer in answers])
        return cls(inputs, (torch.arange(int(lengths.max())) < lengths[:, None]).to(where))

    def rows(self, packed: Tensor, fill: float = 0.0) -> Tensor:
        """From a row for each window to a row for each answer."""
        padded = packed.new_full((*self.valid.shape, *packed.shape[1:]), fill)
        padded[self.valid] = packed
        return padded

    def pool(self, windows: Tensor, weights: Tensor) -> Tensor:
        return self.rows(windows * weights[:, None]).sum(dim=1)

    def softmax(self, scores: Tensor) -> Tensor:
        """Over each answer's windows."""
        return self.rows(scores.float(), -torch.inf).softmax(dim=1)[self.valid]


class Standardise(nn.Module):
    """Centre and scale by the training windows. A missing value becomes the mean.

    A value that was always missing in training stays masked, since nothing was learnt about it.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, values: Tensor) -> None:
        mean = values.nanmean(dim=0)
        spread = (values - mean).square().nanmean(dim=0).sqrt()
        self.mean.copy_(mean.nan_to_num())
        self.scale.copy_(torch.where(spread > 1e-8, 1 / spread, 0))

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) * self.scale).nan_to_num().clamp(-OUTLIER, OUTLIER)


def is_present(values: Tensor) -> Tensor:
    return values.isfinite().any(dim=-1)


class Attention(nn.Module):
    """Multi-head attention whose projections run on packed rows."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def attend(self, queries: Tensor, keys_values: Tensor, mask: Tensor) -> Tensor:
        """On rows of windows. `mask` is as `scaled_dot_product_attention` takes it."""
        query, key, value = (
            part.view(*part.shape[:2], self.heads, -1).transpose(1, 2)
            for part in (queries, *keys_values.chunk(2, dim=-1))
        )
        return (
            functional.scaled_dot_product_attention(query, key, value, mask)
            .transpose(1, 2)
            .flatten(2)
        )

    def forward(self, batch: Batch, queries: Tensor, sources: Tensor, usable: Tensor) -> Tensor:
        """Attend to the `usable` windows of the same answer. With none, the mix is zero."""
        allowed = batch.rows(usable)[:, None]
        has_key = allowed.any(dim=-1, keepdim=True)
        rows = (batch.rows(self.query(queries)), batch.rows(self.key_value(sources)))
        mixed = self.attend(*rows, (allowed | ~has_key)[:, None]) * has_key
        return self.output(mixed[batch.valid])  # type: ignore[no-any-return]


class GatedAttention(nn.Module):
    """Ilse, Tomczak and Welling's score for each instance of a bag."""

    def __init__(self, width: int, hidden: int = 128) -> None:
        super().__init__()
        self.value, self.gate = nn.Linear(width, hidden), nn.Linear(width, hidden)
        self.score = nn.Linear(hidden, 1, bias=False)

    def forward(self, windows: Tensor) -> Tensor:
        return self.score(self.value(windows).tanh() * self.gate(windows).sigmoid())[:, 0]  # type: ignore[no-any-return]
