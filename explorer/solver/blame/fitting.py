"""Recognises a node that was meant to fit an axis to a fixed size, with a setting that suits only the traced input.

Padding up to a length, a crop to the last steps and an adaptive pooling all export like that. Their results then vary
with the input, and a later node fails although its own size is right. Ordinary paddings, slices and poolings look the
same in the graph, so they are told apart by how much they do at the traced size.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from explorer.dims import Dim, Size, ceil_div, evaluate, symbols_of
from explorer.graph import Category, Node
from explorer.solver.blame import provenance
from explorer.solver.blame.pins import fixed_and_varying, grows
from explorer.solver.blame.sites import BakedSize
from explorer.solver.engine.scope import Shared, Violation
from explorer.solver.engine.terms import Cell, Element, Source
from explorer.solver.engine.what_if import Place

_LARGEST_TRACED = 2**20
_COMMON_MULTIPLE = 2**12 * 3**2 * 5 * 7  # of the usual strides
_WINDOW_ATTRIBUTES = ("kernel_shape", "ksize", "kernel")
_PADDING_ATTRIBUTES = ("pads", "paddings")
_SLICE_ATTRIBUTES = ("starts", "ends")


class Fitting(NamedTuple):
    """Sites, and for each the size of its node's input at which the result has the size that it was meant to have."""

    sites: list[BakedSize]
    changes: dict[Place, Size]
    """In running order."""
    traced: dict[str, int]


class _Axis(NamedTuple):
    """An axis whose size a node changes."""

    node: Node
    operand: int
    before: Cell[Size]
    after: Cell[Size]


def fittings(shared: Shared, pin: Violation, traced: Mapping[str, int]) -> Iterator[Fitting]:
    """Each node behind a pin that seems to fit axes to a fixed size, nearest first, and then all of them together."""
    changed = _changed_axes(source for side in pin.reason.sides for source in side)
    axes = [axis for axis in changed if isinstance(axis.before.peek(), Dim) and axis.node is not pin.node]
    groups = [[axis for axis in axes if axis.node is node] for node in dict.fromkeys(axis.node for axis in axes)]
    for group in (*groups, sorted(axes, key=lambda axis: axis.node.index)):
        for sizes in _traced_sizes(pin, symbols_of(*(axis.before.peek() for axis in group)), traced):
            if found := {axis: site for axis in group if (site := _site(shared, axis, sizes))}:
                changes: dict[Place, Size] = {
                    Place(axis.node, axis.operand, axis=axis.before.axis): _at(axis.before, sizes) for axis in found
                }
                yield Fitting(list(found.values()), changes, sizes)
                break


def fitting_nodes(shared: Shared, sources: Iterable[Source]) -> list[Node]:
    """The one-sided paddings and wide poolings behind these sizes, nearest first. It needs no traced size."""

    def pools_parts(axis: _Axis) -> bool:
        before, after = _at(axis.before, {}), _at(axis.after, {})
        return axis.node.op.category is Category.POOL and after > 1 and _is_wide(before, after)

    return [axis.node for axis in _changed_axes(sources) if pools_parts(axis) or _one_sided_padding(shared, axis)]


def fitting_sites(shared: Shared, node: Node, traced: Mapping[str, int]) -> Iterator[BakedSize]:
    """The settings of one node that seem to be made for the `traced` sizes, whether or not a later node fails."""
    for axis in filter(None, map(_changed_axis, shared.variables[node.outputs[0]].dims)):
        symbols = symbols_of(axis.before.peek())
        if symbols and symbols <= traced.keys() and (site := _site(shared, axis, traced)):
            yield site


def _changed_axes(sources: Iterable[Source]) -> Iterator[_Axis]:
    return filter(None, (_changed_axis(source.cell) for source in provenance.upstream(sources)))


def _changed_axis(after: Cell[Any]) -> _Axis | None:
    node = after.step.node if after.step else None
    if after.axis is None or node is None or after.owner.name not in node.outputs or after.peek() is None:
        return None
    causes = [cell for cell in _named_causes(after) if cell.axis == after.axis and cell.owner.name in node.inputs]
    before = max(causes, key=lambda cell: isinstance(cell.peek(), Dim), default=None)
    if before is None or before.peek() in (None, after.peek()):
        return None
    return _Axis(node, node.inputs.index(before.owner.name), before, after)


