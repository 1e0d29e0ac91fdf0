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
    """One window's rows, as window, head, row and value."""
    split = layers.graph("Reshape", states, ints(1, -1, *head_shape(layers)))
    return layers.graph("Transpose", split, perm=[0, 2, 1, 3])


def stored(layers: Layers, states: str, name: str) -> Named:
    if not isinstance(layers, Int8Layers):
        return {name: _by_head(layers, states)}
    rounded, steps = layers.rounded(states, 0, np.array(0, np.int8))
    return {name: _by_head(layers, rounded), f"scale_{name}": _by_head(layers, steps)}


def attend(
    layers: Layers, query: str, counts: str, keys: str, values: str
) -> tuple[str, str, Named]:
    """The result, the attention itself, and outputs that the graph must have."""
    if isinstance(layers, Int8Layers):
        return _attend_in_int8(layers, query, counts, keys, values)
    graph, (heads, size) = layers.graph, head_shape(layers)
    for name in (keys, values):
        graph.input(name, layers.kind, [1, heads, None, size])
    query = _by_head(layers, graph("Mul", query, np.array(size**-0.5, layers.kind)))
    scores = graph("MatMul", query, graph("Transpose", keys, perm=[0, 1, 3, 2]))
    attention = graph("Softmax", graph("Add", scores, counts))
    update = graph("Transpose", graph("MatMul", attention, values), perm=[0, 2, 1, 3])
    return graph("Reshape", update, ints(0, 0, -1)), attention, {}


def _attend_in_int8(
    layers: Layers, query: str, counts: str, keys: str, values: str
) -> tuple[str, str, Named]:
    """The operator adds to a cache. It gets nothing to add, and `kept_` is the same memory."""
    graph, (heads, size) = layers.graph, head_shape(layers)
    nothing = np.zeros((1, 0, heads * size), layers.kind)
    length = graph.cast(graph("Size", counts), np.int32)
    last = graph("Add", length, np.array([-1], np.int32))
    rows = graph("Concat", ints(1, 1), graph("Shape", query, start=1, end=2), ints(1), axis=0)
    update, *kept, attention = graph.several(
        4,
        "GroupQueryAttention",
        *(query, nothing, nothing, graph.input(keys, np.int8), graph.input(values, np.int8)),
        *(last, length, "", "", "", graph("Expand", counts, rows), ""),
        *(graph.input(f"scale_{name}", layers.kind) for name in (keys, values)),
        num_heads=heads,
        kv_num_heads=heads,
        causal=0,
        k_quant_type="PER_CHANNEL",
        v_quant_type="PER_CHANNEL",
        kv_cache_bit_width=8,
        qk_output=2,  # after the softmax
    )
    return update, attention, {f"kept_{keys}": kept[0], f"kept_{values}": kept[1]}
