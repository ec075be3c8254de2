"""Finds the sizes that an export baked into constants, all in one solve.

The solve leaves the variable input sizes as symbols. Where a node would fix one of them, it looks for the constant
whose change lets that node accept any size. It keeps that change and goes on, so one site does not hide the next.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from explorer.dims import AtMost, Condition, Constraint, Dim, Size, bounds, identifier, symbol
from explorer.graph import Network, Node, SourceLocation
from explorer.solver.blame import provenance
from explorer.solver.blame.pins import fixed_and_varying, grows, is_pin, pins_among
from explorer.solver.blame.provenance import InputAxis
from explorer.solver.blame.reshapes import variable_elements
from explorer.solver.checking import solve_for
from explorer.solver.engine.scope import Reason, Scope, Shared, Violation
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.symbols import Role
from explorer.solver.engine.terms import Element, Source
from explorer.solver.engine.what_if import Place, SolveNode, WhatIf
from explorer.solver.facts import Fact

_TO_THE_END = 2**31 - 1  # exporters write this or more as the end of an open slice
_MAX_TRIALS = 12  # for one change at one node
_MAX_CHANGES = 8  # for one node


@dataclass(frozen=True)
class BakedSize:
    """A number in a constant that has to follow the size of an input, but cannot."""

    node: str
    """The node that reads the number, such as a Reshape, or the Add that applies a mask."""
    operand: int
    """The position of the operand among that node's inputs."""
    element: int | None
    """The flat index in the operand's value, if the number is an element, as in a target shape or a slice's bound."""
    axis: int | None
    """The operand's axis, if the number is the size of one, as in a mask, a table or an initial state."""
    constant: str
    """The weight or constant that the number comes from."""
    value: int
    follows: Size
    """The size that it should be, in the symbols of the inputs."""
    input_axis: InputAxis | None
    """The input and the axis whose size that is, if it is exactly one of those."""
    fails_at: str | None
    """The node that fails at other sizes. None if a run may go on with a wrong shape."""
    is_limit: bool = False
    """Smaller inputs work, as with a position table that is cut to the input's length."""
    location: SourceLocation | None = None
    """The module, file and line of `node`, if the model records them."""

    def __str__(self) -> str:
        verb = "limits" if self.is_limit else "fixes"
        part = "a size" if self.axis is None else f"axis {self.axis} of an operand"
        reader = f"'{self.node}'" + (f" ({self.location.with_module})" if self.location and self.location.file else "")
        return f"'{self.constant}' {verb} {part} of {reader} to {self.value}, where it should be {self.follows}"

    def __repr__(self) -> str:
        return f"<BakedSize: {self.value} for {self.follows} at {self.node!r}>"


class Findings(NamedTuple):
    sites: list[BakedSize]
    """In running order."""
    inputs: Mapping[str, Fact]
    """The inputs' facts, with the symbols that the sites follow."""


def variable_axes(shared: Shared) -> set[InputAxis]:
    """The input axes that the file declares as variable, or for which the user states another size than the file."""
    return {
        (name, axis)
        for name, axis, declared, stated in _input_sizes(shared)
        if not isinstance(stated, int) or (declared is not None and declared != stated)
    }


def _input_sizes(shared: Shared) -> Iterator[tuple[str, int, Size | None, Size]]:
    """Each axis of each input, with its declared size and its size in this solve."""
    for name in shared.network.required_inputs:
        dims, declared = shared.variables[name].dims, shared.network.values[name].declared.shape
        for axis, dim in enumerate(dims):
            size = declared[axis] if declared is not None and len(declared) == len(dims) else None
            if dim.content is not None:
                yield name, axis, size, dim.content


