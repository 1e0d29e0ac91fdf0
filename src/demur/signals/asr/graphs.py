"""Whisper's encoder and decoder as ONNX graphs, written straight from a checkpoint's arrays."""

import json
import math
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from demur.compute.graphs import Named, ints
from demur.signals.asr import attention
from demur.signals.asr.vocabulary import write_vocabulary
from demur.signals.pretrained.checkpoint import Checkpoint
from demur.signals.pretrained.layers import Layers, layers_for

# After this part of the encoder's layers, neighbouring steps mostly say the same.
FULL_RATE_PART = 6


def _positioned(layers: Layers, states: str, side: str) -> str:
    places = layers.graph.input("positions", np.int64, ["steps"])
    table = layers[f"{side}.embed_positions.weight"]
    return layers.graph("Add", states, layers.graph("Gather", table, places))


def _attention_inputs(layers: Layers, states: str, layer: str) -> list[str]:
    normed = layers.norm(states, f"{layer}.self_attn_layer_norm")
    return layers.linears(normed, *(f"{layer}.self_attn.{part}_proj" for part in "qkv"))


def _feed_forward(layers: Layers, states: str, layer: str) -> str:
    (inner,) = layers.linears(layers.norm(states, f"{layer}.final_layer_norm"), f"{layer}.fc1")
    return layers.added(states, layers.graph("Gelu", inner), f"{layer}.fc2")


def _merged(layers: Layers, states: str, counts: str) -> tuple[str, str, str]:
    """Fewer steps, their counts, and the pairs in their new order.

    `split` says how many pairs stay apart, which are the least alike, and how many become one step.
    """
    graph, width = layers.graph, layers.weights.config["d_model"]
    split = graph.input("split", np.int64, [2])
    pairs = graph("Reshape", states, ints(-1, 2, width))
    counts = graph("Reshape", counts, ints(-1, 2))
    firsts, seconds = graph.several(2, "Split", pairs, axis=1, num_outputs=2)
    gaps = graph.cast(graph("Sub", firsts, seconds), np.float32)
    distances = graph("ReduceSumSquare", gaps, ints(1, 2), keepdims=0)
    _, order = graph.several(2, "TopK", distances, graph("Shape", distances))
    apart, joined = graph.several(2, "Split", order, split)

    def merge(values: str, reduction: str, *shape: int) -> str:
        kept = graph("Reshape", graph("Gather", values, apart), ints(-1, *shape))
        made = graph(reduction, graph("Gather", values, joined), ints(1), keepdims=0)
        return graph("Concat", kept, made, axis=0)

    return merge(pairs, "ReduceMean", width), merge(counts, "ReduceLogSumExp"), order


def _write_encoder(layers: Layers, path: Path) -> None:
    """One window's mel frames, to the keys and values that each decoder layer attends to.

    A step can stand for several: `counts` holds their logarithm, which is added to its attention.
    """
    graph, config = layers.graph, layers.weights.config
    heads = config["encoder_attention_heads"]
    counts = graph.cast(graph.input("log_counts", np.float32, ["steps"]), layers.kind)
    states = graph.cast(graph.input("mel", np.float32, [1, "bands", "frames"]), layers.kind)
    for stride in (1, 2):
        kernel, bias = (layers[f"encoder.conv{stride}.{part}"] for part in ("weight", "bias"))
        states = graph("Gelu", graph("Conv", states, kernel, bias, pads=[1, 1], strides=[stride]))
    states = _positioned(layers, graph("Transpose", graph("Squeeze", states, ints(0))), "encoder")

    def attend(query: str, key: str, value: str) -> str:
        scale = (heads / config["d_model"]) ** 0.5
        scores = graph("Gemm", query, key, counts, alpha=scale, transB=1)
        return graph("MatMul", graph("Softmax", scores), value)

    for index in range(config["encoder_layers"]):
        layer = f"encoder.layers.{index}"
        if index == math.ceil(config["encoder_layers"] / FULL_RATE_PART):
            states, counts, order = _merged(layers, states, counts)
        # A head at a time, so that its scores stay in the processor's cache.
        parts = [
            graph.several(heads, "Split", part, axis=1, num_outputs=heads)
            for part in _attention_inputs(layers, states, layer)
        ]
        update = graph("Concat", *map(attend, *parts, strict=True), axis=1)
        states = layers.added(states, update, f"{layer}.self_attn.out_proj")
        states = _feed_forward(layers, states, layer)

    wanted = list(product(range(config["decoder_layers"]), "kv"))
    names = [f"decoder.layers.{index}.encoder_attn.{part}_proj" for index, part in wanted]
    projected = layers.linears(layers.norm(states, "encoder.layer_norm"), *names)
    outputs = {"order": order, "counts": graph("Reshape", counts, ints(1, 1, -1, 1))}
    for (index, part), one in zip(wanted, projected, strict=True):
        outputs |= attention.stored(layers, one, f"{part}{index}")
    graph.save(path, outputs)


