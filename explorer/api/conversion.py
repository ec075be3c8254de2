"""From what a user gives to an array of the dtype that is expected, without changing what it says."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from explorer.api.notes import note
from explorer.errors import InputError
from explorer.graph import Array, ValueType, describe
from explorer.graph.dtypes import BOOL, STRING, DType, dtype_name, is_float, is_integer, parse_dtype

_EXACT_IN_A_FLOAT = 2**53


def as_array(what: str, data: Any, expected: ValueType) -> Array:
    array = _plain_array(what, data, expected)
    dtype = expected.dtype
    if dtype is None or array.dtype == dtype:
        return array
    # Python's numbers have no dtype of their own, so only their values count.
    is_literal = _is_literal(data)
    if not (_family(array.dtype) == _family(dtype) or (is_literal and _may_stand_for(array, dtype))):
        cure = "Give it strings." if dtype == STRING else "Give it numbers, without quotes."
        if STRING not in (array.dtype, dtype):
            cure = f"If these are the right numbers, convert them with .astype('{dtype_name(dtype)}')."
        raise InputError(f"{what} is {describe(array)}, but the model expects {expected}. {cure}")
    with np.errstate(all="ignore"):
        converted = _cast(array, dtype)
        is_rounded = not is_integer(array.dtype) and _family(dtype) in ("float", "complex")
        spoilt = (
            np.isfinite(array) & ~np.isfinite(converted)
            if is_rounded
            else converted.astype(object) != array.astype(object)
        )
    if np.any(spoilt):
        raise InputError(
            f"{what} is {describe(array)} and holds {array[spoilt].flat[0]}, which does not fit the model's "
            f"{expected}: converting would change it. Give values that fit."
        )
    if not is_literal:
        note(f"{what} was converted from {dtype_name(array.dtype)} to {dtype_name(dtype)}.")
    return converted


def _cast(array: Array, dtype: DType) -> Array:
    try:
        return array.astype(dtype)
    except TypeError:  # ml_dtypes has no casts between some of its own types
        return array.astype(np.float64).astype(dtype)


def _plain_array(what: str, data: Any, expected: ValueType) -> Array:
    try:
        array = np.asarray(_without_torch(data))
        if array.dtype.kind == "S":
            array = np.char.decode(array, errors="surrogateescape")
    except (ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise InputError(f"{what} cannot be made an array ({error}). The model expects {expected}.") from None
    if array.dtype.kind in "UT":
        return array.astype(STRING)
    if array.dtype.kind == "O" and not all(isinstance(item, str) for item in array.flat):
        raise InputError(
            f"{what} holds Python objects that are neither strings nor numbers of up to 64 bits, such as None. "
            f"The model expects {expected}."
        )
    if array.dtype.kind in "mM" or array.dtype.type is np.void:
        raise InputError(f"{what} has the dtype {array.dtype}, which no tensor has. The model expects {expected}.")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def _without_torch(data: Any) -> Any:
    """NumPy cannot read a torch tensor that needs gradients, lies on another device or has low precision."""
    torch = sys.modules.get("torch")
    if torch is None:
        return data
    if isinstance(data, list | tuple):
        return list(map(_without_torch, data))
    if not isinstance(data, torch.Tensor):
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
    """3 for a float, 3.0 for an integer, 1 for true."""
    if literal.size == 0:
        return True
    if is_integer(literal.dtype):
        return dtype != STRING
    if is_float(literal.dtype) and is_integer(dtype):
        return bool(np.all(np.abs(literal) < _EXACT_IN_A_FLOAT))
    return (is_float(literal.dtype) and dtype.kind == "c") or (literal.dtype == BOOL and dtype != STRING)


def _family(dtype: DType) -> str:
    return "float" if is_float(dtype) else "integer" if is_integer(dtype) else dtype.name.rstrip("0123456789")
