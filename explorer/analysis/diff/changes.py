"""Turns a pairing of nodes into what was added, removed, changed and fused."""

from __future__ import annotations

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.compare.fusion import Fusion
from explorer.analysis.compare.matching.node_diff import describe_attributes, shown_setting, with_defaults
from explorer.analysis.diff.correspondence import Correspondence, Side, paired_ports
from explorer.analysis.diff.fusions import FusionFinder
from explorer.analysis.differences import Tolerance, difference
from explorer.analysis.op_census import qualified_op_type
from explorer.analysis.stored_tensors import stored_tensor
from explorer.formats.registry import format_of
from explorer.graph import Network, Node, Weight, describe
from explorer.graph.traversal import reachable
from explorer.phrases import count

_MOST_SHOWN = 8


class WeightChange(NamedTuple):
    name: str
    other_name: str
    how: str
    """A clause such as "differs in 3 of 9 elements, by up to 0.5"."""


@dataclass(frozen=True)
class Changes:
    ours: Network
    theirs: Network
    added: list[Node]
    removed: list[Node]
    changed: dict[Node, list[str]]
    """For each changed node of the model, one sentence for each change."""
    fused: list[Fusion]
    weights: list[WeightChange]
    interface: list[str]
    """One sentence for each change to the model's inputs and outputs."""
    opsets: dict[str, tuple[int, int]]
    """The two versions of each domain that both models use at different ones."""
    partners: Mapping[Node, Node]

    @property
    def size(self) -> int:
        """The number of differences."""
        nodes = len(self.added) + len(self.removed) + len(self.changed) + len(self.fused)
        return nodes + len(self.weights) + len(self.interface)

    @property
    def are_same(self) -> bool:
        """Whether the models are shown to be the same. Across formats they never are: attributes are not compared."""
        return not self.size and not self.opsets and self.ours.format == self.theirs.format


def find_changes(ours: Network, theirs: Network) -> Changes:
    """Pairs the nodes once with their names and once without, and takes the result with fewer differences.

    Names may mislead, because exporters number them: after an edit, a name may belong to another node.
    """
    sides = Side(ours, theirs), Side(theirs, ours)
    named = _ChangeFinder(Correspondence(*sides, trust_names=True)).changes()
    if named.size <= 1:
        return named
    return min(named, _ChangeFinder(Correspondence(*sides, trust_names=False)).changes(), key=lambda each: each.size)


