"""A file declares one shape for each output, even if the branches that make the output give different shapes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from explorer.dims import Equal, symbols_of
from explorer.graph import Branch, Case, Network
from explorer.graph.traversal import copy_chain
from explorer.solver.engine.solution import Solution
from explorer.solver.facts import Fact


def declared_for_other_branches(solution: Solution, declared: Mapping[str, Fact]) -> list[str]:
    """The outputs whose declared shape is that of a branch which only the user's statements rule out."""
    if not (solution.stated or solution.assumptions):
        return []
    network = solution.network
    fitting = {
        name: [
            result
            for result in _branch_results(network, name)
            if _is_dead(solution, result) and _has_shape(solution, result, declared[name])
        ]
        for name in network.graph.outputs
        if name in declared and not _has_shape(solution, name, declared[name])
    }
    if not any(fitting.values()):
        return []
    general = Solution(network)
    return [name for name, results in fitting.items() if not all(_is_dead(general, each) for each in results)]


def _branch_results(network: Network, name: str) -> Iterator[str]:
    """The results of bodies that a value may be a copy of, in nested branches too."""
    original = copy_chain(network, name)[-1]
    node = network.producer(original)
    if node is not None and isinstance(node.op, Branch | Case):
        position = node.outputs.index(original)
        for result in (result for body in node.bodies for result in body.outputs[position : position + 1]):
            yield result
            yield from _branch_results(network, result)


def _is_dead(solution: Solution, name: str) -> bool:
    variable = solution.shared.variables.get(name)
    return variable is not None and variable.scope.dead


def _has_shape(solution: Solution, name: str, declared: Fact) -> bool:
    """Whether a value surely has the declared shape. A size that the inputs do not bind is only a name."""
    shape = solution.fact(name).shape
    if shape is None or declared.shape is None or len(shape) != len(declared.shape):
        return False
    return all(
        size is not None and solution.scope.store.decide(Equal(size, claim))
        for size, claim in zip(shape, declared.shape, strict=True)
        if claim is not None and symbols_of(claim) <= solution.input_symbols.keys()
    )
