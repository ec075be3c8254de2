"""Declared outputs that are right for only some input sizes.

A run with other sizes succeeds and gives another shape, so these conditions never become part of the facts.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from explorer.dims import Equal, Size, bounds, symbols_of
from explorer.graph import Container, Node
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.terms import Aspect, Cell
from explorer.solver.explain.chains import links
from explorer.solver.explain.requirements import Requirement
from explorer.solver.facts import Fact


class Mismatch(NamedTuple):
    """An axis of an output whose declared size and inferred size may differ."""

    condition: Equal
    node: Node
    reason: str
    is_baked: bool
    """The graph fixes a size that the file declares as variable. Otherwise the file may only reuse a name loosely."""


def mismatches(solution: Solution, declared: Mapping[str, Fact]) -> list[Mismatch]:
    """The mismatches of all outputs, with the baked sizes first."""
    outputs = [name for name in dict.fromkeys(solution.network.graph.outputs) if name in declared]
    found = [mismatch for name in outputs for mismatch in _mismatches_of(solution, name, declared[name])]
    return sorted(found, key=lambda mismatch: not mismatch.is_baked)


def declared_requirements(solution: Solution, found: list[Mismatch]) -> list[Requirement]:
    """The mismatches as conditions in their simplest form, without those that follow from the others."""
    store, requirements = solution.scope.store.branch(), []
    for mismatch in found:
        if store.decide(mismatch.condition):
            continue
        store.try_learn(mismatch.condition, mismatch)
        learned = [constraint.condition for constraint in store.constraints if constraint.reason is mismatch]
        condition = (learned[0] if len(learned) == 1 else mismatch.condition).map(solution.symbols.widen)
        requirements.append(Requirement(condition, mismatch.node.name, mismatch.reason, declared=True))
    return requirements


def _mismatches_of(solution: Solution, name: str, declared: Fact) -> Iterator[Mismatch]:
    variable, fact, symbols = solution.shared.variables.get(name), solution.fact(name), solution.symbols
    if variable is None or variable.maker is None or fact.container is not Container.TENSOR:
        return
    if fact.shape is None or declared.shape is None or len(fact.shape) != len(declared.shape):
        return
    for cell, size, claim in zip(variable.dims, fact.shape, declared.shape, strict=True):
        if size is None or claim is None or not symbols_of(size, claim) <= solution.input_symbols.keys():
            continue
        if solution.scope.store.decide(Equal(size, claim)) is None:
            reason = f"the file declares '{name}' as {declared}, but the graph makes it {fact}"
            is_baked = not isinstance(claim, int) and _is_baked(cell, symbols.widen(size))
            yield Mismatch(Equal(size, claim), variable.maker, reason, is_baked)


def _is_baked(dim: Cell[Size], size: Size) -> bool:
    """Whether the export fixed a size: a bounded batch, or a number in a constant such as a Reshape's target.

    Exporters often label a class count, a pooled axis or a downsampled one with an input's name. Those are not baked.
    """
    if dim.axis == 0:
        return bounds(size)[1] < math.inf
    return isinstance(size, int) and next(links(dim)).end.cell.aspect is Aspect.VALUE
