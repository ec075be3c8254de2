"""How the two files differ, without a run: in the ops, attributes and inputs of their nodes, and in their weights."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.compare.constants import constant_names, stored_as
from explorer.analysis.compare.layouts import align_layout
from explorer.analysis.compare.matching.pairs import Pair, Pairs
from explorer.analysis.compare.matching.saved_weights import weight_tensor
from explorer.analysis.compare.matching.weights import is_quantised_weight, real_weight, weight_pairs
from explorer.analysis.differences import Difference, Tolerance, difference
from explorer.analysis.quantisation import quantised_values
from explorer.analysis.stored_tensors import stored_tensor
from explorer.formats.registry import format_of
from explorer.graph import Network, Node, Origin, Weight, describe
from explorer.graph.dtypes import dtype_name
from explorer.graph.traversal import reachable
from explorer.phrases import listed

_EXACT = Tolerance(0, 0)
_MOST_KINDS = 6


def differing_attributes(node: Node, other: Node) -> list[str]:
    return _differing(node.attributes, other.attributes)


def _differing(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    return [name for name in {**ours, **theirs} if not _is_same(ours.get(name), theirs.get(name))]


def with_defaults(network: Network, node: Node) -> dict[str, Any]:
    """A node's attributes, with those that its file leaves out. Some tools write the defaults, and some do not."""
    return {**format_of(network).default_attributes(network, node), **node.attributes}