def find_baked_sizes(shared: Shared, axes: Collection[InputAxis], traced: Mapping[str, int] | None = None) -> Findings:
    """The constants that keep these input axes from varying. `traced` has the sizes of the export, if known."""
    network, traced = shared.network, dict(traced or {})
    shapes: dict[str, list[Size]] = {}
    symbols: dict[tuple[int, Size], Size] = {}  # fixed axes that change alike share a symbol
    for name, axis, declared, size in _input_sizes(shared):
        if (name, axis) in axes and isinstance(declared, Dim):
            size = declared
        elif (name, axis) in axes:
            stated, size = size, size if isinstance(size, Dim) else symbol(identifier(f"{name}_dim{axis}"))
            if isinstance(declared, int) and declared != stated:
                size = symbols.setdefault((declared, stated), size)
                traced.update(filter(None, [solve_for(size, declared)]))
        shapes.setdefault(name, []).append(size)
    inputs = {name: Fact(shared.variables[name].dtype.content, tuple(shape)) for name, shape in shapes.items()}
    search = _Search(network=network, inputs=inputs, traced=traced).run()
    sites = search.sites
    if search.traced:
        thorough = _Search(network=network, inputs=inputs, traced=search.traced, checks_every_reshape=True).run()
        failing = {place: site.fails_at for place, site in sites.items()}
        sites = {at: replace(site, fails_at=site.fails_at or failing.get(at)) for at, site in thorough.sites.items()}
    return Findings(sorted(sites.values(), key=lambda site: network.node(site.node).index), inputs)


class _Proposal(NamedTuple):
    """A change to try. `source` is the number that it replaces."""

    place: Place
    source: Source
    size: Size


@dataclass(kw_only=True)
class _Search(WhatIf):
    network: Network
    inputs: Mapping[str, Fact]
    traced: dict[str, int]
    """The sizes at which the model was exported, as far as they are known."""
    checks_every_reshape: bool = False
    """Also checks a Reshape that accepts any size, because its -1 takes up the difference. That needs `traced`."""
    sites: dict[Place, BakedSize] = field(default_factory=dict)
    is_searching: bool = True
    """False while nodes are solved again."""
    refusing: Scope | None = None
    """The scope of the node that is being solved, if that node is not to fix any input size."""

    def run(self) -> _Search:
        sizes = (size for fact in self.inputs.values() for size in fact.shape or () if isinstance(size, Dim))
        not_empty = [Constraint(AtMost(1, size), Reason(None, "no input is empty")) for size in sizes]
        widen = Solution(self.network, self.inputs, constraints=not_empty, what_if=self).symbols.widen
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
            proposals = self._for_reshape(scope, node, bool(pins)) or self._for_pins(scope, node, pins, solve_node)
            if not proposals:
                break
            for proposal in proposals:
                self._accept(proposal, node if pins else None)
            chain = self._chain(proposals[0].place.node, node)
            pins = pins_among(self._attempt(scope, chain, solve_node, keep=True), node)
        if pins:  # no constant is to blame, so the requirement stands
            _redefine(scope, node)
            solve_node(scope, node)
        return None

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
        symbols = scope.shared.symbols
        for proposal in itertools.chain(itertools.islice(elements, _MAX_TRIALS), axes):
            chain, before = self._chain(proposal.place.node, node), dict(self.changes)
            self.change({proposal.place: proposal.size})
            mark = symbols.mark()
            violations = self._attempt(scope, chain, solve_node, keep=False)
            # A rule that cannot use the new number says nothing of its result, and that proves nothing.
            loses_a_size = any(
                origin.role is Role.LOST and origin.node is proposal.place.node is not node
                for origin in itertools.islice(symbols.origins.values(), mark, None)
            )
            self.changes = before
            symbols.forget_since(mark)
            if chain and not loses_a_size and len(violations) == len(pins_among(violations, node)) < len(pins):
                return [proposal]
        return []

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
            location=place.node.location,
            operand=place.operand,
            element=place.element,
            axis=place.axis,
            constant=origin.cell.owner.name,
            value=value,
            follows=size,
            input_axis=self._input_axis(size),
            fails_at=failing.name if failing else None,
            is_limit=is_limit,
        )
        if not is_limit and (solved := solve_for(size, value)):
            self.traced.setdefault(*solved)

    def _input_axis(self, size: Size) -> InputAxis | None:
        sizes = (((name, at), own) for name, fact in self.inputs.items() for at, own in enumerate(fact.shape or ()))
        return next((axis for axis, own in sizes if str(own) == str(size)), None)


def _size(source: Source) -> Size:
    return source.peek() or 0


def _redefine(scope: Scope, node: Node) -> None:
    for name in filter(None, node.outputs):
        scope.define(name, node)


def _is_reshape(node: Node) -> bool:
    return node.op.keeps_order and node.op.lost_axis == "regrouped" and len(node.inputs) == 2
