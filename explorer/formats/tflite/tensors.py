"""The types, the quantisation and the stored contents of tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tflite

from explorer.dims import ceil_div
from explorer.errors import ModelError
from explorer.formats.tflite.fields import Damage, enum_names, numbers, pick, text
from explorer.formats.tflite.records import Tensor
from explorer.formats.tflite.sparsity import sparse_layout
from explorer.graph import Array, Container, Quantisation, Shape, ValueType, Weight
from explorer.graph.dtypes import BOOL, FLOAT32, STRING, DType, is_integer, parse_dtype
from explorer.graph.types import UNKNOWN
from explorer.io.weight_files import as_array, check_unfolded
from explorer.ops.math.casting import bit_width
from explorer.ops.quantised.encodings import unpacked

_NEWER_TYPES = {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}  # than the `tflite` package
_TYPE_NAMES = {**_NEWER_TYPES, **enum_names(tflite.TensorType)}
_CONTAINERS = {"RESOURCE": ValueType(container=Container.RESOURCE), "VARIANT": UNKNOWN}
DTYPES = {number: parse_dtype(name.lower()) for number, name in _TYPE_NAMES.items() if name not in _CONTAINERS}
_EXTERNAL_BUFFER = 24  # the place in a Tensor's vtable of a field that is newer than the `tflite` package
_HIGHEST_RANK = 32


def read_tensor(table: Any, buffers: Sequence[memoryview], *, states_ranks: bool, is_input: bool) -> Tensor:
    """`states_ranks` is whether the file is new enough to tell a scalar from a tensor of unknown rank."""
    name, type_name = text(table.Name()), _TYPE_NAMES.get(table.Type())
    if type_name is None:
        return Tensor(name, ValueType(), unsupported=f"the element type {table.Type()} of '{name}'")
    if type_name in _CONTAINERS:
        return Tensor(name, _CONTAINERS[type_name])
    dtype, sizes = DTYPES[table.Type()], tuple(numbers(table, "Shape"))
    if len(sizes) > _HIGHEST_RANK:
        raise Damage(f"the tensor '{name}' has rank {len(sizes)}")
    data = pick(buffers, table.Buffer(), "buffer") if table.Buffer() else b""
    weight = _weight(name, table, memoryview(data), dtype, sizes) if len(data) or 0 in sizes else None
    if weight is None and table._tab.Offset(_EXTERNAL_BUFFER):
        weight = Weight(dtype, _checked_sizes(name, sizes), functools.partial(_refuse_external, name))
    shape: Shape | None = tuple(None if size < 0 else size for size in numbers(table, "ShapeSignature") or sizes)
    if len(data) or table.IsVariable():
        shape = _checked_sizes(name, sizes)
    elif not (shape or table.HasRank() or (is_input and not states_ranks)):
        shape = None
    parameters = table.Quantization() if is_integer(dtype) else None
    if parameters and parameters.DetailsType():
        return Tensor(
            name, ValueType(dtype, shape), None, weight, unsupported=f"the blockwise quantisation of '{name}'"
        )
    quantisation = parameters and _quantisation(name, parameters, dtype, sizes)
    return Tensor(name, ValueType(dtype, shape), quantisation, weight, bool(table.IsVariable()))


def _refuse_external(name: str) -> Array:
    raise ModelError(
        f"The tensor '{name}' lies in a separate weights file, and reading those is not implemented for TFLite. "
        "Export the model with its weights in the .tflite file."
    )


def _checked_sizes(name: str, sizes: tuple[int, ...]) -> tuple[int, ...]:
    if min(sizes, default=0) < 0 or math.prod(filter(None, sizes)) >= 2**56:
        raise Damage(f"the stored tensor '{name}' has the shape {list(sizes)}")
    return sizes


def _quantisation(name: str, parameters: Any, dtype: DType, sizes: tuple[int, ...]) -> Quantisation | None:
    scales = np.array(numbers(parameters, "Scale"), FLOAT32)
    zeros = np.array(numbers(parameters, "ZeroPoint") or [0], np.int64)
    if not scales.any():  # converters leave a scale of 0 on plain integers
        return None
    axis = parameters.QuantizedDimension() if len(sizes) > 1 else 0  # old files give a bias the axis of its weights
    if len(scales) > 1 and (axis < 0 or sizes[axis : axis + 1] != scales.shape):
        raise Damage(f"the tensor '{name}' of shape {list(sizes)} has {len(scales)} scales for axis {axis}")
    if len(zeros) not in (1, len(scales)):
        raise Damage(f"the tensor '{name}' has {len(scales)} scales but {len(zeros)} zero points")
    if not (np.isfinite(scales) & (scales >= 0)).all() or (zeros != zeros.astype(np.int32)).any():
        raise Damage(f"the tensor '{name}' has a scale or a zero point that no quantiser gives")
    return Quantisation(scales, zeros[0] if (zeros == zeros[0]).all() else zeros, axis, dtype=dtype)


def _weight(name: str, table: Any, data: memoryview, dtype: DType, sizes: tuple[int, ...]) -> Weight:
    shape = _checked_sizes(name, sizes)
    if table.Sparsity() is None or not len(data):
        return _dense(name, data, dtype, shape)
    positions = sparse_layout(name, table.Sparsity(), shape)
    values = _dense(name, data, dtype, positions.shape)

    def unfold() -> Array:
        check_unfolded(name, shape, dtype)
        dense = np.zeros(shape, dtype)
        dense.flat[positions] = values.array
        return dense

    return Weight(dtype, shape, unfold)


def _dense(name: str, data: memoryview, dtype: DType, shape: tuple[int, ...]) -> Weight:
    count = math.prod(shape)
    if dtype == STRING:
        return Weight.of(_strings(name, data, count).reshape(shape))
    needed = ceil_div(count * _bits(dtype), 8)
    if len(data) < needed:
        raise Damage(f"the tensor '{name}' is {ValueType(dtype, shape)}, but has {len(data):,} of its {needed:,} bytes")
    return Weight(dtype, shape, functools.partial(_numbers, data[:needed], dtype, shape))


def _bits(dtype: DType) -> int:
    return 8 if dtype == BOOL else bit_width(dtype)


def _numbers(data: memoryview, dtype: DType, shape: tuple[int, ...]) -> Array:
    if (bits := _bits(dtype)) < 8 and len(data):
        return unpacked(np.frombuffer(data, np.uint8), bits, 1)[0, : math.prod(shape)].view(dtype).reshape(shape)
    return as_array(data, np.dtype(np.uint8), shape).astype(BOOL) if dtype == BOOL else as_array(data, dtype, shape)


def _strings(name: str, data: memoryview, count: int) -> Array:
    """The buffer holds the number of strings, the offset of each and of the end, and then their bytes."""
    if not count:
        return np.empty(0, STRING)
    header = np.frombuffer(data, "<i4", min(count + 2, len(data) // 4)).tolist()
    offsets = header[1:]
    if len(offsets) <= count or header[0] != count or offsets != sorted(offsets) or offsets[-1] > len(data):
        raise Damage(f"the tensor '{name}' does not hold the {count} strings of its shape")
    pieces = (bytes(data[offsets[at] : offsets[at + 1]]) for at in range(count))
    return np.array([piece.decode(errors="surrogateescape") for piece in pieces], STRING)
