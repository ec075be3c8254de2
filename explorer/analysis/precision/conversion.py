"""Plans a mixed-precision model: the dtype of each value, and the casts that follow from it.

A node that is not kept takes and gives narrow floats wherever its signature allows. The model's inputs and outputs keep
their dtypes. A call has no dtypes of its own, so its function gets those of the arguments.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

import ml_dtypes
import numpy as np

from explorer.analysis.differences import largest_finite
from explorer.analysis.precision.rounding import reads_only_shape
from explorer.graph import Call, Category, Container, Graph, Network, Node, Origin, ValueType, Weight
from explorer.graph.dtypes import FLOAT32, FLOAT64, DType
from explorer.graph.edges import edges
from explorer.graph.rewriting import Retyping, Rewrite
from explorer.graph.signature import Operand
from explorer.ops.array.creation import Constant

_STATE_THEIR_DTYPE = ("Cast", "ConstantOfShape")
"""The ops whose result has whichever dtype an attribute states."""
_ALWAYS_WIDE = ("BitCast", "SequenceMap")
_ML_DOMAIN = "ai.onnx.ml"  # its ops hold their weights in attributes
_FEW_NUMBERS = 8


class Planner:
    """Plans conversions of one network to `dtype`. `type_of` gives the types of its values."""

    def __init__(self, network: Network, type_of: Callable[[str], ValueType], dtype: DType) -> None:
        self._network, self._dtype = network, dtype
        self._type_of = functools.cache(type_of)
        calls = [node for node in network.nodes if isinstance(node.op, Call) and node.name not in network.defects]
        self._aliases = {edge.target: edge.source for call in calls for edge in edges(call) if edge.passes_value}
        self._nodes = [node for node in network.nodes if not isinstance(node.op, Call)]
        self._convertible = set(filter(self._has_narrow_form, self._nodes)) - self._size_arithmetic()

    def plan(self, kept: Collection[Node]) -> Rewrite:
        """The changes that convert every node but those in `kept`, and those that have no narrow form."""
        narrow = {node for node in self._convertible if node not in kept}
        uses = [use for use in self._uses(narrow) if self._is_wide(use[2])]
        wishes: dict[str, set[bool]] = defaultdict(set)
        for _, _, name, wants_narrow in uses:
            wishes[self._source(name)].add(wants_narrow)

        # A value that can be made in either dtype stays wide if any reader wants that, so no reader gets it rounded.
        made = {name for node in narrow for name in self._narrow_results(node)}
        made |= {name for name, wanted in wishes.items() if wanted == {True} and self._is_adaptable(name, narrow)}
        dtypes = {name: self._dtype for name in self._network.values if self._source(name) in made}

        operands: dict[Node, dict[int, DType]] = defaultdict(dict)
        results: dict[Graph, dict[int, DType]] = defaultdict(dict)
        for reader, at, name, wants_narrow in uses:
            if wants_narrow != (name in dtypes):
                casts = operands[reader] if isinstance(reader, Node) else results[reader]
                casts[at] = self._dtype if wants_narrow else np.dtype(self._type_of(name).dtype)
        stored = {name: _narrowed(weight, self._dtype) for name in made if (weight := self._stored(name))}
        return Rewrite(self._type_of, replaced=stored, retyping=Retyping(dtypes, dict(operands), dict(results)))

    def _uses(self, narrow: Collection[Node]) -> Iterator[tuple[Node | Graph, int, str, bool]]:
        """For each operand, and each output of a graph: its reader, position and name, and if it must be narrow."""
        main = self._network.graph
        yield from ((main, at, name, False) for at, name in enumerate(main.outputs))
        for node in self._nodes:
            is_narrow = node in narrow
            if reads_only_shape(node) or (is_narrow and node.op_type == "Cast"):  # these take any dtype
                continue
            for at, name in enumerate(node.inputs):
                yield node, at, name, is_narrow and self._allows(node.signature.inputs[at])
            yield from ((body, at, name, is_narrow) for body in node.bodies for at, name in enumerate(body.outputs))

    def _narrow_results(self, node: Node) -> list[str]:
        """The values that a converted node makes narrow, whatever their readers want."""
        if node.op_type in _STATE_THEIR_DTYPE or isinstance(node.op, Constant):
            return []
        return list(filter(self._is_wide, (*node.outputs, *(name for body in node.bodies for name in body.inputs))))

    def _is_adaptable(self, name: str, narrow: Collection[Node]) -> bool:
        """Whether a value can be stored or made in the dtype that its readers want."""
        if (maker := self._network.producer(name)) is None:
            return self._network.values[name].origin is Origin.WEIGHT
        return maker in narrow

    def _has_narrow_form(self, node: Node) -> bool:
        """Whether the node can be written with narrow floats. If in doubt, as for a custom op, it cannot."""
        signature = node.signature
        if node.op.category is Category.QUANTISATION or node.op_type in _ALWAYS_WIDE or node.domain == _ML_DOMAIN:
            return False
        if len(signature.inputs) < len(node.inputs) or len(signature.outputs) < len(node.outputs):
            return False
        if not all(map(self._fits, filter(self._is_wide, node.inputs))):
            return False
        ports = [name for body in node.bodies for name in (*body.inputs, *body.outputs)]
        types = [self._type_of(name) for name in (*node.inputs, *node.outputs, *ports) if name]
        if any(each.dtype is None or each.optional for each in types):
            return False
        if not node.bodies and any(each.container is not Container.TENSOR for each in types):
            return False
        results = [formal for formal, name in zip(signature.outputs, node.outputs, strict=False) if self._is_wide(name)]
        if node.bodies or node.op_type in _STATE_THEIR_DTYPE or isinstance(node.op, Constant):
            return all(map(self._allows, results)) and self._fill_fits(node)
        # Any other result must take its dtype from an operand.
        groups = {formal.group for formal, name in zip(signature.inputs, node.inputs, strict=False) if name}
        return all(self._allows(formal) and formal.group in groups - {None} for formal in results)

    def _size_arithmetic(self) -> set[Node]:
        """The nodes that compute only from sizes and a few stored numbers.

        They cost next to nothing. Narrow floats would round the sizes of larger inputs than those that were tried.
        """
        found: set[Node] = set()

        def is_setting(name: str) -> bool:
            weight = self._stored(source := self._source(name))
            return math.prod(weight.shape) <= _FEW_NUMBERS if weight else self._network.producer(source) in found

        for node in self._nodes:
            is_arithmetic = node.is_pure and node.inputs and node.op_type != "ConstantOfShape"
            if reads_only_shape(node) or (is_arithmetic and all(map(is_setting, filter(None, node.inputs)))):
                found.add(node)
        return found

    def _allows(self, formal: Operand) -> bool:
        return formal.allowed is not None and self._dtype in formal.allowed

    def _fits(self, name: str) -> bool:
        """False for a stored value that would overflow. A run reports those, but not in a branch that it skips."""
        weight = self._stored(self._source(name))
        return weight is None or self._is_in_range(weight.array)

    def _fill_fits(self, node: Node) -> bool:
        fill = node.attributes.get("value") if node.op_type == "ConstantOfShape" else None
        return not isinstance(fill, np.ndarray) or not self._is_wide(node.outputs[0]) or self._is_in_range(fill)

    def _is_in_range(self, array: Any) -> bool:
        largest = max(float(array.max(initial=0)), -float(array.min(initial=0)))
        limit = float(ml_dtypes.finfo(self._dtype).max)
        return (largest if math.isfinite(largest) else largest_finite(array)) <= limit

    def _is_wide(self, name: str) -> bool:
        if not name or (found := self._type_of(name)).dtype is None:
            return False
        return found.dtype in (FLOAT32, FLOAT64) and found.container is Container.TENSOR and not found.optional

    def _source(self, name: str) -> str:
        """The value that a function's input or a call's result stands for. Any other value is its own source."""
        while name in self._aliases:
            name = self._aliases[name]
        return name

    def _stored(self, name: str) -> Weight | None:
        if (maker := self._network.producer(name)) is None:
            return self._network.values[name].weight
        return maker.op.weight if isinstance(maker.op, Constant) else None


def _narrowed(weight: Weight, dtype: DType) -> Weight:
    def read() -> Any:
        with np.errstate(all="ignore"):
            return weight.array.astype(dtype)

    return Weight(dtype, weight.shape, read)
