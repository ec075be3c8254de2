"""How a node's ports are tied to its bodies, with the slices of one iteration marked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from explorer.debugger.slices import Slice
from explorer.graph import Branch, Carried, Gathered, Invariant, Last, Loop, Node, Sliced
from explorer.views.markup import Content, Markup, tag

_MAX_TICKS = 64

Link = Callable[[str], Content]
"""From a value's name to what stands for it."""


def has_slices(node: Node) -> bool:
    """Whether it is a loop that goes along the axes of tensors."""
    loop = node.op
    if not isinstance(loop, Loop) or loop.batched:
        return False
    joins = any(isinstance(port, Gathered) and port.joined for port in loop.outputs)
    return joins or any(port.axis is not None for port in loop.sliced)


def port_rows(node: Node, link: Link, slices: Sequence[Slice] = ()) -> list[Markup]:
    marks = {(each.inner, each.outer) if each.is_written else (each.outer, each.inner): each for each in slices}
    rows = []
    for source, target, how in _ties(node):
        ends = tag("span", [link(source), " → "] if source else None, link(target) if target else None)
        mark = marks.get((source, target))
        rows.append(tag("div", tag("div", ends, tag("i", how), class_="row"), mark and _strip(mark), class_="port"))
    return rows


def _ties(node: Node) -> Iterator[tuple[str, str, str]]:
    """(from, to, how). An end that is the loop itself has no name."""
    op = node.op
    if isinstance(op, Branch):
        for body, ports in zip(node.bodies, op.inputs, strict=True):
            yield from ((node.inputs[port.outer], body.inputs[port.inner], body.role) for port in ports)
            yield from ((inner, outer, body.role) for inner, outer in zip(body.outputs, node.outputs, strict=False))
    elif isinstance(op, Loop):
        body = node.bodies[-1]  # a While has its condition before it
        for role, position in (("trip count", op.trip_count), ("decides whether it starts", op.condition)):
            if position is not None:
                yield "", node.inputs[position], role
        if op.counter is not None:
            yield "", body.inputs[op.counter], "counts the iterations"
        for port in op.inputs:
            yield "" if port.outer is None else node.inputs[port.outer], body.inputs[port.inner], _reading(port)
        yield from ((body.outputs[port.result], body.inputs[port.inner], "back edge") for port in op.carried)
        if op.again is not None:
            yield "", body.outputs[op.again], "decides on the next iteration"
        for output, name in zip(op.outputs, node.outputs, strict=True):
            if name:
                yield body.outputs[output.result], name, _writing(output)


def _reading(port: Invariant | Carried | Sliced) -> str:
    if not isinstance(port, Sliced):
        return "first iteration" if isinstance(port, Carried) else "every iteration"
    words = ["element by element" if port.axis is None else f"sliced on axis {port.axis}"]
    if span := port.span:
        words += [f"from {span.low} to {span.high}"] * ((span.low, span.high) != (0, -1))
        words += [f"in parts of {span.size}"] * (span.size != 1)
        words += [f"with a stride of {span.stride}"] * (span.stride != span.size)
    return " ".join(words) + ", last first" * port.reverse


def _writing(port: Last | Gathered) -> str:
    if isinstance(port, Last):
        return "last iteration"
    how = "listed" if port.axis is None else f"{'concatenated' if port.joined else 'stacked'} on axis {port.axis}"
    return how + ", last first" * port.reverse


def _strip(mark: Slice) -> Markup:
    """The whole axis as a bar, with the slice on it."""
    length = max(mark.length, 1)
    place = f"left:{mark.start / length:.3%};width:{(mark.stop - mark.start) / length:.3%}"
    ticks = f"--ticks:{length}" if length <= _MAX_TICKS else None
    return tag(
        "div",
        tag("div", tag("span", style=place), class_="strip", style=ticks),
        tag("small", "writes " if mark.is_written else "reads ", tag("code", str(mark)), f" of {mark.length}"),
        class_="slice written" if mark.is_written else "slice",
    )
