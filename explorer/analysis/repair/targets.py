"""The targets that a node may have had before tracing turned their sizes into numbers, the likeliest first.

`traced` gives the number that each symbol had in the trace. Every candidate equals the old target at those numbers.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from explorer.dims import Dim, Size, evaluate, product, substitute, symbol, symbols_of
from explorer.dims.algebra import common_factor, exact_quotient, from_atom, terms_of

Sizes: TypeAlias = tuple[Size, ...]

_MAX_CANDIDATES = 12
_GENERIC = 960  # stands for any other symbol, when axes are lined up


def reshape_targets(dims: Sizes, target: Sizes, traced: Mapping[str, int], batches: frozenset[str]) -> list[Sizes]:
    """For a Reshape of `dims`. `target` has no 0 that copies a size, but may have a -1.

    Each factor of an input's size goes to an axis of the result that covers the same strides. A batch may have several
    such axes, and a run tells which is right. No run can tell that of another size, so it must have only one.
    """
    numbers = {name: traced.get(name, _GENERIC) for name in symbols_of(*dims, *target)}
    before, after = ([evaluate(size, numbers) or 0 for size in sizes] for sizes in (dims, target))
    if 0 in before or 0 in after:
        return [target]
    after = [product(before) // -product(after) if number < 0 else number for number in after]
    missing = traced.keys() - symbols_of(*target)
    factors = [(axis, factor) for axis, dim in enumerate(dims) for factor in _factors(dim) if factor.symbols & missing]
    candidates = [target]
    for axis, factor in sorted(factors, key=lambda pair: pair[1].symbols <= batches):
        number = evaluate(factor, numbers) or 1
        places = _places(before, axis, after, number, target)
        if not factor.symbols <= batches and len(places) > 1:
            exact = [place for place in places if after[place] == number]
            places = exact if len(exact) == 1 else []
        placed = (_with_factor(each, place, factor, number) for each in candidates for place in places)
        candidates = [each for each in placed if each is not None][:_MAX_CANDIDATES]
    return list(dict.fromkeys([*candidates, target]))


def _factors(size: Size) -> Iterator[Dim]:
    """The symbolic factors of a size, such as `batch` and `seq + 1`."""
    common = common_factor(size)
    yield from (from_atom(atom) for monomial in terms_of(common) for atom in monomial)
    if isinstance(rest := exact_quotient(size, common), Dim):
        yield rest


def _places(before: Sequence[int], axis: int, after: Sequence[int], number: int, target: Sizes) -> list[int]:
    """The axes of the result that can hold a factor `number` of the input's `axis`, the likeliest first."""
    start, end = product(before[:axis]), product(before[: axis + 1])
    spans = list(itertools.pairwise(itertools.accumulate(after, operator.mul, initial=1)))
    overlaps = [min(end, last) - max(start, first) for first, last in spans]

    def unlikeliness(place: int) -> tuple[int, ...]:
        is_inferred = target[place] == -1
        if after[place] == number:
            return 0, not is_inferred, place != axis, place
        # A batch is most often the outer part of a merged axis, and hardly ever part of the last.
        return 1, not is_inferred, not overlaps[place], place == len(after) - 1, -place

    touching = (place for place, overlap in enumerate(overlaps) if overlap > 0 or (overlap == 0 and number == 1))
    return sorted((place for place in touching if after[place] % number == 0), key=unlikeliness)


def _with_factor(target: Sizes, place: int, factor: Size, number: int) -> Sizes | None:
    if target[place] == -1:
        return target
    rest = exact_quotient(target[place], number)
    return None if rest is None else (*target[:place], rest * factor, *target[place + 1 :])


def broadcast_targets(dims: Sizes, target: Sizes, traced: Mapping[str, int]) -> list[Sizes]:
    """For a node that repeats a tensor of `dims`, or a scalar, up to `target`.

    Where the input has the size already, the target follows it. An axis along which it repeats the input may follow
    any symbol that had the same number; the candidates that change the fewest such axes come first.
    """
    aligned = ((1,) * len(target) + dims)[len(dims) :]
    options: list[list[Size]] = []
    for dim, size in zip(aligned, target, strict=True):
        if dim == 1:
            options.append([size, *(symbol(name) for name, number in traced.items() if size == number)])
        else:
            options.append([dim if size != 1 and substitute(dim, traced) == size else size])
    likeliest = [each[0] for each in options]
    candidates = itertools.islice(itertools.product(*options), _MAX_CANDIDATES**2)

    def changed_axes(candidate: Sizes) -> tuple[int, list[int]]:
        axes = [axis for axis, size in enumerate(candidate) if size != likeliest[axis]]
        return len(axes), axes

    return sorted(candidates, key=changed_axes)[:_MAX_CANDIDATES]
