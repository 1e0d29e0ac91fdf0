"""The network of the paper's sections 3.3 and 3.4."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from demur.models.layers import Attention, Batch, GatedAttention, is_present
from demur.models.neural import Network, Outputs
from demur.models.recipe import AudioTextRecipe


class AudioTextNetwork(Network):
    recipe: AudioTextRecipe

    def __init__(self, recipe: AudioTextRecipe, widths: dict[str, int]) -> None:
        super().__init__(recipe, widths)
        width = recipe.width
        self.audio = nn.Linear(widths["audio"], width)
        self.text = nn.Linear(widths["text"], width)
        self.no_audio = nn.Parameter(torch.zeros(width))
        self.cross_attention = Attention(width, recipe.heads)
        self.cross_norm = nn.LayerNorm(width)
        if recipe.support:
            self.support_norm = nn.BatchNorm1d(widths["support"])
            self.support = nn.Sequential(
                nn.Linear(widths["support"], width), nn.ReLU(), nn.LayerNorm(width)
            )
            self.fuse = nn.Sequential(nn.Linear(2 * width, width), nn.LayerNorm(width))
        if recipe.pooling == "attention":
            self.attention = GatedAttention(width)
        self.head = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Dropout(recipe.dropout), nn.Linear(width, 1)
        )

    def forward(self, batch: Batch) -> Outputs:
        recipe = self.recipe
        values = {name: self.standardise[name](rows) for name, rows in batch.inputs.items()}
        has_audio, has_text = (is_present(batch.inputs[name]) for name in ("audio", "text"))
        audio = torch.where(has_audio[:, None], self.audio(values["audio"]), self.no_audio)
        windows = self.cross_norm(
            audio + self.cross_attention(batch, audio, self.text(values["text"]), has_text)
        )
        if recipe.support:
            support = self.support(self._normalise(values["support"]))
            if recipe.fusion == "token":
                windows = self.fuse(torch.cat([windows, support], dim=1))

        even = batch.softmax(windows.new_zeros(len(windows)))
        weights = batch.softmax(self.attention(windows)) if recipe.pooling == "attention" else even
        answer = batch.pool(windows, weights)
        if recipe.support and recipe.fusion == "late":
            answer = self.fuse(torch.cat([answer, batch.pool(support, even)], dim=1))
        logit = self.head(answer)[:, 0]

        # The most attended window carries the answer's probability, and the rest their share of it.
        shares = batch.rows(weights)
        local = logit.sigmoid()[:, None] * shares / shares.amax(dim=1, keepdim=True)
        return {"logit": logit, "local": local[batch.valid], "attention": weights}

    def _normalise(self, support: Tensor) -> Tensor:
        """Batch normalisation, which cannot learn from a batch of one window."""
        norm = self.support_norm
        learning = self.training and len(support) > 1
        return functional.batch_norm(
            support, norm.running_mean, norm.running_var, norm.weight, norm.bias, learning
        )
