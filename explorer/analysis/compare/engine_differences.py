"""Comparisons of one graph on two engines. Those round differently, and a model may amplify that until they diverge."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.lockstep import Side, ValuePair
from explorer.analysis.compare.node_rounding import NodeRounding, usual_rounding
from explorer.analysis.compare.sides.base import ModelSide, UncachedSide
from explorer.analysis.compare.sides.module_side import ModuleSide
from explorer.analysis.compare.sides.onnxruntime_side import RuntimeSide
from explorer.analysis.compare.value_comparison import ValueComparison
from explorer.analysis.differences import Difference, Tolerance
from explorer.evaluator import Machine
from explorer.graph import Network, Weight
from explorer.graph.traversal import ancestors
from explorer.inputs.preparation import same_data
from explorer.notes import Note
from explorer.phrases import quoted

_BUILD_UP = 8  # how many times one node's rounding a whole model may gather


def should_differ_only_by_rounding(ours: ModelSide, other: Side) -> bool:
    """Whether both sides run the same graph and weights on other kernels, or are two forms of one model."""
    if not isinstance(other, ModelSide):
        return isinstance(other, RuntimeSide | ModuleSide | UncachedSide)
    return ours.engine_settings != other.engine_settings and _is_same_model(ours.network, other.network)


def _is_same_model(one: Network, other: Network) -> bool:
    if one is other:
        return True
    if one.format != other.format or one.source.model != other.source.model:
        return False
    return all(map(same_data, _weights(one), _weights(other)))  # those in other files may still differ


def _weights(network: Network) -> Iterator[Any]:
    attributes = (attribute for node in network.nodes for attribute in node.attributes.values())
    stored = (*(value.weight for value in network.values.values()), *attributes)
    return (each.array for each in stored if isinstance(each, Weight))


class RoundingErrors:
    """Tracks which of the nodes' own errors are no more than rounding."""

    def __init__(self, network: Network, tolerance: Tolerance) -> None:
        self._network = network
        self._nodes = NodeRounding(tolerance, constant_names(network))
        self.larger: dict[str, None] = {}
        """The values whose own error is larger than rounding in some iteration."""
        self._suspects: set[str] = set()
        """Up to the first divergence, those values and the ones whose own error is unknown."""
        self._coarsest = 0.0
        """The usual rounding of the narrowest float so far."""

    def observe(self, pair: ValuePair, own: Difference | None, machine: Machine, has_diverged: bool) -> bool:
        """Records a node's own error, and returns whether it is beyond the tolerance although it is only rounding."""
        self._coarsest = max(self._coarsest, usual_rounding(pair.ours))
        is_excused = own is not None and not own.agrees and self._nodes.explains(pair, own, machine)
        if own is not None and (is_excused or own.relative <= usual_rounding(pair.ours)):
            return is_excused
        if own is not None:
            self.larger[pair.name] = None
        if not has_diverged:
            self._suspects.add(pair.name)
        return False

    def for_inherited(self, tolerance: Tolerance) -> Tolerance:
        """The tolerance for errors that build up. The default `rtol` is one last place of float16, so it is raised."""
        if self.larger or tolerance.rtol != Tolerance().rtol:
            return tolerance
        return tolerance._replace(rtol=max(tolerance.rtol, _BUILD_UP * self._coarsest))

    def explain(self, first: ValueComparison) -> bool:
        """Whether the first divergence comes from rounding errors alone."""
        if first.name is None or first.is_own is not False:
            return False
        return self._suspects.isdisjoint({first.name, *ancestors(self._network, [first.name])})


def engine_notes(ours: ModelSide, other: Side) -> list[Note]:
    """Which engine runs each side unless it is the default one, and what users should know about those engines."""
    sides = {"The model": ours} | ({"The other model": other} if isinstance(other, ModelSide) else {})
    engines = {title: side.program.engine for title, side in sides.items() if side.program.engine}
    notes = [
        Note(f"{title} runs node by node on {engine.name}.", "engine")
        for title, engine in engines.items()
        if engine.is_external
    ]
    caveats = (note for engine in engines.values() for note in engine.notes)
    if nodes := _with_low_accuracy(ours.network) if _is_runtime(other) != _is_runtime(ours) else []:
        sentence = (
            f"The attribute accuracy_level lets onnxruntime round the input of {quoted(nodes)} to int8 or to 16 bits. "
            "The default engine computes without that rounding, so the two may differ there."
        )
        notes.append(Note(sentence, "accuracy_level", nodes))
    return [*notes, *dict.fromkeys(note for note in caveats if note.kind != "whole_graph_fusions")]


def _is_runtime(side: Side) -> bool:
    return side.engine_settings is not None if isinstance(side, ModelSide) else isinstance(side, RuntimeSide)


def _with_low_accuracy(network: Network) -> list[str]:
    """The MatMulNBits nodes that allow less than float32, which is level 1."""
    layers = (node for node in network.nodes if node.op_type == "MatMulNBits")
    return [node.name for node in layers if node.attributes.get("accuracy_level") in (2, 3, 4)]
