"""Take the usual value out of what passes between a BERT's layers, so that int8 loses less.

A few of RoBERTa's dimensions always hold values tens of times larger than the rest. int8 scales
each token by its largest value, which leaves the rest a handful of levels. Subtracting a constant
in a layer norm, and adding it back in the biases that follow, is the same function in float32.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

# Any constant is exact, so a little ordinary talk is enough to find a useful one.
TALK = (
    "well i get up at about seven and the first thing that i do is make some tea then i take the "
    "dog round the park which is nice when it isn't raining my brother keeps telling me to join "
    "his gym and i suppose i should but it costs a lot and i don't really enjoy that kind of place "
    "we had a lovely holiday last year with the children and we are going back in june"
)


def centre(encoder: Any, ids: Sequence[int], heads: int) -> None:
    """Change a CTranslate2 encoder spec in place, following `ids` through it."""
    states = encoder.embeddings[0].weight[ids] + encoder.position_encodings.encodings[: len(ids)]
    # In float64, so that every machine rounds to the same float32 weights.
    states, norm = states.astype(np.float64), encoder.layernorm_embedding
    for layer in encoder.layer:
        attention, ffn = layer.self_attention, layer.ffn
        states = _centred(states, norm, *attention.linear)
        mixed = _attend(_apply(attention.linear[0], states), heads)
        states = states + _apply(attention.linear[1], mixed)
        states = _centred(states, attention.layer_norm, ffn.linear_0, ffn.linear_1)
        inner = _apply(ffn.linear_0, states)
        gelu = inner * (1 + np.tanh(0.851 * inner)) / 2
        states, norm = states + _apply(ffn.linear_1, gelu), ffn.layer_norm


def _centred(states: np.ndarray, norm: Any, first: Any, last: Any) -> np.ndarray:
    """`norm` feeds the layer `first`, and is added to what the layer `last` gives."""
    standard = (states - states.mean(axis=1, keepdims=True)) / states.std(axis=1, keepdims=True)
    output = standard * norm.gamma + norm.beta
    usual = np.median(output, axis=0)
    norm.beta = (norm.beta - usual).astype(np.float32)
    first.bias = (first.bias + first.weight @ usual).astype(np.float32)
    last.bias = (last.bias + usual).astype(np.float32)
    return output - usual  # type: ignore[no-any-return]


def _apply(linear: Any, states: np.ndarray) -> np.ndarray:
    return states @ linear.weight.T + linear.bias  # type: ignore[no-any-return]


def _attend(projected: np.ndarray, heads: int) -> np.ndarray:
    query, key, value = projected.reshape(len(projected), 3, heads, -1).transpose(1, 2, 0, 3)
    scores = query @ key.transpose(0, 2, 1) / query.shape[-1] ** 0.5
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    mixed = weights / weights.sum(axis=-1, keepdims=True) @ value
    return mixed.transpose(1, 0, 2).reshape(len(projected), -1)  # type: ignore[no-any-return]
