"""Ranks the nodes that may have caused a conflict. Those whose change is shown to remove it come first."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from explorer.dims import Size, evaluate, symbols_of
from explorer.graph import Category, Network, Node
from explorer.graph.traversal import ancestors
from explorer.solver.blame import provenance
from explorer.solver.blame.baked import Findings, find_baked_sizes, variable_axes
from explorer.solver.blame.fitting import fitting_nodes
from explorer.solver.blame.priors import CHOOSES_SHAPES, rank_by_kind
from explorer.solver.blame.provenance import InputAxis
from explorer.solver.blame.sites import BakedSize
from explorer.solver.checking import solve_for
from explorer.solver.engine.scope import Shared, Violation
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.terms import How, Source
from explorer.solver.engine.what_if import Place, WhatIf

_MAX_TRIALS = 4  # for one conflict; each costs a solve
_MAX_SOLVES = 16  # for all conflicts together
_LARGE = 2**20

_Trial = tuple[Node, Mapping[Place, Size]]
"""A node, and the changes to operands that have the effect of another setting of that node."""


class Ranking(NamedTuple):
    suspects: tuple[str, ...]
    baked_sizes: tuple[BakedSize, ...]


class Evidence:
    """Tests changes to a model. The conflicts of one solve share it, and so share the solves that it makes."""

    def __init__(self) -> None:
        self._findings: dict[frozenset[InputAxis], Findings] = {}
        self._solves_left = _MAX_SOLVES

    def rank(self, violation: Violation) -> Ranking:
        """First a node that has the wrong axis or window, then baked sizes and paddings, then the others by kind."""
        network = violation.scope.shared.network
        sources = [source for side in violation.reason.sides for source in side]
        by_kind = rank_by_kind(violation.node, violation.reason.sides)
        sites = self._baked_sizes(violation, sources)
        is_fitted = any(not site.is_certain for site in sites)
        wrongly_set = [] if is_fitted else self._wrong_setting(violation, sources)
        sites = [] if wrongly_set else sites
        baked = (node for site in sites for node in _nodes_of(network, site))
        nodes = [*wrongly_set, *baked, *fitting_nodes(violation.scope.shared, sources), *by_kind]
        return Ranking(tuple(node.name for node in dict.fromkeys(nodes)), tuple(sites))

    def _baked_sizes(self, violation: Violation, sources: list[Source]) -> list[BakedSize]:
        """The baked sizes behind a violation that are wrong for these inputs. Those that fail here come first."""
        shared, failing = violation.scope.shared, violation.node
        if failing is None or violation.condition is None:
            return []
        behind, axes = provenance.input_axes(shared.network, sources), variable_axes(shared)
        if axes.isdisjoint(behind):  # the file may have been edited to declare another size than it was traced at
            axes |= behind
        if not axes:
            return []
        if (key := frozenset(axes)) not in self._findings:
            if not self._may_solve():
                return []
            self._findings[key] = find_baked_sizes(shared, axes)
        findings = self._findings[key]
        sizes = _bind(findings, shared)
        steps = (source.cell.step for source in provenance.upstream(sources))
        involved = {failing.name, *(step.node.name for step in steps if step and step.node)}
        sites = [site for site in findings.sites if site.node in involved and _is_wrong(site, sizes)]
        sites = [site for site in sites if site.is_certain or site.fails_at]
        return sorted(sites, key=lambda site: (site.fails_at != failing.name, site.node != failing.name))

    def _wrong_setting(self, violation: Violation, sources: list[Source]) -> list[Node]:
        """The nearest node for which another axis or window removes the conflict, and adds no other."""
        shared = violation.scope.shared
        trials = itertools.chain(_other_axes(violation, sources), _global_pools(shared, sources))
        for node, changes in itertools.islice(trials, _MAX_TRIALS):
            if self._may_solve() and violation.node not in (after := _failing_with(shared, changes)):
                before = _failing_with(shared, {})
                if violation.node in before and after < before:
                    return [node]
        return []

    def _may_solve(self) -> bool:
        self._solves_left -= 1
        return self._solves_left >= 0


def _other_axes(violation: Violation, sources: list[Source]) -> Iterator[_Trial]:
    """For each node that chose one of the two sizes among its operand's axes: the swaps that give it the other size."""
    if (condition := violation.condition) is None:
        return
    compared = {condition.left: condition.right, condition.right: condition.left}
    steps = (source.cell.step for source in provenance.upstream(sources) if source.cell.axis is not None)
    for step in (step for step in steps if step and step.sources):
        node = step.node
        if node is None or node.op.category not in CHOOSES_SHAPES or node.op.elementwise or step.how is not How.COPIED:
            continue
        chosen = step.sources[0].cell
        if chosen.axis is not None and chosen.owner.name in node.inputs and (size := chosen.peek()) in compared:
            operand, wanted = node.inputs.index(chosen.owner.name), compared[size]
            for other in (dim for dim in chosen.owner.dims if dim.peek() == wanted):
                swap = {Place(node, operand, axis=chosen.axis): wanted, Place(node, operand, axis=other.axis): size}
                yield node, swap


