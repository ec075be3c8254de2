"""Activation functions."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.dims import maximum
from explorer.graph import Array, Category
from explorer.graph.dtypes import FLOAT32, FLOAT64, is_integer
from explorer.graph.elements import Do, Tensor
from explorer.ops.array.reshaping import with_shape
from explorer.ops.base.checks import broadcasts_to, check_broadcasts_to, check_shape, per_channel
from explorer.ops.base.composites import Composite
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import widened
from explorer.ops.math.arithmetic import MULTIPLY
from explorer.ops.math.special import erf
from explorer.solver import Rules, Variable

_ZEROS = np.zeros(1 << 16, FLOAT32)  # np.fmax is twice as fast against an array as against a scalar
_ROW = 2048  # so many zeros stay in the fastest cache


def _activation(
    function: Callable[[Array], Array], description: str, in_place: Callable[..., Array] | None = None
) -> Elementwise:
    """An activation that computes in float32 or float64, and casts the result back to the input's dtype."""

    def kernel(x: Array) -> Array:
        if x.dtype == FLOAT32:
            return function(x)
        return function(x.astype(FLOAT64, copy=False) if is_integer(x.dtype) else widened(x)).astype(x.dtype)

    # All the closures that one factory makes share their code, so a parameter such as alpha is no part of the identity.
    computes = getattr(function, "__code__", function)
    name = function.__name__.strip("_")
    written = name if name.isidentifier() else ""
    return Elementwise(kernel, description, Category.ACTIVATION, in_place=in_place, written=written, computes=computes)


def _relu(x: Array) -> Array:
    if x.dtype == FLOAT32:
        return x.clip(0, np.inf)  # twice as fast as np.maximum with a scalar
    return np.maximum(x, x.dtype.type(0))


def _relu_hiding_nan(x: Array, out: Array | None = None) -> Array:
    if x.dtype != FLOAT32:
        return np.fmax(x, x.dtype.type(0))
    if out is x:  # it is contiguous
        flat, left_over = x.reshape(-1), x.size % _ROW
        for part in (flat[: x.size - left_over].reshape(-1, _ROW), flat[x.size - left_over :]):
            np.fmax(part, _ZEROS[: part.shape[-1]], out=part)
        return x
    shape = x.shape
    while math.prod(shape) > _ZEROS.size:
        shape = shape[1:]
    return np.fmax(x, _ZEROS[: math.prod(shape)].reshape(shape))


def _leak(x: Array, slope: Array | float) -> Array:
    if isinstance(slope, float) and 0 < slope <= 1:  # several times faster than choosing by a mask
        y = np.asarray(x * slope)
        return np.maximum(x, y, out=y)
    return np.where(x < 0, x * slope, x)


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _softplus(x: Array) -> Array:
    return _relu(x) + np.log1p(np.exp(-np.abs(x)))


def _gelu(x: Array) -> Array:
    y = erf(np.asarray(x * math.sqrt(0.5)))
    y += 1
    y *= 0.5
    y *= x
    return y


def _tanh_gelu(x: Array) -> Array:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x)))


def _exponential_below_zero(x: Array, alpha: float, rate: float = 1) -> Array:
    return _relu(x) + alpha * np.expm1(np.minimum(x, 0) * rate)


RELU = Elementwise(
    _relu,
    "Replaces negative elements with 0.",
    Category.ACTIVATION,
    on_sizes=lambda x: maximum(x, 0),
    in_place=lambda x, out: x.clip(0, np.inf, out),
    written="max(0, {})",
)
RELU_HIDING_NAN = dataclasses.replace(
    RELU,
    function=_relu_hiding_nan,
    description="Replaces negative elements and NaN with 0.",
    in_place=_relu_hiding_nan,
)
SIGMOID = _activation(sigmoid, "Squashes each element to between 0 and 1: 1 / (1 + exp(-x)).")
TANH = _activation(np.tanh, "Squashes each element to between -1 and 1: the hyperbolic tangent.")
ERF = _activation(erf, "The Gaussian error function of each element.", in_place=erf)
GELU = _activation(_gelu, "A smooth ReLU: x times the probability that a standard normal variable is below x.")
TANH_GELU = _activation(_tanh_gelu, "A smooth ReLU: GELU, approximated with tanh.")
SOFTPLUS = _activation(_softplus, "A smooth ReLU: log(1 + exp(x)).")
SOFTSIGN = _activation(lambda x: x / (1 + np.abs(x)), "Squashes each element to between -1 and 1: x / (1 + |x|).")
MISH = _activation(lambda x: x * np.tanh(_softplus(x)), "A smooth ReLU: x * tanh(log(1 + exp(x))).")
HARD_SWISH = _activation(lambda x: x * np.clip(x / 6 + 0.5, 0, 1), "A cheap swish: x * clip(x / 6 + 0.5, 0, 1).")


