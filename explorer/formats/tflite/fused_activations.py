"""The activation that a layer or an arithmetic op applies to its own result."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from explorer.formats.op_schema import Unsupported
from explorer.formats.tflite.integer.steps import quantised
from explorer.formats.tflite.nodes import LiteNode, dtype_of, per_tensor
from explorer.graph import Encoding, Quantisation
from explorer.ops.array.reshaping import Identity
from explorer.ops.base.composites import Fused
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.nn import activations
from explorer.ops.op import Op

LIMITS = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}


def clipping(name: str) -> Elementwise:
    return activations.RELU if name == "RELU" else activations.clipped(*LIMITS[name])


def state_activation(node: LiteNode) -> Op:
    """The activation of a float layer with state. Only these may have tanh."""
    options: dict[str, Op] = {"NONE": Identity(), "TANH": activations.TANH, **{name: clipping(name) for name in LIMITS}}
    return node.choice("fused_activation_function", options, "NONE")


def code_limits(name: str, quantisation: Quantisation) -> tuple[Any, Any]:
    """The codes between which an activation keeps its result."""
    low, high = (quantised(min(limit, quantisation.range[1]), quantisation) for limit in LIMITS[name])
    return low, high


class Activated(Fused):
    """An op followed by a clipping activation."""

    layer: Op | None = None

    @property
    def real_identity(self) -> Hashable:
        """A quantiser may leave the activation to the range of the codes, so it does not count here."""
        return self.layer and self.layer.real_identity

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterable[Encoding]:
        return self.layer.encodings(inputs, outputs) if self.layer else ()


def activated(op: Op, node: LiteNode) -> Op:
    name = node.text("fused_activation_function", "NONE")
    if name == "NONE":
        return op
    if name not in LIMITS:
        raise Unsupported(f"the fused activation {name}")
    clip = clipping(name)
    description = f"{op.summary.rstrip('.')}. Then: {clip.summary[0].lower()}{clip.summary[1:]}"
    if node.result.quantisation and dtype_of(node.result).itemsize <= 2:
        low, high = code_limits(name, per_tensor(node.result))
        written = f"clip({{}}, {low}, {high})"
        clip = dataclasses.replace(clip, function=lambda x: x.clip(low, high), on_sizes=None, written=written)
    return Activated(
        lambda do, *operands: do(clip, do(op, *operands)),
        description,
        op.category,
        op,
        computes=(op.identity, clip.identity),
    )
