"""The sizes that meet a model's periodic requirements, and the nearest ones to a size that does not."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from explorer.dims import AtMost, Condition, ConstraintStore, Size, bounds, substitute, symbols_of
from explorer.dims.algebra import symbols_in
from explorer.dims.remainders import LONGEST_PERIOD, Remainders, consecutive, options_of, plain_text
from explorer.notes import Note
from explorer.phrases import listed
from explorer.solver.checking import solve_for
from explorer.solver.engine.solution import Solution

_EXAMPLES = 3


def sizes_that_work(condition: Condition, others: Sequence[Condition]) -> str:
    """A sentence on the sizes that meet a periodic condition and the `others`; "" if it is not periodic."""
    if (own := _periodic_option(condition)) is None:
        return ""
    subject, periodic, low, high, verb = own.subject, [own], 1.0, math.inf, "work"
    for other in (other for other in others if other.symbols & symbols_of(subject)):
        if found := _periodic_option(other, subject):
            periodic.append(found)
        elif isinstance(other, AtMost) and isinstance(least := subject - other.right + other.left, int):
            low = max(low, least)
        elif isinstance(other, AtMost) and isinstance(most := subject + other.right - other.left, int):
            high = min(high, most)
        else:
            verb = "meet this requirement"
    period = math.lcm(*(each.modulus for each in periodic))
    if period > LONGEST_PERIOD:
        periodic, period, verb = [own], own.modulus, "meet this requirement"

    def fits(size: int) -> bool:
        return all(each.admits(size) for each in periodic)

    sizes = list(filter(fits, range(int(low), int(min(high, low + (_EXAMPLES + 2) * period)) + 1)))
    steps = (step for step in range(2, period + 1) if period % step == 0 and all(map(fits, range(0, period, step))))
    step = next(steps, None)
    multiples = [size for size in sizes if step and size % step == 0]
    if not step or not multiples:
        return f"For {subject}, these sizes {verb}: {_examples(sizes)}." if sizes else ""
    limits = f" from {multiples[0]}" * (multiples[0] > step) + (f" up to {high}" if high < math.inf else "")
    rest = [size for size in sizes if size % step]
    return f"For {subject}, multiples of {step}{limits} {verb}." + (f" So do {_examples(rest)}." if rest else "")


def _periodic_option(condition: Condition, subject: Size | None = None) -> Remainders | None:
    """Remainders that are enough for the condition to hold."""
    found = (option for option in options_of(condition) if isinstance(option, Remainders))
    return next((option for option in found if subject in (None, option.subject)), None)


def _examples(sizes: Sequence[int]) -> str:
    ranges = [str(first) if first == last else f"{first} to {last}" for first, last in consecutive(sizes)]
    return listed(ranges) if len(ranges) <= _EXAMPLES else f"{', '.join(ranges[:_EXAMPLES])} and others"


def nearest_sizes(conditions: Sequence[Condition], name: str, sizes: Mapping[str, int]) -> list[int]:
    """The nearest numbers below and above `sizes[name]` that break no condition, with the other sizes as they are."""
    others = {other: size for other, size in sizes.items() if other != name}
    narrowed = (_at(condition, others) for condition in conditions if name in condition.symbols)
    relevant = [condition for condition in narrowed if condition is not None]
    store = ConstraintStore()
    if not all(map(store.try_learn, relevant)):
        return []
    sides = (side for each in relevant for side in (each.left, each.right))
    symbol = next((each for side in sides for each in symbols_in(side) if str(each) == name), None)
    low, high = (1, math.inf) if symbol is None else bounds(store.simplify(symbol))

    def first_fit(candidates: Iterator[int]) -> list[int]:
        tried = itertools.islice(candidates, LONGEST_PERIOD)
        within = itertools.takewhile(lambda size: max(low, 1) <= size <= high, tried)
        fitting = (size for size in within if not any(_is_broken(each, {name: size}) for each in relevant))
        return list(itertools.islice(fitting, 1))

    below, above = int(min(sizes[name] - 1, high)), int(max(sizes[name] + 1, low))
    return first_fit(itertools.count(below, -1)) + first_fit(itertools.count(above))


def nearest_size_notes(conditions: Sequence[Condition], sizes: Mapping[str, int]) -> Iterator[Note]:
    """For each of the `sizes` that breaks a periodic condition, a note with the nearest ones that break none."""
    broken = [condition for condition in conditions if _periodic_option(condition) and _is_broken(condition, sizes)]
    for name in sizes:
        condition = next((each for each in broken if name in each.symbols), None)
        if condition and (nearest := list(map(str, nearest_sizes(conditions, name, sizes)))):
            which = "sizes that meet the requirements are" if nearest[1:] else "size that meets the requirements is"
            need = f"{name} is {sizes[name]}, but the model needs {plain_text(condition)}"
            yield Note(f"{need}. For {name}, the nearest {which} {listed(nearest)}.", "nearest_sizes")


def sizes_in(general: Solution, particular: Solution) -> dict[str, int]:
    """The numbers that a solve with stated or assumed sizes has in place of the general one's symbols."""
    assumed = ConstraintStore(particular.symbols.precedence)
    for constraint in particular.scope.store.constraints:
        if constraint.reason.node is None:
            assumed.try_learn(constraint.condition.map(particular.symbols.widen))
    sizes: dict[str, int] = {}
    for name, fact in general.inputs.items():
        for own, size in zip(fact.shape or (), particular.inputs[name].map(assumed.simplify).shape or (), strict=False):
            if own is not None and isinstance(size, int) and (found := solve_for(own, size)):
                sizes.setdefault(*found)
    return sizes


def _at(condition: Condition, sizes: Mapping[str, int]) -> Condition | None:
    """The condition at these sizes, or None if it then divides by zero."""
    try:
        return condition.map(lambda size: substitute(size, sizes))
    except ZeroDivisionError:
        return None


def _is_broken(condition: Condition, sizes: Mapping[str, int]) -> bool:
    return (narrowed := _at(condition, sizes)) is None or narrowed.decide() is False
