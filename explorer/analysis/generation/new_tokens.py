"""Lines up a call that reads a cache with a call that is given all tokens, so that the two can be compared."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from explorer.analysis.compare.matching.methods import match_saved
from explorer.analysis.compare.matching.node_diff import differing_attributes
from explorer.analysis.compare.matching.pairs import Pairs
from explorer.analysis.compare.sides.base import ModelSide, UncachedSide
from explorer.errors import InputError
from explorer.graph import Array, Network
from explorer.graph.dtypes import is_float
from explorer.graph.traversal import reachable
from explorer.ops.array.layout import Concat


def cut_to_new_tokens(
    cached: ModelSide, whole: ModelSide, scores: tuple[str, str], new: range, width: int
) -> UncachedSide:
    """The activations of `whole`, cut to the shapes that `cached` has.

    `scores` names each side's scores. `whole` is given `width` tokens with any padding, of which `cached` is given
    those in `new`. A cut has the name of a value of `cached` if the wiring pairs them; the others match by content.
    """
    shapes, theirs = {name: data.shape for name, data in _activations(cached)}, dict(_activations(whole))
    saved = {scores[0]: _scores(theirs.pop(scores[1]), shapes[scores[0]], new.stop)}
    for name, other in _wired_alike(cached.network, whole.network, scores):
        for _, cut in _cuts(theirs[other], new, width) if other in theirs else ():
            if cut.shape == shapes.get(name):
                saved[name] = cut
    wanted = {shape for name, shape in shapes.items() if name not in saved}
    for name, data in theirs.items():
        saved |= {f"{name}[{text}]": cut for text, cut in _cuts(data, new, width) if cut.shape in wanted}
    match_saved(cached, UncachedSide(saved), pairs := Pairs(), "auto")
    return UncachedSide({label: cut for label, cut in saved.items() if label in pairs.taken})


def _scores(data: Array, shape: tuple[int, ...], tokens: int) -> Array:
    """Either model may score only its last token, and may leave out the axis of tokens."""
    rows = data.reshape(-1, data.shape[-1])[:tokens][-int(np.prod(shape[:-1])) :]
    if len(rows) < np.prod(shape[:-1]):
        raise InputError("Only one model scores each token of the prompt. Compare a later token.")
    return rows.reshape(*shape[:-1], -1)


def _activations(side: ModelSide) -> Iterator[tuple[str, Array]]:
    """The floats that come from a matrix of weights. Masks and positions rightly differ between the two calls."""
    network, learned = side.network, set[str]()

    def is_learned(name: str) -> bool:
        weight = network.values[name].weight
        return name in learned or (weight is not None and len(weight.shape) == 2)

    for name, iterations, data in side.run().all_values():
        node, is_numbers = network.producer(name), isinstance(data, np.ndarray) and is_float(data.dtype)
        if node and is_numbers and (name in network.graph.outputs or any(map(is_learned, node.reads))):
            learned.add(name)
            if not iterations:
                yield name, data


def _wired_alike(cached: Network, whole: Network, scores: tuple[str, str]) -> list[tuple[str, str]]:
    """Pairs values backwards from the scores, through equal nodes and past those that append to a cache."""

    def operands(pair: tuple[str, str]) -> list[tuple[str, str]]:
        node, other = cached.producer(pair[0]), whole.producer(pair[1])
        if node is None or other is None or node.bodies:
            return []
        if node.op.identity is Concat and len(node.inputs) == 2 and node.inputs[0] in cached.graph.inputs:
            return [(node.inputs[1], pair[1])]
        forms = {
            (each.op_type, len(each.inputs), each.outputs.index(name))
            for each, name in zip((node, other), pair, strict=True)
        }
        if len(forms) > 1 or differing_attributes(node, other):
            return []
        return [each for each in zip(node.inputs, other.inputs, strict=True) if all(each)]

    return list(reachable([scores], operands))


def _cuts(data: Array, new: range, width: int) -> Iterator[tuple[str, Array]]:
    """An axis of size `width` may run over the new tokens, as queries do, over all, as keys do, or over neither."""
    spans = dict.fromkeys([range(width), range(new.stop), new])
    for choice in itertools.product(*(spans if size == width else [range(size)] for size in data.shape)):
        parts = tuple(slice(span.start, span.stop) for span in choice)
        texts = (
            ":" if len(span) == size else f"{span.start}:{span.stop}"
            for span, size in zip(choice, data.shape, strict=True)
        )
        yield ", ".join(texts), np.asarray(data[parts])
