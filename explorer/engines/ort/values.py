"""Converts values to and from onnxruntime, whose NumPy interface lacks bfloat16, float8 and 4-bit types."""

from __future__ import annotations

import ctypes
import re
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from explorer.engines.ort import import_onnxruntime
from explorer.formats.onnx.tensors import code_of
from explorer.graph import Array
from explorer.graph.operation import CannotRun
from explorer.graph.persistent_list import ListValue

_NOT_IN_NUMPY = re.compile(r"bfloat16|float[468]|u?int[24]\)")


def is_numpy_type(type_string: str) -> bool:
    """Whether onnxruntime can return a value of a type such as "tensor(int4)" as a NumPy array."""
    return not _NOT_IN_NUMPY.search(type_string)


def is_numpy_array(data: Any) -> bool:
    """Whether a value is a tensor that onnxruntime accepts as it is."""
    return isinstance(data, np.ndarray) and data.dtype.isbuiltin != 2  # 2 marks the dtypes of ml_dtypes


def type_proto(data: Any, with_sizes: bool) -> onnx.TypeProto:
    """The type of an operand, which always has a tensor's rank."""
    if isinstance(data, np.ndarray):
        return helper.make_tensor_type_proto(code_of(data.dtype), data.shape if with_sizes else [None] * data.ndim)
    if isinstance(data, ListValue) and all(map(is_numpy_array, data)):
        code = code_of(data[0].dtype) if data else onnx.TensorProto.FLOAT
        return helper.make_sequence_type_proto(helper.make_tensor_type_proto(code, None))
    raise CannotRun("onnxruntime cannot be given one of its operands from Python")


def to_feed(data: Any) -> Any:
    """An operand in a form that `InferenceSession.run` takes."""
    if isinstance(data, ListValue):
        return list(data)
    return data if is_numpy_array(data) else to_ort_value(data)


def to_ort_value(array: Array) -> Any:
    """An OrtValue of numbers, which shares the array's memory where it can."""
    make, array = import_onnxruntime().OrtValue, np.require(array, requirements=["C", "A"])
    if is_numpy_array(array):
        return make.ortvalue_from_numpy(array)
    # The file packs elements of 4 bits in pairs. onnxruntime reads those bytes from the start of the buffer.
    stored = np.frombuffer(numpy_helper.from_array(array).raw_data, np.uint8)
    buffer = np.zeros(array.shape, f"u{array.itemsize}")
    buffer.reshape(-1).view(np.uint8)[: stored.size] = stored
    return make.ortvalue_from_numpy_with_onnx_type(buffer, code_of(array.dtype))


def from_ort_value(value: Any) -> Array:
    """The tensor in an OrtValue that lies in the CPU's memory."""
    if is_numpy_type(value.data_type()):
        return value.numpy()
    stored = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return numpy_helper.to_array(onnx.TensorProto(dims=value.shape(), data_type=value.element_type(), raw_data=stored))
