"""The convolution of streaming models, which carries its last samples from one call to the next."""

from __future__ import annotations

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_shape, has_shape, share_dtype
from explorer.ops.base.op import Op
from explorer.ops.base.precision import widened
from explorer.solver import Rules, Variable


class CausalConv(Op):
    """A causal depthwise convolution. It also gives the last input samples, as the state for the next call."""

    category = Category.LAYER

    dilation: int = 1
    silu: bool = False

    def __post_init__(self) -> None:
        if self.dilation < 1:
            raise OperandError(f"its dilation must be at least 1, not {self.dilation}")

    def run(self, x: Array, weight: Array, bias: Array | None = None, past: Array | None = None) -> tuple[Array, Array]:
        if x.ndim != 3 or weight.ndim != 3:
            raise OperandError(f"its input and its weight must have rank 3, not {x.ndim} and {weight.ndim}")
        (batch, channels, length), taps = x.shape, max(weight.shape[2], 1)
        state = batch, channels, (taps - 1) * self.dilation
        check_shape("weight", weight, (channels, 1, taps))
        check_shape("bias", bias, (channels,))
        check_shape("past state", past, state)
        check_allocation((batch, channels, state[2] + length), x.itemsize)
        samples = np.concatenate([np.zeros(state, x.dtype) if past is None else past, x], axis=2)
        wide, factors = widened(samples), widened(weight)
        y = np.zeros(x.shape, wide.dtype)
        for tap in range(taps):
            y += factors[:, :, tap] * wide[:, :, tap * self.dilation :][:, :, :length]
        if bias is not None:
            y += widened(bias)[:, None]
        if self.silu:
            y /= 1 + np.exp(-y)
        return y.astype(x.dtype, copy=False), samples[:, :, length:].copy()

    async def infer(
        self, s: Rules, x: Variable, weight: Variable, bias: Variable | None = None, past: Variable | None = None
    ) -> None:
        y, present = s.outputs_up_to(2)
        share_dtype(s, x, weight, bias, past, y, present)
        (batch, channels, length), taps = s.ranked(x, 3), s.ranked(weight, 3)[2]
        state = [batch, channels, (taps - 1) * self.dilation]
        s.require(taps >= 1, "its kernel cannot be empty")
        s.shaped(weight, [channels, 1, taps], "each channel has a kernel of its own")
        has_shape(s, bias, [channels], "each channel has a bias")
        has_shape(s, past, state, "the state holds the samples that the kernel reaches back to")
        s.shaped(y, [batch, channels, length])
        s.shaped(present, state)
        s.count_macs(batch, channels, length, taps)
