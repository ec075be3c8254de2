"""Layers in the corners that the specification leaves open, with what OpenVINO gives on a CPU."""

from typing import NamedTuple

import numpy as np

from tests.formats.openvino.nets import Net, element_type


class Corner(NamedTuple):
    kind: str
    operands: list
    """An array is an input of the model, and a list a constant."""
    expected: list
    attributes: dict | None = None

    def __str__(self):
        return f"{self.kind}.{self.operands[0].dtype}"

    @property
    def inputs(self):
        return {f"x{at}": operand for at, operand in enumerate(self.operands) if isinstance(operand, np.ndarray)}

    @property
    def output(self):
        return np.array(self.expected, self.operands[0].dtype)

    def save(self, folder):
        net = Net()
        parameters = {name: net.parameter(name, element_type(x.dtype), x.shape) for name, x in self.inputs.items()}
        operands = [parameters.get(f"x{at}", operand) for at, operand in enumerate(self.operands)]
        result = net.layer(self.kind, *operands, **self.attributes or {})
        precision = element_type(self.output.dtype).upper().replace("F", "FP")
        net.layers[-1].find("output/port").set("precision", precision)
        return net.save(folder, result)


_EDGES = np.float32([np.nan, -np.inf, np.inf, 2])
_START, _UPDATES, _SUM = np.float16([60000]), np.float16([60000, -60000, -60000]), {"reduction": "sum"}
_ONE, _KEYS, _VALUES = np.float32([[[1]]]), np.float32([[[1], [np.nan]]]), np.float32([[[1], [3]]])

CORNERS = [
    Corner("Add-1", [np.uint8([200, 1]), np.uint8([100, 2])], [255, 3]),
    Corner("Subtract-1", [np.uint8([1, 5]), np.uint8([2, 2])], [0, 3]),
    Corner("Multiply-1", [np.int8([100, -100, 3]), np.int8([2, 2, 2])], [127, -128, 6]),
    Corner("Multiply-1", [np.int16([30000]), np.int16([2])], [-5536]),
    Corner("Power-1", [np.int8([100, 3]), np.int8([2, 2])], [127, 9]),
    Corner("Negative-1", [np.int8([-128, 3])], [127, -3]),
    Corner("Abs-1", [np.int8([-128, -3])], [127, 3]),
    Corner("ReduceSum-1", [np.uint8([[200, 100], [1, 2]]), [1]], [255, 3]),
    Corner("ReLU-1", [_EDGES], [0, 0, np.inf, 2]),
    Corner("ReLU-1", [_EDGES.astype(np.float16)], [0, 0, np.inf, 2]),
    Corner("Clamp-1", [_EDGES], [1, 1, 6, 2], {"min": 1, "max": 6}),
    Corner("NormalizeL2-1", [np.float16([300, 400]), [0]], [0.6, 0.8], {"eps": 1e-6, "eps_mode": "add"}),
    Corner("ScaledDotProductAttention-13", [_ONE, _KEYS, _VALUES, np.bool_([[1, 0]])], [[[np.nan]]], {"causal": False}),
    Corner("ScaledDotProductAttention-13", [_ONE, _ONE, _ONE, np.bool_([[0]])], [[[np.nan]]], {"causal": False}),
    Corner("ScatterNDUpdate-15", [_START, [[0]] * 3, _UPDATES], [0], _SUM),
    Corner("ScatterElementsUpdate-12", [_START, [0] * 3, _UPDATES, [0]], [0], _SUM),
]