def describe_attributes(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Iterator[str]:
    """One sentence for each attribute in which two nodes differ."""
    for name in _differing(ours, theirs):
        here, there = shown_setting(ours.get(name)), shown_setting(theirs.get(name))
        yield f"Its attribute '{name}' " + ("differs." if here == there else f"is {here}, and the other's is {there}.")


def _is_same(one: Any, other: Any) -> bool:
    one, other = (each.array if isinstance(each, Weight) else each for each in (one, other))
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return describe(one) == describe(other) and difference(one, other, _EXACT).agrees
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return bool(one == other or (one != one and other != other))


def same_op_kind(ours: Network, theirs: Network, node: Node, other: Node) -> bool:
    return kind_of(node, ours, theirs) == kind_of(other, ours, theirs)


def kind_of(node: Node, ours: Network, theirs: Network) -> Hashable:
    """What is equal for two nodes of one kind: the op type within a format, and the op's identity across formats."""
    return node.op_type if ours.format == theirs.format else node.op.identity


def op_chain(network: Network, node: Node, paired: Container[str]) -> str:
    """The op types between matched values and this node's result, as in "MatMulInteger, Cast and Mul"."""

    def producers(reader: Node) -> list[Node]:
        computed = (name for name in reader.reads if name not in paired and stored_tensor(network, name) is None)
        return list(filter(None, map(network.producer, computed)))

    found = reachable([node], producers)
    kinds = list(reversed(dict.fromkeys(each.op_type for each in sorted(found, key=lambda each: -each.index))))
    shown = kinds if len(kinds) <= _MOST_KINDS else ["…", *kinds[-_MOST_KINDS:]]
    return listed(shown, len(shown))


def describe_differences(ours: Network, theirs: Network, node: Node, other: Node, pairs: Pairs) -> Iterator[str]:
    """One sentence for each difference between the two nodes. A difference need not be the cause of the error."""
    is_one_format = ours.format == theirs.format
    if not same_op_kind(ours, theirs, node, other):
        here, there = op_chain(ours, node, pairs), op_chain(theirs, other, pairs.taken)
        yield f"The model makes it with {here}, and the other with {there}."
        return
    if is_one_format:
        yield from describe_attributes(node.attributes, other.attributes)
    for at, (name, partner) in enumerate(zip(node.inputs, other.inputs, strict=False)):
        if not name or not partner:
            continue
        read = (
            stored_tensor if (name in quantised_values(ours)) == (partner in quantised_values(theirs)) else real_weight
        )
        one, two = read(ours, name), read(theirs, partner)
        if one is not None and two is not None:
            yield from _weight_edit(name, one, two, stored_as(theirs, partner))
        elif is_one_format and name in pairs and pairs[name].other != partner:
            yield f"Its input {at} is '{name}', and the other's is '{partner}'."


def _weight_edit(name: str, ours: Any, theirs: Any, kept_as: str) -> Iterator[str]:
    if ours.size == theirs.size and ours.shape != theirs.shape:  # converters often change the layout
        return
    if ours.ndim == 2 and difference(theirs.T, ours).relative < difference(theirs, ours).relative / 2:
        yield f"The other stores its weight '{name}' transposed."
        theirs = theirs.T
    found = difference(theirs, ours, _EXACT)
    here, there = shown_setting(ours), shown_setting(theirs)
    if here != there and (found.mismatch or found.beyond):
        yield f"Its constant '{name}' is {here}, and the other's is {there}."
    elif found.beyond:
        storage = f"; the other stores it as {kept_as}" if kept_as != dtype_name(ours.dtype) else ""
        yield (
            f"Its weight '{name}' differs in {found.beyond:,} of {found.size:,} elements, "
            f"by up to {found.absolute:.3g}{storage}."
        )


def shown_setting(setting: Any) -> str:
    setting = setting.array if isinstance(setting, Weight) else setting
    if isinstance(setting, np.ndarray):
        if setting.size > 8:
            return f"a tensor of shape {list(setting.shape)}"
        setting = setting.tolist()
    if isinstance(setting, list | tuple):
        return f"[{', '.join(map(shown_setting, setting))}]" if len(setting) <= 8 else f"a list of {len(setting)}"
    return "not set" if setting is None else f"{setting:.7g}" if isinstance(setting, float) else repr(setting)


class WeightComparison(NamedTuple):
    name: str
    other_name: str
    gap: Difference
    stored_as: str
    """The dtype in the other's file, if that is not the model's."""


def compare_weights(
    ours: Network, theirs: Network | Mapping[str, Any], pairs: Mapping[str, Pair], tolerance: Tolerance
) -> Iterator[WeightComparison]:
    """`theirs` is a model, or saved tensors."""
    quantised = set()
    for each in _compare_quantised(ours, theirs, pairs, tolerance) if isinstance(theirs, Network) else ():
        quantised.add(each.name)
        yield each
    for name, other in _partners(ours, theirs, pairs).items():
        value = ours.values[name]
        if name in quantised or value.origin is not Origin.WEIGHT or value.weight is None:
            continue
        weight = value.weight.array
        tensor = stored_tensor(theirs, other) if isinstance(theirs, Network) else theirs[other]
        if tensor is None:
            continue
        if isinstance(theirs, Network) and theirs.format == ours.format:
            gap = difference(tensor, weight, tolerance)
        else:
            gap = min(
                (difference(way, weight, tolerance) for way in _layouts(tensor, weight)), key=lambda d: d.relative
            )
            if gap.mismatch:  # a converter may keep a weight's name and lay it out anew
                continue
        dtype = stored_as(theirs, other) if isinstance(theirs, Network) else ""
        yield WeightComparison(name, other, gap, "" if dtype == stored_as(ours, name) else dtype)


def _compare_quantised(
    ours: Network, theirs: Network, pairs: Mapping[str, Pair], tolerance: Tolerance
) -> Iterator[WeightComparison]:
    """The weights that only one side quantises, as real numbers."""
    for name, pair in weight_pairs(ours, theirs, pairs).items():
        gap = difference(pair.tensor(), weight_tensor(ours, name), tolerance)
        yield WeightComparison(name, pair.other, gap, pair.stored_as)
    inverse = {pair.other: Pair(name, pair.basis) for name, pair in pairs.items()}
    for other, pair in weight_pairs(theirs, ours, inverse).items():
        gap = difference(weight_tensor(theirs, other), pair.tensor(), tolerance)
        yield WeightComparison(pair.other, other, gap, stored_as(theirs, other))


def quantised_on_one_side(ours: Network, theirs: Network, pairs: Mapping[str, Pair]) -> Iterator[str]:
    """The model's constants that one side dequantises as it runs, and the other stores as floats."""
    constants, other_constants = constant_names(ours), constant_names(theirs)
    for name, other in _partners(ours, theirs, pairs).items():
        are_constants = name in constants and other in other_constants
        if are_constants and is_quantised_weight(ours, name) != is_quantised_weight(theirs, other):
            yield name


def _partners(ours: Network, theirs: Network | Mapping[str, Any], pairs: Mapping[str, Pair]) -> dict[str, str]:
    """The matched values, and the corresponding operands of nodes of one kind whose results are matched."""
    operands: dict[str, str] = {}
    if isinstance(theirs, Network):
        for name, pair in pairs.items():
            node, other = ours.producer(name), theirs.producer(pair.other)
            if node and other and not node.bodies and same_op_kind(ours, theirs, node, other):
                operands.update(filter(all, zip(node.inputs, other.inputs, strict=False)))
    return operands | {name: pair.other for name, pair in pairs.items()}


def _layouts(tensor: Any, weight: Any) -> list[Any]:
    if not isinstance(tensor, np.ndarray):
        return [tensor]
    return [align_layout(tensor, weight)[0], *([tensor.T] if tensor.ndim == 2 else [])]