class _ChangeFinder:
    def __init__(self, found: Correspondence) -> None:
        self._found, self._ours, self._theirs = found, found.ours, found.theirs
        self._fusions = FusionFinder(found).fusions()
        self._weights: dict[tuple[str, str], WeightChange | None] = {}
        self._twins: dict[str, str] = {}
        """The other model's name for each input, and for each output of a paired or fused node."""
        one, other = self._ours.network, self._theirs.network
        self._twins |= paired_ports(one.graph.inputs, other.graph.inputs)
        for node, partner in found.partners.items():
            self._twins.update(zip(node.outputs, partner.outputs, strict=False))
            for body, other_body in zip(node.bodies, partner.bodies, strict=False):
                self._twins.update(zip(body.inputs, other_body.inputs, strict=False))
        self._sources = {name: {twin} for name, twin in self._twins.items()}
        for fusion in self._fusions:
            outputs = set(other.node(fusion.into).outputs)
            self._sources |= {name: outputs for member in fusion.nodes for name in one.node(member).outputs}
        their_reads = _added_state_reads(other)
        for key, names in _added_state_reads(one).items():
            self._sources |= dict.fromkeys(names, their_reads[key])
        self._their_sources = set().union(*self._sources.values())

    def changes(self) -> Changes:
        ours, theirs, found = self._ours.network, self._theirs.network, self._found
        fused, into = {name for each in self._fusions for name in each.nodes}, {each.into for each in self._fusions}
        kept = [node for node in ours.file_nodes if node.name not in fused]
        edits = {node: list(self._edits(node, found.partners[node])) for node in kept if node in found.partners}
        interface = list(self._interface())
        self._compare_unread_weights()
        return Changes(
            ours,
            theirs,
            added=[node for node in theirs.file_nodes if node not in found.originals and node.name not in into],
            removed=[node for node in kept if node not in found.partners],
            changed={node: sentences for node, sentences in edits.items() if sentences},
            fused=self._fusions,
            weights=[*filter(None, self._weights.values()), *_state_changes(ours, theirs)],
            interface=interface,
            opsets=_opset_changes(ours, theirs),
            partners=found.partners,
        )

    def _edits(self, node: Node, other: Node) -> Iterator[str]:
        ours, theirs = self._ours.network, self._theirs.network
        is_literal = not node.inputs and len(node.outputs) == len(other.outputs) == 1
        if (self._ours.kinds[node], node.domain) != (self._theirs.kinds[other], other.domain):
            yield f"Its op is {qualified_op_type(node)}, and the other's is {qualified_op_type(other)}."
        elif is_literal and self._are_stored(node.outputs[0], other.outputs[0]):
            if change := self._weight_change(node.outputs[0], other.outputs[0]):
                yield f"Its value {change.how}."
        elif ours.format == theirs.format:
            settings = list(describe_attributes(with_defaults(ours, node), with_defaults(theirs, other)))
            yield from settings
            if not settings and node.inputs and len(node.inputs) == len(other.inputs) and _are_redefined(node, other):
                yield f"It has another version of {node.op_type}, which may give other results."
        yield from self._port_edits("input", node.inputs, other.inputs)
        for name, twin in zip(node.outputs, other.outputs, strict=False):
            if name and twin and (how := self._quantisation_change(name, twin)):
                yield f"Its output '{name}' {how}."
        if (here := sum(map(bool, node.outputs))) != (there := sum(map(bool, other.outputs))):
            yield f"The number of its outputs is {here}, and the other's is {there}."
        for body, other_body in zip(node.bodies, other.bodies, strict=False):
            yield from self._port_edits(f"{body.role} output", body.outputs, other_body.outputs)
        if {self._found.partners.get(each) for each in _awaited(ours, node)} != _awaited(theirs, other):
            yield "Its control dependencies differ."

    def _port_edits(self, noun: str, names: Sequence[str], others: Sequence[str]) -> Iterator[str]:
        for at, (name, other) in enumerate(itertools.zip_longest(names, others, fillvalue="")):
            if self._twins.get(name) == other and self._ours.network.values[name].weight is None:
                continue
            if self._are_stored(name, other):
                if change := self._weight_change(name, other):
                    yield f"Its weight '{name}' {change.how}."
            elif bool(name) != bool(other) or (name and self._is_rewired(name, other)):
                here, there = _shown_operand(self._ours, name), _shown_operand(self._theirs, other)
                yield f"Its {noun} {at} " + (
                    f"{here} has another source." if here == there else f"is {here}, and the other's is {there}."
                )

    def _are_stored(self, name: str, other: str) -> bool:
        return _unpacked(self._ours, name) is not None and _unpacked(self._theirs, other) is not None

    def _is_rewired(self, name: str, other: str) -> bool:
        """Whether two operands have different sources. Added and removed nodes on the way do not count."""
        here = _past_free_nodes(self._ours, name, self._sources)
        there = _past_free_nodes(self._theirs, other, self._their_sources)
        if name in self._ours.constants and other in self._theirs.constants and len(here) + len(there) > 2:
            return False  # the constant is prepared in another way, by nodes that are listed themselves
        return not any(self._sources.get(each, set()).intersection(there) for each in here)

    def _weight_change(self, name: str, other: str) -> WeightChange | None:
        if (name, other) not in self._weights:
            how = _tensor_change(_unpacked(self._ours, name), _unpacked(self._theirs, other))
            how = how or self._quantisation_change(name, other)
            self._weights[name, other] = WeightChange(name, other, how) if how else None
        return self._weights[name, other]

    def _quantisation_change(self, name: str, other: str) -> str:
        """How the scales and zero points that the files state for two values differ, as a clause; "" if they do not."""
        here, there = self._ours.network.values[name].quantisation, self._theirs.network.values[other].quantisation
        if here is None or there is None or here == there:
            return ""
        if str(here) == str(there):
            return "has another scale or zero point"
        return f"has {here}, and the other's has {there}"

    def _compare_unread_weights(self) -> None:
        """Compares by name the weights that only added, removed and fused nodes read, or none."""
        compared = {name for pair in self._weights for name in pair}
        for name, value in self._ours.network.values.items():
            other = self._theirs.network.values.get(name)
            if name not in compared and value.weight is not None and other and other.weight is not None:
                self._weight_change(name, name)

    def _interface(self) -> Iterator[str]:
        ours, theirs = self._ours.network, self._theirs.network
        ports = (
            ("input", ours.required_inputs, theirs.required_inputs),
            ("output", ours.graph.outputs, theirs.graph.outputs),
        )
        for noun, names, others in ports:
            pairs = dict(paired_ports(names, others))
            yield from (f"The {noun} '{name}' is removed." for name in names if name not in pairs)
            yield from (f"The {noun} '{name}' is added." for name in others if name not in pairs.values())
            if list(names) != list(others) and sorted(names) == sorted(others):
                yield f"The {noun}s are in another order."
            for name, other in filter(all, pairs.items()):
                if name != other:
                    yield f"The {noun} '{name}' is called '{other}'."
                here, there = ours.values[name].declared, theirs.values[other].declared
                if str(here) != str(there) and (noun == "input" or None not in (here.dtype, there.dtype)):
                    yield f"The {noun} '{name}' is declared as {here}, and the other's as {there}."
                if noun == "input" and (how := self._quantisation_change(name, other)):
                    yield f"The input '{name}' {how}."
                if self._are_stored(name, other):
                    self._weight_change(name, other)
                elif noun == "output" and self._is_rewired(name, other):
                    yield f"The output '{name}' has another source."


