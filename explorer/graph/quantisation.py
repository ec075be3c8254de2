"""Quantisation: how low-precision codes stand for real numbers, and how an op states this of its tensors."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from explorer.graph.dtypes import FLOAT32, FLOAT64, DType, dtype_name, finite_range, is_float, is_integer

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Quantisation:
    """How a tensor is quantised: the code `q` stands for the real number `(q - zero_point) * scale`.

    The tensor holds either the codes or the real numbers that they stand for. `codes` and `real` give both forms.

    Args:
        scale: One number, one for each index or block along `axis`, or an array that broadcasts to the tensor.
        zero_point: The code of the real number 0, in the same form as `scale`.
        axis: The axis along which the scale varies, or None.
        block: How many indices along `axis` share a scale, or 0 if there are no blocks. With blocks, the scale has
            the rank of the tensor.
        dtype: The dtype of the codes, if they have one and it is known.
        code_range: The lowest and the highest code. By default, those of `dtype`.
        holds_codes: False if the tensor holds real numbers, as the result of DequantizeLinear or FakeQuantize does.
        unpack: Turns the stored bytes into codes, if several codes share a byte.

    Example:
        >>> quantisation = explorer.Quantisation(0.5, 10, dtype=np.dtype("uint8"))
        >>> quantisation.real(np.uint8([10, 13])).tolist(), quantisation.range
        ([0.0, 1.5], (-5.0, 122.5))
    """

    scale: Any
    zero_point: Any = 0
    axis: int | None = None
    block: int = 0
    dtype: DType | None = None
    code_range: tuple[float, float] | None = None
    holds_codes: bool = True
    unpack: Callable[[Array], Array] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        scale = np.asarray(self.scale, getattr(self.scale, "dtype", FLOAT32))
        for name, parameter in (("scale", scale), ("zero_point", np.asarray(self.zero_point))):
            object.__setattr__(self, name, parameter.reshape(()) if parameter.size == 1 else parameter)
        if self.is_per_tensor:
            object.__setattr__(self, "axis", None)
            object.__setattr__(self, "block", 0)
        if self.code_range is None and self.dtype is not None:
            object.__setattr__(self, "code_range", finite_range(self.dtype))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantisation) and all(
            np.array_equal(getattr(self, name), getattr(other, name))
            for name in ("scale", "zero_point", "axis", "block", "code_range", "holds_codes")
        )

    def __str__(self) -> str:
        if self.dtype is not None:
            codes = f"{dtype_name(self.dtype)} codes"
        else:
            codes = "codes {:g} to {:g}".format(*self.code_range) if self.code_range else "codes"
        text = f"{codes}, scale {_span(self.scale)}, zero point {_span(self.zero_point)}"
        if self.block:
            return f"{text}, per block of {self.block} along axis {self.axis}"
        return text if self.axis is None else f"{text}, per index of axis {self.axis}"

    @property
    def is_per_tensor(self) -> bool:
        """Whether one scale and one zero point serve the whole tensor."""
        return not self.scale.ndim and not self.zero_point.ndim

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and the highest real number that any element can hold. Infinite if the codes' range is unknown."""
        low, high = self._bounds(self.scale.astype(FLOAT64), self.zero_point.astype(FLOAT64))
        return float(low.min(initial=math.inf)), float(high.max(initial=-math.inf))

    def bounds(self, shape: Sequence[int]) -> tuple[Array, Array]:
        """The lowest and the highest real number that each element can hold, as arrays that broadcast to `shape`.

        Args:
            shape: The shape of the tensor.
        """
        return self._bounds(*self._parameters(shape))

    def fits(self, data: Any) -> bool:
        """Whether `data` is a tensor of numbers with a scale for each element. In a malformed model it may not be.

        Args:
            data: The value, as the model holds it.
        """
        if not (isinstance(data, np.ndarray) and (is_float(data.dtype) or is_integer(data.dtype))):
            return False
        try:
            shape = self.unpack(data).shape if self.unpack and is_integer(data.dtype) else data.shape
            return all(np.broadcast_shapes(each.shape, shape) == shape for each in self._parameters(shape))
        except (ValueError, IndexError):
            return False

    def real(self, data: Array) -> Array:
        """The tensor as real numbers.

        Args:
            data: The tensor, as the model holds it.
        """
        return self.decode(self.codes(data)) if self.holds_codes else data

    def codes(self, data: Array) -> Array:
        """The tensor as codes, one for each element.

        Args:
            data: The tensor, as the model holds it.
        """
        if not self.holds_codes:
            return self.encode(data)
        return self.unpack(data) if self.unpack else data

    def decode(self, codes: Array) -> Array:
        """The real numbers that codes stand for, in float32 or wider.

        Args:
            codes: An array of the tensor's shape.
        """
        scale, zero = self._parameters(codes.shape)
        real = np.asarray(codes.astype(scale.dtype) - zero)
        with np.errstate(all="ignore"):  # a faulty model may have an infinite scale
            real *= scale
        return real

    def encode(self, real: Array) -> Array:
        """The nearest codes to real numbers. Numbers beyond the range get its nearest end.

        Args:
            real: An array of the tensor's shape.
        """
        scale, zero = self._parameters(real.shape)
        with np.errstate(all="ignore"):
            steps = np.where(scale == 0, 0, real.astype(scale.dtype, copy=False) / scale)
            if self.dtype is not None and is_float(self.dtype):
                codes = steps + zero
            else:  # the ranges of a FakeQuantize may put the real number 0 between two codes
                codes = np.rint(steps + zero % 1) + zero // 1
            if self.code_range:
                is_wide = self.code_range[1] > 2**24  # float32 cannot hold the highest code
                codes = np.clip(codes.astype(FLOAT64) if is_wide else codes, *self.code_range)
            return np.asarray(codes, self.dtype)

    def round(self, real: Array) -> Array:
        """The nearest numbers that the tensor can hold, in the dtype of `real`.

        Args:
            real: An array of the tensor's shape.
        """
        return self.decode(self.encode(real)).astype(real.dtype, copy=False)

    def transposed(self, order: Sequence[int]) -> Quantisation:
        """The quantisation of the tensor after its axes are put in another order.

        Args:
            order: The old position of each axis, as for `numpy.transpose`.
        """

        def moved(parameter: Array) -> Array:
            if not parameter.ndim or (parameter.ndim == 1 and self.axis is not None):
                return parameter
            return parameter[(np.newaxis,) * (len(order) - parameter.ndim)].transpose(order)

        axis = None if self.axis is None else list(order).index(self.axis % len(order))
        return dataclasses.replace(
            self, scale=moved(self.scale), zero_point=moved(self.zero_point), axis=axis, unpack=None
        )

    def _parameters(self, shape: Sequence[int]) -> tuple[Array, Array]:
        """The scale and the zero point as floats that broadcast to `shape`."""
        dtype = FLOAT64 if self.scale.dtype == FLOAT64 else FLOAT32

        def aligned(parameter: Array) -> Array:
            parameter = parameter.astype(dtype, copy=False)
            if self.axis is None or not parameter.ndim:
                return parameter
            if self.block:
                return parameter.take(np.arange(shape[self.axis]) // self.block, self.axis)
            return parameter.reshape(-1, *[1] * (len(shape[self.axis :]) - 1)) if parameter.ndim == 1 else parameter

        return aligned(self.scale), aligned(self.zero_point)

    def _bounds(self, scale: Array, zero: Array) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            first, last = ((code - zero) * scale for code in self.code_range or (-math.inf, math.inf))
        return np.asarray(np.minimum(first, last)), np.asarray(np.maximum(first, last))


def _span(parameter: Array) -> str:
    numbers = parameter.astype(FLOAT64)
    low, high = numbers.min(initial=math.inf), numbers.max(initial=-math.inf)
    return f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"


class Encoding(NamedTuple):
    """An op's statement that one of its operands or results is quantised. All names are those of values."""

    name: str
    """The tensor. It is "" if the op quantises `source` only for its own use."""
    parameters: tuple[str | None, ...]
    """The values that define the quantisation, the scale first. An omitted one is "" or None."""
    build: Callable[..., Quantisation | None]
    """Makes the record from the arrays of `parameters`. It gives None if they do not define a quantisation."""
    source: str = ""
    """The operand that stands for the same real numbers, if the op only converts it."""
    rounds: bool = False
    """Whether the op rounds real numbers to make the tensor."""
    calibrate: Callable[[Array], Quantisation] | None = None
    """For dynamic quantisation, how the op chooses the scale and the zero point from the data."""
    lacks_scale: bool = False
    """The op multiplies codes and leaves their scale to later nodes, so the first of `parameters` is omitted."""
    needs_dtype: bool = False
    """`build` also gets the tensor's dtype, or None if that is unknown, as its last argument."""
