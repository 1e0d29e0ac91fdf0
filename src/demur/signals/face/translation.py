"""Translate the face models from TensorFlow Lite to ONNX.

ONNX Runtime is only fast while tensors stay in its blocked channel layout. PRelu and Pad would
each leave it, so both are spelled as convolutions.
"""

import numpy as np

from demur.compute.graphs import GraphWriter
from demur.signals.face.tflite import Graph, Operation, read_graph


class _Translation:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._node = graph, GraphWriter()
        _, height, width, colours = graph.shapes[graph.input]
        image = self._node.input("image", np.float32, [1, colours, height, width])
        self._names = {graph.input: image}

    def model(self) -> bytes:
        for operation in self._graph.operations:
            self._names[operation.output] = self._translate(operation)
        outputs = {f"output{index}": self._names[index] for index in self._graph.outputs}
        return bytes(self._node.model(outputs).SerializeToString())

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


def to_onnx(tflite: bytes) -> bytes:
    return _Translation(read_graph(tflite)).model()
