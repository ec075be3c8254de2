"""Pairs quantised weights with their float sources. A quantiser may rename, transpose and pack them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeGuard

import numpy as np

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.layouts import Order, sample_places, squeezed
from explorer.analysis.compare.matching.pairs import Pair
from explorer.analysis.compare.matching.saved_weights import weight_names, weight_tensor
from explorer.analysis.quantisation import quantised_values
from explorer.graph import Array, Category, Network, Node, Quantisation
from explorer.graph.dtypes import dtype_name, is_float
from explorer.graph.traversal import reachable
from explorer.ops.array.reshaping import Reshape
from explorer.ops.math.arithmetic import CLIP
from explorer.ops.nn import activations
from explorer.ops.nn.convolution import Conv
from explorer.ops.nn.normalisation import BatchNorm

_CLIPPING = {activations.RELU.identity, CLIP.identity, activations.clipped(0, 1).identity}
_HIGHEST_RANK = 5  # that of a 3D convolution's weights. The orders of more axes are too many to try
_MOST_RIVALS = 16  # more weights than this between two matched values are not told apart by their content
NEAR = 0.5  # a relative error below which a weight is surely made from the other


@dataclass(frozen=True)
class WeightPair:
    """A quantised weight, seen in the layout of its float source."""

    network: Network
    """The quantised model."""
    other: str
    """The tensor that its file stores: the codes, or floats that it rounds as it runs."""
    quantised: str
    """The value whose quantisation is known: `other` itself, or the end of its conversions."""
    shape: tuple[int, ...]
    order: Order | None
    """How its axes are put in the source's order. None if it is only reshaped."""

    def tensor(self) -> Array:
        """Its real numbers, in the source's layout."""
        real = real_weight(self.network, self.quantised)
        assert real is not None
        return real.transpose(self.order or range(real.ndim)).reshape(self.shape)

    @property
    def stored_as(self) -> str:
        """The dtype of its codes, or else their number of bits."""
        found = quantised_values(self.network).get(self.quantised)
        assert found is not None
        if found.dtype is not None or found.code_range is None:
            return dtype_name(found.dtype)
        return f"{int(found.code_range[1] - found.code_range[0]).bit_length()}-bit codes"

    @property
    def quantisation(self) -> Quantisation | None:
        """The quantisation of `tensor()`. None if its scales do not lie along the source's axes."""
        found = quantised_values(self.network).get(self.quantised)
        assert found is not None
        found = replace(found, holds_codes=False, unpack=None)
        if self.order is not None and len(self.order) == len(self.shape):
            return found.transposed(self.order)
        return found if found.is_per_tensor else None


def weight_pairs(ours: Network, theirs: Network, pairs: Mapping[str, Pair]) -> dict[str, WeightPair]:
    """For each float weight of `ours` that `theirs` quantises, the quantised weight."""
    quantised = _quantised_weights(theirs)
    if not quantised:
        return {}
    constants, table = weight_names(ours), quantised_values(ours)
    stored = {name for name in constants if not (node := ours.producer(name)) or not node.reads or node.op.stateful}
    floats = stored - table.parameters - _quantised_weights(ours).keys()
    found: dict[str, WeightPair] = {}
    for other, value in quantised.items():
        name = next(filter(floats.__contains__, _stems(other)), None)
        if name and name not in found and (fit := _fit(ours, name, theirs, value)):
            found[name] = fit[1]
    left = quantised.keys() - {pair.other for pair in found.values()}
    for stretch in _between_matches(ours, theirs, pairs) if left else ():
        if not stretch.folded:
            names = [name for name in stretch.weights if name in floats and name not in found]
            values = [quantised[other] for other in stretch.other_weights if other in left]
            found |= _by_content(ours, names, theirs, values)
    return found


