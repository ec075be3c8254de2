"""Fits a user's data to an input: converts its dtype unless values would change, and explains a wrong shape."""

from __future__ import annotations

import functools
import reprlib
import sys
from typing import Any

import numpy as np

from explorer.dims import Size, bounds
from explorer.errors import InputError, ModelError
from explorer.graph import Array, Shape, ValueType, describe
from explorer.graph.dtypes import BOOL, STRING, DType, dtype_name, is_float, is_integer, parse_dtype
from explorer.inputs.files.protos import array_in
from explorer.io.texts import decode_string
from explorer.notes import note

_EXACT_IN_A_FLOAT = 2**53
_SWAPS: dict[int, dict[tuple[int, ...], str]] = {
    2: {(1, 0): "Its axes seem to be swapped"},
    3: {
        (2, 0, 1): "The layout seems to be swapped: it is HWC, and the model's CHW",
        (1, 2, 0): "The layout seems to be swapped: it is CHW, and the model's HWC",
        (0, 2, 1): "The layout seems to be swapped in its last two axes",
        (1, 0, 2): "The layout seems to be swapped in its first two axes",
    },
    4: {
        (0, 3, 1, 2): "The layout seems to be swapped: it is NHWC, and the model's NCHW",
        (0, 2, 3, 1): "The layout seems to be swapped: it is NCHW, and the model's NHWC",
        (0, 1, 3, 2): "Its height and width seem to be swapped",
        (0, 2, 1, 3): "The layout seems to be swapped in its middle two axes",
    },
    5: {
        (0, 4, 1, 2, 3): "The layout seems to be swapped: it is NDHWC, and the model's NCDHW",
        (0, 2, 3, 4, 1): "The layout seems to be swapped: it is NCDHW, and the model's NDHWC",
    },
}


def as_array(what: str, data: Any, expected: ValueType) -> Array:
    array = _plain_array(what, data, expected)
    dtype = expected.dtype
    if dtype is None or array.dtype == dtype:
        return array
    if not _is_convertible(data, array, dtype):
        advice = "Give it strings." if dtype == STRING else "Give it numbers, without quotes."
        if STRING not in (array.dtype, dtype):
            advice = f"If these are the right numbers, convert them with .astype('{dtype_name(dtype)}')."
        raise InputError(f"{what} is {describe(array)}, but the model expects {expected}. {advice}")
    with np.errstate(all="ignore"):
        converted = _cast(array, dtype)
        is_rounded = not is_integer(array.dtype) and _family(dtype) in ("float", "complex")
        changed = (
            np.isfinite(array) & ~np.isfinite(converted)
            if is_rounded
            else converted.astype(object) != array.astype(object)
        )
    if np.any(changed):
        raise InputError(
            f"{what} is {describe(array)} and holds {array[changed].flat[0]}, which does not fit the model's "
            f"{expected}: converting would change it. Give values that fit."
        )
    _note_conversion(what, data, array, dtype)
    return converted


def type_in_a_run(what: str, data: Any, expected: ValueType) -> ValueType:
    """The dtype and shape that `as_array` would give, whatever the values; or the data's own, if it would refuse."""
    array, dtype = _plain_array(what, data, expected), expected.dtype
    if dtype is None:
        return ValueType(None if _is_literal(data) else array.dtype, array.shape)
    if array.dtype == dtype or not _is_convertible(data, array, dtype):
        return ValueType(array.dtype, array.shape)
    _note_conversion(what, data, array, dtype)
    return ValueType(dtype, array.shape)


def _is_convertible(data: Any, array: Array, dtype: DType) -> bool:
    """Python's numbers have no dtype of their own, so only their values count."""
    return _family(array.dtype) == _family(dtype) or (_is_literal(data) and _may_stand_for(array, dtype))


def _note_conversion(what: str, data: Any, array: Array, dtype: DType) -> None:
    if not _is_literal(data):
        note(f"{what} was converted from {dtype_name(array.dtype)} to {dtype_name(dtype)}.")


def _cast(array: Array, dtype: DType) -> Array:
    try:
        return array.astype(dtype)
    except TypeError:  # ml_dtypes has no casts between some of its own types
        return array.astype(np.float64).astype(dtype)


