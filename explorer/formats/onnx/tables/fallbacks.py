"""Ops that are left to the fallback, with the checks of their operands that onnx's shape inference lacks."""

from __future__ import annotations

from typing import Any

from explorer.formats.onnx.fallback import Fallback
from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.onnx.tables.windows import window
from explorer.formats.op_schema import Entries, OpSchema
from explorer.ops.base.checks import check_shape, has_shape, padded_to
from explorer.ops.nn.deformable import DeformableConv
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


class _DeformConv(Fallback):
    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        x, w, offset, bias, mask = padded_to(operands, 5)
        for operand in filter(None, (w, offset, mask)):
            s.ranked(operand, await x.rank)
        await super().infer(s, *operands)
        has_shape(s, bias, (await w.shape)[:1], why="there must be one bias for each output channel")


def _deform_conv(node: OnnxNode) -> Op:
    """Our own op, if the attributes show that there are two spatial axes."""
    if any(len(node.get(name, ())) == 2 for name in ("kernel_shape", "strides", "dilations")):
        return DeformableConv(window(node), node["group"], node["offset_group"])
    return _DeformConv(node)


class _CrossEntropyLoss(Fallback):
    def run(self, *operands: Any) -> tuple[Any, ...]:
        scores, labels, *_ = operands
        check_shape("labels", labels, scores.shape[:1] + scores.shape[2:])
        return super().run(*operands)

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        scores, labels, weights = padded_to(operands, 3)
        await super().infer(s, *operands)
        batch, classes, *others = await scores.shape
        s.shaped(labels, [batch, *others], why="there must be one label for each vector of scores")
        has_shape(s, weights, [classes], why="there must be one weight for each class")


TABLE: Entries = {
    "BlackmanWindow HammingWindow HannWindow": OpSchema("size:(0+!)", Fallback),
    "CenterCropPad": OpSchema("shape:(1)", Fallback),
    "DeformConv": OpSchema("X:(3+) B:(1)", _deform_conv),
    "MelWeightMatrix": OpSchema(
        "num_mel_bins:(0+!) dft_length:(0+!) sample_rate:(0+!) lower_edge_hertz:(0+!) upper_edge_hertz:(0+!)", Fallback
    ),
    "SoftmaxCrossEntropyLoss": OpSchema("scores:(2+) labels:(1+) weights:(1)", _CrossEntropyLoss),
    "StringNormalizer": OpSchema("X:(1-2)", Fallback),
}
