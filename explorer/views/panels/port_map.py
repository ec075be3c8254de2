"""How a node's ports are tied to its bodies, with the slices of one iteration marked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from explorer.debugger.loop_queries import Slice
from explorer.graph import Branch, Gathered, Loop, Node, Sliced, Span
from explorer.graph.edges import Edge, EdgeKind, edges
from explorer.views.markup import Content, Markup, tag

_MAX_TICKS = 64
_LOOP_EDGES = {
    EdgeKind.TRIP_COUNT: "trip count",
    EdgeKind.START: "decides whether it starts",
    EdgeKind.COUNTER: "counts the iterations",
    EdgeKind.ARGUMENT: "every iteration",
    EdgeKind.INITIAL: "first iteration",
    EdgeKind.BACK: "back edge",
    EdgeKind.CONTINUE: "decides on the next iteration",
    EdgeKind.RESULT: "last iteration",
}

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
    for edge in edges(node):
        if not (how := _describe(node, edge)):
            continue
        source, target = (edge.source, edge.target) if edge.passes_value else ("", edge.source or edge.target)
        ends = tag("span", [link(source), " → "] if source else None, link(target) if target else None)
        mark = marks.get((source, target))
        rows.append(tag("div", tag("div", ends, tag("i", how), class_="row"), mark and _strip(mark), class_="port"))
    return rows


def _describe(node: Node, edge: Edge) -> str:
    """What an edge does, in a few words; "" for an edge that the map leaves out."""
    if isinstance(node.op, Branch):
        return edge.body.role if edge.body and edge.passes_value else ""
    if not isinstance(node.op, Loop) or edge.body in node.bodies[:-1] or (edge.port and not edge.target):
        return ""  # a While's condition has the same ports as its body
    port = edge.port
    if isinstance(port, Gathered):
        how = "listed" if port.axis is None else f"{'concatenated' if port.joined else 'stacked'} on axis {port.axis}"
    elif isinstance(port, Sliced):
        how = " ".join(_slicing(port))
    else:
        return _LOOP_EDGES.get(edge.kind, "")
    return f"{how}, last first" if port.reverse else how


def _slicing(port: Sliced) -> Iterator[str]:
    yield "element by element" if port.axis is None else f"sliced on axis {port.axis}"
    span = port.span or Span()
    if (span.low, span.high) != (0, -1):
        yield f"from {span.low} to {span.high}"
    if span.size != 1:
        yield f"in parts of {span.size}"
    if span.stride != span.size:
        yield f"with a stride of {span.stride}"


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
