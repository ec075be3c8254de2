"""The places at which a quantised model rounds, in the terms of the float model that it was made from."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.matching.pairs import Pair
from explorer.analysis.compare.matching.saved_weights import originals
from explorer.analysis.compare.matching.weights import WeightPair, folded_weight_pairs, is_reshape, weight_pairs
from explorer.analysis.quantisation import quantised_values
from explorer.graph import Array, Encoding, Network, Node, Quantisation
from explorer.graph.traversal import reachable


@dataclass(frozen=True)
class Site:
    """One activation or weight of the float model that the quantised model rounds."""

    value: str
    """Its name in the float model."""
    other: str
    """Its name in the quantised model."""
    is_weight: bool
    readers: tuple[str, ...]
    """The nodes of the float model that read it rounded."""
    is_everywhere: bool
    """Whether nothing gets it unrounded, neither a node nor an output of the model."""
    quantisation: Quantisation | None
    """None if each run chooses its own scale, or if the scales do not lie along the float tensor's axes."""
    scale: str
    """The quantised model's value that holds the scale, or "". Several sites may share one."""
    round: Callable[[Array], Array] = field(repr=False)
    """Gives what the quantised model has in place of the float array. For a weight, that is what its file stores."""


def quantised_sites(plain: Network, quantised: Network, pairs: Mapping[str, Pair]) -> list[Site]:
    """Every site whose float value is known, weights first. `pairs` matches the values of `plain` with the other's."""
    weights = {name: _weight_site(plain, name, pair) for name, pair in weight_pairs(plain, quantised, pairs).items()}
    weights |= {each[0]: _weight_site(plain, *each) for each in folded_weight_pairs(plain, quantised, pairs)}
    return [*weights.values(), *_activation_sites(plain, quantised, pairs)]


def _weight_site(plain: Network, name: str, pair: WeightPair, factors: Array | None = None) -> Site:
    """`factors` are those by which the weight was multiplied before it was quantised."""

    def stored(array: Array) -> Array:
        real = pair.tensor().astype(array.dtype, copy=False)
        return real if factors is None else np.divide(real, factors, out=array.copy(), where=factors != 0)

    readers = tuple(node.name for node in plain.consumers[name])
    scale = next(iter(quantised_values(pair.network).parameters_of(pair.quantised)), "")
    return Site(name, pair.other, True, readers, True, pair.quantisation if factors is None else None, scale, stored)


def _activation_sites(plain: Network, quantised: Network, pairs: Mapping[str, Pair]) -> Iterator[Site]:
    table, constants = quantised_values(quantised), constant_names(quantised)
    sources = {table.origin(pair.other): name for name, pair in reversed(list(pairs.items()))}
    for start, outer in sources.items():  # a call's result is rounded where its body makes it
        inner = originals(plain, outer)[-1]
        if plain.values[inner].owner != plain.values[outer].owner and inner in pairs and plain.producer(inner):
            sources[start] = inner
    for node, encoding in table.roundings:
        start = table.origin(encoding.source or encoding.name)
        name, quantisation = sources.get(start), table.get(encoding.name)
        is_reshaped = False
        if name is None and (quantisation is None or quantisation.is_per_tensor):
            before, after = (sources.get(each) for each in _across_reshape(quantised, start))
            name, is_reshaped = before or after, before is not None
        if name is None or start in constants or not (quantisation or encoding.calibrate):
            continue
        if plain.format != quantised.format and quantisation and not quantisation.is_per_tensor:
            continue  # the other format may order the axes differently
        readers = plain.consumers[name]
        is_everywhere = not is_reshaped and (
            not encoding.source
            or (encoding.source not in quantised.graph.outputs and quantised.consumers[encoding.source] == [node])
        )
        if not (is_everywhere and encoding.name):
            own = table.readers(encoding.name) if encoding.name else [node]
            reached = _next_matches(quantised, own, sources)
            readers = [
                reader
                for reader in readers
                if any(table.origin(pairs[each].other) in reached for each in _next_matches(plain, [reader], pairs))
            ]
        restored = table.get(table.final(encoding.name)) if encoding.name else None
        yield Site(
            name,
            encoding.name or encoding.source,
            False,
            tuple(reader.name for reader in readers),
            is_everywhere,
            quantisation,
            next(filter(None, encoding.parameters[:1]), ""),
            functools.partial(_round, encoding, quantisation, restored),
        )


def _across_reshape(network: Network, name: str) -> tuple[str, str]:
    """The value that this one is reshaped from, and the one that its only reader reshapes it to. Each may be empty."""
    table, producer = quantised_values(network), network.producer(name)
    readers = list(table.readers(name))
    before = table.origin(producer.inputs[0]) if is_reshape(producer) else ""
    return before, readers[0].outputs[0] if len(readers) == 1 and is_reshape(readers[0]) else ""


def _round(encoding: Encoding, fixed: Quantisation | None, restored: Quantisation | None, array: Array) -> Array:
    """Rounds to codes, and restores them with the scale that their reader uses, which a faulty model may get wrong."""
    quantisation = encoding.calibrate(array) if encoding.calibrate else fixed
    assert quantisation is not None
    return (restored or quantisation).decode(quantisation.encode(array)).astype(array.dtype, copy=False)


def _next_matches(network: Network, nodes: Iterable[Node], matched: Container[str]) -> list[str]:
    """The first matched values that these nodes lead to."""

    def readers(node: Node) -> list[Node]:
        return [reader for name in node.outputs if name and name not in matched for reader in network.consumers[name]]

    return [name for node in reachable(nodes, readers) for name in node.outputs if name in matched]
