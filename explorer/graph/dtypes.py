"""Element types. They are NumPy's, with `ml_dtypes` for low precision and `object` for strings."""

from __future__ import annotations

import functools
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from explorer.errors import InputError, suggestion

DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
STRING: DType = np.dtype(object)

_NATIVE = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
_BY_NAME: dict[str, DType] = {
    **{name: np.dtype(name) for name in _NATIVE.split()},
    **{
        name: np.dtype(getattr(ml_dtypes, name))
        for name in dir(ml_dtypes)
        if name.startswith(("bfloat", "float", "int", "uint"))
    },
    "string": STRING,
}
_ALIASES = {"float": "float32", "double": "float64", "half": "float16", "str": "string", "bf16": "bfloat16"}
_ALIASES |= {f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("float", "int", "uint") for bits in (8, 16, 32, 64)}


def dtype_name(dtype: DType | None) -> str:
    return "?" if dtype is None else "string" if dtype.kind in "OUST" else dtype.name


def parse_dtype(name: str) -> DType:
    dtype = _BY_NAME.get(_ALIASES.get(name, name))
    if dtype is None:
        raise InputError(f"There is no dtype {name!r}.{suggestion(name, _BY_NAME)}")
    return dtype


@functools.cache
def is_float(dtype: DType) -> bool:
    return "float" in dtype.name


@functools.cache
def is_integer(dtype: DType) -> bool:
    return dtype.name.startswith(("int", "uint"))


@functools.cache
def integer_range(dtype: DType) -> tuple[int, int]:
    limits = ml_dtypes.iinfo(dtype)
    return int(limits.min), int(limits.max)


@functools.cache
def finite_range(dtype: DType) -> tuple[float, float]:
    """The lowest and the highest finite value of an integer or float type."""
    if is_integer(dtype):
        return integer_range(dtype)
    limits = ml_dtypes.finfo(dtype)
    return float(limits.min), float(limits.max)


@functools.cache
def machine_epsilon(dtype: DType) -> float:
    """The gap between 1 and the next number of a float type."""
    return float(ml_dtypes.finfo(dtype).eps)
