"""onnxruntime with its graph optimisations as the other side, and the search for the one that changed the numbers."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.matching.pairs import Basis, Pairs
from explorer.analysis.compare.pipeline import compare_sides
from explorer.analysis.compare.result import AGREE, ComparisonResult
from explorer.analysis.compare.sides.base import IsAwaited, ModelSide
from explorer.analysis.compare.sides.onnxruntime_side import RuntimeSide
from explorer.analysis.diff.changes import Changes
from explorer.analysis.differences import Tolerance, difference
from explorer.analysis.op_census import qualified_op_type
from explorer.analysis.optimisations.optimised_graph import LEVELS, OptimisedGraph
from explorer.engines.ort.engine import OnnxRuntimeEngine
from explorer.evaluator import Program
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
        self._on_runtime: Program | None = None

    def compare(self, ours: ModelSide, inputs: Mapping[str, Any]) -> ComparisonResult:
        """After a divergence, lower levels are tried too. The lowest that shows it has the optimisation at fault."""
        result = self._compare_at(self._level, ours, inputs)
        if (first := result.outcome.first) is None:
            return result
        lowest = self._lowest(result, ours, inputs)
        is_optimised = isinstance(lowest.other, OptimisedRuntimeSide)
        if is_optimised and (ours.engine_settings or not lowest.outcome.is_amplified_rounding):
            _blame(result, lowest)
            return result
        if not is_optimised:
            place = "" if lowest.outcome.is_amplified_rounding else f" at {_culprit(lowest)[0].title}"
            if result.network.node(first.node).bodies and _has_same_values(result, lowest):
                result = lowest  # it has looked inside the bodies
            result.outcome.causes.append(f"onnxruntime diverges from the model{place} without any optimisation too.")
        if not ours.engine_settings:
            self._judge_on_runtime(result, ours, inputs)
        return result

    def _judge_on_runtime(self, result: ComparisonResult, ours: ModelSide, inputs: Mapping[str, Any]) -> None:
        """Adds what the optimisations do to onnxruntime's own numbers, where differences from ours would hide that."""
        if self._on_runtime is None:
            types, engine = ours.program.zero_trip_types, OnnxRuntimeEngine(ours.network)
            self._on_runtime = Program(ours.network, None, zero_trip_types=types, engine=engine)
        runtime = dataclasses.replace(ours, program=self._on_runtime)
        alone = self._compare_at(self._level, runtime, inputs)
        if alone.verdict == AGREE:
            result.outcome.causes.append("With the optimisations, it agrees with its own numbers without them.")
        elif alone.outcome.first:
            lowest = self._lowest(alone, runtime, inputs)
            if isinstance(lowest.other, OptimisedRuntimeSide):
                _blame(result, lowest)

    def _lowest(self, result: ComparisonResult, ours: ModelSide, inputs: Mapping[str, Any]) -> ComparisonResult:
        """The comparison at the lowest level that diverges where `result` does, or before."""
        levels = list(LEVELS)[: list(LEVELS).index(self._level)]
        lower = (self._compare_at(level, ours, inputs) for level in levels if level != "layout")
        return next((each for each in lower if _position(each) <= _position(result)), result)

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


def _has_same_values(optimised: ComparisonResult, plain: ComparisonResult) -> bool:
    """Whether onnxruntime's two runs agree in every value that the optimised one has."""
    assert isinstance(optimised.other, RuntimeSide) and isinstance(plain.other, RuntimeSide)
    after, before = optimised.other.values, plain.other.values
    pairs = ((after[name], before.get(name)) for name in after if name in optimised.outcome.stats)
    return not optimised.other.failure and all(difference(*pair, plain.tolerance).agrees for pair in pairs)


def _culprit(result: ComparisonResult) -> tuple[Node, Sequence[str]]:
    """The node that the first divergence goes back to, and its value."""
    found = result.outcome.source or result.outcome.first
    assert found is not None
    node = result.network.node(found.node)
    return node, node.outputs[:1] if found.name is None else [found.name]


def _blame(result: ComparisonResult, lowest: ComparisonResult) -> None:
    """Adds the cause to `result`. `lowest` is the comparison at the lowest level of optimisation that diverges."""
    network, side, causes = result.network, lowest.other, result.outcome.causes
    assert isinstance(side, OptimisedRuntimeSide)
    node, values = _culprit(lowest)
    unchecked = ancestors(network, values, lowest.outcome.stats)
    suspects = {maker.name for name in unchecked if (maker := network.maker(name))} | {node.name}
    fusions = [each for each in side.graph.changes.fused if each.nodes[-1] in suspects or node.name in each.nodes]
    result.outcome.fusions = fusions
    rewrites = [
        f"fuses {listed([network.node(name).title for name in each.nodes], 6)} into "
        + qualified_op_type(side.graph.changes.theirs.node(each.into))
        for each in fusions
    ]
    rewrites = rewrites or list(_other_rewrites(side.graph.changes, suspects))
    causes.append(f"onnxruntime's numbers change at the optimisation level '{side.graph.level}', at {node.title}.")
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
