"""Groups the sites of a quantised model by the node that they belong to, and by the nodes that need them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from explorer.analysis.compare.matching.pairs import Pair
from explorer.analysis.compare.matching.saved_weights import weight_names
from explorer.analysis.compare.matching.sites import Site
from explorer.analysis.compare.matching.weights import is_clipping
from explorer.analysis.quantisation import quantised_values
from explorer.analysis.stored_tensors import stored_tensor
from explorer.engines.ort import ONNXRUNTIME
from explorer.formats.registry import format_of
from explorer.graph import Category, Network, Node
from explorer.graph.traversal import reachable
from explorer.ops.array.padding import Pad

_KEEP_SCALE = (Category.SHAPE, Category.INDEX, Category.POOL)
_REQUANTISED = ("Conv", "ConvTranspose", "Gemm")


class Rounding(NamedTuple):
    """Where the float model applies a site: to an operand or to a result of one node."""

    site: Site
    node: Node
    skips_node: bool = False
    """Whether the quantiser has removed the node, so that its operand takes the place of its result."""


@dataclass(frozen=True, eq=False)
class SiteGroup:
    """Sites that are measured together, because a quantiser can only keep or remove all of them."""

    node: Node
    """The node that their harm is attributed to."""
    needed_by: frozenset[Node]
    """The quantised nodes that make or read them. The rounding stays until all of these are excluded."""
    roundings: tuple[Rounding, ...]
    remedies: tuple[frozenset[Node], ...] = ()
    """If the runtime would round them again although `needed_by` is excluded, the larger sets that prevent that."""

    @property
    def sites(self) -> list[Site]:
        return list({each.site.value: each.site for each in self.roundings}.values())


def site_groups(
    plain: Network, quantised: Network, pairs: Mapping[str, Pair], sites: Sequence[Site]
) -> list[SiteGroup]:
    """The groups, in running order. A site that only a loop or a branch reads as its operand is in none."""
    merged: dict[tuple[Node, frozenset[Node]], list[Rounding]] = defaultdict(list)
    neighbours: dict[Node, dict[str, frozenset[Node]]] = defaultdict(dict)
    for group in _Grouper(plain, quantised, pairs, sites):
        if group.roundings:
            merged[group.node, group.needed_by] += group.roundings
            for node in group.needed_by if _is_static(site := group.sites[0]) else ():
                neighbours[node][site.value] = group.needed_by

    def remedies(node: Node, needed_by: frozenset[Node]) -> tuple[frozenset[Node], ...]:
        """onnxruntime quantises a float layer as it loads a model, if its operand and its result are both quantised."""
        sides = tuple(neighbours[node].values())
        is_requantised = node.op_type in _REQUANTISED and ONNXRUNTIME in format_of(quantised).runtimes
        return sides if is_requantised and len(sides) > 1 and needed_by not in sides else ()

    groups = (SiteGroup(*key, tuple(roundings), remedies(*key)) for key, roundings in merged.items())
    return sorted(groups, key=lambda group: group.node.index)


def _is_static(site: Site) -> bool:
    """Whether a site is an activation with a fixed scale."""
    return not site.is_weight and site.quantisation is not None


class _Grouper:
    def __init__(self, plain: Network, quantised: Network, pairs: Mapping[str, Pair], sites: Sequence[Site]) -> None:
        self._plain, self._quantised, self._pairs = plain, quantised, pairs
        self._table, self._constants = quantised_values(quantised), weight_names(plain)
        self._private = [site for site in sites if not _is_static(site)]
        """Weights and dynamic activations, which each reader rounds for itself."""
        self._static: dict[str, list[Site]] = defaultdict(list)
        for site in filter(_is_static, sites):
            self._static[site.value].append(site)
        self._chains = {name: reachable([name], self._with_same_scale) for name in self._static}
        for name in {name for chain in self._chains.values() for name in chain[1:]}:
            self._chains.pop(name, None)
        self._quantised_nodes = set(self._find_quantised_nodes())

    def _find_quantised_nodes(self) -> Iterator[Node]:
        """A float node between two quantised ones may look quantised too. Excluding it as well does no harm."""
        for site in self._private:
            yield from self._site_readers(site)
        makers = set(map(self._layer_of, self._chains))
        rounded = {name for chain in self._chains.values() for name in chain}
        for chain in self._chains.values():
            for node in self._readers(chain):
                has_float_operand = node.op.category is Category.ELEMENTWISE and not rounded.issuperset(node.reads)
                if node.op.category is Category.LAYER or (node in makers and not has_float_operand):
                    yield node

    def __iter__(self) -> Iterator[SiteGroup]:
        for site in self._private:
            for node in self._site_readers(site):
                yield SiteGroup(node, frozenset([node]), (Rounding(site, node),))
        for chain in self._chains.values():
            yield from self._chain_groups(chain)
        for node in filter(self._is_lost, self._plain.nodes):
            name, other = node.outputs[0], self._pairs[node.outputs[0]].other
            site = Site(name, other, False, (), True, self._table.get(other), "", np.asarray)
            yield SiteGroup(node, frozenset([node]), (Rounding(site, node, skips_node=True),))

    def _is_lost(self, node: Node) -> bool:
        """Whether a Relu or Clip was removed although the codes do not limit the range as it does.

        onnxruntime's QOperator quantiser does that after a MaxPool or a Reshape, which keep their operand's scale.
        """
        if not is_clipping(node) or (name := node.outputs[0]) not in self._pairs:
            return False
        other = self._pairs[name].other
        codes, maker = self._table.get(other), self._quantised.producer(self._table.origin(other))
        if not (codes and maker) or is_clipping(maker) or ONNXRUNTIME not in format_of(self._quantised).runtimes:
            return False
        if name in self._static and maker.op.category not in _KEEP_SCALE:  # fused, so a wide range is its layer's fault
            return False
        limits = [stored_tensor(self._plain, each) if each else None for each in node.inputs[1:]]
        ends = np.array(codes.range, np.float32)
        return bool(np.abs(node.operation.kernel()(ends, *limits) - ends).max() > codes.scale.max())

    def _chain_groups(self, chain: list[str]) -> Iterator[SiteGroup]:
        """The values of a chain share a scale. They belong to the layer that makes them, or else to their readers."""
        sites = [site for name in chain for site in self._static.get(name, ())]
        everywhere = tuple(each for site in sites for each in self._roundings(site))
        layer, readers = self._layer_of(chain[0]), self._readers(chain)
        needed_by = [node for node in readers if node in self._quantised_nodes and not is_clipping(node)]
        if layer and (layer in self._quantised_nodes or not self._is_for_readers(layer, needed_by)):
            yield SiteGroup(layer, frozenset([layer, *needed_by]), everywhere)
            return
        owners = needed_by or readers
        for node in owners:
            own = tuple(Rounding(site, node) for site in sites if node.name in site.readers)
            yield SiteGroup(node, frozenset(owners), own if len(chain) == 1 and len(owners) > 1 else everywhere)

    def _is_for_readers(self, maker: Node, readers: Sequence[Node]) -> bool:
        """Whether a float node's result is rounded only because quantised nodes read it."""
        if maker.op.category is Category.LAYER:
            return any(node.name in site.readers for site in self._private for node in readers)
        return bool(readers)

    def _roundings(self, site: Site) -> list[Rounding]:
        producer = self._plain.producer(site.value)
        nodes = [producer] if site.is_everywhere and producer and producer.computes else self._site_readers(site)
        return [Rounding(site, node) for node in nodes]

    def _site_readers(self, site: Site) -> list[Node]:
        nodes = map(self._plain.node, site.readers)
        return [node for node in nodes if node.computes and not (site.is_weight and self._keeps_float(node, site))]

    def _keeps_float(self, node: Node, site: Site) -> bool:
        """Whether a node still reads the float copy of a weight that is quantised for other nodes."""
        pair = self._pairs.get(node.outputs[0]) if node.outputs else None
        twin = pair and self._quantised.producer(self._table.origin(pair.other))
        return bool(twin and site.value in twin.inputs and site.value not in self._table)

    def _readers(self, chain: Iterable[str]) -> list[Node]:
        """The nodes that read a chain's values rounded, without those that a quantiser only passes codes through."""
        names = list(chain)
        nodes = (
            node
            for name in names
            for node in self._plain.consumers[name]
            if name not in self._static or any(node.name in site.readers for site in self._static[name])
        )
        return [node for node in dict.fromkeys(nodes) if node.computes and not _is_passive(node, names)]

    def _with_same_scale(self, name: str) -> Iterator[str]:
        """The results that keep a value's quantisation, as those of a Reshape or a MaxPool do."""
        for node in self._plain.consumers[name]:
            may_keep = node.op.category in _KEEP_SCALE or is_clipping(node)
            if may_keep and node.computes and node.inputs[0] == name and len(node.moved_inputs) <= 1:
                yield from (each for each in node.outputs if each and self._have_same_scale(name, each))

    def _have_same_scale(self, *names: str) -> bool:
        one, other = (
            self._static[name][0].quantisation
            if name in self._static
            else self._table.get(self._pairs[name].other if name in self._pairs else "")
            for name in names
        )
        return bool(
            one
            and other
            and np.array_equal(one.scale, other.scale)
            and np.array_equal(one.zero_point, other.zero_point)
        )

    def _layer_of(self, name: str) -> Node | None:
        """The producer of a value, or the node before it if the quantiser has fused a bias or an activation."""
        node = self._plain.producer(name)
        while node is not None and node.computes and node.op.category is not Category.LAYER:
            match [each for each in node.inputs if each and each not in self._constants]:
                case [operand] if self._is_fused(operand, node) and (before := self._plain.producer(operand)):
                    node = before
                case _:
                    break
        return node

    def _is_fused(self, operand: str, node: Node) -> bool:
        is_unrounded = operand not in self._static and self._plain.consumers[operand] == [node]
        return is_unrounded and (operand not in self._pairs or is_clipping(node))


def _is_passive(node: Node, chain: Sequence[str]) -> bool:
    """Whether a node is quantised only if its operand is. onnxruntime's quantiser always quantises Split and Pad."""
    return len(node.outputs) == 1 and node.outputs[0] in chain and not isinstance(node.op, Pad)