def leaky_relu(alpha: float) -> Elementwise:
    return _activation(lambda x: _leak(x, alpha), f"Multiplies negative elements by {alpha:g}.")


def thresholded_relu(alpha: float) -> Elementwise:
    return _activation(lambda x: np.where(x > alpha, x, 0), f"Replaces elements of at most {alpha:g} with 0.")


def elu(alpha: float) -> Elementwise:
    return _activation(
        lambda x: _exponential_below_zero(x, alpha), f"Replaces negative elements with {alpha:g} * (exp(x) - 1)."
    )


def selu(alpha: float, gamma: float) -> Elementwise:
    return _activation(
        lambda x: gamma * _exponential_below_zero(x, alpha),
        f"Replaces negative elements with {alpha:g} * (exp(x) - 1), then multiplies all by {gamma:g}.",
    )


def celu(alpha: float) -> Elementwise:
    return _activation(
        lambda x: _exponential_below_zero(x, alpha, 1 / alpha),
        f"Replaces negative elements with {alpha:g} * (exp(x / {alpha:g}) - 1).",
    )


def hard_sigmoid(alpha: float, beta: float) -> Elementwise:
    return _activation(
        lambda x: np.clip(alpha * x + beta, 0, 1), f"A cheap sigmoid: clip({alpha:g} * x + {beta:g}, 0, 1)."
    )


def swish(alpha: float) -> Elementwise:
    return _activation(lambda x: x / (1 + np.exp(-alpha * x)), f"A smooth ReLU: x * sigmoid({alpha:g} * x).")


def shrink(threshold: float, bias: float) -> Elementwise:
    return _activation(
        lambda x: np.where(x < -threshold, x + bias, np.where(x > threshold, x - bias, 0)),
        f"Replaces elements within {threshold:g} of 0 with 0, and moves the others {bias:g} toward it.",
    )


def affine(alpha: float, beta: float) -> Elementwise:
    return _activation(lambda x: alpha * x + beta, f"Multiplies by {alpha:g} and adds {beta:g}.")


def scaled_tanh(alpha: float, beta: float) -> Elementwise:
    return _activation(lambda x: alpha * np.tanh(beta * x), f"Squashes each element: {alpha:g} * tanh({beta:g} * x).")


def clipped(low: float, high: float) -> Elementwise:
    return _activation(lambda x: np.clip(x, low, high), f"Limits each element to between {low:g} and {high:g}.")


_LEAK = Elementwise(_leak, "Multiplies negative elements by a slope.", written="prelu")


class PRelu(Composite):
    """Multiplies negative elements by a learned slope."""

    category = Category.ACTIVATION

    channel_slopes: bool = False
    """As in OpenVINO, a vector as long as axis 1 has one slope for each channel, and a single slope has any rank."""

    @property
    def elementwise(self) -> bool:  # type: ignore[override]
        return not self.channel_slopes

    def _aligned(self, x: Array, slope: Array) -> Array:
        if self.channel_slopes and slope.size == 1:
            return slope.reshape(())
        return per_channel(slope, x.ndim) if self.channel_slopes and slope.shape == x.shape[1:2] else slope

    def run(self, x: Array, slope: Array) -> Array:
        slope = self._aligned(x, slope)
        check_broadcasts_to("slope", slope, x.shape)
        return _leak(x, slope)

    async def infer(self, s: Rules, x: Variable, slope: Variable) -> None:
        s.equals(x.dtype, slope.dtype)
        s.like(s.output, x)
        if self.channel_slopes:
            dims, sizes = await x.shape, await slope.shape
            may_be_per_channel = len(sizes) == 1 and len(dims) > 1 and not _surely_differ(s, sizes[0], dims[1])
            if may_be_per_channel or slope.static_size == 1:
                return
        await broadcasts_to(s, "slope", slope, await x.shape)

    def parts(self, do: Do, x: Tensor, slope: Tensor) -> Any:
        return do(_LEAK, x, with_shape(do, slope, self._aligned(x.data, slope.data).shape))


def _surely_differ(s: Rules, one: Any, other: Any) -> bool:
    return s.is_certain(one >= other + 1) or s.is_certain(other >= one + 1)


class GatedActivation(Composite):
    """Passes one tensor through an activation, and multiplies it by another of the same shape."""

    category = Category.ACTIVATION
    elementwise = True

    activation: Elementwise

    def run(self, gate: Array, value: Array) -> Array:
        check_shape("second operand", value, gate.shape)
        return (self.activation.function(widened(gate)) * widened(value)).astype(gate.dtype, copy=False)

    async def infer(self, s: Rules, gate: Variable, value: Variable) -> None:
        s.like(s.output, gate)
        s.like(value, gate)

    def parts(self, do: Do, gate: Tensor, value: Tensor) -> Any:
        return do(MULTIPLY, do(self.activation, gate), value)
