"""Constants, and the ops that measure, reshape, slice and join."""

from __future__ import annotations

import numpy as np

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries, OpSchema
from explorer.graph import OperandError, Weight
from explorer.ops.array.broadcasting import Expand
from explorer.ops.array.creation import Constant, Fill, Range, ShapeOf, SizeOf
from explorer.ops.array.layout import Concat, Split, Tile, Transpose
from explorer.ops.array.reshaping import Flatten, Identity, Reshape, Squeeze, Unsqueeze
from explorer.ops.array.slicing import Slice
from explorer.ops.base.wrappers import BoundOperands
from explorer.ops.op import Op, int64s

_CONSTANT_DTYPES = {"float": np.float32, "int": np.int64, "string": object}


def with_attributes(op: Op, node: OnnxNode, until: int, *names: str) -> Op:
    """Binds integer attributes as the last operands, for versions before `until`, which made them inputs."""
    return op if node.version >= until else BoundOperands(op, tuple(int64s(node.get(name)) for name in names))


def _constant(node: OnnxNode) -> Op:
    if len(node.attributes) != 1:
        raise OperandError(f"it needs exactly one value, but has {len(node.attributes)}")
    ((name, value),) = node.attributes.items()
    if isinstance(value, Weight):
        return Constant(value)
    return Constant(Weight.of(np.asarray(value, _CONSTANT_DTYPES.get(name.removeprefix("value_").removesuffix("s")))))


def _split(node: OnnxNode) -> Op:
    count = len(node.outputs)
    if node.get("num_outputs", count) != count:
        raise OperandError(f"num_outputs is {node['num_outputs']}, but it has {count} outputs")
    split = Split(node.get("axis", 0), count, uneven=node.version >= 18)
    return split if node.has_input(1) else with_attributes(split, node, 13, "split")


TABLE: Entries = {
    "Concat": lambda node: Concat(node.get("axis", 1)),
    "Constant": _constant,
    "ConstantOfShape": OpSchema(
        "input:(1?/1+)", lambda node: BoundOperands(Fill(), (node.get("value", np.zeros(1, np.float32)),))
    ),
    "Expand": OpSchema("shape:(1?/0+)", Expand()),
    "Flatten": lambda node: Flatten(node["axis"]),
    "Identity": Identity(),
    "Range": OpSchema("start:(0-1!) limit:(0-1!) delta:(0-1!)", Range()),
    "Reshape": OpSchema(
        "shape:(1)", lambda node: with_attributes(Reshape(not node.get("allowzero")), node, 5, "shape")
    ),
    "Shape": lambda node: ShapeOf(node.get("start", 0), node.get("end")),
    "Size": SizeOf(),
    "Slice": OpSchema(
        "starts:(1) ends:(1) axes:(1) steps:(1)",
        lambda node: with_attributes(Slice(), node, 10, "starts", "ends", "axes"),
    ),
    "Split": OpSchema("split:(1)", _split),
    "Squeeze": OpSchema("axes:(1)", lambda node: with_attributes(Squeeze(), node, 13, "axes")),
    "Tile-6": OpSchema("repeats:(1)", Tile()),
    "Transpose": lambda node: Transpose(node.get("perm")),
    "Unsqueeze": OpSchema("axes:(0-1)", lambda node: with_attributes(Unsqueeze(), node, 13, "axes")),
}
