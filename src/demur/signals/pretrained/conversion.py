"""A BERT or RoBERTa as an ONNX graph.

The usual exporters go through PyTorch and transformers, several GB that an analysis never needs.
"""

import json
import shutil
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from demur.compute.graphs import ints
from demur.errors import ModelError
from demur.signals.pretrained import centring
from demur.signals.pretrained.adapters import ADAPTER
from demur.signals.pretrained.checkpoint import Checkpoint
from demur.signals.pretrained.layers import Layers, layers_for

# RoBERTa's position table starts after the padding index.
POSITION_OFFSETS = {"bert": 0, "roberta": 2, "xlm-roberta": 2}
WORDS = "embeddings.word_embeddings.weight"


class _Adapted(Checkpoint):
    def __init__(self, folder: Path, adapter: Path | None) -> None:
        super().__init__(folder)
        changes = load_file(adapter) if adapter else {}
        self.adapter = {name: change.astype(np.float32) for name, change in changes.items()}

    def __getitem__(self, name: str) -> np.ndarray:
        value, layer = super().__getitem__(name), name.removesuffix(".weight")
        if f"{layer}.up" in self.adapter:
            return value + self.adapter[f"{layer}.up"] @ self.adapter[f"{layer}.down"]  # type: ignore[no-any-return]
        return value


def convert_text_encoder(
    source: Path,
    target: Path,
    number_format: str,
    layers: int | None,
    centred: bool,
    adapter: Path | None,
) -> None:
    """Keep the first `layers` layers, or all, with `adapter` merged."""
    weights = _Adapted(source, adapter)
    if adapter:
        head = {name: weights.adapter[f"head.{name}"] for name in ("weight", "bias")}
        save_file(head, target / ADAPTER)
    config = weights.config
    if config.get("model_type") not in POSITION_OFFSETS or config["hidden_act"] != "gelu":
        raise ModelError(
            f"the default recipe runs BERT, RoBERTa and XLM-RoBERTa encoders, and this one is "
            f"{config.get('model_type')}; set text_encoder to one of those"
        )
    depth = min(layers or config["num_hidden_layers"], config["num_hidden_layers"])
    # Only the first token type is ever used, so it folds into the positions.
    positions = (
        weights["embeddings.position_embeddings.weight"][POSITION_OFFSETS[config["model_type"]] :]
        + weights["embeddings.token_type_embeddings.weight"][0]
    )
    if centred:
        ids = Tokenizer.from_file(str(source / "tokenizer.json")).encode(centring.TALK).ids
        ids = ids[: len(positions)]
        centring.centre(weights, weights[WORDS][ids] + positions[: len(ids)], depth)
    _write(layers_for(weights, number_format), positions, depth, target / "encoder.onnx")
    (target / "settings.json").write_text(json.dumps({"max_tokens": len(positions)}))
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")


def _write(layers: Layers, positions: np.ndarray, depth: int, path: Path) -> None:
    graph, heads = layers.graph, layers.weights.config["num_attention_heads"]
    ids = graph.input("ids", np.int64, ["texts", "pieces"])
    lengths = graph.input("lengths", np.int32, ["texts"])
    places = graph("Slice", positions.astype(layers.kind), ints(0), graph("Shape", ids, start=1))
    states = graph("Add", layers.looked_up(ids, layers.matrix(WORDS, multiplied=False)), places)
    states = layers.norm(states, "embeddings.LayerNorm")
    for name in (f"encoder.layer.{index}" for index in range(depth)):
        parts = layers.linears(states, *(f"{name}.attention.self.{p}" for p in centring.PARTS))
        update = graph("MultiHeadAttention", *parts, "", lengths, num_heads=heads)
        states = layers.added(states, update, f"{name}.attention.output.dense")
        states = layers.norm(states, f"{name}.attention.output.LayerNorm")
        update = graph("Gelu", *layers.linears(states, f"{name}.intermediate.dense"))
        states = layers.added(states, update, f"{name}.output.dense")
        states = layers.norm(states, f"{name}.output.LayerNorm")
    graph.save(path, {"states": graph.cast(states, np.float32)})
