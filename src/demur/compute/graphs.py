"""Write ONNX graphs."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper, save_model

OPSET, IR_VERSION = 20, 9
# Operators that are ONNX Runtime's own.
CONTRIBUTED = {"GroupQueryAttention", "MatMulIntegerToFloat", "MultiHeadAttention"}

# The name of a value in the graph, or a constant.
Value = str | np.ndarray
# Values of the graph, under the names that they have outside it.
Named = dict[str, str]


def ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


class GraphWriter:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._weights: list[TensorProto] = []
        self._inputs: list[Any] = []

    def input(self, name: str, kind: Any, shape: list[Any] | None = None) -> str:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        self._inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def constant(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        self._weights.append(numpy_helper.from_array(value, f"weight{len(self._weights)}"))
        return self._weights[-1].name

    def __call__(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        return self.several(1, kind, *inputs, **attributes)[0]

    def several(self, count: int, kind: str, *inputs: Value, **attributes: Any) -> list[str]:
        names = [f"node{len(self._nodes)}.{at}" for at in range(count)]
        domain = "com.microsoft" if kind in CONTRIBUTED else ""
        given = list(map(self.constant, inputs))
        self._nodes.append(helper.make_node(kind, given, names, domain=domain, **attributes))
        return names

    def cast(self, value: str, kind: Any) -> str:
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def model(self, outputs: Named) -> Any:
        named = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        results = list(map(helper.make_empty_tensor_value_info, outputs))
        body = helper.make_graph(self._nodes + named, "demur", self._inputs, results, self._weights)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(body, opset_imports=opsets, ir_version=IR_VERSION)

    def save(self, path: Path, outputs: Named) -> None:
        """With the weights in a file of their own, since a graph cannot pass 2 GB."""
        location = path.with_suffix(".weights").name
        save_model(self.model(outputs), path, save_as_external_data=True, location=location)
