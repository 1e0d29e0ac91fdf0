"""Read a TensorFlow Lite file's tensors and operations. Field numbers are those of its schema."""

import struct
from dataclasses import dataclass

import numpy as np

_TYPES = {0: "<f4", 1: "<f2", 2: "<i4"}
_KINDS = {
    0: "add",
    2: "concatenate",
    3: "convolve",
    4: "convolve_depthwise",
    6: "dequantize",
    17: "max_pool",
    19: "relu",
    22: "reshape",
    34: "pad",
    54: "prelu",
}


@dataclass(frozen=True)
class Operation:
    kind: str
    inputs: list[int]  # tensors, by number
    output: int


@dataclass(frozen=True)
class Graph:
    shapes: list[list[int]]  # of each tensor, channels last
    constants: dict[int, np.ndarray]
    operations: list[Operation]
    input: int
    outputs: list[int]


@dataclass(frozen=True)
class _Table:
    """A FlatBuffers table. Absent fields read as zero or empty."""

    data: bytes
    start: int

    def _read(self, code: str, at: int) -> int:
        return int(struct.unpack_from(f"<{code}", self.data, at)[0])

    def _field(self, number: int) -> int:
        layout, entry = self.start - self._read("i", self.start), 4 + 2 * number
        offset = self._read("H", layout + entry) if entry < self._read("H", layout) else 0
        return offset and self.start + offset

    def follow(self, at: int) -> int:
        return at + self._read("I", at)

    def number(self, number: int, code: str) -> int:
        at = self._field(number)
        return at and self._read(code, at)

    def array(self, number: int, dtype: str = "<i4") -> np.ndarray:
        if not self._field(number):
            return np.empty(0, dtype)
        at = self.follow(self._field(number))
        return np.frombuffer(self.data, dtype, self._read("I", at), at + 4)

    def tables(self, number: int) -> list[_Table]:
        at = self.follow(self._field(number))
        entries = range(at + 4, at + 4 + 4 * self._read("I", at), 4)
        return [_Table(self.data, self.follow(entry)) for entry in entries]


def read_graph(data: bytes) -> Graph:
    """Only as much as the three face models need, which their checksums pin."""
    model = _Table(data, _Table(data, 0).follow(0))
    kinds = [_KINDS[code.number(0, "b")] for code in model.tables(1)]
    graph, buffers = model.tables(2)[0], model.tables(4)
    shapes, constants = [], {}
    for number, tensor in enumerate(graph.tables(0)):
        shapes.append(tensor.array(0).tolist())
        if (content := buffers[tensor.number(2, "I")].array(0, "u1")).size:
            constants[number] = content.view(_TYPES[tensor.number(1, "b")]).reshape(shapes[-1])
    operations = []
    for step in graph.tables(3):
        kind, inputs = kinds[step.number(0, "I")], step.array(1).tolist()
        if kind == "dequantize":
            constants[step.array(2).item()] = constants[inputs[0]].astype(np.float32)
        else:
            operations.append(Operation(kind, inputs, step.array(2).item()))
    return Graph(shapes, constants, operations, graph.array(1).item(), graph.array(2).tolist())
