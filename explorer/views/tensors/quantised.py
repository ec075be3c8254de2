"""A quantised tensor as the tensor view shows it: as real numbers or as codes, with the range that it can hold."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array, Quantisation, describe
from explorer.graph.dtypes import is_float, is_integer
from explorer.views.tensors.summary import written

FORMS = {"real": "real numbers", "codes": "codes"}
"""How a quantised tensor can be shown, with the words for it."""


class Representable(NamedTuple):
    """The range of the numbers that a tensor can hold."""

    low: float
    high: float
    codes: float
    """The number of codes, or of the whole numbers that they span if they are floats."""
    is_even: bool
    """Whether the numbers that it can hold are the same for all elements, and evenly spaced."""

    def __str__(self) -> str:
        return f"representable: {written(self.low, 4)} to {written(self.high, 4)}"


class QuantisedTensor(NamedTuple):
    """A tensor in one of the FORMS."""

    array: Array
    representable: Representable | None

    @classmethod
    def of(cls, data: Any, quantisation: Quantisation, form: str) -> QuantisedTensor:
        if not quantisation.fits(data):
            raise InputError(f"This quantisation ({quantisation}) does not fit {describe(data)}.")
        has_integer_codes = quantisation.unpack or (quantisation.dtype is not None and is_integer(quantisation.dtype))
        if is_float(data.dtype) and (has_integer_codes or not quantisation.holds_codes):
            array = data if form == "real" else quantisation.encode(data)
        else:
            codes = quantisation.unpack(data) if quantisation.unpack else data
            array = quantisation.decode(codes) if form == "real" else codes
        if array is not data:
            array = np.array(array, order="C") if array.base is not None else array
            array.setflags(write=False)  # so the view knows that its statistics stay valid
        return cls(array, _representable(quantisation, form))


def _representable(quantisation: Quantisation, form: str) -> Representable | None:
    if quantisation.code_range is None:
        return None
    first, last = quantisation.code_range
    low, high = quantisation.range if form == "real" else (first, last)
    has_float_codes = quantisation.dtype is not None and is_float(quantisation.dtype)
    is_even = (form == "codes" or quantisation.is_per_tensor) and not has_float_codes
    return Representable(low, high, last - first + 1, is_even) if -math.inf < low < high < math.inf else None


def check_quantisation(quantisation: Any, numbers: Any = "real") -> None:
    if not isinstance(quantisation, Quantisation | None):
        raise InputError(f"`quantisation` is what `model.quantisation(name)` gives, not {quantisation!r}.")
    if not (isinstance(numbers, str) and numbers in FORMS):
        raise InputError(f'`numbers` is "real" or "codes", not {numbers!r}.')
