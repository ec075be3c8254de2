"""Element provenance through one op: the operand element that a result copies, or inherits a NaN or infinity from."""

from __future__ import annotations

import bisect
import copy
import dataclasses
import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.debugger import nonfinite
from explorer.debugger.float_tensors import float_tensors
from explorer.evaluator import Kernel
from explorer.graph import Array, Operation
from explorer.graph.dtypes import INT64
from explorer.graph.element_mapping import copied_from
from explorer.graph.operation import as_results
from explorer.graph.persistent_list import ListValue, changed_part, with_items
from explorer.ops.containers.tensor_lists import ListOp


class Element(NamedTuple):
    flat: int
    """The flat index within its tensor."""
    item: int | None = None
    """In a sequence, the position of that tensor."""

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
    handed = nonfinite.inherited_from(op, engine_kernel or op.kernel(), operands, output, tensor, element.flat, test)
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
    """Finds the source by running the op on element numbers, which continue across the tensors of a sequence."""
    on_tags = dataclasses.replace(op, dtype=INT64) if isinstance(op, ListOp) else op
    before = 0 if element.item is None else sum(map(_size, result[: element.item]))
    if (found := copied_from(on_tags, operands, output, before + element.flat)) is None:
        return None
    at, flat = found
    if not isinstance(operands[at], ListValue):
        return at, Element(flat)
    starts = [0, *itertools.accumulate(map(_size, operands[at]))]
    item = bisect.bisect_right(starts, flat) - 1
    return at, Element(flat - starts[item], item)


def _size(tensor: Array | None) -> int:
    return 0 if tensor is None else tensor.size
