"""Round the LSTMs of an ONNX model to int8.

ONNX Runtime's own tool for this writes to the root logger, and so would configure a user's logging.
"""

import numpy as np
from onnx import helper, load_from_string, numpy_helper

from demur.signals.pretrained.layers import LARGEST_WEIGHT

LSTM_INPUTS = 8


def with_int8_lstms(serialised: bytes) -> bytes:
    model = load_from_string(serialised)
    weights = {one.name: one for one in model.graph.initializer}
    for node in (node for node in model.graph.node if node.op_type == "LSTM"):
        node.op_type, node.domain = "DynamicQuantizeLSTM", "com.microsoft"
        node.input.extend([""] * (LSTM_INPUTS - len(node.input)))
        for name in node.input[1:3]:
            weight = numpy_helper.to_array(weights[name]).swapaxes(1, 2)
            scales = np.abs(weight).max(axis=1).clip(1e-12) / LARGEST_WEIGHT
            rounded = np.rint(weight / scales[:, None]).astype(np.int8)
            weights[name].CopyFrom(numpy_helper.from_array(rounded, name))
            for part, value in (("scale", scales), ("zero", np.zeros(scales.shape, np.int8))):
                node.input.append(f"{name}.{part}")
                model.graph.initializer.append(numpy_helper.from_array(value, node.input[-1]))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model.SerializeToString()  # type: ignore[no-any-return]
