"""Finds the axes that run over tokens, by following the axis of the ids through the graph.

An axis is described by a layout: the runs of tokens that were joined to make it, such as a cache and then the new
tokens. It has several layouts if several operands or branches give it one.
"""

from __future__ import annotations

import enum
import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.labels.alignment import Alignment
from explorer.graph import Loop, Node
from explorer.graph.edges import EdgeKind, edges
from explorer.inputs.text.roles import Role, input_with
from explorer.inputs.text.seen import Tokens
from explorer.ops.array.layout import Concat
from explorer.ops.nn.attention import Attention
from explorer.ops.nn.fused_attention import MultiHeadAttention
from explorer.ops.nn.group_query_attention import GroupQueryAttention
from explorer.ops.state.variables import ReadState, WriteState
from explorer.solver.axes.mapping import Axis
from explorer.solver.inference import Inference

_MOST_LAYOUTS = 16  # of a concatenation, for which they multiply
_PAST_KEY: Mapping[object, int] = {Attention: 4, MultiHeadAttention: 6, GroupQueryAttention: 3}
"""For each op that extends a cache, the position of the past keys among its operands. The past values come next."""


class _Given(enum.Enum):
    NEW = enum.auto()
    SOURCE = enum.auto()
    BATCH = enum.auto()


class _Stored(NamedTuple):
    """An axis of an input or a variable, which may turn out to be a cache."""

    key: str
    axis: int


_Layout = tuple[_Given | _Stored, ...]
_AXIS_OF_TOKENS = {
    Role.IDS: (-1, _Given.NEW),
    Role.SOURCE_IDS: (-1, _Given.SOURCE),
    Role.SOURCE_MASK: (-1, _Given.SOURCE),
    Role.SOURCE_STATES: (-2, _Given.SOURCE),
}


