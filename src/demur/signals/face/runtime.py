"""Run the face models in ONNX Runtime, at over twice the speed of OpenCV's own TFLite reader.

The runtime is only fast while tensors stay in its blocked channel layout. PRelu and Pad would
each leave it, so both are spelled as convolutions.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped, unused-ignore]
from onnx import NodeProto, TensorProto, helper, numpy_helper

from demur.signals.face.tflite import Graph, Operation, read_graph

OPSET, IR_VERSION = 17, 8


class _Translation:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._nodes: list[NodeProto] = []
        self._weights: list[TensorProto] = []
        self._names = {graph.input: "image"}

    def model(self) -> bytes:
        graph = self._graph
        for operation in graph.operations:
            self._names[operation.output] = self._translate(operation)
        _, height, width, colours = graph.shapes[graph.input]
        describe, real = helper.make_tensor_value_info, TensorProto.FLOAT
        inputs = [describe("image", real, [1, colours, height, width])]
        outputs = [describe(self._names[output], real, None) for output in graph.outputs]
        body = helper.make_graph(self._nodes, "face", inputs, outputs, self._weights)
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(body, opset_imports=opsets, ir_version=IR_VERSION)
        return bytes(model.SerializeToString())

    def _node(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._weight(one) for one in inputs]
        name = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def _weight(self, values: np.ndarray) -> str:
        name = f"weight{len(self._weights)}"
        self._weights.append(numpy_helper.from_array(values, name))
        return name

    def _scale(self, source: str, factors: np.ndarray) -> str:
        return self._node("Conv", source, factors.reshape(-1, 1, 1, 1), group=factors.size)

    def _translate(self, operation: Operation) -> str:
        graph = self._graph
        sources = [self._names[one] for one in operation.inputs if one in self._names]
        constants = [graph.constants[one] for one in operation.inputs if one in graph.constants]
        before, after = graph.shapes[operation.inputs[0]], graph.shapes[operation.output]
        match operation.kind:
            case "convolve" | "convolve_depthwise":
                depthwise = operation.kind == "convolve_depthwise"
                kernel = constants[0].transpose((3, 0, 1, 2) if depthwise else (0, 3, 1, 2))
                stride = before[1] // after[1]
                padding = max(0, (after[1] - 1) * stride + kernel.shape[2] - before[1])
                return self._node(
                    "Conv",
                    sources[0],
                    kernel,
                    constants[1],
                    strides=[stride] * 2,
                    pads=[padding // 2] * 2 + [padding - padding // 2] * 2,
                    group=len(kernel) if depthwise else 1,
                )
            case "prelu":  # x + (1 - slope) * relu(-x)
                below = self._node("Relu", self._scale(sources[0], -np.ones_like(constants[0])))
                return self._node("Add", self._scale(below, 1 - constants[0]), *sources)
            case "pad":  # always of the channels
                copy = np.eye(after[3], before[3], dtype=np.float32)
                return self._node("Conv", *sources, copy[..., None, None])
            case "max_pool":
                return self._node("MaxPool", *sources, kernel_shape=[2, 2], strides=[2, 2])
            case "reshape":
                channels_last = self._node("Transpose", *sources, perm=[0, 2, 3, 1])
                return self._node("Reshape", channels_last, np.array(after, np.int64))
            case "concatenate":
                return self._node("Concat", *sources, axis=1)
        return self._node({"add": "Add", "relu": "Relu"}[operation.kind], *sources)


class Network:
    """Runs on the caller's thread; any number may call at once."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        model = _Translation(read_graph(path.read_bytes())).model()
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, image: np.ndarray, low: float = 0.0) -> list[np.ndarray]:
        """The outputs for an RGB picture, with its colours scaled from `low` to 1."""
        planes = image.transpose(2, 0, 1)[None].astype(np.float32, order="C")
        planes *= (1 - low) / 255
        planes += low
        return list(self._session.run(None, {"image": planes}))
