"""onnxruntime with its graph optimisations as the other side, and the search for the one that changed the numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.onnxruntime_side import RuntimeSide
from explorer.analysis.compare.pairs import Basis, Pairs
from explorer.analysis.compare.pipeline import compare_sides
from explorer.analysis.compare.result import ComparisonResult
from explorer.analysis.compare.sides import IsAwaited, ModelSide
from explorer.analysis.diff.changes import Changes
from explorer.analysis.differences import Tolerance
from explorer.analysis.op_census import qualified_op_type
from explorer.analysis.optimisations.optimised_graph import LEVELS, OptimisedGraph
from explorer.graph import Node
from explorer.graph.traversal import ancestors
from explorer.phrases import listed

_MOST_NAMED = 4


class OptimisedRuntimeSide(RuntimeSide):
    """The values of the optimised graph, under the model's names. Those that a fusion has removed are absent."""

    def __init__(self, model: ModelSide, inputs: Mapping[str, Any], graph: OptimisedGraph) -> None:
        self.graph, self.title = graph, f"onnxruntime with {graph.level} optimisations"
        super().__init__(model, inputs)

    def _run_whole(self, inputs: Mapping[str, Any], meanwhile: Callable[[], None]) -> dict[str, Any]:
        return self.graph.run(inputs, meanwhile)

    def follow(self, node: Node, is_awaited: IsAwaited) -> None:
        """Bodies are not followed, since a node that runs alone is not optimised. Their results are compared."""


class OptimisationJudge:
    """Compares one model with onnxruntime at a level of optimisation. Each level's graph is made only once."""

    def __init__(self, level: str, tolerance: Tolerance) -> None:
        self._level, self._tolerance = level, tolerance
        self._graphs: dict[str, OptimisedGraph] = {}

    def compare(self, ours: ModelSide, inputs: Mapping[str, Any]) -> ComparisonResult:
        """After a divergence, lower levels are tried too. The lowest that shows it has the optimisation at fault."""
        result = self._compare_at(self._level, ours, inputs)
        if result.outcome.first is not None:
            levels = list(LEVELS)[: list(LEVELS).index(self._level)]
            lower = (self._compare_at(level, ours, inputs) for level in levels if level != "layout")
            _blame(result, next((each for each in lower if _position(each) <= _position(result)), result))
        return result

    def _compare_at(self, level: str, ours: ModelSide, inputs: Mapping[str, Any]) -> ComparisonResult:
        pairs = Pairs()
        if level == "none":
            return compare_sides(ours, RuntimeSide(ours, inputs), pairs, "auto", self._tolerance)
        if level not in self._graphs:
            self._graphs[level] = OptimisedGraph(ours.network, level)
        graph = self._graphs[level]
        pairs.add(((name, name) for name in graph.guessed), Basis.WIRING)
        return compare_sides(ours, OptimisedRuntimeSide(ours, inputs, graph), pairs, "auto", self._tolerance)


def _position(result: ComparisonResult) -> float:
    """How far the two sides agree: the index of the last node of the first divergence."""
    if (first := result.outcome.first) is None:
        return math.inf
    return max(node.index for node in result.network.node(first.node).walk())


def _blame(result: ComparisonResult, lowest: ComparisonResult) -> None:
    """Adds the cause to `result`. `lowest` is the comparison at the lowest level that diverges there or before."""
    network, side, causes = result.network, lowest.other, result.outcome.causes
    culprit = lowest.outcome.source or lowest.outcome.first
    assert culprit is not None
    node = network.node(culprit.node)
    if not isinstance(side, OptimisedRuntimeSide):
        place = "" if lowest.outcome.is_amplified_rounding else f" at {node.title}"
        causes.append(f"onnxruntime parts from the model{place} without any optimisation too.")
        return
    unchecked = ancestors(network, node.outputs[:1] if culprit.name is None else [culprit.name], lowest.outcome.stats)
    suspects = {maker.name for name in unchecked if (maker := network.maker(name))} | {node.name}
    fusions = [each for each in side.graph.changes.fused if each.nodes[-1] in suspects or node.name in each.nodes]
    result.outcome.fusions = fusions
    rewrites = [
        f"fuses {listed([network.node(name).title for name in each.nodes], 6)} into "
        + qualified_op_type(side.graph.changes.theirs.node(each.into))
        for each in fusions
    ]
    rewrites = rewrites or list(_other_rewrites(side.graph.changes, suspects))
    causes.append(f"The numbers change at the optimisation level '{side.graph.level}'; below it, they agree this far.")
    causes += (f"onnxruntime {rewrite}." for rewrite in rewrites[:_MOST_NAMED])
    if len(rewrites) > _MOST_NAMED:
        causes.append(f"It makes {len(rewrites) - _MOST_NAMED:,} more such changes here.")


def _other_rewrites(changes: Changes, suspects: set[str]) -> Iterator[str]:
    constants = constant_names(changes.ours)
    for node, sentences in changes.changed.items():
        if node.name in suspects:
            yield f"changes {node.title}. {' '.join(sentences).removesuffix('.')}"
    gone = [node.title for node in changes.removed if node.name in suspects and not constants.issuperset(node.outputs)]
    if gone:
        yield f"removes or replaces {listed(gone)}"
