"""How Whisper's decoder attends to a window's keys and values, and how those are stored.

Most of the decoder's time goes on reading them, so a processor keeps them in int8.
"""

import numpy as np

from demur.compute.graphs import Named, ints
from demur.signals.pretrained.layers import Int8Layers, Layers


def head_shape(layers: Layers) -> tuple[int, int]:
    heads = layers.weights.config["decoder_attention_heads"]
    return heads, layers.weights.config["d_model"] // heads


def _by_head(layers: Layers, states: str) -> str:
    """From window, row and value, to window, head, row and value."""
    split = layers.graph("Reshape", states, ints(0, 0, *head_shape(layers)))
    return layers.graph("Transpose", split, perm=[0, 2, 1, 3])


def stored(layers: Layers, states: str, name: str) -> Named:
    """One window's rows."""

    def by_head(rows: str) -> str:
        return _by_head(layers, layers.graph("Unsqueeze", rows, ints(0)))

    if not isinstance(layers, Int8Layers):
        return {name: by_head(states)}
    rounded, steps = layers.rounded(states, 0, np.array(0, np.int8))
    return {name: by_head(rounded), f"scale_{name}": layers.graph("Unsqueeze", steps, ints(0))}


def attend(
    layers: Layers, query: str, counts: str, lengths: str, keys: str, values: str
) -> tuple[str, str, Named]:
    """The result, the attention itself, and outputs that the graph must have."""
    if isinstance(layers, Int8Layers):
        return _attend_in_int8(layers, query, counts, lengths, keys, values)
    graph, (heads, size) = layers.graph, head_shape(layers)
    for name in (keys, values):
        graph.input(name, layers.kind, ["windows", heads, "rows", size])
    query = _by_head(layers, graph("Mul", query, np.array(size**-0.5, layers.kind)))
    scores = graph("MatMul", query, graph("Transpose", keys, perm=[0, 1, 3, 2]))
    attention = graph("Softmax", graph("Add", scores, counts))
    update = graph("Transpose", graph("MatMul", attention, values), perm=[0, 2, 1, 3])
    return graph("Reshape", update, ints(0, 0, -1)), attention, {}


def _attend_in_int8(
    layers: Layers, query: str, counts: str, lengths: str, keys: str, values: str
) -> tuple[str, str, Named]:
    """The operator adds to a cache. It gets nothing to add, and `kept_` is the same memory.

    It takes one scale for all windows, so each window's own are applied around it.
    """
    graph, (heads, _) = layers.graph, head_shape(layers)
    key_scale, value_scale = (graph.input(f"scale_{name}", layers.kind) for name in (keys, values))
    nothing, one = graph("Slice", query, ints(0), ints(0), ints(1)), np.ones(1, layers.kind)
    longest = graph.cast(graph("Shape", counts, start=3), np.int32)
    update, *kept, attention = graph.several(
        4,
        "GroupQueryAttention",
        *(graph("Mul", query, key_scale), nothing, nothing),
        *(graph.input(name, np.int8) for name in (keys, values)),
        *(graph("Sub", lengths, np.array(1, np.int32)), longest, "", "", "", counts, "", one, one),
        num_heads=heads,
        kv_num_heads=heads,
        causal=0,
        k_quant_type="PER_TENSOR",
        v_quant_type="PER_TENSOR",
        kv_cache_bit_width=8,
        qk_output=2,  # after the softmax
    )
    kept_outputs = {f"kept_{keys}": kept[0], f"kept_{values}": kept[1]}
    return graph("Mul", update, value_scale), attention, kept_outputs
