"""Which axis of a node's result is aligned with an axis of its operand: position i stands for the same thing in both.

Equal sizes do not show that, since an op may reverse, roll or sort an axis. So only ops that are known to keep
positions count, and any other op ends the alignment.
"""

from __future__ import annotations

from explorer.dims import Size, substitute, symbol, symbols_of
from explorer.graph import Category, Container, Control, Node, Shape
from explorer.ops.array.indexing import Gather
from explorer.ops.array.layout import Concat, Split, Tile, Transpose
from explorer.ops.array.padding import Pad
from explorer.ops.array.slicing import Slice, StridedSlice
from explorer.ops.signal import fourier
from explorer.solver.axes.mapping import Axis, axis_successors, map_axis, regrouping
from explorer.solver.axes.roles import copied_dims
from explorer.solver.inference import Inference

_KEEP_POSITIONS = (
    Category.ACTIVATION,
    Category.CAST,
    Category.LAYER,
    Category.NORMALISATION,
    Category.QUANTISATION,
    Category.REDUCTION,
)
_KEEP_OTHER_AXES = (Concat, Gather, Pad, Slice, Split, StridedSlice, Tile, Transpose)
"""These keep the positions on each axis whose size their rule copies unchanged."""


class Alignment:
    """The aligned axes of one model, in runs whose `batch` size is 1."""

    def __init__(self, inference: Inference, batch: Size | None = None) -> None:
        self._inference, self._solution = inference, inference.hinted
        self._successors = axis_successors(self._solution)
        self._batch_of_one = {} if isinstance(batch, int | None) else {str(batch): 1}
        self._shapes: dict[str, Shape] = {}

    def shape(self, name: str) -> Shape:
        """The shape of a tensor. It is empty for any other value, and if the rank is unknown."""
        if name not in self._shapes:
            fact = self._inference.nonempty.plain(self._solution.fact(name))
            shape = (fact.container is Container.TENSOR and fact.shape) or ()
            # Symbols of one name compare equal only if their bounds do, and those differ from one scope to another.
            symbols = {each: symbol(each) for each in symbols_of(*shape)} | self._batch_of_one
            self._shapes[name] = tuple(size and substitute(size, symbols) for size in shape)
        return self._shapes[name]

    def through(self, node: Node, source: Axis) -> list[Axis]:
        """The axes of the node's results that are aligned with this axis of an operand, or broadcast from it."""
        op, (name, axis) = node.op, source
        if isinstance(op, Control) or not any(node.outputs) or op.stateful:
            return []
        if op.lost_axis == "regrouped" or op.keeps_order:
            return self._reshaped(node, source) if name == node.inputs[0] else []
        what, into = map_axis(self._solution, node, op, source, self._successors)
        if op.identity in _KEEP_OTHER_AXES:
            is_whole = what == "" and self._steps_forwards(node)
            return [target for target in into if is_whole or self.is_copy(source, target)]
        is_transform = getattr(op.identity, "__module__", "") == fourier.__name__
        if op.elementwise or (op.category in _KEEP_POSITIONS and not is_transform):
            return into if what in ("", "broadcast") and axis < len(self.shape(name)) else []
        return []

    def is_copy(self, source: Axis, target: Axis) -> bool:
        """Whether a rule has copied the size of `source` to `target`, as opposed to computing it."""
        first, second = (self._solution.shared.variables[name].dims[axis] for name, axis in (source, target))
        return any(dim is first for dim in copied_dims(second))

    def _reshaped(self, node: Node, source: Axis) -> list[Axis]:
        (name, axis), result = source, node.outputs[0]
        before, after = self.shape(name), self.shape(result)
        if node.op.lost_axis != "regrouped":  # a broadcast, which aligns the last axes
            return [(result, axis + len(after) - len(before))] if len(after) >= len(before) else []
        if None in (*before, *after) or before[axis] == 1:  # nothing tells one axis of size 1 from another
            return []
        what, axes = regrouping(before, after, axis)
        return [] if what else [(result, axes[0])]

    def _steps_forwards(self, node: Node) -> bool:
        """Whether the node is a Slice with positive steps, which keeps the positions on an axis that keeps its size."""
        if type(node.op) is not Slice:
            return False
        if not (steps := node.inputs[4] if len(node.inputs) > 4 else ""):
            return True
        known = self._solution.fact(steps).value
        return known is not None and all(isinstance(step, int) and step > 0 for step in known.ravel().tolist())