def _global_pools(shared: Shared, sources: list[Source]) -> Iterator[_Trial]:
    """For the nearest pooling: the change that makes it global, as it was if its window is the traced image's size.

    A pooling that only halves is left alone. Making it global may remove a conflict just because a 1 broadcasts.
    """
    makers = (source.cell.owner.maker for source in provenance.upstream(sources))
    if pool := next((node for node in makers if node and node.op.category is Category.POOL), None):
        name = pool.outputs[0]
        before, after = (shared.variables[each].dims for each in (pool.inputs[0], name))
        pairs = ((new.axis, _large(old.peek()), _large(new.peek())) for old, new in zip(before, after, strict=False))
        pooled = [axis for axis, old, new in pairs if new > 1 and old >= 3 * new]
        readers = shared.network.consumers[name] if pooled else []
        if changes := {Place(node, node.inputs.index(name), axis=axis): 1 for node in readers for axis in pooled}:
            yield pool, changes


def _large(size: Size | None) -> int:
    """The size, with a large number for each symbol."""
    return evaluate(size or 0, dict.fromkeys(symbols_of(size), _LARGE)) or 0


def _failing_with(shared: Shared, changes: Mapping[Place, Size]) -> set[Node | None]:
    """The nodes with a conflict or a requirement, if the model is solved for the same inputs with these changes."""
    inputs = {name: shared.variables[name].fact() for name in shared.network.required_inputs}
    what_if = WhatIf()
    what_if.change(changes)
    scope = Solution(shared.network, inputs, what_if=what_if).scope
    return {each.node for each in scope.violations} | {each.reason.node for each in scope.store.constraints}


def _bind(findings: Findings, shared: Shared) -> dict[str, int]:
    """The number that each symbol of the findings has in this solve."""
    pairs = (
        (size, dim.peek())
        for name, fact in findings.inputs.items()
        for size, dim in zip(fact.shape or (), shared.variables[name].dims, strict=True)
    )
    return dict(found for size, given in pairs if size and isinstance(given, int) and (found := solve_for(size, given)))


def _is_wrong(site: BakedSize, sizes: dict[str, int]) -> bool:
    needed = evaluate(site.follows, sizes)
    return needed is None or (needed > site.value if site.is_limit else needed != site.value)


def _nodes_of(network: Network, site: BakedSize) -> list[Node]:
    """The nodes to look at for a baked size.

    For a target shape or a layer's weight, the node that reads it comes first. For a mask or a table, the constant
    does, and then the node where it first meets the inputs.
    """
    reader, holder = network.node(site.node), network.producer(site.constant) if site.constant else None
    if site.axis is None or site.operand is None or site.constant is None:
        return list(filter(None, [reader, holder]))
    behind = ancestors(network, [reader.inputs[site.operand]])
    is_mixed_with_data = not behind.isdisjoint(network.required_inputs)
    users = [
        node for node in network.consumers[site.constant] if is_mixed_with_data and behind.intersection(node.outputs)
    ]
    nodes = [reader, holder] if reader.op.category is Category.LAYER and not users else [holder, *users, reader]
    return list(filter(None, nodes))
