"""Tensors as text, in the way that TensorFlow prints them."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.graph import Array, OperandError
from explorer.graph.dtypes import STRING, is_float
from explorer.ops.base.op import Op
from explorer.solver import Rules, Variable


class Format(Op):
    """A text with an outline of each tensor in the place of a marker."""

    template: str
    marker: str
    ends: int
    """How many elements to show at each end of an axis; -1 for all."""

    def run(self, *tensors: Array) -> Array:
        first, *pieces = self.template.split(self.marker)
        if len(pieces) != len(tensors):
            raise OperandError(f"its template has {len(pieces)} places for {len(tensors)} tensors")
        filled = (self._outline(x, 1) + piece for x, piece in zip(tensors, pieces, strict=True))
        return np.array(first + "".join(filled), STRING)

    def _outline(self, x: Array, depth: int) -> str:
        if not x.ndim:
            return _element(x[()], x.dtype, quoted=depth > 1)
        if not x.size:
            return "" if x.dtype == bool else "[]"
        is_cut = 0 <= 2 * self.ends < len(x)
        places = [*range(self.ends), None, *range(len(x) - self.ends, len(x))] if is_cut else range(len(x))
        gap = " " if x.ndim == 1 else "\n" * (x.ndim - 1) + " " * depth
        return f"[{gap.join('...' if at is None else self._outline(x[at, ...], depth + 1) for at in places)}]"

    async def infer(self, s: Rules, *tensors: Variable) -> None:
        s.equals(s.output.dtype, STRING)
        s.ranked(s.output, 0)


def _element(value: Any, dtype: Any, quoted: bool) -> str:
    if dtype == STRING:
        return f'"{value}"' if quoted else value
    if not is_float(dtype):
        return str(value) if dtype.kind == "c" else str(int(value))
    real, digits = (np.float64, (15, 17)) if dtype == np.float64 else (np.float32, (6, 9))
    short, exact = (f"{float(value):.{count}g}" for count in digits)
    return short if real(short) == real(value) else exact
