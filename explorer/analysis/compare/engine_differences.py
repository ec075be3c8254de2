"""Comparisons of one graph on two engines. Those round differently, and a model may amplify that until they part."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np

from explorer.analysis.compare.lockstep import Side, ValuePair
from explorer.analysis.compare.module_side import ModuleSide
from explorer.analysis.compare.onnxruntime_side import RuntimeSide
from explorer.analysis.compare.sides import ModelSide
from explorer.analysis.compare.value_comparison import ValueComparison
from explorer.analysis.differences import Difference, largest_finite
from explorer.debugger.float_tensors import float_tensors
from explorer.graph import Network, Weight
from explorer.graph.traversal import ancestors
from explorer.inputs.preparation import same_data
from explorer.notes import Note
from explorer.phrases import quoted

_ULPS = 200  # a long sum, or a difference of near numbers, loses a few bits
_HALF_ULPS = 2  # 16-bit floats are computed in float32, and are rounded only once
_FLIPPED_SHARE = 1e-3


def should_differ_only_by_rounding(ours: ModelSide, other: Side) -> bool:
    """Whether both sides run the same graph with the same weights on other kernels, or are a module and its export."""
    if not isinstance(other, ModelSide):
        return isinstance(other, RuntimeSide | ModuleSide)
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


def is_coarse_rounding(pair: ValuePair, own: Difference) -> bool:
    """Whether a node's own error is the rounding of a type so coarse that it may exceed the tolerance.

    For codes, that is one step in the rare elements that lay almost halfway between two. For 16-bit floats, it is the
    last digit: a runtime may keep an operand in float32, where it is rounded here.
    """
    if own.mismatch or own.nonfinite:
        return False
    if pair.quantisation is not None:
        step = float(np.abs(pair.quantisation.scale).max())
        return own.beyond <= _FLIPPED_SHARE * own.size and own.absolute < 1.5 * step
    share = _rounding_of(pair.ours)
    is_half = isinstance(pair.ours, np.ndarray) and pair.ours.itemsize == 2
    return is_half and own.relative <= share and own.absolute <= share * largest_finite(pair.ours)


class RoundingErrors:
    """Tracks whether the nodes' own errors are no more than rounding, up to the first divergence."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._unexplained: set[str] = set()
        """The values whose own error is larger than that in some iteration, or is unknown."""

    def observe(self, pair: ValuePair, own: Difference | None) -> None:
        if own is None or not (own.relative <= _rounding_of(pair.ours) or is_coarse_rounding(pair, own)):
            self._unexplained.add(pair.name)

    def explain(self, first: ValueComparison) -> bool:
        """Whether the first divergence is inherited from rounding errors alone."""
        if first.name is None or first.is_own is not False:
            return False
        return self._unexplained.isdisjoint({first.name, *ancestors(self._network, [first.name])})


def _rounding_of(data: Any) -> float:
    """The relative error that rounding can leave in one node's result. Anything but floats must be exact."""
    if not (tensors := float_tensors([data])):
        return 0.0
    dtype = tensors[0].dtype
    return (_ULPS if dtype.itemsize > 2 else _HALF_ULPS) * float(ml_dtypes.finfo(dtype).eps)  # type: ignore[no-untyped-call]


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
