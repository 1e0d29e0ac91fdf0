"""Project the three channels and couple them through a hub with a memory (section 3.3).

Everything here is causal: a window's hub state depends on that window and earlier ones.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from demur.models.layers import Attention, Batch
from demur.models.recipe import PrismRecipe

CHANNELS = ("face", "voice", "language")
QUERIES_AT_ONCE = 128

# What a stream carries from one window to the next, for each module that needs anything.
Memory = dict[nn.Module, Tensor]


class Encoded(NamedTuple):
    channels: Tensor  # windows, 3, width: v', a' and tau' of equation 1
    hub: Tensor
    shares: Tensor  # windows, 3: how much the hub drew on each channel


class InteractionBlock(nn.Module):
    slopes: Tensor

    def __init__(self, recipe: PrismRecipe, *, is_last: bool) -> None:
        super().__init__()
        width, self.heads, self.reach = recipe.width, recipe.heads, recipe.memory
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(4))
        self.gather = Attention(width, recipe.heads)
        # Nothing reads the channels after the last block.
        self.broadcast = None if is_last else nn.Linear(width, width)
        self.temporal = Attention(width, recipe.heads)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.dropout = nn.Dropout(recipe.dropout)
        # Order enters as a penalty on distance (ALiBi), which needs no clock and no known length.
        self.register_buffer("slopes", 2 ** -torch.linspace(0, 6, self.heads), persistent=False)

    def forward(
        self, batch: Batch, state: Encoded, present: Tensor, memory: Memory | None
    ) -> Encoded:
        gathered, shares = self._gather(
            self.norms[0](state.hub), self.norms[1](state.channels), present
        )
        hub = state.hub + self.dropout(gathered)
        # A channel attending to its one hub is a linear map of the hub.
        channels = (
            state.channels + self.broadcast(hub)[:, None] if self.broadcast else state.channels
        )
        hub = hub + self.dropout(self._recall(batch, self.norms[2](hub), memory))
        hub = hub + self.dropout(self.feed_forward(self.norms[3](hub)))
        return Encoded(channels, hub, shares)

    def _gather(self, hub: Tensor, channels: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """The hub attends to the channels that are there."""
        query = self.gather.query(hub).view(len(hub), 1, self.heads, -1)
        keys, values = (
            self.gather.key_value(channels).view(len(hub), 3, 2, self.heads, -1).unbind(2)
        )
        scores = (query * keys).sum(dim=-1) / query.shape[-1] ** 0.5
        weights = scores.masked_fill(~present[..., None], -1e9).softmax(dim=1) * present[..., None]
        return self.gather.output(
            (weights[..., None] * values).sum(dim=1).flatten(1)
        ), weights.mean(2)

    def _recall(self, batch: Batch, hub: Tensor, memory: Memory | None) -> Tensor:
        """Self-attention over this window and the `reach` before it."""
        queries, past = (
            batch.rows(self.temporal.query(hub)),
            batch.rows(self.temporal.key_value(hub)),
        )
        if memory is not None:
            past = torch.cat([memory.get(self, past[:, :0]), past], dim=1)
            memory[self] = past[:, -self.reach :]
        earlier = past.shape[1] - queries.shape[1]
        steps = torch.arange(past.shape[1], device=hub.device)
        mixed = []
        # In blocks, so that memory grows with the length and not with its square.
        for first in range(0, queries.shape[1], QUERIES_AT_ONCE):
            asking = slice(first, first + QUERIES_AT_ONCE)
            seen = slice(max(0, earlier + first - self.reach), earlier + asking.stop)
            age = steps[earlier:][asking, None] - steps[seen]
            bias = (-self.slopes[:, None, None] * age).masked_fill(
                (age < 0) | (age > self.reach), -torch.inf
            )
            mixed.append(self.temporal.attend(queries[:, asking], past[:, seen], bias))
        return self.temporal.output(torch.cat(mixed, dim=1)[batch.valid])  # type: ignore[no-any-return]


class HubEncoder(nn.Module):
    def __init__(self, recipe: PrismRecipe, widths: dict[str, int]) -> None:
        super().__init__()
        width = recipe.width
        self.project = nn.ModuleList(
            nn.Sequential(
                nn.Dropout(recipe.dropout), nn.Linear(widths[name], width), nn.LayerNorm(width)
            )
            for name in CHANNELS
        )
        self.film = (
            nn.Linear(widths["metadata"], 2 * 3 * width, bias=False)
            if "metadata" in widths
            else None
        )
        if self.film:
            nn.init.zeros_(self.film.weight)  # start as if there were no metadata
        self.blocks = nn.ModuleList(
            InteractionBlock(recipe, is_last=depth == recipe.blocks)
            for depth in range(1, recipe.blocks + 1)
        )
        self.norm = nn.LayerNorm(width)

    def forward(
        self, batch: Batch, values: dict[str, Tensor], present: Tensor, memory: Memory | None
    ) -> Encoded:
        projected = torch.stack(
            [project(values[name]) for project, name in zip(self.project, CHANNELS, strict=True)],
            dim=1,
        )
        if self.film:
            gain, shift = self.film(values["metadata"]).view(len(present), 2, 3, -1).unbind(1)
            projected = projected * (1 + gain) + shift
        projected = projected * present[..., None]
        count = present.sum(dim=1, keepdim=True).clamp(min=1)
        state = Encoded(projected, projected.sum(dim=1) / count, present / count)
        for block in self.blocks:
            state = block(batch, state, present, memory)
        return Encoded(projected, self.norm(state.hub), state.shares)
