"""Converts OpenVINO's element types, shapes and constants to dtypes, shapes and weights."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Callable

import numpy as np

from explorer.dims import Size, symbol
from explorer.errors import ModelError
from explorer.graph import Array, OperandError, Shape, Weight
from explorer.graph.dtypes import BOOL, STRING, DType, parse_dtype
from explorer.io.files import File
from explorer.io.weight_files import WeightFiles, as_array, check_unfolded

_DTYPES: dict[str, DType] = {
    **{f"{kind}{bits}": parse_dtype(f"{kind}{bits}") for kind in "iu" for bits in (8, 16, 32, 64)},
    **{name: parse_dtype(name) for name in ("bf16", "f16", "f32", "f64", "string")},
    "boolean": BOOL,
    "f4e2m1": parse_dtype("float4_e2m1fn"),
    "f8e4m3": parse_dtype("float8_e4m3fn"),
    "f8e5m2": parse_dtype("float8_e5m2"),
    "f8e8m0": parse_dtype("float8_e8m0fnu"),
    "i4": parse_dtype("int4"),
    "u2": parse_dtype("uint2"),
    "u4": parse_dtype("uint4"),
}
WIDENED: dict[str, DType] = {"nf4": parse_dtype("f32"), **dict.fromkeys(("u1", "u3", "u6"), parse_dtype("u8"))}
"""Types that NumPy lacks, each with one that holds all its values."""

_PRECISIONS = {"bool": "boolean", "bin": "u1", "fp16": "f16", "fp32": "f32", "fp64": "f64"}
_UNKNOWN_TYPES = ("", "dynamic", "undefined", "unspecified")
_PACKED_BITS = {"u1": 1, "u2": 2, "u3": 3, "u4": 4, "i4": 4, "nf4": 4, "f4e2m1": 4, "u6": 6}
# The quantiles of a normal distribution that the sixteen codes of nf4 stand for.
_NF4 = np.array(
    [
        *(-1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453),
        *(-0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0.0),
        *(0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224),
        *(0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0),
    ],
    np.float32,
)
_DIM = re.compile(r"(?P<fixed>\d{1,18})|\?|-1|(?P<low>\d{0,18})\.\.(?P<high>\d{0,18})")


def type_name(text: str) -> str:
    """One spelling for an `element_type` ("f32") and a port's `precision` ("FP32")."""
    return _PRECISIONS.get(text.lower(), text.lower())


@functools.lru_cache(maxsize=64)
def dtype_of(text: str) -> DType | None:
    name = type_name(text)
    if name not in (*_DTYPES, *WIDENED, *_UNKNOWN_TYPES):
        raise OperandError(f"there is no element type {text!r}")
    return _DTYPES.get(name, WIDENED.get(name))


def parse_shape(text: str, name_of: Callable[[int], str]) -> Shape | None:
    """Parses a shape. A size with bounds, such as `1..8`, becomes a symbol, which `name_of` names by its axis."""
    text = text.strip().removeprefix("[").removesuffix("]")
    if text == "...":
        return None

    def size(axis: int, written: str) -> Size | None:
        match = _DIM.fullmatch(written.strip())
        if match is None:
            raise OperandError(f"the shape {text!r} cannot be read")
        low = int(match["fixed"] or match["low"] or 0)
        high = int(most) if (most := match["fixed"] or match["high"]) else math.inf
        if low > high:
            raise OperandError(f"the shape {text!r} allows no size on axis {axis}")
        return low if low == high else None if (low, high) == (0, math.inf) else symbol(name_of(axis), low, high)

    return tuple(itertools.starmap(size, enumerate(text.split(",")))) if text else ()


class Constants:
    """The .bin file of a model. A damaged file is reported only when a constant is read."""

    def __init__(self, model: File) -> None:
        self._files = WeightFiles(model)
        self._location = model.companion(".bin")
        self._files.pin(self._location)

    def weight(self, name: str, element_type: str, shape: tuple[int, ...], offset: int, size: int) -> Weight:
        kind, dtype = type_name(element_type), dtype_of(element_type)
        if dtype is None:
            raise OperandError("it has no element type")
        needed = (math.prod(shape) * _PACKED_BITS.get(kind, 8 * dtype.itemsize) + 7) // 8
        if size < needed and dtype != STRING:
            raise OperandError(f"it has {size} bytes, but {kind}{list(shape)} takes {needed}")

        def read() -> Array:
            if needed == 0:
                check_unfolded(name, shape, dtype)
                return np.empty(shape, dtype)
            data = self._files.read(self._location, name, offset, size)
            if dtype == STRING:
                return _strings(data, shape, name)
            if kind in _PACKED_BITS:
                return _unpack(data[:needed], kind, math.prod(shape)).view(dtype).reshape(shape)
            if dtype == BOOL:  # any byte but 0 is true, and NumPy expects 1
                return as_array(data[:needed], np.dtype(np.uint8), shape).astype(BOOL)
            return as_array(data[:needed], dtype, shape)

        is_widened = kind in WIDENED and dtype == np.uint8
        return Weight(dtype, shape, read, (0, 2 ** _PACKED_BITS[kind] - 1) if is_widened else None)


def _unpack(data: memoryview, kind: str, count: int) -> Array:
    """Unpacks elements of fewer than 8 bits to one byte each, as NumPy stores them."""
    packed, bits = np.frombuffer(data, np.uint8), _PACKED_BITS[kind]
    if 8 % bits:
        raise ModelError(f"Constants of type {kind} are not implemented. Compress the weights to 4 or 8 bits.")
    if bits == 1:  # the only type that starts at a byte's high end
        return np.unpackbits(packed, count=count)
    codes = (packed[:, None] >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)).ravel()[:count]
    return _NF4[codes] if kind == "nf4" else codes


def _strings(data: memoryview, shape: tuple[int, ...], name: str) -> Array:
    """Decodes a string tensor, which holds the count, the offsets of the strings and of their end, and the text."""
    count = math.prod(shape)
    try:
        stated, *edges = np.frombuffer(data, "<i4", count + 2).tolist()
        text = bytes(data[4 * (count + 2) :])
        if stated != count or edges != sorted(edges) or not 0 <= edges[0] <= edges[-1] <= len(text):
            raise ValueError
    except ValueError:
        raise ModelError(f"The strings of '{name}' are damaged. Download or export the model again.") from None
    strings = [text[start:stop].decode(errors="surrogateescape") for start, stop in itertools.pairwise(edges)]
    return np.array(strings, STRING).reshape(shape)
