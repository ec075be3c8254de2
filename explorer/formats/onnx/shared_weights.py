"""Lets a rewritten model share its source's large weights, which may be mapped from a file, instead of copying them."""

from __future__ import annotations

import math

import onnx
from onnx import numpy_helper

from explorer.formats.onnx.tensors import Weights, code_of
from explorer.graph import Weight
from explorer.graph.dtypes import STRING

_SMALLEST_SHARED = 4096  # elements; runtimes need small tensors, such as shapes, in the model itself
_KEY = "shared"


class SharedWeights(Weights):
    """Writes a large weight as an external tensor that holds an index, and reads it back as the same object."""

    def __init__(self) -> None:
        super().__init__(None)
        self._shared: list[Weight] = []

    def tensor(self, name: str, weight: Weight) -> onnx.TensorProto:
        if weight.dtype == STRING or math.prod(weight.shape) < _SMALLEST_SHARED:
            return numpy_helper.from_array(weight.array, name)
        tensor = onnx.TensorProto(name=name, dims=weight.shape, data_type=code_of(weight.dtype))
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key=_KEY, value=str(len(self._shared)))
        tensor.external_data.add(key="location", value="")
        self._shared.append(weight)
        return tensor

    def dense(self, tensor: onnx.TensorProto) -> Weight:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        numbers = range(len(self._shared))
        number = entries.get(_KEY, "")
        return self._shared[int(number)] if number.isdecimal() and int(number) in numbers else super().dense(tensor)
