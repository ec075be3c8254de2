"""Linear quantisation, between real numbers and low-precision codes: `real = (code - zero) * scale`."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, TypeGuard

import numpy as np

from explorer.dims import ceil_div
from explorer.graph import Array, Category, Encoding, OperandError, Quantisation
from explorer.graph.dtypes import FLOAT32, INT32, INT64, DType, dtype_name, integer_range, is_integer
from explorer.graph.elements import (
    Expression,
    Fold,
    Index,
    Link,
    Named,
    Noted,
    Number,
    Read,
    Table,
    Tensor,
    along,
    apply,
    as_dtype,
    broadcast,
    everywhere,
)
from explorer.graph.operation import axis_index
from explorer.ops.base.checks import padded_to
from explorer.ops.base.elements import (
    rounded_to,
)
from explorer.ops.base.precision import widened
from explorer.ops.math.casting import convert
from explorer.ops.op import Op
from explorer.ops.quantised.encodings import linear, rounded
from explorer.solver import Rules, Variable

UINT8: DType = np.dtype(np.uint8)


def encode(steps: Array, zero: Array | None, dtype: DType, saturate: bool = True) -> Array:
    """Turns values that are already divided by the scale into codes: rounds, adds the zero point and saturates.

    It overwrites `steps`.
    """
    steps = np.asarray(steps)
    if is_integer(dtype):
        np.rint(steps, out=steps)
    if shifts(zero):  # adding 0 would lose the sign of -0
        steps += zero.astype(steps.dtype)
    if not is_integer(dtype):
        return convert(steps, dtype, saturate)
    steps = steps.astype(np.float64) if dtype == INT32 else steps
    return steps.clip(*integer_range(dtype), out=steps).astype(dtype)


def rounding_of(steps: Expression) -> Expression:
    """The formula of rounding to the nearest integer, with a note on what it did."""
    whole, exact = apply("round({})", np.rint, steps), float(steps.value)
    if not np.isfinite(exact) or whole.value == exact:
        return whole
    tie = ": a tie goes to the even number" if exact % 1 == 0.5 else ""
    return Noted(whole, f"{exact:.7g} is rounded to {int(whole.value)}{tie}.")


def encoding_of(steps: Expression, zero: Expression | None, dtype: DType, saturate: bool = True) -> Expression:
    """The formula of `encode`."""
    if not is_integer(dtype):
        shifted = steps + zero if zero else steps
        return apply(f"{dtype_name(dtype)}({{}})", lambda x: convert(x.astype(FLOAT32), dtype, saturate), shifted)
    whole = rounding_of(steps) + zero if zero else rounding_of(steps)
    low, high = integer_range(dtype)
    code = apply("clip({}, {}, {})", np.clip, whole, low, high)
    if whole.value < low or whole.value > high:
        note = (
            f"{whole.value:.10g} lies outside the range of {dtype_name(dtype)}, so it is clipped to {code.value:.0f}."
        )
        return Noted(code, note)
    return as_dtype(code, dtype)


def shifts(zero: Array | None) -> TypeGuard[Array]:
    """Whether there is a zero point other than 0."""
    return zero is not None and bool(zero if zero.ndim == 0 else zero.any())


def centred(codes: Array, zero: Array | None, dtype: DType = FLOAT32) -> Array:
    """The codes minus their zero point, as a new array."""
    if not shifts(zero):
        return codes.astype(dtype)
    exact = INT64 if codes.dtype == INT32 else dtype
    steps = codes.astype(exact)
    steps -= zero.astype(exact)
    return steps.astype(dtype, copy=False)


class _Linear(Op):
    """Linear quantisation, with a scale and a zero point per tensor, per index of `axis`, or per block along it."""

    category = Category.QUANTISATION

    axis: int = 1
    block: int = 0
    dtype: DType | None = None
    """The dtype of the result, if it does not follow from the operands."""

    def _aligned(self, parameter: Any, shape: tuple[int, ...]) -> Any:
        """A scale or a zero point, ready to broadcast to `shape`."""
        if parameter is None or (parameter.size == 1 and parameter.ndim <= 1):
            return None if parameter is None else parameter.reshape(())
        axis = axis_index(self.axis, len(shape))
        size = shape[axis]
        needed = (*shape[:axis], ceil_div(size, self.block), *shape[axis + 1 :]) if self.block else (size,)
        if parameter.shape != needed:
            raise OperandError(
                f"its scale and zero point must be single numbers or have the shape {list(needed)}, "
                f"not {list(parameter.shape)}"
            )
        if self.block:
            return parameter.take(np.arange(size) // self.block, axis)
        return parameter.reshape(size, *[1] * (len(shape) - axis - 1))

    async def _infer_shape(self, s: Rules, x: Variable, scale: Variable, zero: Variable | None) -> None:
        s.same_shape(s.output, x)
        await self._infer_parameter(s, x, scale, "scale")
        if zero is not None:
            sizes = {scale.static_size, zero.static_size} - {None}
            if 1 in sizes and len(sizes) > 1:
                raise OperandError("its scale and its zero point must both be single numbers, or neither")
            await self._infer_parameter(s, x, zero, "zero point")

    async def _infer_parameter(self, s: Rules, x: Variable, parameter: Variable, noun: str) -> None:
        dims, sizes = await x.shape, await parameter.shape
        if len(sizes) > 1 or (sizes and s.is_certain(sizes[0] >= 2)):
            axis = axis_index(self.axis, len(dims))
            if self.block:
                blocks = [*dims[:axis], ceil_div(dims[axis], self.block), *dims[axis + 1 :]]
                s.shaped(parameter, blocks, why=f"there must be one {noun} for each block of {self.block}")
            else:
                s.shaped(parameter, [dims[axis]], why=f"there must be one {noun} for each index of axis {axis}")

    def _parameter_axes(self, parameter: Tensor, x: Tensor) -> list[int | Table]:
        if parameter.data.size == 1:
            return [0] * parameter.ndim
        axis = axis_index(self.axis, x.ndim)
        if not self.block:
            return [axis]
        blocks = Table(axis, np.arange(x.shape[axis])[:, None] // self.block)
        return [blocks if at == axis else at for at in range(x.ndim)]

    def dependence(self, y: Tensor, x: Tensor, *parameters: Tensor | None) -> list[Link]:
        return [broadcast(x, y), *(along(each, y, self._parameter_axes(each, x)) for each in parameters if each)]

    def _parameter_at(self, index: Index, parameter: Tensor, x: Tensor) -> Read:
        if parameter.data.size == 1:
            return parameter.flat(0)
        axes = self._parameter_axes(parameter, x)
        return parameter[tuple(index[at.axis] // self.block if isinstance(at, Table) else index[at] for at in axes)]


class Quantize(_Linear):
    """Turns real numbers into low-precision codes: divides by a scale, rounds, and adds a zero point."""

    saturate: bool = True
    precision: DType | None = FLOAT32
    """The dtype in which it divides; None for the scale's dtype."""

    def _code_dtype(self, zero: Any) -> Any:
        return self.dtype or (UINT8 if zero is None else zero.dtype)

    def _division_dtype(self, scale: Array) -> DType:
        return self.precision or (scale.dtype if scale.dtype.itemsize == 2 else FLOAT32)

    def run(self, x: Array, scale: Array, zero: Array | None = None) -> Array:
        dtype = self._code_dtype(zero)
        if zero is not None and zero.dtype != dtype:
            raise OperandError(f"its zero point is {zero.dtype}, but its result must be {dtype}")
        precision = self._division_dtype(scale)
        steps = x.astype(precision, copy=False) / self._aligned(scale.astype(precision, copy=False), x.shape)
        return encode(widened(steps), self._aligned(zero, x.shape), dtype, self.saturate)

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        x, scale, zero = padded_to(inputs, 3)
        yield rounded(outputs[0], scale, zero, self.axis, block=self.block, dtype=self.dtype or UINT8)._replace(
            source=x
        )

    async def infer(self, s: Rules, x: Variable, scale: Variable, zero: Variable | None = None) -> None:
        s.equals(s.output.dtype, self._code_dtype(zero), *([zero.dtype] if zero else []))
        await self._infer_shape(s, x, scale, zero)

    def formula(self, y: Tensor, index: Index, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Expression:
        held = functools.partial(rounded_to, self._division_dtype(scale.data))
        steps = held(held(x[index]) / held(self._parameter_at(index, scale, x)))
        shift = self._parameter_at(index, zero, x) if zero else None
        return encoding_of(steps, shift, self._code_dtype(zero and zero.data), self.saturate)


class Dequantize(_Linear):
    """Turns low-precision codes into real numbers: subtracts a zero point and multiplies by a scale."""

    def run(self, x: Array, scale: Array, zero: Array | None = None) -> Array:
        real = centred(x, self._aligned(zero, x.shape))
        real *= self._aligned(widened(scale), x.shape)
        return real.astype(self.dtype or scale.dtype, copy=False)

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        x, scale, zero = padded_to(inputs, 3)
        yield linear(x, scale, zero, self.axis, block=self.block)
        yield linear(outputs[0], scale, zero, self.axis, block=self.block, holds_codes=False)._replace(source=x)

    async def infer(self, s: Rules, x: Variable, scale: Variable, zero: Variable | None = None) -> None:
        s.equals(s.output.dtype, self.dtype or scale.dtype)
        await self._infer_shape(s, x, scale, zero)

    def formula(self, y: Tensor, index: Index, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Expression:
        steps = x[index] - self._parameter_at(index, zero, x) if zero else x[index]
        return steps * self._parameter_at(index, scale, x)


def _covering(x: Array) -> tuple[Array, Array]:
    """The scale and the zero point with which uint8 codes just cover the range of `x`, and 0."""
    flat = x.ravel() if x.size else np.zeros(1, x.dtype)
    low, high = min(flat[flat.argmin()], 0), max(flat[flat.argmax()], 0)  # faster than np.min, and also keeps NaN
    scale = np.float32((high - low) / 255 if high != low else 1)
    zero = -low / scale
    # Scalar arithmetic takes a fifth of the time, but it cannot convert NaN or saturate.
    code = np.array(round(float(zero)), UINT8) if 0 <= zero <= 255 else encode(np.asarray(zero), None, UINT8)
    return np.asarray(scale), code


def _calibrate(x: Array) -> Quantisation:
    return Quantisation(*_covering(x), dtype=UINT8)


def quantised_inside(name: str) -> Encoding:
    """An operand that the op quantises dynamically for its own use."""
    return Encoding("", (), lambda: None, name, rounds=True, calibrate=_calibrate)


class DynamicQuantize(Op):
    """Quantises to uint8 with a scale and a zero point that just cover the input's range, and gives those too."""

    category = Category.QUANTISATION

    def run(self, x: Array) -> tuple[Array, Array, Array]:
        scale, zero = _covering(x)
        return encode(x / scale, zero, UINT8), scale, zero

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        yield rounded(*padded_to(outputs, 3))._replace(source=inputs[0], calibrate=_calibrate)

    async def infer(self, s: Rules, x: Variable) -> None:
        y, scale, zero = s.outputs_up_to(3)
        s.same_shape(y, x)
        for output, dtype in ((y, UINT8), (scale, FLOAT32), (zero, UINT8)):
            s.equals(output.dtype, dtype)
        s.equals(0, scale.rank, zero.rank)

    def dependence(self, y: Tensor, x: Tensor) -> list[Link]:
        return [everywhere(x, y)]

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        if not x.data.any():
            return Noted(Number(y.data[index]), "Every element is 0, so the scale is 1 and the zero point is 0.")
        held = functools.partial(rounded_to, FLOAT32)
        low = Named("low", apply("min({}, 0)", lambda least: np.minimum(least, 0), Fold("min", x[...])))
        high = Named("high", apply("max({}, 0)", lambda most: np.maximum(most, 0), Fold("max", x[...])))
        scale = Named("scale", held(held(high - low) / 255))
        zero = Named("zero_point", encoding_of(held(apply("-{}", np.negative, low) / scale), None, UINT8))
        if y.output:
            return (scale, zero)[y.output - 1].expression
        return encoding_of(held(x[index] / scale), zero, UINT8)
