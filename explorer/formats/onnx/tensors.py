"""Converts ONNX's tensors and types to arrays, dtypes and ValueTypes."""

from __future__ import annotations

import dataclasses
import functools
import math

import numpy as np
import onnx
from onnx import helper, numpy_helper

from explorer.dims import Size, SymbolTable
from explorer.errors import ModelError
from explorer.graph import Array, Container, ValueType, Weight
from explorer.graph.arena import Arena
from explorer.graph.dtypes import STRING, DType
from explorer.graph.types import UNKNOWN, static_shape
from explorer.io.files import File, GivenData
from explorer.io.protobuf import text
from explorer.io.weight_files import WeightFiles, as_array, check_unfolded

_SMALLEST_SHARED = 4096  # elements; runtimes need small tensors, such as shapes, in the model itself
_KEY = "shared"


@functools.cache
def dtype_of(code: int) -> DType | None:
    try:
        return np.dtype(helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        return None


def code_of(dtype: DType) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


def read_type(proto: onnx.TypeProto, symbols: SymbolTable) -> ValueType:
    match proto.WhichOneof("value"):
        case "tensor_type" | "sparse_tensor_type" as field:
            tensor = getattr(proto, field)
            shape = tuple(_read_dim(dim, symbols) for dim in tensor.shape.dim) if tensor.HasField("shape") else None
            return ValueType(dtype_of(tensor.elem_type), shape)
        case "sequence_type":
            element = read_type(proto.sequence_type.elem_type, symbols)
            plain = element.container is Container.TENSOR and not element.optional
            # A named size may differ from one element to the next, so it binds no symbol.
            shape = static_shape(element.shape)
            return ValueType(*((element.dtype, shape) if plain else (None, None)), Container.SEQUENCE)
        case "optional_type":
            return dataclasses.replace(read_type(proto.optional_type.elem_type, symbols), optional=True)
        case "map_type":
            return ValueType(read_type(proto.map_type.value_type, symbols).dtype, container=Container.MAP)
    return UNKNOWN


def _read_dim(dim: onnx.TensorShapeProto.Dimension, symbols: SymbolTable) -> Size | None:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return symbols.size(text(dim.dim_param))


class Weights:
    """Reads the tensors of one model, mapping those that lie in files beside it."""

    def __init__(self, model: File | None) -> None:
        self._files = WeightFiles(model or GivenData())
        self._arena = Arena()

    def dense(self, tensor: onnx.TensorProto) -> Weight:
        dtype, shape = dtype_of(tensor.data_type), tuple(tensor.dims)
        if dtype is None or min(shape, default=0) < 0:
            raise ModelError(
                f"The tensor '{text(tensor.name)}' has element type {tensor.data_type} and shape {list(shape)}, "
                "which is not valid. The file is damaged or needs a newer onnx package."
            )
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            self._files.pin(_external_entries(tensor).get("location", ""))
        return Weight(dtype, shape, lambda: self._read(tensor, dtype, shape))

    def sparse(self, tensor: onnx.SparseTensorProto) -> Weight:
        values, indices, shape = self.dense(tensor.values), self.dense(tensor.indices), tuple(tensor.dims)

        if min(shape, default=0) < 0:
            raise _damaged(tensor.values, f"it has the shape {list(shape)}")

        def read() -> Array:
            check_unfolded(text(tensor.values.name), shape, values.dtype)
            try:
                dense = np.full(shape, "" if values.dtype == STRING else 0, values.dtype)
                if indices.array.ndim == 1:
                    dense.flat[indices.array] = values.array
                else:
                    dense[tuple(indices.array.T)] = values.array
            except (IndexError, ValueError, TypeError, MemoryError) as error:
                raise _damaged(tensor.values, error) from None
            return dense

        return Weight(values.dtype, shape, read)

    def _read(self, tensor: onnx.TensorProto, dtype: DType, shape: tuple[int, ...]) -> Array:
        if 0 in shape:
            check_unfolded(text(tensor.name), shape, dtype)
        try:
            if tensor.data_location != onnx.TensorProto.EXTERNAL:
                if dtype.kind in "biuf" and dtype.isbuiltin == 1 and tensor.HasField("raw_data"):
                    return self._arena.adopt(np.frombuffer(tensor.raw_data, dtype).reshape(shape))
                array = numpy_helper.to_array(tensor)
                return array.astype(object) if dtype == STRING else array
            data = self._external_bytes(tensor, math.prod(shape) * dtype.itemsize if _is_unpacked(dtype) else None)
            if not _is_unpacked(dtype):
                return numpy_helper.to_array(
                    onnx.TensorProto(dims=shape, data_type=tensor.data_type, raw_data=bytes(data))
                )
            return as_array(data, dtype, shape)
        except (ValueError, TypeError) as error:
            is_miscounted = "reshape" in str(error)  # the rest of onnx's message is about protobuf
            reason = f"its numbers do not fill its shape {list(tensor.dims)} exactly" if is_miscounted else error
            raise _damaged(tensor, reason) from None

    def _external_bytes(self, tensor: onnx.TensorProto, size: int | None) -> memoryview:
        entries = _external_entries(tensor)
        location, offset = entries.get("location", ""), int(entries.get("offset") or 0)
        length = int(entries["length"]) if entries.get("length") else size
        return self._files.read(location, text(tensor.name), offset, length)


def _external_entries(tensor: onnx.TensorProto) -> dict[str, str]:
    return {entry.key: text(entry.value) for entry in tensor.external_data}


def _is_unpacked(dtype: DType) -> bool:
    """Whether the file holds whole bytes for each element, as NumPy does."""
    return not dtype.name.startswith(("int2", "uint2", "int4", "uint4", "float4", "float6_"))


def _damaged(tensor: onnx.TensorProto, cause: Exception | str) -> ModelError:
    return ModelError(f"The tensor '{text(tensor.name)}' is damaged ({cause}). Download or export the model again.")


class SharedWeights(Weights):
    """Lets a rewritten model share its source's large weights, which may be mapped from a file.

    It writes such a weight as an external tensor that holds an index, and reads that back as the same object.
    """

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