def folded_weight_pairs(
    ours: Network, theirs: Network, pairs: Mapping[str, Pair]
) -> Iterator[tuple[str, WeightPair, Array]]:
    """The weights of convolutions into which `theirs` has folded a batch normalisation before it quantised them.

    Each comes with the quantised weight, and with the factors by which the folding has multiplied it.
    """
    quantised = _quantised_weights(theirs) if any(isinstance(node.op, BatchNorm) for node in ours.nodes) else {}
    for stretch in _between_matches(ours, theirs, pairs) if quantised else ():
        for norm in stretch.folded:
            layer = ours.producer(norm.inputs[0])
            if not (layer and isinstance(layer.op, Conv) and isinstance(norm.op, BatchNorm)):
                continue
            source, scale, variance = (weight_tensor(ours, each) for each in (layer.inputs[1], *norm.inputs[1::3]))
            if source is None or scale is None or variance is None or scale.shape != source.shape[:1]:
                continue
            others = (other for other in stretch.other_weights if other in quantised)
            match [other for other in others if _shape(theirs, other) == source.shape]:
                case [other]:
                    factors = (scale / np.sqrt(variance + norm.op.epsilon)).reshape(-1, *[1] * (source.ndim - 1))
                    yield layer.inputs[1], WeightPair(theirs, other, quantised[other], source.shape, None), factors


def layer_weights(network: Network, node: Node, constants: Container[str]) -> list[str]:
    """The constants that a node reads, without scales and zero points."""
    parameters = quantised_values(network).parameters
    return [name for name in node.inputs if name in constants and name not in parameters]


def weight_distance(ours: Network, name: str, theirs: Network, other: str) -> float:
    """The relative error of a sample of two weights, as real numbers. Infinite if no layout fits."""
    one, two = real_weight(ours, name), real_weight(theirs, other)
    return math.inf if one is None or two is None else _best_order(two, one)[0]


def is_quantised_weight(network: Network, name: str) -> bool:
    """Whether a constant is quantised, or is unpacked from one that is."""
    return any(each in quantised_values(network) for each in _unpacking(network, name))


def quantised_layer_weights(network: Network) -> list[str]:
    """The stored tensors of two or more axes that are quantised. That leaves out biases, which lose almost nothing."""
    return [name for name in _quantised_weights(network) if len(_shape(network, name)) > 1]


def is_clipping(node: Node) -> bool:
    """Whether a node only limits its operand to a range. A quantiser may leave that to the range of the codes."""
    return node.op.identity in _CLIPPING


def is_reshape(node: Node | None) -> TypeGuard[Node]:
    return node is not None and node.op.identity is Reshape


def _shape(network: Network, weight: str) -> tuple[int, ...]:
    return () if (tensor := weight_tensor(network, weight)) is None else tensor.shape


def _unpacking(network: Network, name: str) -> list[str]:
    """A constant, and each value before it from which it is only converted or rearranged."""
    table, chain = quantised_values(network), [name]
    while node := network.producer(chain[-1]):
        is_unpacking = node in table.conversions or node.op.category in (Category.CAST, Category.SHAPE)
        if not ((is_unpacking or node.copied_input) and node.reads) or node.name in network.defects:
            break
        origin = table.origin(chain[-1])
        chain.append(node.reads[0] if origin == chain[-1] else origin)
    return chain


def _stored(network: Network, name: str) -> str:
    """The tensor in the file from which a constant is unpacked."""
    return _unpacking(network, name)[-1]


def _quantised_weights(network: Network) -> dict[str, str]:
    """Each stored tensor that is quantised, and the last value made from it whose quantisation is known."""
    table = quantised_values(network)
    constants = constant_names(network) if table else set()
    known = (name for name in network.values if name in table and name in constants and name not in table.parameters)
    return {_stored(network, name): name for name in known if table.get(name)}


def real_weight(network: Network, name: str) -> Array | None:
    """A weight as real numbers, even if the file stores its codes. None for any other value."""
    tensor, quantisation = weight_tensor(network, name), quantised_values(network).get(name)
    try:
        return tensor if tensor is None or quantisation is None else quantisation.real(tensor)
    except (ValueError, IndexError):  # the scale does not fit the tensor, which the run reports
        return None


def _stems(name: str) -> Iterator[str]:
    """Quantisers add suffixes to a name: `w_Transposed_quantized` is from `w_Transposed`, or else from `w`."""
    while name:
        yield name
        name = name.rpartition("_")[0]


