"""Take the usual value out of what passes between a BERT's layers, so that int8 loses less.

A few of RoBERTa's dimensions always hold values tens of times larger than the rest. int8 scales
each token by its largest value, which leaves the rest a handful of levels. Subtracting a constant
in a layer norm, and adding it back in the biases that follow, is the same function in float32.
"""

import numpy as np

from demur.signals.pretrained.checkpoint import Checkpoint

PARTS = ("query", "key", "value")
# Any constant is exact, so a little ordinary talk is enough to find a useful one.
TALK = (
    "well i get up at about seven and the first thing that i do is make some tea then i take the "
    "dog round the park which is nice when it isn't raining my brother keeps telling me to join "
    "his gym and i suppose i should but it costs a lot and i don't really enjoy that kind of place "
    "we had a lovely holiday last year with the children and we are going back in june"
)


def centre(weights: Checkpoint, embedded: np.ndarray, depth: int) -> None:
    """Change the biases, following the embeddings of `TALK` through the first layers."""

    def apply(name: str, states: np.ndarray) -> np.ndarray:
        return states @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]  # type: ignore[no-any-return]

    def shift(name: str, by: np.ndarray) -> None:
        weights.changed[f"{name}.bias"] = (weights[f"{name}.bias"] + by).astype(np.float32)

    def centred(states: np.ndarray, norm: str, firsts: list[str], last: str) -> np.ndarray:
        """`norm` feeds the layers `firsts`, and is added to what the layer `last` gives."""
        standard = (states - states.mean(axis=1, keepdims=True)) / states.std(axis=1, keepdims=True)
        output = standard * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]
        usual = np.median(output, axis=0)
        shift(norm, -usual)
        shift(last, usual)
        for first in firsts:
            shift(first, weights[f"{first}.weight"] @ usual)
        return output - usual  # type: ignore[no-any-return]

    # In float64, so that every machine rounds to the same float32 weights.
    states, norm = embedded.astype(np.float64), "embeddings.LayerNorm"
    for name in (f"encoder.layer.{index}" for index in range(depth)):
        parts, mixing = [f"{name}.attention.self.{p}" for p in PARTS], f"{name}.attention.output"
        widening, narrowing = f"{name}.intermediate.dense", f"{name}.output.dense"
        states = centred(states, norm, parts, f"{mixing}.dense")
        projected = np.array([apply(part, states) for part in parts])
        mixed = _attend(projected, weights.config["num_attention_heads"])
        states = states + apply(f"{mixing}.dense", mixed)
        states = centred(states, f"{mixing}.LayerNorm", [widening], narrowing)
        inner = apply(widening, states)
        gelu = inner * (1 + np.tanh(0.851 * inner)) / 2
        states, norm = states + apply(narrowing, gelu), f"{name}.output.LayerNorm"


def _attend(projected: np.ndarray, heads: int) -> np.ndarray:
    query, key, value = projected.reshape(*projected.shape[:2], heads, -1).transpose(0, 2, 1, 3)
    scores = query @ key.transpose(0, 2, 1) / query.shape[-1] ** 0.5
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    mixed = weights / weights.sum(axis=-1, keepdims=True) @ value
    return mixed.transpose(1, 0, 2).reshape(projected.shape[1:])  # type: ignore[no-any-return]
