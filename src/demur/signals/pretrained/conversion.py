"""Convert Hugging Face checkpoints to CTranslate2.

CTranslate2's own converter goes through PyTorch and transformers, several GB that an analysis
never needs. Its model specs take plain arrays, so here they are filled straight from safetensors.
"""

import json
import re
import shutil
from itertools import product
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from ctranslate2.specs import common_spec, transformer_spec, whisper_spec
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from demur.errors import ModelError
from demur.signals.pretrained import centring
from demur.signals.pretrained.adapters import ADAPTER
from demur.signals.pretrained.hub import weight_files

WHISPER_TIMESTAMP_STEP = 0.02
# RoBERTa's position table starts after the padding index.
POSITION_OFFSETS = {"bert": 0, "roberta": 2, "xlm-roberta": 2}


class Checkpoint:
    """The tensors of one checkpoint, read one at a time."""

    def __init__(self, folder: Path, adapter: Path | None = None) -> None:
        self.folder = folder
        changes = load_file(adapter) if adapter else {}
        self.adapter = {name: change.astype(np.float32) for name, change in changes.items()}
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        paths = weight_files(folder)
        if not paths[0].is_file() and any(folder.glob("pytorch_model*.bin")):
            raise ValueError(
                "its weights are only in PyTorch's .bin format. Load it with transformers, write "
                "it and its tokenizer to a folder with save_pretrained, and name that folder"
            )
        for path in (*paths, folder / "tokenizer.json"):
            if not path.is_file():
                raise FileNotFoundError(f"it has no {path.name}")
        files: list[Any] = [safe_open(path, "numpy") for path in paths]
        self._file_of = {key: file for file in files for key in file.keys()}  # noqa: SIM118
        # Task heads wrap the base model under its type's name; old BERTs say gamma and beta.
        self._keys = {
            key.removeprefix("model.")
            .removeprefix("roberta.")
            .removeprefix("bert.")
            .replace(".gamma", ".weight")
            .replace(".beta", ".bias"): key
            for key in self._file_of
        }

    def __getitem__(self, name: str) -> np.ndarray:
        key = self._keys[name]
        return np.asarray(self._file_of[key].get_tensor(key), np.float32)

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def linear(self, spec: Any, *names: str) -> None:
        """Fill one layer from one or more, stacked. Whisper's key projection has no bias."""
        weights = [self._adapted(name) for name in names]
        spec.weight = np.concatenate(weights)
        spec.bias = np.concatenate(
            [
                self[f"{name}.bias"]
                if f"{name}.bias" in self
                else np.zeros(len(weight), np.float32)
                for name, weight in zip(names, weights, strict=True)
            ]
        )

    def _adapted(self, name: str) -> np.ndarray:
        weight = self[f"{name}.weight"]
        if f"{name}.up" in self.adapter:
            weight = weight + self.adapter[f"{name}.up"] @ self.adapter[f"{name}.down"]
        return weight

    def norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self[f"{name}.weight"], self[f"{name}.bias"]

    def save(self, spec: Any, vocabulary: list[str], target: Path, quantization: str) -> None:
        spec.register_vocabulary(vocabulary)
        spec.validate()
        spec.optimize(quantization=quantization)
        spec.save(str(target))
        shutil.copyfile(self.folder / "tokenizer.json", target / "tokenizer.json")

    def vocabulary(self) -> list[str]:
        ids = Tokenizer.from_file(str(self.folder / "tokenizer.json")).get_vocab()
        return sorted(ids, key=ids.__getitem__)


def convert_whisper(source: Path, target: Path) -> None:
    weights = Checkpoint(source)
    config = weights.config
    if config.get("model_type") != "whisper":
        raise ValueError("it is not a Whisper model")
    spec = whisper_spec.WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    weights.linear(spec.encoder.conv1, "encoder.conv1")
    weights.linear(spec.encoder.conv2, "encoder.conv2")
    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.position_encodings.encodings = weights[f"{side}.embed_positions.weight"]
        weights.norm(stack.layer_norm, f"{side}.layer_norm")
        for index, layer in enumerate(stack.layer):
            _whisper_layer(weights, layer, f"{side}.layers.{index}", side == "decoder")
    spec.decoder.embeddings.weight = weights["decoder.embed_tokens.weight"]
    untied = "proj_out.weight" in weights
    spec.decoder.projection.weight = (
        weights["proj_out.weight"] if untied else spec.decoder.embeddings.weight
    )

    # Older checkpoints keep these settings in their config.
    path, vocabulary = source / "generation_config.json", weights.vocabulary()
    generation = config | (json.loads(path.read_bytes()) if path.is_file() else {})
    spec.config.suppress_ids = generation.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = generation.get("begin_suppress_tokens") or []
    spec.config.alignment_heads = _alignment_heads(generation)
    spec.config.lang_ids = [
        index for index, token in enumerate(vocabulary) if re.fullmatch(r"<\|[a-z]{2,3}\|>", token)
    ]

    missing = config["vocab_size"] - len(vocabulary)
    vocabulary += [f"<|{step * WHISPER_TIMESTAMP_STEP:.2f}|>" for step in range(missing)]
    weights.save(spec, vocabulary, target, "int8")
    shutil.copyfile(source / "preprocessor_config.json", target / "preprocessor_config.json")