def _plain_array(what: str, data: Any, expected: ValueType) -> Array:
    if isinstance(data, np.ndarray) and type(data) is not np.ndarray and np.ma.is_masked(data):
        raise InputError(f"{what} has masked elements, which no tensor has. Give them values, with .filled().")
    try:
        array = np.asarray(data := _unwrapped(data))
        if array.dtype.kind in "SUTO":
            array = _strings(np.array(data, object))  # not NumPy's own, which drop trailing zeros
        elif array.dtype.kind == "f" and expected.dtype == np.uint64 and _is_literal(data):
            array = _large_integers(data, array)
    except (ValueError, TypeError, RuntimeError, OverflowError, ModelError) as error:
        raise InputError(f"{what} cannot be made an array ({error}). The model expects {expected}.") from None
    if array.dtype.kind in "mM" or array.dtype.type is np.void:
        raise InputError(f"{what} has the dtype {array.dtype}, which no tensor has. The model expects {expected}.")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def _strings(objects: Array) -> Array:
    """Decodes the elements that are bytes, as TensorFlow's strings are. Raises TypeError for other objects."""
    words = [item for item in objects.flat if isinstance(item, str | bytes)]
    if others := [item for item in objects.flat if not isinstance(item, str | bytes)]:
        odd = reprlib.repr(next((item for item in others if not isinstance(item, int | float)), (words or others)[0]))
        raise TypeError(f"it holds objects such as {odd}; give only strings, or only numbers that fit 64 bits")
    for at, item in enumerate(objects.flat):
        objects.flat[at] = str(item) if isinstance(item, str) else decode_string(item)
    return objects


def _large_integers(data: Any, rounded: Array) -> Array:
    """NumPy makes floats of a list in which some integers are too large for int64, and some are not."""
    is_exact = all(isinstance(item, int) and item >= 0 for item in np.array(data, object).flat)
    return np.array(data, np.uint64) if is_exact else rounded


def _unwrapped(data: Any) -> Any:
    """Converts what NumPy cannot: TensorProtos, and torch tensors with gradients, on a GPU or of low precision."""
    if isinstance(data, list | tuple):
        return data if set(map(type, data)) <= {int, float, bool, str} else list(map(_unwrapped, data))
    if (array := array_in(data)) is not None:
        return array
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(data, torch.Tensor):
        return data
    name = str(data.dtype).removeprefix("torch.")
    if name.startswith(("bfloat", "float8")):
        return data.float().numpy(force=True).astype(parse_dtype(name))
    return data.numpy(force=True)


def _is_literal(data: Any) -> bool:
    while isinstance(data, list | tuple) and data:
        data = data[0]
    return isinstance(data, list | tuple | int | float | complex) and not isinstance(data, np.generic)


def _may_stand_for(literal: Array, dtype: DType) -> bool:
    """Whether a Python literal may have this dtype: 3 as a float, 3.0 as an integer, 1 as true."""
    if literal.size == 0:
        return True
    if is_integer(literal.dtype):
        return dtype != STRING
    if is_float(literal.dtype) and is_integer(dtype):
        return bool(np.all(np.abs(literal) < _EXACT_IN_A_FLOAT))
    return (is_float(literal.dtype) and dtype.kind == "c") or (literal.dtype == BOOL and dtype != STRING)


def _family(dtype: DType) -> str:
    return "float" if is_float(dtype) else "integer" if is_integer(dtype) else dtype.name.rstrip("0123456789")


def misfit(actual: tuple[int, ...], expected: Shape) -> str | None:
    """A clause that says what the shape must be; None if it fits."""
    if len(actual) != len(expected):
        return "it must have 1 axis" if len(expected) == 1 else f"it must have {len(expected)} axes"
    for axis, (size, number) in enumerate(zip(expected, actual, strict=True)):
        if allowed := _excludes(size, number):
            return f"axis {axis} must have size {allowed}"
    return None


@functools.lru_cache(maxsize=1024)  # a decoder has the same sizes in the caches of all its layers
def _excludes(size: Size | None, actual: int) -> str | None:
    """The sizes that are allowed, if `actual` is not among them."""
    if size is None or not (isinstance(size, int) or str(size).isidentifier()):
        return None
    low, high = bounds(size)
    if low <= actual <= high:
        return None
    return str(low) if low == high else f"{low} or more" if high == np.inf else f"{low} to {high}"


def hint(actual: tuple[int, ...], expected: Shape) -> str:
    """A sentence, with a leading space, on a common mistake that would explain the shape; or empty."""
    if len(actual) == len(expected) + 1 and actual[0] == 1 and not misfit(actual[1:], expected):
        return " It seems to have a batch axis too many: try array[0]."
    lacks_batch = len(actual) == len(expected) - 1
    batched = (1, *actual) if lacks_batch else actual
    if lacks_batch and not misfit(batched, expected):
        return " The batch axis seems to be missing: try array[None]."
    for order, mistake in _SWAPS.get(len(batched), {}).items():
        if not misfit(tuple(batched[axis] for axis in order), expected):
            if lacks_batch:
                return f" {mistake}, and the batch axis to be missing: try array[None].transpose{order}."
            return f" {mistake}: try array.transpose{order}."
    for axis in range(1, len(expected)) if lacks_batch else ():
        if not misfit((*actual[:axis], 1, *actual[axis:]), expected):
            return f" An axis of size 1 seems to be missing: try numpy.expand_dims(array, {axis})."
    return ""
