"""The ops that TensorFlow adds to a graph to compute gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.elements import (
    Do,
    Tensor,
)
from explorer.graph.memory_limit import check_allocation
from explorer.ops.array.broadcasting import SameShapes
from explorer.ops.array.slicing import StridedSlice
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.math.reductions import reduce_sum
from explorer.ops.nn.convolution import ConvTranspose, count_groups
from explorer.ops.nn.roles import state_image_roles
from explorer.ops.nn.windows import Window
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable


def _conj(y: Array) -> Array:
    return y.conj() if y.dtype.kind == "c" else y


def _gradient(of: str, function: Callable[[Array, Array], Array]) -> Op:
    return SameShapes(Elementwise(function, f"Propagates a gradient back through {of}."))


RECIPROCAL = _gradient("y = 1 / x", lambda y, dy: -dy * _conj(y * y))
RECIPROCAL_SQRT = _gradient("y = 1 / sqrt(x)", lambda y, dy: dy * _conj(y) * _conj(y * y) / -2)
RELU = _gradient("a ReLU", lambda dy, x: dy * (x > 0))
RELU6 = _gradient("a ReLU capped at 6", lambda dy, x: dy * ((x > 0) & (x < 6)))
SIGMOID = _gradient("y = sigmoid(x)", lambda y, dy: dy * _conj(y * (1 - y)))
SQRT = _gradient("y = sqrt(x)", lambda y, dy: dy / 2 / _conj(y))
TANH = _gradient("y = tanh(x)", lambda y, dy: dy * _conj(1 - y * y))


class BiasAddGrad(Op):
    """The gradient of a bias: the sum over all axes except that of the channels."""

    category = Category.REDUCTION

    axis: int

    def run(self, x: Array) -> Array:
        check_rank("input", x.ndim, 2)
        return reduce_sum(keep=False).run(x, np.delete(np.arange(x.ndim), self.axis))

    async def infer(self, s: Rules, x: Variable) -> None:
        check_rank("input", await x.rank, 2)
        s.shaped(s.output, [x.dims[self.axis]])

    def parts(self, do: Do, x: Tensor) -> Tensor:
        return do(reduce_sum(keep=False), x, np.delete(np.arange(x.ndim), self.axis))


class BroadcastGradientArgs(Op):
    """For each of two shapes, the axes along which it is repeated when the two are broadcast together."""

    category = Category.SHAPE

    def run(self, one: Array, other: Array) -> tuple[Array, ...]:
        rank = len(np.broadcast_shapes(ints(one), ints(other)))
        padded = [[1] * (rank - shape.size) + ints(shape) for shape in (one, other)]
        shapes_differ = ints(one) != ints(other)
        return tuple(np.flatnonzero(np.equal(sizes, 1) & shapes_differ).astype(one.dtype) for sizes in padded)

    async def infer(self, s: Rules, one: Variable, other: Variable) -> None:
        shapes: list[Any] = [one.constant.peek(), other.constant.peek()]
        known = None if any(shape is None for shape in shapes) else self.run(*shapes)
        for at, output in enumerate(s.outputs):
            s.shaped(output, [known[at].size if known else s.data_dependent()])


class StridedSliceGrad(Op):
    """The gradient of StridedSlice: zeros of the given shape, with a tensor in the part that the slice takes."""

    category = Category.INDEX
    moves = slice(4, 5)

    forward: StridedSlice

    def run(self, shape: Array, starts: Array, ends: Array, steps: Array, part: Array) -> Array:
        check_allocation(ints(shape), part.itemsize)
        whole = np.zeros(ints(shape), part.dtype)
        target = whole[self.forward.index(whole.shape, starts, ends, steps)]
        check_shape("last input", part, target.shape)
        target[...] = part
        return whole

    async def infer(self, s: Rules, shape: Variable, *others: Variable) -> None:
        s.shaped(s.output, await shape.elements)


class ConvBackpropInput(Op):
    """A transposed convolution with a result of the given shape: the gradient of a convolution for its input."""

    identity = ConvTranspose
    category = Category.LAYER
    lost_axis = "contracted"

    window: Window
    channels_last: bool
    """The layout of the given shape, which may also list only the spatial sizes. The tensors have channels first."""

    def _shape(self, sizes: list[Any], batch: Any, depth: Any, rank: int) -> list[Any]:
        if len(sizes) == rank - 2:
            return [batch, depth, *sizes]
        if len(sizes) != rank:
            raise OperandError(f"it has {len(sizes)} sizes for a result of rank {rank}")
        return [sizes[0], sizes[-1], *sizes[1:-1]] if self.channels_last else sizes

    def run(self, sizes: Array, w: Array, x: Array) -> Array:
        batch, channels, *lengths = self._shape(ints(sizes), len(x), w.shape[1], w.ndim)
        counts = [dim.count(length) for dim, length in zip(self.window.dims(w.shape[2:]), lengths, strict=True)]
        check_shape("last input, with its channels first,", x, [batch, len(w), *counts])
        return ConvTranspose(self.window, count_groups(channels, w.shape[1]), lengths=lengths).run(x, w)

    async def infer(self, s: Rules, sizes: Variable, w: Variable, x: Variable) -> None:
        s.equals(x.dtype, w.dtype, s.output.dtype)
        filters, depth, *taps = await w.shape
        dims = s.ranked(x, len(taps) + 2)
        s.ranked(s.output, len(dims))
        batch, channels, *lengths = self._shape(await sizes.elements, dims[0], depth, len(dims))
        s.shaped(s.output, [batch, channels, *lengths])
        state_image_roles(s, x, s.output)
        counts = self.window.infer_counts(s, lengths, taps)
        s.shaped(x, [batch, filters, *counts], why="its input must be what a convolution of its result would give")
        s.count_macs(*dims, depth, *taps)
        s.equals(channels % depth, 0, why="its result's channels must be a multiple of those that the weights expect")
        if s.is_certain(s.output.dims[1] >= depth):
            s.equals(filters % (channels // depth), 0, why="the filters must divide evenly among the groups")

    def parts(self, do: Do, sizes: Tensor, w: Tensor, x: Tensor) -> Tensor:
        _, channels, *lengths = self._shape(ints(sizes.data), x.shape[0], w.shape[1], w.ndim)
        return do(ConvTranspose(self.window, channels // w.shape[1], lengths=lengths), x, w, settings=[sizes])
