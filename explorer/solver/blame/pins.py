"""Recognises a pin: a requirement that keeps an input size from growing, such as `batch == 2` or `seq * 8 == 40`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from explorer.dims import AtMost, Condition, Dim, Size, bounds, evaluate, symbols_of
from explorer.graph import Node
from explorer.solver.engine.scope import Violation
from explorer.solver.engine.terms import Source

_HUGE = 2**40  # stands in for every symbol, to compare how fast two sizes grow
_FAR_LARGER = 2**14


def grows(side: Sequence[Source]) -> bool:
    """Whether one side of a comparison has a size without an upper bound."""
    return any(isinstance(size := source.peek(), Dim) and bounds(size)[1] == math.inf for source in side)


def _magnitude(size: Size) -> int:
    return abs(evaluate(size, dict.fromkeys(symbols_of(size), _HUGE)) or 0)


def is_pin(condition: Condition) -> bool:
    """Whether an equation cannot hold for large inputs, because one side grows with a size that the other lacks."""
    if isinstance(condition, AtMost) or not condition.symbols:
        return False
    small, large = sorted(map(_magnitude, (condition.left, condition.right)))
    return large > max(small, 1) * _FAR_LARGER


def pins_among(violations: Sequence[Violation], node: Node) -> list[Violation]:
    return [each for each in violations if each.node is node and each.condition and is_pin(each.condition)]


def fixed_and_varying(pin: Violation) -> tuple[int | None, Size]:
    """The largest value of the side that does not grow, if it has one, and the side that grows."""
    assert pin.condition is not None
    fixed, varying = sorted((pin.condition.left, pin.condition.right), key=_magnitude)
    most = bounds(fixed)[1]
    return (int(most) if most < math.inf else None), varying
