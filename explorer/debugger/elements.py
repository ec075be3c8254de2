"""Element provenance through one op: the operand element that a result copies, or inherits a NaN or infinity from."""

from __future__ import annotations

import bisect
import copy
import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.debugger import nonfinite
from explorer.debugger.float_tensors import float_tensors
from explorer.debugger.numbering import Numbering, run_on_numbers
from explorer.errors import InputError
from explorer.evaluator import Kernel
from explorer.graph import Operation, describe
from explorer.graph.dependence.formulas import copied_element
from explorer.graph.dependence.parts import Computation
from explorer.graph.operation import as_results
from explorer.graph.persistent_list import ListValue, changed_part, with_items


class Element(NamedTuple):
    flat: int
    """The flat index within its tensor."""
    item: int | None = None
    """In a sequence, the position of that tensor."""

    @classmethod
    def at(cls, position: Sequence[int], shape: Sequence[int]) -> Element:
        return cls(int(np.ravel_multi_index(position, shape, mode="wrap")) if len(position) else 0)

    def tensor_in(self, data: Any) -> Any:
        return data if self.item is None else data[self.item]

    def read(self, data: Any) -> Any:
        return self.tensor_in(data).flat[self.flat]

    def position_in(self, data: Any) -> tuple[int, ...]:
        """Its index as users write it, led by the tensor's position in a sequence."""
        within = tuple(map(int, np.unravel_index(self.flat, np.shape(self.tensor_in(data)))))
        return within if self.item is None else (self.item, *within)


def source_element(
    op: Operation,
    operands: Sequence[Any],
    output: int,
    result: Any,
    element: Element,
    engine_kernel: Kernel | None = None,
) -> tuple[int, Element] | None:
    """The position of the operand and its element; None if the op itself made the element.

    `engine_kernel` is the kernel that gave the result, if it is not the op's own. Copies are traced with the op's own
    kernel, so such a trace counts only if it leads to the same number.
    """
    if not op.stateful and op.moved(len(operands)):
        with np.errstate(all="ignore"):
            found = _passed_whole(op, operands, output, element) or _copied(op, operands, output, result, element)
        if found and (engine_kernel is None or _is_same(element.read(result), found[1].read(operands[found[0]]))):
            return found
    tensor = element.tensor_in(result)
    if not float_tensors([tensor]) or np.isfinite(number := tensor.flat[element.flat]):
        return None
    test = np.isnan if np.isnan(number) else np.isinf
    if element.item is not None:
        return None
    handed = nonfinite.inherited_from(Computation.of(op, operands, tensor, output), engine_kernel, element.flat, test)
    return handed and (handed[0], Element(handed[1]))


def _is_same(one: Any, other: Any) -> bool:
    return bool(one == other or (one != one and other != other))  # a NaN differs from itself


def _passed_whole(op: Operation, operands: Sequence[Any], output: int, element: Element) -> tuple[int, Element] | None:
    """Finds the source for an op that passes on whole tensors of a sequence, by following their identity."""
    if not any(isinstance(operand, ListValue) for operand in operands):
        return None
    kernel, moved = op.kernel(), op.moved(len(operands))
    distinct: list[Any] = [each.view() if isinstance(each, np.ndarray) else copy.copy(each) for each in operands]
    result = as_results(kernel(*distinct))[output]
    tensor = element.tensor_in(result)

    def comes_from(at: int, stop: int) -> bool:
        """Whether the tensor is among the first `stop` of that operand."""
        marked, marker = list(distinct), tensor.view()
        marked[at] = with_items(distinct[at], [marker] * stop + distinct[at][stop:])
        return element.tensor_in(as_results(kernel(*marked))[output]) is marker

    for at in moved:
        if distinct[at] is result:
            return at, element
        if distinct[at] is tensor:
            return at, Element(element.flat)
    for at in (at for at in moved if isinstance(distinct[at], ListValue)):
        if element.item is not None and len(result) >= len(distinct[at]):
            # The op inserted or replaced items, so any other item is found without searching the whole sequence.
            removed, added = changed_part(distinct[at], result)
            if element.item < added.start:
                return at, element
            if element.item >= added.stop:
                return at, Element(element.flat, element.item - added.stop + removed.stop)
        # One tensor may be in a sequence many times, as a constant that each trip of a loop appends is.
        places = list(itertools.compress(itertools.count(), map(operator.is_, distinct[at], itertools.repeat(tensor))))
        if places:
            first = bisect.bisect_left(places, True, hi=len(places) - 1, key=lambda item: comes_from(at, item + 1))
            return at, Element(element.flat, places[first])
    return None


def _copied(
    op: Operation, operands: Sequence[Any], output: int, result: Any, element: Element
) -> tuple[int, Element] | None:
    if not any(isinstance(value, ListValue) for value in (result, *operands)):
        found = copied_element(Computation.of(op, operands, result, output), element.position_in(result))
        return found and (found[0], Element.at(found[1], operands[found[0]].shape))
    numbering, given = Numbering[tuple[int, int | None]](), list(operands)
    for at in op.moved(len(operands)):
        if isinstance(operand := operands[at], ListValue):
            given[at] = with_items(operand, (numbering.number(each, (at, item)) for item, each in enumerate(operand)))
        else:
            given[at] = numbering.number(operand, (at, None))
    for (at, item), flat, _ in numbering.sources(element.read(run_on_numbers(op, given)[output])):
        return at, Element(int(flat[0]), item)
    return None


def element_meant(name: str, data: Any, index: Any) -> Element | None:
    """The element at the user's index; with no index, the first NaN or infinity, if there is one."""
    if index is not None:
        return element_at(name, data, index)
    tensors: dict[int | None, Any] = dict(enumerate(data)) if isinstance(data, ListValue) else {None: data}
    for test in (np.isnan, np.isinf):
        for item, tensor in tensors.items():
            if float_tensors([tensor]) and (mask := test(tensor)).any():
                return Element(int(mask.argmax()), item)
    return None


def element_at(name: str, data: Any, index: Any) -> Element:
    """The element at the user's index. In a sequence, the index begins with the position of a tensor."""
    position = tuple(index) if isinstance(index, tuple | list) or np.ndim(index) else (index,)
    item, tensor = None, data
    if isinstance(data, ListValue) and _is_within(position[:1], (len(data),)):
        item, position = int(position[0]) % len(data), position[1:]
        tensor = data[item]
    if not isinstance(tensor, np.ndarray) or not _is_within(position, tensor.shape):
        raise InputError(f"'{name}' is {describe(data)}, so it has no element {index!r}.")
    return Element.at(position, tensor.shape)._replace(item=item)


def _is_within(position: tuple[Any, ...], shape: tuple[int, ...]) -> bool:
    return len(position) == len(shape) and all(
        isinstance(at, int | np.integer) and -size <= at < size for at, size in zip(position, shape, strict=True)
    )