def _write_decoder(layers: Layers, timing_heads: list[tuple[int, int]], path: Path) -> None:
    """The next tokens' logits for some windows, and where each window is attended to.

    What they heard is padded to one number of rows. `lengths` says how many count, and the
    padding's `counts` are minus infinity. `total` counts the tokens so far, these included.
    """
    graph, kind, (heads, size) = layers.graph, layers.kind, attention.head_shape(layers)
    tokens = graph.input("tokens", np.int64, ["windows", "steps"])
    lengths = graph.input("lengths", np.int32, ["windows"])
    each_step = graph("Concat", ints(1, 1), graph("Shape", tokens, start=1), ints(1), axis=0)
    counts = graph("Transpose", graph.input("counts", kind), perm=[0, 1, 3, 2])
    counts = graph("Expand", counts, each_step)
    projection = layers.matrix("decoder.embed_tokens.weight")
    states = _positioned(layers, layers.looked_up(tokens, projection), "decoder")

    def last(values: str, axis: int) -> str:
        return graph("Gather", values, np.array(-1, np.int64), axis=axis)

    total = graph.input("total", np.int32, [1])
    each_last = graph("Expand", graph("Sub", total, np.array(1, np.int32)), graph("Shape", lengths))
    outputs: Named = {}
    looks: list[str] = []
    for index in range(layers.weights.config["decoder_layers"]):
        layer, shape = f"decoder.layers.{index}", ["windows", heads, "past", size]
        past = [graph.input(f"past_{part}{index}", kind, shape) for part in "kv"]
        inputs = [*_attention_inputs(layers, states, layer), *past, each_last, total]
        update, *present = graph.several(
            3, "GroupQueryAttention", *inputs, num_heads=heads, kv_num_heads=heads
        )
        states = layers.added(states, update, f"{layer}.self_attn.out_proj")
        outputs |= {f"kept_past_{p}{index}": one for p, one in zip("kv", present, strict=True)}

        normed = layers.norm(states, f"{layer}.encoder_attn_layer_norm")
        (queries,) = layers.linears(normed, f"{layer}.encoder_attn.q_proj")
        heard = (f"{part}{index}" for part in "kv")
        update, shares, kept = attention.attend(layers, queries, counts, lengths, *heard)
        outputs |= kept
        if timing := [head for at, head in timing_heads if at == index]:
            looks.append(graph("Gather", last(shares, 2), ints(*timing), axis=1))
        states = layers.added(states, update, f"{layer}.encoder_attn.out_proj")
        states = _feed_forward(layers, states, layer)

    if "proj_out.weight" in layers.weights:
        projection = layers.matrix("proj_out.weight")
    (logits,) = layers.products(layers.norm(last(states, 1), "decoder.layer_norm"), projection)
    read = {"logits": logits, "looks": graph("Concat", *looks, axis=1)}
    graph.save(path, {name: graph.cast(one, np.float32) for name, one in read.items()} | outputs)


def _timing_heads(settings: dict[str, Any]) -> list[tuple[int, int]]:
    """The heads that time the words.

    A distilled model often lists its teacher's. Without a list that fits, Whisper's own rule is
    every head in the later half of the layers.
    """
    layers, heads = settings["decoder_layers"], settings["decoder_attention_heads"]
    listed = [(layer, head) for layer, head in settings.get("alignment_heads") or ()]
    if listed and all(layer in range(layers) and head in range(heads) for layer, head in listed):
        return listed
    return list(product(range(layers // 2, layers), range(heads)))


def convert_whisper(source: Path, target: Path, number_format: str) -> None:
    weights = Checkpoint(source)
    if weights.config.get("model_type") != "whisper":
        raise ValueError("it is not a Whisper model")
    # Older checkpoints keep these settings in their config.
    path = source / "generation_config.json"
    given = weights.config | (json.loads(path.read_bytes()) if path.is_file() else {})
    settings = {
        "timing_heads": _timing_heads(given),
        "never": given.get("suppress_tokens") or [],
        "never_first": given.get("begin_suppress_tokens") or [],
        "bands": given["num_mel_bins"],
    }
    _write_encoder(layers_for(weights, number_format), target / "encoder.onnx")
    _write_decoder(
        layers_for(weights, number_format), settings["timing_heads"], target / "decoder.onnx"
    )
    (target / "settings.json").write_text(json.dumps(settings))
    write_vocabulary(source, target, given["vocab_size"])
