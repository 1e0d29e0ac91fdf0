"""A transformer's layers in ONNX: in int8 for a processor, and in plain floats for a GPU."""

from typing import Any

import numpy as np

from demur.compute.graphs import GraphWriter, ints
from demur.signals.pretrained.checkpoint import Checkpoint

# Without VNNI, processors add pairs of products in 16 bits, which full 8-bit weights overflow.
LARGEST_WEIGHT = 64

# A column for each output, and the columns' scales.
Matrix = tuple[str, np.ndarray]


class Layers:
    """Adds layers to a graph, by the names that they have in a checkpoint."""

    def __init__(self, weights: Checkpoint, kind: Any) -> None:
        self.weights, self.kind, self.graph = weights, kind, GraphWriter()

    def __getitem__(self, name: str) -> np.ndarray:
        return self.weights[name].astype(self.kind)

    def norm(self, states: str, name: str) -> str:
        gain, shift = self[f"{name}.weight"], self[f"{name}.bias"]
        epsilon = self.weights.config.get("layer_norm_eps", 1e-5)
        return self.graph("LayerNormalization", states, gain, shift, epsilon=epsilon)

    def linears(self, states: str, *names: str) -> list[str]:
        matrices = [self.matrix(f"{name}.weight") for name in names]
        return [
            self.graph("Add", one, self[f"{name}.bias"]) if f"{name}.bias" in self.weights else one
            for name, one in zip(names, self.products(states, *matrices), strict=True)
        ]

    def added(self, states: str, update: str, name: str) -> str:
        return self.graph("Add", states, *self.linears(update, name))

    def looked_up(self, ids: str, table: Matrix) -> str:
        graph, (columns, scales) = self.graph, table
        rows = graph("Transpose", graph("Gather", columns, ids, axis=1), perm=[1, 2, 0])
        return graph("Mul", graph.cast(rows, self.kind), graph("Gather", scales[:, None], ids))

    def matrix(self, name: str, multiplied: bool = True) -> Matrix:
        weight = self[name]
        return self.graph.constant(weight.T), np.ones(len(weight), self.kind)

    def products(self, states: str, *matrices: Matrix) -> list[str]:
        return [self.graph("MatMul", states, matrix) for matrix, _ in matrices]


class Int8Layers(Layers):
    def matrix(self, name: str, multiplied: bool = True) -> Matrix:
        weight = self[name]
        scales = np.abs(weight).max(axis=1).clip(1e-12) / (LARGEST_WEIGHT if multiplied else 127)
        return self.graph.constant(np.rint(weight.T / scales).astype(np.int8)), scales

    def rounded(self, states: str, axis: int, zero: np.ndarray) -> tuple[str, str]:
        """In 8 bits, and the steps in which they count."""
        graph = self.graph
        largest = graph("ReduceMax", graph("Abs", states), ints(axis))
        steps = graph("Max", largest, np.array(1e-12, self.kind))
        steps = graph("Div", steps, np.array(127, self.kind))
        return graph(
            "QuantizeLinear", graph("Div", states, steps), np.array(1, self.kind), zero
        ), steps

    def products(self, states: str, *matrices: Matrix) -> list[str]:
        """Each row has its own scale. One for all errs more, and ties a row to its batch."""
        graph, one, zero = self.graph, np.array(1, self.kind), np.array(128, np.uint8)
        rounded, steps = self.rounded(states, -1, zero)
        return [
            graph("Mul", graph("MatMulIntegerToFloat", rounded, matrix, one, scales, zero), steps)
            for matrix, scales in matrices
        ]


def layers_for(weights: Checkpoint, number_format: str) -> Layers:
    if number_format == "int8":
        return Int8Layers(weights, np.float32)
    return Layers(weights, np.dtype(number_format).type)
