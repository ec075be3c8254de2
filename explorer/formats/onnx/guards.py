"""Writes guards as standard ONNX nodes.

ONNX has no assertion, so a guard gathers from a table of one element: at index 0 if its conditions hold, and out of
range if not. Each guarded value passes through a Gather whose index is that element. No optimiser can then remove the
guard, and whatever reads the value, also in an extracted part, waits for it.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from explorer.dims import AtMost, Condition, Dim, Equal, Size, symbol
from explorer.dims.algebra import terms_of
from explorer.dims.atoms import Atom, Kind
from explorer.graph import Network, Node, Value
from explorer.graph.builder import UniqueNames
from explorer.graph.rewriting import GUARD_PREFIX, Guard, Probe, Target

_FIRST_OPSET = 9  # in which integers can be compared and selected
_AXES_AS_INPUT = 13
_SAFE_INTEGER = 2**31  # a guard's own arithmetic on integer inputs up to this does not overflow
_KINDS = (Kind.SYMBOL, Kind.FLOOR_DIV, Kind.MIN, Kind.MAX, Kind.BROADCAST, Kind.POSITIVE)


def can_check(network: Network, guard: Guard) -> bool:
    sides = [side for condition in guard.conditions for side in (condition.left, condition.right)]
    are_comparisons = all(isinstance(condition, Equal | AtMost) for condition in guard.conditions)
    return opset_of(network) >= _FIRST_OPSET and are_comparisons and all(map(_is_computable, sides))


def opset_of(network: Network) -> int:
    imports = network.source.model.opset_import
    return max((entry.version for entry in imports if entry.domain in ("", "ai.onnx")), default=0)


def _is_computable(size: Size) -> bool:
    """Whether ONNX nodes can compute the size. A symbolic divisor cannot be used: 0 crashes some runtimes."""
    return all(abs(times) < 2**63 for times in terms_of(size).values()) and all(
        atom.kind in _KINDS
        and (atom.kind is not Kind.FLOOR_DIV or (isinstance(atom.args[1], int) and atom.args[1] > 0))
        and all(map(_is_computable, atom.args))
        for monomial in terms_of(size)
        for atom in monomial
    )


class GuardWriter:
    """Makes the nodes that check guards, and the copies that make a value wait for those checks.

    It also makes the nodes that compute a vector of sizes. `scope` starts the names of the nodes.
    """

    def __init__(self, network: Network, scope: str = "guard") -> None:
        self._opset = opset_of(network)
        named: tuple[Value | Node, ...] = (*network.values.values(), *network.nodes)
        self._names = UniqueNames({name: 1 for each in named for name in (each.name, each.file_name)})
        self._scope = scope
        self._nodes: list[onnx.NodeProto] = []
        self._known: dict[Any, str] = {}
        self._probes: Mapping[str, Probe] = {}
        self._checks: dict[Guard, list[onnx.NodeProto]] = {}

    def fresh(self, preferred: str) -> str:
        return self._names.claim(preferred)

    def passing(self, source: str, result: str, guards: Sequence[Guard]) -> list[onnx.NodeProto]:
        """Nodes that copy `source` to `result` once the guards have passed."""
        zeros = [self._check(guard) for guard in guards]
        self._nodes, self._known = [], {}
        index = functools.reduce(functools.partial(self._op, "Add"), zeros)
        table = self._unsqueezed(source)
        return [*self._nodes, helper.make_node("Gather", [table, index], [result], self.fresh(f"{result}>guarded"))]

    def vector(self, target: Target) -> list[onnx.NodeProto]:
        """Nodes of which the last gives the sizes as an int64 vector."""
        self._nodes, self._known, self._probes = [], {}, target.probes
        numbers = [size for size in target.sizes if isinstance(size, int)]
        if len(numbers) == len(target.sizes):
            self._constant(numbers)
        else:
            parts = [
                self._constant([size]) if isinstance(size, int) else self._unsqueezed(self._size(size))
                for size in target.sizes
            ]
            self._op("Concat", *parts, axis=0)
        return self._nodes

    def expansion(self, tensor: onnx.TensorProto, shape: Sequence[int]) -> list[onnx.NodeProto]:
        """Nodes of which the last gives the tensor, broadcast to the shape."""
        self._nodes, self._known = [], {}
        self._op("Expand", self._op("Constant", value=tensor), self._constant(list(shape)))
        return self._nodes

    def _unsqueezed(self, value: str) -> str:
        if self._opset < _AXES_AS_INPUT:
            return self._op("Unsqueeze", value, axes=[0])
        return self._op("Unsqueeze", value, self._constant([0]))

    def with_checks(self, nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
        """The main graph's nodes, with each guard that was used placed as early as the values that it reads allow."""
        places = {name: at + 1 for at, node in enumerate(nodes) for name in node.output}
        inserted: dict[int, list[onnx.NodeProto]] = {}
        for guard, check in self._checks.items():
            place = max((places.get(probe.value, 0) for probe in guard.probes.values()), default=0)
            inserted.setdefault(place, []).extend(check)
        return [node for at in range(len(nodes) + 1) for node in (*inserted.get(at, ()), *nodes[at : at + 1])]

    def _check(self, guard: Guard) -> str:
        """The name of an int64 scalar that is 0, and that cannot be computed if the guard's conditions are broken."""
        if guard not in self._checks:
            self._nodes, self._known, self._probes = [], {}, guard.probes
            broken = functools.reduce(functools.partial(self._op, "Or"), map(self._is_broken, _with_limits(guard)))
            inputs = [self._constant([0]), self._op("Cast", broken, to=TensorProto.INT64)]
            name = self.fresh(GUARD_PREFIX + guard.text.replace("//", "div").replace("/", "."))  # "/" nests scopes
            self._nodes.append(helper.make_node("Gather", inputs, [self.fresh("guard>passed")], name, guard.text))
            self._checks[guard] = self._nodes
        return self._checks[guard][-1].output[0]

    def _is_broken(self, condition: Condition) -> str:
        left, right = self._size(condition.left), self._size(condition.right)
        if isinstance(condition, AtMost):
            return self._op("Less", right, left)
        return self._op("Not", self._op("Equal", left, right))

    def _size(self, size: Size) -> str:
        terms = []
        for monomial, times in terms_of(size).items():
            factors = [*map(self._atom, monomial), *([self._constant(times)] if times != 1 or not monomial else ())]
            terms.append(functools.reduce(functools.partial(self._op, "Mul"), factors))
        return functools.reduce(functools.partial(self._op, "Add"), terms) if terms else self._constant(0)

    def _atom(self, atom: Atom) -> str:
        if atom.kind is Kind.SYMBOL:
            return self._probe(self._probes[atom.name])
        first, *others = map(self._size, atom.args)
        if atom.kind is Kind.POSITIVE:
            return self._op("Cast", self._op("Less", self._constant(0), first), to=TensorProto.INT64)
        for other in others:
            if atom.kind is Kind.FLOOR_DIV:  # Div rounds towards 0
                quotient = self._op("Div", first, other)
                is_too_high = self._op("Less", first, self._op("Mul", quotient, other))
                first = self._op("Sub", quotient, self._op("Cast", is_too_high, to=TensorProto.INT64))
            elif atom.kind is Kind.BROADCAST:
                first = self._op("Where", self._op("Equal", first, self._constant(1)), other, first)
            else:
                if_less, if_not = (first, other) if atom.kind is Kind.MIN else (other, first)
                first = self._op("Where", self._op("Less", first, other), if_less, if_not)
        return first

    def _probe(self, probe: Probe) -> str:
        if probe.kind == "rank":
            return self._op("Size", self._op("Shape", probe.value))
        if probe.kind == "size":
            return self._op("Gather", self._op("Shape", probe.value), self._constant(probe.position))
        elements = self._op("Reshape", self._op("Cast", probe.value, to=TensorProto.INT64), self._constant([-1]))
        return self._op("Gather", elements, self._constant(probe.position))

    def _constant(self, numbers: int | list[int]) -> str:
        return self._op("Constant", value=numpy_helper.from_array(np.array(numbers, np.int64)))

    def _op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        key = op_type, inputs, repr(attributes)
        if key not in self._known:
            self._known[key] = name = self.fresh(f"{self._scope}>{op_type}")
            label = self.fresh(f"{self._scope}/{op_type}")
            self._nodes.append(helper.make_node(op_type, inputs, [name], label, **attributes))
        return self._known[key]


def _with_limits(guard: Guard) -> Iterable[Condition]:
    """The guard's conditions, and limits on the integer inputs that it does arithmetic on."""
    yield from guard.conditions
    sides = (side for condition in guard.conditions for side in (condition.left, condition.right))
    computed = {
        name for side in sides if isinstance(side, Dim) and not str(side).isidentifier() for name in side.symbols
    }
    for name in sorted(computed):
        if guard.probes[name].kind == "element":
            yield from (AtMost(-_SAFE_INTEGER, symbol(name)), AtMost(symbol(name), _SAFE_INTEGER))