def _named_causes(cell: Cell[Any]) -> Iterator[Cell[Any]]:
    """The cells that this one is made from, past the unnamed values inside an op, such as a change of layout."""
    for cause in (source.cell for source in cell.step.sources) if cell.step else ():
        yield from [cause] if cause.owner.name else _named_causes(cause)


def _traced_sizes(pin: Violation, symbols: frozenset[str], known: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """The least and the greatest sizes that satisfy the pin. Unknown `symbols` are taken to be equal, and others 1."""
    condition = pin.condition
    assert condition is not None
    varying = fixed_and_varying(pin)[1]
    fixed = condition.left if varying is condition.right else condition.right

    def sizes(number: int) -> dict[str, int]:
        return {**dict.fromkeys(condition.symbols, 1), **dict.fromkeys(symbols, number), **known}

    def excess(number: int) -> int:
        return (evaluate(varying, sizes(number)) or 0) - (evaluate(fixed, sizes(number)) or 0)

    # An axis that is too short for a window has a negative size, so the search starts above those.
    start = next((2**power for power in reversed(range(20)) if excess(2**power) < 0), 1)
    numbers = range(_LARGEST_TRACED)
    least, beyond = (find(numbers, 0, start, key=excess) for find in (bisect.bisect_left, bisect.bisect_right))
    for number in (least, beyond - 1) if least < beyond else ():
        yield {name: size for name, size in sizes(number).items() if name in symbols}


def _at(cell: Cell[Size], sizes: Mapping[str, int]) -> int:
    return evaluate(cell.peek() or 0, sizes) or 0


def _large(cell: Cell[Size]) -> int:
    return _at(cell, dict.fromkeys(symbols_of(cell.peek()), _COMMON_MULTIPLE))


def _site(shared: Shared, axis: _Axis, sizes: Mapping[str, int]) -> BakedSize | None:
    before, after = _at(axis.before, sizes), _at(axis.after, sizes)
    size, category = axis.before.peek() or 0, axis.node.op.category
    if min(before, after) < 1 or not grows([axis.after]):
        return None
    if category is Category.POOL:
        return _window_site(axis, before // after, size // after) if _is_wide(before, after) else None
    if category is Category.LAYER:
        return _constant_site(shared, axis, size, before) if after == 1 and before > 2 else None
    if _large(axis.after) - _large(axis.before) != after - before:  # a stride, or a repetition
        is_wide_step = category is Category.INDEX and _is_wide(before, after)
        site = _amount_site(shared, axis, size // after - before // after, ()) if is_wide_step else None
        return site if site and site.value == before // after else None
    if category is Category.INDEX:  # a crop, if it removes more than it keeps
        return _amount_site(shared, axis, size - before, _SLICE_ATTRIBUTES) if before > 2 * after else None
    if _one_sided_padding(shared, axis):
        return _amount_site(shared, axis, before - size, _PADDING_ATTRIBUTES)
    filler = _constant_site(shared, axis, after - size, after - before) if after - before > 1 else None
    return filler if filler and _is_uniform(shared, filler) and not _is_trimmed(shared, axis) else None


def _is_wide(before: int, after: int) -> bool:
    """Whether a pooling's window is wider than the usual 2 or 3 steps, and than its result."""
    return before >= max(3, after) * after


def _window_site(axis: _Axis, value: int, follows: Size) -> BakedSize | None:
    """The site of a pooling's window along the axis, if the window is at least `value` wide."""
    node, result = axis.node, axis.after
    for name in _WINDOW_ATTRIBUTES:
        window = _integers(node.attributes.get(name))
        at = len(window) + (result.axis or 0) - len(result.owner.dims)
        if 0 <= at < len(window) and window[at] >= value:
            return BakedSize(
                node=node.name, attribute=name, element=at, value=window[at], follows=follows + window[at] - value
            )
    return None


def _integers(setting: object) -> list[int]:
    """An attribute as a list. OpenVINO IR writes one as text."""
    if isinstance(setting, str):
        return [int(each) for each in setting.split(",") if each.strip().isdecimal()]
    return [each for each in setting if isinstance(each, int)] if isinstance(setting, list | tuple) else []


def _constant_site(shared: Shared, axis: _Axis, follows: Size, value: int) -> BakedSize | None:
    """The site of another operand's axis that has this size: a convolution's window, or what a Concat adds."""
    for place, source in provenance.operand_axes(axis.node, [axis.after]):
        if source.peek() == value and (stored := provenance.stored_sources(shared.network, [source])):
            constant = stored[0].cell.owner.name
            return BakedSize(
                node=axis.node.name,
                operand=place.operand,
                axis=place.axis,
                constant=constant,
                value=value,
                follows=follows,
            )
    return None


def _is_uniform(shared: Shared, site: BakedSize) -> bool:
    """Whether the operand repeats one number, as a filler does and learned tokens do not."""
    name = shared.network.node(site.node).inputs[site.operand or 0]
    node = shared.network.producer(name)
    if node is not None and node.inputs:  # it is made from only a shape and a number
        return node.op.category is Category.SHAPE and all(len(shared.variables[each].dims) < 2 for each in node.reads)
    weight = getattr(node.op, "weight", None) if node else shared.network.values[name].weight
    return weight is not None and bool(np.all(weight.array == weight.array.flat[0]))


def _amounts(axis: _Axis) -> Iterator[tuple[Place, Source]]:
    numbers = provenance.size_operands(axis.node, [axis.after])
    return ((place, source) for place, source in numbers if place.node is axis.node and isinstance(source, Element))


def _amount_site(shared: Shared, axis: _Axis, growth: Size, attributes: tuple[str, ...]) -> BakedSize | None:
    """The site of the largest amount that a node adds or removes, whose magnitude has to change by `growth`."""
    node = axis.node

    def follows(value: int) -> Size:
        return value + growth if value > 0 else value - growth

    amounts = [(place, source, int(source.peek() or 0)) for place, source in _amounts(axis)]
    for place, source, value in sorted(amounts, key=lambda each: -abs(each[2])):
        stored = provenance.stored_sources(shared.network, [source])
        if 0 < abs(value) < _LARGEST_TRACED and stored:
            constant = next((each for each in stored if str(each.peek()) == str(value)), stored[0]).cell.owner.name
            return BakedSize(
                node=node.name,
                operand=place.operand,
                element=place.element,
                constant=constant,
                value=value,
                follows=follows(value),
            )
    for name in attributes:
        numbers = [each if abs(each) < _LARGEST_TRACED else 0 for each in _integers(node.attributes.get(name))]
        if value := max(numbers, key=abs, default=0):
            at = numbers.index(value)
            return BakedSize(node=node.name, attribute=name, element=at, value=value, follows=follows(value))
    return None


def _one_sided_padding(shared: Shared, axis: _Axis) -> bool:
    """Whether the node pads one end of the axis by more than a centred window needs, and no window takes it off."""
    node, added = axis.node, (axis.after.peek() or 0) - (axis.before.peek() or 0)
    if node.op.category is not Category.SHAPE or not isinstance(added, int) or added < 2:
        return False
    amounts = [source.peek() for _, source in _amounts(axis)]
    amounts += [each for name in _PADDING_ATTRIBUTES for each in _integers(node.attributes.get(name))]
    return added in amounts and not _is_trimmed(shared, axis)


def _is_trimmed(shared: Shared, axis: _Axis) -> bool:
    """Whether a window that reads the result uses up what was added, as a causal convolution does."""
    readers = shared.network.consumers[axis.after.owner.name]
    windows = (node for node in readers if node.op.category in (Category.LAYER, Category.POOL))
    results = (shared.variables[node.outputs[0]].dims for node in windows if node.outputs[0] in shared.variables)
    sizes = (dims[axis.after.axis or 0] for dims in results if len(dims) == len(axis.after.owner.dims))
    before = _large(axis.before)
    lengths = (_large(size) for size in sizes if isinstance(size.peek(), Dim))
    return any(0 < after <= before and after == ceil_div(before, round(before / after)) for after in lengths)
