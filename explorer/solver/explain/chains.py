"""Follows the solver's log back from a cell to where its content came from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from explorer.dims import Dim
from explorer.graph import Category, Node
from explorer.solver.engine.terms import Aspect, Element, How, Source, Step

_AWAITED_THAT_COUNT = {
    Aspect.DTYPE: (Aspect.DTYPE,),
    Aspect.RANK: (Aspect.RANK,),
    Aspect.DIM: (Aspect.DIM, Aspect.VALUE, Aspect.ITEMS),
    Aspect.ITEMS: (Aspect.DIM, Aspect.VALUE, Aspect.ITEMS),
}


class Link(NamedTuple):
    """`start` holds what `end` does, passed on unchanged by the nodes in `through`. `end` is made from `causes`."""

    start: Source
    through: list[Node]
    end: Source
    causes: list[Source]
    is_repeat: bool
    """Whether an earlier link has already explained `end`."""


def key(source: Source) -> tuple[Any, int | None]:
    return source.cell, source.index if isinstance(source, Element) else None


def written(source: Source) -> Any:
    """The content that the cell was filled with, before any later simplification."""
    content = source.cell.content
    return content.flat[source.index] if isinstance(source, Element) and content is not None else content


def causes_of(source: Source) -> list[Source]:
    cell, step = source.cell, source.cell.step
    if step is None:
        return []
    if isinstance(source, Element):
        if step.trace is not None:
            return list(step.trace(source.index))
        return [Element(other.cell, source.index) for other in step.sources if other.cell.content is not None]
    if step.trace is not None:
        found = [cause for index in range(min(cell.content.size, 16)) for cause in step.trace(index)]  # type: ignore[union-attr]
        found = [cause.cell if isinstance(cause, Element) else cause for cause in found]
    else:
        counted = _AWAITED_THAT_COUNT.get(cell.aspect, ())
        found = list(step.sources) or [other for other in step.awaited if other.cell.aspect in counted]
    return list({key(cause): cause for cause in found if cause.cell.content is not None}.values())


def _passed_on_from(source: Source, step: Step, causes: Sequence[Source]) -> Source | None:
    """The cause whose content the step only handed on."""
    if step.note or not causes:
        return None
    if step.how is How.COPIED and len(causes) == 1 and (step.trace is None or isinstance(source, Element)):
        return causes[0]
    if source.cell.aspect in (Aspect.VALUE, Aspect.ITEMS) and not isinstance(source, Element):
        return None
    content = written(source)
    op = step.node.op if step.node else None
    broadcasts = source.cell.aspect is not Aspect.VALUE and op is not None and op.elementwise
    # A number that equals one of several it was computed from may do so by chance.
    if isinstance(content, Dim) or broadcasts or step.how is How.COPIED or (op and op.category is Category.CAST):
        for cause in causes:
            is_number = isinstance(cause, Element) or cause.aspect not in (Aspect.VALUE, Aspect.ITEMS)
            if is_number and str(cause.peek()) == str(source.peek()) == str(content):
                return cause
    return None


def links(*starts: Source) -> Iterator[Link]:
    """The chain behind these cells, depth first, visiting each cell once."""
    pending, seen = list(reversed(starts)), set()
    while pending:
        start = end = pending.pop()
        if key(start) in seen:
            continue
        through: list[Node] = []
        while True:
            is_new = key(end) not in seen
            seen.add(key(end))
            step, causes = end.cell.step, causes_of(end) if is_new else []
            source = step and _passed_on_from(end, step, causes)
            if step is None or source is None:
                break
            if step.node is not None and step.node not in through[-1:]:
                through.append(step.node)
            end = source
        yield Link(start, through, end, causes, not is_new)
        pending.extend(reversed(causes))
