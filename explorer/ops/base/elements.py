"""Links, formulas and parts that several families of ops use to state their elements."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from explorer.graph.dtypes import DType
from explorer.graph.elements import Apply, Do, Expression, Fold, Link, Tensor, along, apply, reshaped
from explorer.graph.elements.links import AxisLink, Mask
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import widened
from explorer.ops.op import Op

_WIDEN = Elementwise(widened, "Converts floats of under 32 bits to float32.", written="{}")


def only(link: Link, chosen: Mask) -> Link:
    """The link for only some elements of the operand. `chosen` broadcasts to the operand's shape."""
    backward, forward = link.backward, link.forward
    return Link(link.operand, lambda mask: backward(mask) & chosen, lambda mask: forward(mask & chosen))


def along_reshaped(
    x: Tensor, shape: Sequence[int], y: Tensor, result_shape: Sequence[int], axes: Sequence[AxisLink]
) -> Link:
    """The link that `along` gives if `x` is first reshaped to `shape`, and `y` to `result_shape`."""
    inner_x, inner_y = (Tensor(np.broadcast_to(False, each)) for each in (shape, result_shape))
    _, x_backward, x_forward = reshaped(x, inner_x)
    _, backward, forward = along(inner_x, inner_y, axes)
    _, y_backward, y_forward = reshaped(inner_y, y)
    return Link(
        x, lambda mask: x_backward(backward(y_backward(mask))), lambda mask: y_forward(forward(x_forward(mask)))
    )


def per_region(x: Tensor, y: Tensor, owners: Iterable[int], axes: Iterable[Sequence[AxisLink]]) -> Link:
    """`y[i]` reads the image `x[owners[i]]`, as `along` says for `axes[i]`. Regions beyond those read nothing."""
    shape, result_shape = x.shape, y.shape
    image, pooled = (Tensor(np.broadcast_to(False, each[1:])) for each in (shape, result_shape))
    links = [(owner, along(image, pooled, each)) for owner, each in zip(owners, axes, strict=True)]

    def backward(mask: Mask) -> Mask:
        read = np.zeros(shape, bool)
        for (owner, link), marked in zip(links, np.broadcast_to(mask, result_shape), strict=False):
            if marked.any():
                read[owner] |= link.backward(marked)
        return read

    def forward(mask: Mask) -> Mask:
        reached, marked = np.zeros(result_shape, bool), np.broadcast_to(mask, shape)
        for region, (owner, link) in enumerate(links):
            reached[region] = link.forward(marked[owner])
        return reached

    return Link(x, backward, forward)


def square_of(number: Expression) -> Expression:
    return apply("{}²", np.square, number)


def root_of(number: Expression) -> Expression:
    return apply("sqrt({})", np.sqrt, number)


def mean_of(terms: Expression) -> Expression:
    return Fold("sum", terms) / np.size(terms.value)


def norm_of(terms: Expression, p: float) -> Expression:
    """The p-norm."""
    if p == 2:
        return root_of(Fold("sum", square_of(terms)))
    sizes = apply("abs({})", np.abs, terms)
    if p == 1:
        return Fold("sum", sizes)
    return apply("{}^{}", np.power, Fold("sum", apply("{}^{}", np.power, sizes, float(p))), 1 / p)


def rounded_to(dtype: DType, number: Expression) -> Expression:
    """The number as a kernel holds it in a float `dtype`. That matters where it decides a later rounding to a code."""
    return Apply("{}", lambda value: np.asarray(value).astype(dtype), (number,))


class Move(Op):
    """A part that only copies the elements of its operands, or pads with zeros, as `function` does to arrays."""

    moves = slice(None)

    function: Callable[..., Any]

    def run(self, *operands: Any) -> Any:
        return self.function(*operands)


def widen(do: Do, x: Tensor) -> Tensor:
    """The part that does what `widened` does in a kernel."""
    return do(_WIDEN, x) if x.data.itemsize < 4 else x
