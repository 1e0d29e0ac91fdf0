"""The evidence heads, the pooled head and the objective (sections 3.3 to 3.5)."""

from copy import deepcopy
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from demur.models.layers import Batch, GatedAttention, is_present
from demur.models.neural import Network, Outputs
from demur.models.prism.hub import CHANNELS, Encoded, HubEncoder, Memory
from demur.models.recipe import PrismRecipe
from demur.signals.cache import Arrays

# Vision-audio, vision-text and audio-text, as indices into CHANNELS.
FIRST, SECOND = [0, 0, 1], [1, 2, 2]
TARGET_MOMENTUM = 0.99
PROTOTYPE_TEMPERATURE = 0.1


def dissonances(channels: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """Equation 1, and which pairs it is defined for."""
    paired = present[:, FIRST] & present[:, SECOND]
    cosines = functional.cosine_similarity(channels[:, FIRST], channels[:, SECOND], dim=-1)
    return (1 - cosines) * paired, paired


class PrismNetwork(Network):
    recipe: PrismRecipe
    uses_window_head: Tensor

    def __init__(self, recipe: PrismRecipe, widths: dict[str, int]) -> None:
        super().__init__(recipe, widths)
        width = recipe.width
        self.encoder = HubEncoder(recipe, widths)
        if recipe.conflict:
            self.conflict = nn.Sequential(nn.Linear(6, 16), nn.GELU(), nn.Linear(16, 1))
            self.from_conflict = nn.Linear(4, width)
        if recipe.surprise:
            self.target = deepcopy(self.encoder).requires_grad_(False)
            self.predictor = nn.Sequential(
                nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
            )
            self.from_surprise = nn.Linear(1, width)
        if recipe.prototypes:
            self.prototypes = nn.Parameter(torch.randn(recipe.prototypes, width) / width**0.5)
            self.from_prototypes = nn.Linear(recipe.prototypes, width)
        self.merge = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width), nn.Dropout(recipe.dropout)
        )
        self.attention = GatedAttention(width, width // 2)
        self.video_head, self.window_head = nn.Linear(width, 1), nn.Linear(width, 1)
        self.register_buffer("uses_window_head", torch.tensor(False))

    def load_arrays(self, arrays: Arrays) -> None:
        """Up to 0.2.0 the last block had a broadcast, never used, and the switch another name."""
        unused = f".blocks.{self.recipe.blocks - 1}.broadcast."
        super().load_arrays(
            {
                name.replace("densely_trained", "uses_window_head"): array
                for name, array in arrays.items()
                if unused not in name
            }
        )

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.recipe.surprise:
            self.target.eval()  # dropout would make the target noisy
        return self

    def forward(self, batch: Batch, memory: Memory | None = None) -> Outputs:
        """With a `memory`, `batch` is the next windows of one stream."""
        recipe = self.recipe
        values = {name: self.standardise[name](rows) for name, rows in batch.inputs.items()}
        present = self._present(batch)
        encoded: Encoded = self.encoder(batch, values, present, memory)
        windows = encoded.hub
        outputs: Outputs = {}

        if recipe.conflict:
            triplet, paired = dissonances(encoded.channels, present)
            score = self.conflict(torch.cat([triplet, paired], dim=1))
            conflict = score.sigmoid() * paired.any(dim=1, keepdim=True)
            windows = windows + self.from_conflict(torch.cat([triplet, conflict], dim=1))
            outputs |= {"dissonance": triplet, "conflict": conflict[:, 0]}
            outputs |= {"conflict_logit": score[:, 0], "paired": paired.any(dim=1)}
        if recipe.surprise:
            with torch.no_grad():
                target = self.target(batch, values, present, memory).hub
            outputs["surprise"] = self._surprise(batch, encoded.hub, target, memory)
            windows = windows + self.from_surprise(outputs["surprise"].detach()[:, None])
        if recipe.prototypes:
            likeness = functional.normalize(encoded.hub) @ functional.normalize(self.prototypes).T
            windows = windows + self.from_prototypes(
                (likeness / PROTOTYPE_TEMPERATURE).softmax(dim=1)
            )
            outputs["prototype_likeness"] = likeness

        windows = self.merge(windows)
        scores, window_logit = self.attention(windows), self.window_head(windows)[:, 0]
        # The head is linear, so pooling its votes equals applying it to the pooled windows.
        votes, weights = self.video_head(windows)[:, 0], batch.softmax(scores)
        logit = batch.rows(votes * weights).sum(dim=1)
        return outputs | {
            "logit": logit,
            "vote": votes,
            "attention_score": scores,
            "window_logit": window_logit,
            "channel_shares": encoded.shares,
            "local": torch.where(self.uses_window_head, window_logit, votes).sigmoid(),
        }

    def _present(self, batch: Batch) -> Tensor:
        present = torch.stack([is_present(batch.inputs[name]) for name in CHANNELS], dim=1)
        if not self.training:
            return present
        # Hiding a channel now and then makes a missing one familiar.
        kept = torch.rand(len(batch.valid), 3, device=present.device) >= self.recipe.channel_dropout
        thinned = present & kept.repeat_interleave(batch.valid.sum(dim=1), dim=0)
        return torch.where(thinned.any(dim=1, keepdim=True), thinned, present)

    def _surprise(self, batch: Batch, hub: Tensor, target: Tensor, memory: Memory | None) -> Tensor:
        """Equation 2, for each dimension, at the window that was predicted. The first has none."""
        targets = batch.rows(functional.layer_norm(target, target.shape[-1:]))
        predicted = batch.rows(self.predictor(hub))
        before = targets[:, :1] if memory is None else memory.get(self, targets[:, :1])
        if memory is not None:
            memory[self] = predicted[:, -1:]
        expected = torch.cat([before, predicted[:, :-1]], dim=1)
        return (expected - targets).square().mean(dim=-1)[batch.valid]

    def after_step(self) -> None:
        if self.recipe.surprise:
            pairs = zip(self.target.parameters(), self.encoder.parameters(), strict=True)
            for slow, fast in pairs:
                slow.lerp_(fast.detach(), 1 - TARGET_MOMENTUM)

    def loss(self, batch: Batch, outputs: Outputs, labels: Tensor, window_labels: Tensor) -> Tensor:
        """Equation 3."""
        recipe, coded = self.recipe, window_labels.isfinite()
        total = recipe.video_weight * self.cross_entropy(outputs["logit"], labels)
        if recipe.frame_weight and coded.any():
            frame = self.cross_entropy(outputs["window_logit"][coded], window_labels[coded])
            total = total + recipe.frame_weight * frame
        if recipe.surprise:
            total = total + recipe.jepa_weight * outputs["surprise"].mean()
        if recipe.conflict:
            total = total + recipe.conflict_weight * self._conflict_loss(batch, outputs, labels)
        if recipe.prototypes:
            total = total + recipe.prototype_weight * self._prototype_loss(outputs)
        return total

    def _conflict_loss(self, batch: Batch, outputs: Outputs, labels: Tensor) -> Tensor:
        """An answer's strongest conflict should predict its label."""
        scores = outputs["conflict_logit"].masked_fill(~outputs["paired"], -torch.inf)
        strongest = batch.rows(scores, -torch.inf).amax(dim=1)
        defined = strongest.isfinite()
        if not defined.any():
            return labels.new_zeros(())
        return functional.binary_cross_entropy_with_logits(strongest[defined], labels[defined])

    def _prototype_loss(self, outputs: Outputs) -> Tensor:
        """Each window near some prototype, and the prototypes apart."""
        unit = functional.normalize(self.prototypes)
        overlap = unit @ unit.T - torch.eye(len(unit), device=unit.device)
        return (1 - outputs["prototype_likeness"].amax(dim=1)).mean() + overlap.square().mean()