def _alignment_heads(settings: dict[str, Any]) -> list[tuple[int, int]]:
    """The heads that time the words.

    A distilled model often lists its teacher's, and one that it lacks crashes CTranslate2. Without
    a list that fits, Whisper's own rule is every head in the later half of the layers.
    """
    layers, heads = settings["decoder_layers"], settings["decoder_attention_heads"]
    listed = [(layer, head) for layer, head in settings.get("alignment_heads") or ()]
    if listed and all(layer in range(layers) and head in range(heads) for layer, head in listed):
        return listed
    return list(product(range(layers // 2, layers), range(heads)))


def _whisper_layer(weights: Checkpoint, layer: Any, name: str, attends_to_audio: bool) -> None:
    own = f"{name}.self_attn"
    weights.linear(layer.self_attention.linear[0], *(f"{own}.{part}_proj" for part in "qkv"))
    weights.linear(layer.self_attention.linear[1], f"{own}.out_proj")
    weights.norm(layer.self_attention.layer_norm, f"{own}_layer_norm")
    if attends_to_audio:
        cross = f"{name}.encoder_attn"
        weights.linear(layer.attention.linear[0], f"{cross}.q_proj")
        weights.linear(layer.attention.linear[1], f"{cross}.k_proj", f"{cross}.v_proj")
        weights.linear(layer.attention.linear[2], f"{cross}.out_proj")
        weights.norm(layer.attention.layer_norm, f"{cross}_layer_norm")
    weights.linear(layer.ffn.linear_0, f"{name}.fc1")
    weights.linear(layer.ffn.linear_1, f"{name}.fc2")
    weights.norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")


def convert_text_encoder(
    source: Path, target: Path, layers: int | None, centred: bool, adapter: Path | None
) -> None:
    """Keep the first `layers` layers of a BERT or RoBERTa, or all, with `adapter` merged."""
    weights = Checkpoint(source, adapter)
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
    encoder = transformer_spec.TransformerEncoderSpec(
        depth,
        config["num_attention_heads"],
        pre_norm=False,
        activation=common_spec.Activation.GELU,
        layernorm_embedding=True,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = weights["embeddings.word_embeddings.weight"]
    # Only the first token type is ever used, so it folds into the positions.
    positions = weights["embeddings.position_embeddings.weight"]
    encoder.position_encodings.encodings = (
        positions[POSITION_OFFSETS[config["model_type"]] :]
        + weights["embeddings.token_type_embeddings.weight"][0]
    )
    weights.norm(encoder.layernorm_embedding, "embeddings.LayerNorm")
    for index, layer in enumerate(encoder.layer):
        name = f"encoder.layer.{index}"
        weights.linear(
            layer.self_attention.linear[0],
            *(f"{name}.attention.self.{part}" for part in ("query", "key", "value")),
        )
        weights.linear(layer.self_attention.linear[1], f"{name}.attention.output.dense")
        weights.norm(layer.self_attention.layer_norm, f"{name}.attention.output.LayerNorm")
        weights.linear(layer.ffn.linear_0, f"{name}.intermediate.dense")
        weights.linear(layer.ffn.linear_1, f"{name}.output.dense")
        weights.norm(layer.ffn.layer_norm, f"{name}.output.LayerNorm")

    if centred:
        ids = Tokenizer.from_file(str(source / "tokenizer.json")).encode(centring.TALK).ids
        positions = encoder.position_encodings.encodings
        centring.centre(encoder, ids[: len(positions)], config["num_attention_heads"])
    spec = transformer_spec.TransformerEncoderModelSpec(encoder)
    spec.config.layer_norm_epsilon = config["layer_norm_eps"]
    spec.config.add_attribute("max_tokens", len(encoder.position_encodings.encodings))
    # The encoder is fed ids, so the vocabulary only has to be the right length.
    size = len(encoder.embeddings[0].weight)
    vocabulary = [str(index) for index in range(size)]
    spec.config.unk_token = vocabulary[0]
    weights.save(spec, vocabulary, target, "int8")
