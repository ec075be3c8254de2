"""Checks the values of a run against their inferred facts."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from explorer.dims import Dim, Size, bounds, substitute
from explorer.dims.algebra import linear_atoms
from explorer.dims.atoms import Kind
from explorer.graph import DEAD, Container, Handle, Shape, ValueType, describe, type_of
from explorer.graph.persistent_list import ListValue, changed_part
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.symbols import Role
from explorer.solver.facts import Fact, is_symbolic


def claims(fact: Fact, data: Any, samples: list[Any] | None = None) -> Iterator[tuple[Size, int]]:
    """Each size in the fact, with the number that stands in its place in `data`.

    For a sequence, `samples` may give one item of each dtype and shape, which saves a pass over it.
    """
    if isinstance(data, ListValue):
        if fact.length is not None:
            yield fact.length, len(data)
        listed = fact.element_shapes or ()
        for own, item in zip(listed, data, strict=False):
            yield from _shape_claims(own or fact.shape, item)
        for item in data[len(listed) :] if listed or samples is None else samples:
            yield from _shape_claims(fact.shape, item)
    elif isinstance(data, np.ndarray):
        yield from _shape_claims(fact.shape, data)
        if fact.value is not None and is_symbolic(fact.value) and fact.value.shape == data.shape:
            for size, number in zip(fact.value.flat, data.flat, strict=True):
                yield (size if isinstance(size, Dim) else int(size)), int(number)


class _Forms:
    """Counts the dtypes and shapes in successive versions of a sequence, looking only at the items that changed."""

    def __init__(self) -> None:
        self._counted: tuple[ListValue, Counter[ValueType]] = [], Counter()

    def samples(self, items: ListValue) -> list[Any]:
        """One tensor for each dtype and shape in this version."""
        previous, counts = self._counted
        removed, added = changed_part(previous, items)
        counts = counts + Counter(map(type_of, items[added])) - Counter(map(type_of, previous[removed]))
        self._counted = items, counts
        tensors = (form for form in counts if form.container is Container.TENSOR)
        return [np.broadcast_to(np.empty((), form.dtype), form.shape) for form in tensors]  # type: ignore[arg-type]


def _shape_claims(shape: Shape | None, data: Any) -> list[tuple[Size, int]]:
    pairs = zip(shape or (), getattr(data, "shape", ()), strict=False)
    return [(size, actual) for size, actual in pairs if size is not None]


def solve_for(size: Size, actual: int) -> tuple[str, int] | None:
    """The symbol's value, if `size` is linear in just one."""
    for atom, times, rest in linear_atoms(size, Kind.SYMBOL):
        if isinstance(rest, int) and (actual - rest) % times == 0:
            return atom.name, (actual - rest) // times
    return None


def bind_sizes(facts: Mapping[str, Fact], data: Mapping[str, Any]) -> dict[str, int]:
    """The number that each symbol stands for; where the data disagree, the first."""
    pairs = [pair for name, fact in facts.items() if name in data for pair in claims(fact, data[name])]
    sizes: dict[str, int] = {}
    for size, actual in sorted(pairs, key=lambda pair: getattr(pair[0], "weight", 0)):
        if found := solve_for(substitute(size, sizes), actual):
            sizes[found[0]] = found[1]
    return sizes


class FactChecker:
    """Checks values against facts. A data-dependent symbol is bound when first seen, and again in each iteration."""

    def __init__(self, solution: Solution, inputs: Mapping[str, Any]) -> None:
        self._solution = solution
        self._sequences: dict[str, _Forms] = defaultdict(_Forms)
        self._bound: dict[str, tuple[Sequence[int], int]] = {
            name: ((), size) for name, size in bind_sizes(solution.inputs, inputs).items()
        }

    def contradiction(self, name: str, data: Any, iterations: Sequence[int] = ()) -> str | None:
        """In words, how `data` differs from its fact; None if it does not."""
        if data is DEAD or isinstance(data, Handle):
            return None
        fact = self._solution.fact(name)
        samples = self._sequences[name].samples(data) if isinstance(data, ListValue) else None
        sizes_hold = (self._holds(size, actual, iterations) for size, actual in claims(fact, data, samples))
        if _form_fits(fact, data if samples is None else samples) and all(sizes_hold):
            return None
        sizes = self.sizes(fact.symbols, iterations)
        where = f" with {', '.join(f'{symbol} = {size}' for symbol, size in sorted(sizes.items()))}" if sizes else ""
        shown = f" = {data.tolist()}" if fact.value is not None and np.size(data) <= 16 else ""
        return f"'{name}' is {describe(data)}{shown}, but was inferred to be {fact!r}{where}"

    def sizes(self, symbols: frozenset[str], iterations: Sequence[int]) -> dict[str, int]:
        """The numbers that these symbols stand for in these iterations, as far as they are bound."""
        sizes = {}
        for name in symbols:
            origin = self._solution.symbols.origins[name]
            if origin.role is Role.ITERATION:
                if origin.loop_depth <= len(iterations):
                    sizes[name] = iterations[origin.loop_depth - 1]
            elif name in self._bound and self._bound[name][0] == iterations[: origin.loop_depth]:
                sizes[name] = self._bound[name][1]
        return sizes

    def _holds(self, size: Size, actual: int, iterations: Sequence[int]) -> bool:
        if isinstance(size, Dim):
            try:
                size = substitute(size, self.sizes(size.symbols, iterations))
            except ZeroDivisionError:
                return False
        low, high = bounds(size)
        if found := solve_for(size, actual):
            self._bound[found[0]] = iterations[: self._solution.symbols.origins[found[0]].loop_depth], found[1]
        return low <= actual <= high


def _form_fits(fact: Fact, data: Any) -> bool:
    if data is None:
        return fact.optional or fact.container is None
    if fact.container not in (None, type_of(data).container):
        return False
    if fact.container is Container.MAP:
        return True
    for tensor in data if isinstance(data, ListValue) else [data]:
        if isinstance(tensor, np.ndarray):
            if fact.dtype is not None and tensor.dtype != fact.dtype:
                return False
            if fact.shape is not None and tensor.ndim != len(fact.shape):
                return False
    if fact.value is None or is_symbolic(fact.value):
        return True
    return fact.value.shape == data.shape and bool(np.all((fact.value == data) | (data != data)))