class TokenAxes:
    """The layouts of all axes of one model, whose inputs have these `roles`, for one text or for a batch."""

    def __init__(self, inference: Inference, roles: Mapping[str, Role], is_batch: bool) -> None:
        ids = input_with(Role.IDS, roles) or ""
        shape = inference.hinted.fact(ids).shape or ()
        self._alignment = Alignment(inference, shape[0] if len(shape) > 1 and not is_batch else None)
        has_lengths = any(node.op.identity is GroupQueryAttention for node in inference.network.nodes)
        self._counted_mask = (has_lengths and input_with(Role.MASK, roles)) or ""
        """The mask whose count says where GroupQueryAttention writes. With a zero in it, that is not at the end."""
        self._layouts: defaultdict[str, dict[int, set[_Layout]]] = defaultdict(dict)
        self._writes: defaultdict[str, list[str]] = defaultdict(list)
        """For each variable, the values that are stored in it."""
        for name in inference.network.required_inputs:
            if name not in roles:
                self._start_stored(name, name)
            elif roles[name] in _AXIS_OF_TOKENS:
                axis, run = _AXIS_OF_TOKENS[roles[name]]
                if (rank := len(self._alignment.shape(name))) >= -axis:
                    self._add((name, rank + axis), [(run,)])
        if is_batch and shape:
            self._add((ids, 0), [(_Given.BATCH,)])
        self._follow(inference.network.graph.nodes)

    def batch_axis(self, name: str) -> int | None:
        """The axis of a value that runs over the texts of a batch, if there is exactly one."""
        axes = [axis for axis, layouts in self._layouts.get(name, {}).items() if (_Given.BATCH,) in layouts]
        return axes[0] if len(axes) == 1 else None

    def ids(
        self, name: str, shape: Sequence[int], tokens: Tokens, inputs: Mapping[str, Any], feedback: Mapping[str, str]
    ) -> dict[int, tuple[int, ...]]:
        """The ids along each axis of a value that has this shape, in a call that sees these tokens."""
        if len(shape) != len(self._alignment.shape(name)):
            return {}
        past = tokens.past if np.all(inputs.get(self._counted_mask, 1)) else None

        def ids_of(run: _Given | _Stored) -> tuple[int, ...] | None:
            if isinstance(run, _Given):
                return {_Given.NEW: tokens.new, _Given.SOURCE: tokens.source}.get(run) or None
            if run.key in inputs and np.shape(inputs[run.key])[run.axis : run.axis + 1] == (0,):
                return ()
            return past if self._is_cache(run, feedback) else None

        found = {}
        for axis, layouts in self._layouts.get(name, {}).items():
            known = (runs for layout in layouts if None not in (runs := list(map(ids_of, layout))))
            joined = (tuple(itertools.chain.from_iterable(filter(None, runs))) for runs in known)
            fitting = {ids for ids in joined if ids and len(ids) == shape[axis]}
            if len(fitting) == 1:
                found[axis] = fitting.pop()
        return dict(sorted(found.items()))

    def _is_cache(self, stored: _Stored, feedback: Mapping[str, str]) -> bool:
        """Whether each call appends its new tokens on this axis. A branch for the first call may store them alone."""
        written = [output for output in feedback if feedback[output] == stored.key] + self._writes.get(stored.key, [])
        appended = (stored, _Given.NEW)
        layouts = (self._layouts.get(name, {}).get(stored.axis, set()) for name in written)
        return bool(written) and all(each - {(_Given.NEW,)} == {appended} for each in layouts)

    def _add(self, target: Axis, layouts: Iterable[_Layout]) -> None:
        self._layouts[target[0]].setdefault(target[1], set()).update(layouts)

    def _start_stored(self, name: str, key: str) -> None:
        for axis, size in enumerate(self._alignment.shape(name)):
            if size == 0 or not isinstance(size, int):  # a cache grows
                self._add((name, axis), [(_Stored(key, axis),)])

    def _follow(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            key = node.op.state_key
            if node.bodies:
                self._follow_bodies(node)
            elif key and isinstance(node.op, ReadState):
                self._start_stored(node.outputs[0], key)
            elif key and isinstance(node.op, WriteState):
                self._writes[key].append(node.inputs[-1])
            else:
                for name in dict.fromkeys(node.inputs):
                    for axis, layouts in self._layouts.get(name, {}).items():
                        for target in self._alignment.through(node, (name, axis)):
                            self._add(target, layouts)
                if node.op.identity is Concat:
                    self._join(node)
                elif node.op.identity in _PAST_KEY:
                    self._extend_cache(node)

    def _join(self, node: Node) -> None:
        result, rank = node.outputs[0], len(self._alignment.shape(node.outputs[0]))
        parts = [node.inputs[at] for at in node.operation.moved(len(node.inputs))]
        if any(len(self._alignment.shape(name)) != rank for name in parts):
            return
        for axis in range(rank):
            layouts = [self._layouts.get(name, {}).get(axis, set()) for name in parts]
            if all(layouts) and not any(self._alignment.is_copy((name, axis), (result, axis)) for name in parts):
                self._add_joined((result, axis), layouts)

    def _extend_cache(self, node: Node) -> None:
        """Fused attention appends its keys and values to their caches. Tokens lie on the last axis but one."""
        operands, first = defaultdict(str, enumerate(node.inputs)), _PAST_KEY[node.op.identity]
        for at, present in enumerate(node.outputs[1:3]):
            new = operands[1 + at] or operands[0]  # the query may hold all three
            parts = [(name, len(self._alignment.shape(name)) - 2) for name in (operands[first + at], new) if name]
            if present and all(layouts := [self._layouts.get(name, {}).get(axis, set()) for name, axis in parts]):
                self._add_joined((present, 2), layouts)

    def _add_joined(self, target: Axis, parts: Sequence[set[_Layout]]) -> None:
        choices = list(itertools.islice(itertools.product(*parts), _MOST_LAYOUTS + 1))
        if len(choices) <= _MOST_LAYOUTS:
            self._add(target, (tuple(itertools.chain(*choice)) for choice in choices))

    def _follow_bodies(self, node: Node) -> None:
        """A result has a layout only if every branch gives it one. What a loop carries or gathers has none."""
        sources: defaultdict[str, list[str]] = defaultdict(list)
        for edge in edges(node):
            if edge.kind is EdgeKind.ARGUMENT:
                self._layouts[edge.target] = self._layouts[edge.source]
            elif edge.kind is EdgeKind.RESULT and not isinstance(node.op, Loop):
                sources[edge.target].append(edge.source)
        for body in node.bodies:
            self._follow(body.nodes)
        for result, names in sources.items():
            for axis in range(len(self._alignment.shape(result))):
                if all(layouts := [self._layouts[name].get(axis, set()) for name in names]):
                    self._add((result, axis), itertools.chain(*layouts))