def _fit(ours: Network, name: str, theirs: Network, quantised: str) -> tuple[float, WeightPair] | None:
    """The pair of two weights, and their distance. None if no layout fits."""
    source = weight_tensor(ours, name)
    if source is None or not is_float(source.dtype) or (real := real_weight(theirs, quantised)) is None:
        return None
    distance, order = _best_order(real, source)
    if distance == math.inf:
        return None
    return distance, WeightPair(theirs, _stored(theirs, quantised), quantised, source.shape, order)


def _best_order(tensor: Array, source: Array) -> tuple[float, Order | None]:
    """The order of the axes in which a sample of `tensor` is nearest to that of `source`, and how near it is."""
    if tensor.size != source.size or not source.size or source.dtype.kind in "OUSTc":
        return math.inf, None
    orders = itertools.permutations(range(tensor.ndim)) if tensor.ndim <= _HIGHEST_RANK else ()
    wanted = source.shape if tensor.ndim == source.ndim else squeezed(source.shape)
    fit = tuple if tensor.ndim == source.ndim else squeezed
    fitting: list[Order | None] = [order for order in orders if fit(tensor.transpose(order).shape) == wanted]
    places = sample_places(source.size)
    expected = np.nan_to_num(source.flat[places].astype(np.float32)).astype(np.float64)

    def distance(order: Order | None) -> float:
        sample = tensor.transpose(order or range(tensor.ndim)).flat[places]
        gap = np.nan_to_num(sample.astype(np.float32)) - expected
        return float(np.linalg.norm(gap) / (np.linalg.norm(expected) or 1))

    if not fitting:  # blocks or groups may have an axis of their own. Only the content can show that
        return (found, None) if (found := distance(None)) < NEAR else (math.inf, None)
    return min(((distance(order), order) for order in fitting), key=lambda each: each[0])


def _by_content(ours: Network, names: list[str], theirs: Network, values: list[str]) -> dict[str, WeightPair]:
    """Pairs the weights that belong to one stretch of both graphs, the nearest first."""
    if max(len(names), len(values)) > _MOST_RIVALS:
        return {}
    fits = [(*fit, name) for name in names for value in values if (fit := _fit(ours, name, theirs, value))]
    found: dict[str, WeightPair] = {}
    for distance, pair, name in sorted(fits, key=lambda each: each[0]):
        is_free = name not in found and all(each.other != pair.other for each in found.values())
        is_alone = sum(each == name or rival.other == pair.other for _, rival, each in fits) == 1
        if is_free and (distance < NEAR or is_alone):
            found[name] = pair
    return found


class _Stretch(NamedTuple):
    """The stored tensors that each side reads between a matched value and the matched values before it."""

    weights: list[str]
    other_weights: list[str]
    folded: list[Node]
    """Our normalisations there, if the other side has fewer. It has then folded them into its weights."""


def _between_matches(ours: Network, theirs: Network, pairs: Mapping[str, Pair]) -> Iterator[_Stretch]:
    taken = {pair.other for pair in pairs.values()}
    here, there = _Stretches(ours, pairs), _Stretches(theirs, taken)
    for name in ours.values:
        if name in pairs:
            nodes, others = here.before(name), there.before(pairs[name].other)
            norms, other_norms = _normalisations(nodes), _normalisations(others)
            yield _Stretch(here.weights(nodes), there.weights(others), norms if len(norms) > len(other_norms) else [])


def _normalisations(nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if node.op.category is Category.NORMALISATION]


class _Stretches:
    """Divides a network at its matched values. A node belongs to the first stretch that reaches it."""

    def __init__(self, network: Network, matched: Container[str]) -> None:
        self._network, self._matched = network, matched
        self._constants = weight_names(network)
        self._seen: set[Node] = set()

    def before(self, name: str) -> list[Node]:
        nodes = reachable(self._producers([name]), lambda node: self._producers(self._unmatched(node)))
        self._seen.update(nodes)
        return nodes

    def weights(self, nodes: list[Node]) -> list[str]:
        read = (name for node in nodes for name in layer_weights(self._network, node, self._constants))
        return list(dict.fromkeys(_stored(self._network, name) for name in read))

    def _unmatched(self, node: Node) -> list[str]:
        return [name for name in node.inputs if name and name not in self._matched]

    def _producers(self, names: list[str]) -> list[Node]:
        nodes = (self._network.producer(name) for name in names if name not in self._constants)
        return [node for node in nodes if node is not None and node not in self._seen]
