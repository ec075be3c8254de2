"""The solve that finds the sizes which an export baked into constants.

The solve leaves the variable input sizes as symbols. Where a node would fix one of them, it looks for the constant
whose change lets that node accept any size. It keeps that change and goes on, so one site does not hide the next.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from explorer.dims import AtMost, Condition, Constraint, Dim, Size, bounds
from explorer.graph import Network, Node
from explorer.solver.blame import provenance
from explorer.solver.blame.fitting import fittings
from explorer.solver.blame.pins import fixed_and_varying, grows, is_pin, pins_among
from explorer.solver.blame.reshapes import variable_elements
from explorer.solver.blame.sites import BakedSize
from explorer.solver.checking import solve_for
from explorer.solver.engine.scope import Reason, Scope, Violation
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.symbols import Role
from explorer.solver.engine.terms import Element, Source
from explorer.solver.engine.what_if import Place, SolveNode, WhatIf
from explorer.solver.facts import Fact

_TO_THE_END = 2**31 - 1  # exporters write this or more as the end of an open slice
_MAX_TRIALS = 12  # for one change at one node
_MAX_CHANGES = 8  # for one node
_SIZE_ATTRIBUTES = ("split", "ends", "shape")


class _Proposal(NamedTuple):
    """A change to try. `source` is the number that it replaces."""

    place: Place
    source: Source
    size: Size


@dataclass(kw_only=True)
class Search(WhatIf):
    network: Network
    inputs: Mapping[str, Fact]
    traced: dict[str, int]
    """The sizes at which the model was exported, as far as they are known."""
    checks_every_reshape: bool = False
    """Also checks a Reshape that accepts any size, because its -1 takes up the difference. That needs `traced`."""
    sites: dict[Place, BakedSize] = field(default_factory=dict)
    solution: Solution = field(init=False)
    """The solve with all the changes."""
    is_searching: bool = True
    """False while nodes are solved again."""
    refusing: Scope | None = None
    """The scope of the node that is being solved, if that node is not to fix any input size."""

    def run(self) -> Search:
        sizes = (size for fact in self.inputs.values() for size in fact.shape or () if isinstance(size, Dim))
        not_empty = [Constraint(AtMost(1, size), Reason(None, "no input is empty")) for size in sizes]
        self.solution = Solution(self.network, self.inputs, constraints=not_empty, what_if=self)
        widen = self.solution.symbols.widen
        self.sites = {place: replace(site, follows=widen(site.follows)) for place, site in self.sites.items()}
        return self

    def refuses(self, condition: Condition) -> bool:
        if self.refusing is None:
            return False
        store, symbols = self.refusing.store, self.refusing.shared.symbols
        return all(map(symbols.is_input, condition.symbols)) and not store.decide(condition) and is_pin(condition)

    def solve(self, scope: Scope, node: Node, solve_node: SolveNode) -> None:
        if not node.computes:
            return solve_node(scope, node)
        if not self.is_searching:
            self.refusing = scope
            solve_node(scope, node)
            self.refusing = None
            return None
        pins = pins_among(self._attempt(scope, [node], solve_node, keep=True), node)
        for _ in range(_MAX_CHANGES):
            changed = self._fit(scope, node, pins, solve_node) or self._change_constants(scope, node, pins, solve_node)
            if changed is None:
                break
            pins = pins_among(self._attempt(scope, self._chain(changed, node), solve_node, keep=True), node)
        if pins:  # no constant is to blame, so the requirement stands
            self._blame_attribute(node, pins[0])
            _redefine(scope, node)
            solve_node(scope, node)
        return None

    def _fit(self, scope: Scope, node: Node, pins: Sequence[Violation], solve_node: SolveNode) -> Node | None:
        """Gives a fixed result to earlier nodes that were meant to have one, if that helps. Returns the first."""
        candidates = (each for pin in pins for each in fittings(scope.shared, pin, self.traced))
        for fitting in itertools.islice(candidates, _MAX_TRIALS):
            left = self._pins_after(scope, node, fitting.changes, solve_node)
            if left is not None and (len(left) < len(pins) or _pinned(left) < _pinned(pins)):
                self.change(fitting.changes)
                self.traced |= fitting.traced
                for place, site in zip(fitting.changes, fitting.sites, strict=True):
                    self.sites[place] = replace(site, fails_at=node.name, is_certain=False)
                return next(iter(fitting.changes)).node
        return None

    def _change_constants(
        self, scope: Scope, node: Node, pins: Sequence[Violation], solve_node: SolveNode
    ) -> Node | None:
        """Lets the constants of one node follow the inputs, if that helps. Returns that node."""
        proposals = self._for_reshape(scope, node, bool(pins)) or self._for_pins(scope, node, pins, solve_node)
        for proposal in proposals:
            self._accept(proposal, node if pins else None)
        return proposals[0].place.node if proposals else None

    def _blame_attribute(self, node: Node, pin: Violation) -> None:
        """Older opsets keep a split's sizes and a slice's ends in attributes, which a solve cannot change."""
        fixed, varying = fixed_and_varying(pin)
        steps = (source.cell.step for source in provenance.upstream(each for side in pin.reason.sides for each in side))
        for holder in dict.fromkeys([node, *(step.node for step in steps if step and step.node)]):
            for name in _SIZE_ATTRIBUTES:
                numbers = holder.attributes.get(name)
                if fixed and isinstance(numbers, list) and fixed in (*numbers, sum(numbers)):
                    value = fixed if fixed in numbers else max(numbers)
                    self.sites[Place(holder, len(holder.inputs))] = BakedSize(
                        node=holder.name,
                        attribute=name,
                        element=numbers.index(value),
                        value=value,
                        follows=varying + value - fixed,
                        fails_at=node.name,
                    )
                    return

    def _attempt(self, scope: Scope, nodes: Sequence[Node], solve_node: SolveNode, *, keep: bool) -> list[Violation]:
        """Solves the nodes again with the changes so far, and takes out the violations. Their facts stay if `keep`."""
        inner = scope if keep else Scope(scope.shared, scope)
        earlier, self.is_searching = len(inner.violations), False
        for node in nodes:
            _redefine(inner, node)
            self.solve(inner, node, solve_node)
        self.is_searching = True
        scope.shared.variables.update({name: scope.variable(name) for node in nodes for name in node.outputs if name})
        found, inner.violations[earlier:] = inner.violations[earlier:], []
        return found

    def _chain(self, changed: Node, failing: Node) -> list[Node]:
        """The nodes up to `failing` that a change affects. It is empty if the change is outside that node's graph."""
        holders = (changed, *self.network.enclosing(changed))
        start = next((holder for holder in holders if holder.owner == failing.owner), None)
        if start is None:
            return []
        chain, affected = [start], set(start.outputs)
        for node in self.network.nodes[start.index + 1 : failing.index + 1]:
            if node.owner == failing.owner and node.gate is None and not affected.isdisjoint(node.reads):
                chain.append(node)
                affected.update(node.outputs)
        return chain if chain[-1] is failing else []

    def _for_reshape(self, scope: Scope, node: Node, is_pinning: bool) -> list[_Proposal]:
        """The changes that make a Reshape's target follow its input. Several numbers may have to change together."""
        if not _is_reshape(node):
            return []
        data, target = map(scope.variable, node.inputs)
        shape, sizes = data.fact().shape, target.value.peek()
        if node in self.changes or shape is None or sizes is None or not (is_pinning or self.checks_every_reshape):
            return []
        if not all(map(scope.shared.symbols.is_input, data.fact().symbols)):
            return []
        if not is_pinning and not data.fact().symbols <= self.traced.keys():
            return []
        found = variable_elements(shape, sizes.ravel().tolist(), self.traced)  # type: ignore[arg-type]
        proposals = [_Proposal(Place(node, 1, at), Element(target.value, at), size) for at, size in found.items()]
        return [each for each in proposals if provenance.stored_sources(self.network, [each.source])]

    def _for_pins(self, scope: Scope, node: Node, pins: Sequence[Violation], solve_node: SolveNode) -> list[_Proposal]:
        """One change after which the node fixes fewer input sizes: to an element if one will do, or else to an axis."""
        elements = (each for pin in pins for each in self._element_proposals(scope, node, pin))
        axes = (each for pin in pins for each in self._axis_proposals(node, pin))
        for proposal in itertools.chain(itertools.islice(elements, _MAX_TRIALS), axes):
            left = self._pins_after(scope, node, {proposal.place: proposal.size}, solve_node)
            if left is not None and len(left) < len(pins):
                return [proposal]
        return []

    def _pins_after(
        self, scope: Scope, node: Node, changes: Mapping[Place, Size], solve_node: SolveNode
    ) -> list[Violation] | None:
        """The pins that `node` would have after changes, in running order. None if they break something else."""
        changed, symbols = next(iter(changes)).node, scope.shared.symbols
        chain, before, mark = self._chain(changed, node), dict(self.changes), symbols.mark()
        self.change(changes)
        violations = self._attempt(scope, chain, solve_node, keep=False)
        # A rule that cannot use the new number says nothing of its result, and that proves nothing.
        loses_a_size = any(
            origin.role is Role.LOST and origin.node is changed is not node
            for origin in itertools.islice(symbols.origins.values(), mark, None)
        )
        self.changes = before
        symbols.forget_since(mark)
        return violations if chain and not loses_a_size and violations == pins_among(violations, node) else None

    def _element_proposals(self, scope: Scope, node: Node, pin: Violation) -> Iterator[_Proposal]:
        """A number behind the fixed side may grow with the other side. One in a target shape may copy its input's."""
        fixed, varying = fixed_and_varying(pin)
        for side in sorted(pin.reason.sides, key=grows):
            numbers = dict(provenance.size_operands(node, side))
            for place, source in sorted(numbers.items(), key=lambda item: item[1].peek() != fixed):
                number, origins = _size(source), provenance.stored_sources(self.network, [source])
                if not 0 < bounds(number)[1] < _TO_THE_END or not any(isinstance(each, Element) for each in origins):
                    continue
                if fixed is not None and not grows(side) and (number == fixed or not _is_reshape(place.node)):
                    yield _Proposal(place, source, varying + number - fixed)
                for dim in scope.shared.variables[place.node.inputs[0]].dims if _is_reshape(place.node) else ():
                    if dim.axis == place.element and grows([dim]):
                        yield _Proposal(place, source, _size(dim))

    def _axis_proposals(self, node: Node, pin: Violation) -> Iterator[_Proposal]:
        fixed, varying = fixed_and_varying(pin)
        for place, source in provenance.operand_axes(node, (source for side in pin.reason.sides for source in side)):
            if bounds(_size(source))[1] == fixed and provenance.stored_sources(self.network, [source]):
                yield _Proposal(place, source, varying)

    def _accept(self, proposal: _Proposal, failing: Node | None) -> None:
        place, source, size = proposal
        self.change({place: size})
        value, is_limit = int(bounds(_size(source))[1]), isinstance(_size(source), Dim)
        stored = provenance.stored_sources(self.network, [source])
        origin = next((each for each in stored if str(each.peek()) == str(value)), stored[0])
        self.sites[place] = BakedSize(
            node=place.node.name,
            operand=place.operand,
            element=place.element,
            axis=place.axis,
            constant=origin.cell.owner.name,
            value=value,
            follows=size,
            fails_at=failing.name if failing else None,
            is_limit=is_limit,
        )
        if not is_limit and (solved := solve_for(size, value)):
            self.traced.setdefault(*solved)


def _pinned(pins: Sequence[Violation]) -> set[str]:
    return {name for pin in pins if pin.condition for name in pin.condition.symbols}


def _size(source: Source) -> Size:
    return source.peek() or 0


def _redefine(scope: Scope, node: Node) -> None:
    for name in filter(None, node.outputs):
        scope.define(name, node)


def _is_reshape(node: Node) -> bool:
    return node.op.keeps_order and node.op.lost_axis == "regrouped" and len(node.inputs) == 2
