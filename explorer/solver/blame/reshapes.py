"""Lines up a Reshape's target with its input's axes, to find the numbers in it that stand for a variable size.

For an input `[batch, seq, 16]` that was traced as `[2, 6, 16]`, the target `[12, 2, 8]` has `batch * seq` in its 12.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence

from explorer.dims import Dim, Size, evaluate, product, symbols_of
from explorer.dims.algebra import exact_quotient, symbols_in

_MAX_GUESSES = 20_000


def variable_elements(shape: Sequence[Size], target: Sequence[Size], traced: Mapping[str, int]) -> dict[int, Size]:
    """For each number of the target that stands for a variable size, its position and that size.

    `traced` has the sizes at which the model was exported. Those that it lacks are guessed, if the target has no -1.
    """
    target = [shape[at] if size == 0 and at < len(shape) else size for at, size in enumerate(target)]
    axes, positions = list(shape), list(range(len(target)))
    for at, size in enumerate(target):
        if isinstance(size, Dim) and size in axes:  # the target follows this size already
            axes.remove(size)
            positions.remove(at)
    rest = [target[at] for at in positions]
    numbers = _traced_numbers(axes, rest, traced)
    found: dict[int, Size] = {}
    for old, new in _groups(axes, *numbers, traced) if numbers else ():
        elements = {positions[at]: rest[at] for at in new}
        found |= _share_out(product(axes[at] for at in old), elements, traced)
    return found


def _traced_numbers(
    shape: Sequence[Size], target: Sequence[Size], traced: Mapping[str, int]
) -> tuple[list[int], list[int]] | None:
    """Both shapes as they were in the traced run. None if that cannot be told."""
    new = [number for size in target if (number := evaluate(size, traced))]
    known = {size: number for size in shape if (number := evaluate(size, traced)) is not None}
    if len(new) < len(target) or min(new, default=1) < -1 or min(known.values(), default=1) < 1:
        return None
    if len(known) < len(set(shape)):
        guesses = () if -1 in new else _guesses(shape, known, math.prod(new))
        best = max(guesses, key=lambda old: _likeness(old, new), default=None)
        return None if best is None else (best, new)
    old = [known[size] for size in shape]
    new = [math.prod(old) // -math.prod(new) if number == -1 else number for number in new]
    return (old, new) if math.prod(old) == math.prod(new) else None


def _guesses(shape: Sequence[Size], known: Mapping[Size, int], total: int) -> Iterator[list[int]]:
    """The ways to fill in the unknown sizes so that the shape has `total` elements."""
    unknown = [size for size in dict.fromkeys(shape) if size not in known]
    share = total // math.prod(known.get(size, 1) for size in shape)
    small = [number for number in range(1, min(math.isqrt(share), _MAX_GUESSES) + 1) if share % number == 0]
    divisors = sorted({*small, *(share // number for number in small)})
    for guess in itertools.islice(itertools.product(divisors, repeat=len(unknown)), _MAX_GUESSES):
        numbers = {**known, **dict(zip(unknown, guess, strict=True))}
        if math.prod(old := [numbers[size] for size in shape]) == total:
            yield old


def _likeness(old: Sequence[int], new: Sequence[int]) -> tuple[int, ...]:
    """The better guess shares more boundaries between axes with the target, and has sizes of 1 only where it does."""
    boundaries = set(itertools.accumulate(old, operator.mul)) & set(itertools.accumulate(new, operator.mul))
    shared_ones = sum(a == b == 1 for a, b in zip(old, new, strict=False))
    return len(boundaries - {1}), -max(old.count(1) - new.count(1), 0), shared_ones


def _groups(
    shape: Sequence[Size], old: Sequence[int], new: Sequence[int], traced: Mapping[str, int]
) -> Iterator[tuple[range, range]]:
    """The shortest runs of old and new axes that hold the same elements."""
    i = j = 0
    while i < len(old) and j < len(new):
        may_stand_for_one = any(traced.get(name) == 1 for name in symbols_of(shape[i]))
        if new[j] == 1 != old[i] and not may_stand_for_one:
            j += 1
        elif shape[i] == 1 != new[j]:
            i += 1
        else:
            end_i, end_j = i + 1, j + 1
            while (gap := math.prod(old[i:end_i]) - math.prod(new[j:end_j])) != 0:
                end_i, end_j = end_i + (gap < 0), end_j + (gap > 0)
            # A variable size that was 1 has been merged into this run, if all the axes after it are kept as they are.
            end_i += old[end_i : end_i + 1] == [1] and list(shape[end_i + 1 :]) == list(new[end_j:])
            yield range(i, end_i), range(j, end_j)
            i, j = end_i, end_j


def _share_out(size: Size, elements: Mapping[int, Size], traced: Mapping[str, int]) -> dict[int, Size]:
    """Divides a size among the elements of the target that it is split into."""
    found: dict[int, Size] = {}
    for symbol in symbols_in(size) if len(elements) > 1 else ():
        at = next((at for at in elements if at not in found and elements[at] == traced.get(str(symbol))), None)
        if at is not None and (quotient := exact_quotient(size, symbol)) is not None:
            found[at], size = symbol, quotient
    rest = {at: number for at, number in elements.items() if at not in found}
    if isinstance(size, Dim) and rest and all(isinstance(number, int) and number > 0 for number in rest.values()):
        first, *others = rest
        found[first] = size // product(rest[at] for at in others)
    return found
