"""Float layers that add their terms one by one, as LiteRT's reference kernels do.

A dynamic-range layer rounds its input to 8 bits, so the last bit of a float before it can move a result by a whole
step. Converters leave only small layers in float there, and those are cheap enough to sum in LiteRT's order.
"""

from __future__ import annotations

import math

import numpy as np

from explorer.formats.tflite.nodes import LiteNode
from explorer.graph import Array
from explorer.ops.math.matrices import Gemm
from explorer.ops.nn.convolution import Conv
from explorer.ops.nn.windows import each_tap

_MOST_WEIGHTS = 1024  # converters quantise larger ones


def needs_order(node: LiteNode) -> bool:
    weight = node.operand(1).weight
    is_small = weight is not None and weight.dtype == np.float32 and math.prod(weight.shape) <= _MOST_WEIGHTS
    return is_small and node.in_dynamic_range


class OrderedConv(Conv):
    __doc__ = Conv.__doc__

    identity = Conv

    def run(self, x: Array, w: Array, bias: Array | None = None) -> Array:
        y = np.zeros_like(super().run(x, w, bias))  # which checks the operands
        (filters, depth), groups = w.shape[:2], x.shape[1] // w.shape[1]
        firsts = np.arange(filters) // (filters // groups) * depth
        for pixels, tap in zip(each_tap(self.window.slide(x, w.shape[2:])), np.ndindex(w.shape[2:]), strict=True):
            for channel in range(depth):
                y += pixels[:, firsts + channel if groups > 1 else [channel]] * w[:, channel, *tap, None, None]
        return y if bias is None else y + bias[:, None, None]


class OrderedGemm(Gemm):
    __doc__ = Gemm.__doc__

    identity = Gemm

    def run(self, a: Array, b: Array, c: Array | None = None) -> Array:
        y = np.zeros_like(super().run(a, b, c))  # which checks the operands
        for at, weights in enumerate(b.T if self.transpose_b else b):
            y += a[..., at, None] * weights
        return y if c is None else y + c