def _opset_changes(ours: Network, theirs: Network) -> dict[str, tuple[int, int]]:
    here, there = (format_of(network).opsets(network) for network in (ours, theirs))
    used = {node.domain for node in ours.file_nodes} & {node.domain for node in theirs.file_nodes}
    shared = sorted(used & here.keys() & there.keys())
    return {domain or "ai.onnx": (here[domain], there[domain]) for domain in shared if here[domain] != there[domain]}


def _are_redefined(node: Node, other: Node) -> bool:
    """Whether equal attributes set a switch of the op differently, as Softmax's do before and after opset 13."""
    if type(node.op) is not type(other.op) or not node.computes or not dataclasses.is_dataclass(node.op):
        return False
    settings = ((getattr(node.op, each.name), getattr(other.op, each.name)) for each in dataclasses.fields(node.op))
    return any(isinstance(one, bool) and isinstance(two, bool) and one != two for one, two in settings)


def _unpacked(side: Side, name: str) -> Any:
    """A stored tensor, also if a few nodes unpack it first. None for any other value."""
    if (tensor := side.tensor(name)) is not None or name not in side.constants:
        return tensor
    return stored_tensor(side.network, name)


def _shown_operand(side: Side, name: str) -> str:
    if (tensor := side.tensor(name)) is not None:
        return f"the constant {shown_setting(tensor)}" if tensor.size <= _MOST_SHOWN else f"the weight '{name}'"
    return f"'{name}'" if name else "left out"


def _awaited(network: Network, node: Node) -> set[Node]:
    return {each for each in map(network.node, node.after) if not each.synthetic}


def _added_state_reads(network: Network) -> defaultdict[str, set[str]]:
    """For each state, the values that hold it and come from nodes that are not in the file, so have no partners."""
    reads = defaultdict[str, set[str]](set)
    for node in network.nodes:
        if node.synthetic and node.op.state_key is not None:
            reads[node.op.state_key].update(node.outputs)
    return reads


def _past_free_nodes(side: Side, name: str, stops: Container[str]) -> list[str]:
    """A value, and the values that lead to it from the nearest `stops`."""

    def operands(value: str) -> list[str]:
        node = None if value in stops else side.network.producer(value)
        return node.reads if node else []

    return reachable([name], operands)


def _state_changes(ours: Network, theirs: Network) -> Iterator[WeightChange]:
    """The variables whose saved values differ, as in two checkpoints of one graph."""
    state, other_state = ours.saved_state(), theirs.saved_state()
    for key in dict.fromkeys([*state, *other_state]):
        if key not in state or key not in other_state:
            yield WeightChange(key, key, f"is saved only in the {'model' if key in state else 'other'}")
        elif how := _tensor_change(state[key], other_state[key]):
            yield WeightChange(key, key, how)


def _zeros_differ(ours: Any, theirs: Any) -> bool:
    """0.0 and -0.0 compare as equal, but a division tells them apart."""
    if not isinstance(ours, np.ndarray) or ours.dtype.kind != "f":
        return False
    zeros = ours == 0
    return bool(np.any(np.signbit(ours[zeros]) != np.signbit(theirs[zeros])))


def _tensor_change(ours: Any, theirs: Any) -> str:
    """How two stored tensors differ, as a clause; "" if they are equal."""
    ours, theirs = (each.array if isinstance(each, Weight) else each for each in (ours, theirs))
    if describe(ours) != describe(theirs):
        return f"is {describe(ours)}, and the other's is {describe(theirs)}"
    gap = difference(theirs, ours, Tolerance(0, 0))
    if gap.agrees:
        return "differs in the sign of a zero" if _zeros_differ(ours, theirs) else ""
    if isinstance(ours, np.ndarray) and (here := shown_setting(ours)) != (there := shown_setting(theirs)):
        return f"is {here}, and the other's is {there}"
    return f"differs in {gap.beyond:,} of {count(gap.size, 'element')}, by up to {gap.absolute:.3g}"
