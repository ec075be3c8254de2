"""A scene in Graphviz's language. It holds only keys and sizes: no text of the model ever reaches Graphviz."""

from __future__ import annotations

from collections.abc import Iterator

import graphviz

from explorer.views.picture.labels import HEAD_HEIGHT
from explorer.views.picture.links import Flow
from explorer.views.picture.outline import Kind
from explorer.views.picture.scene import Box, Frame, Scene

POINTS_PER_INCH = 72
BADGE_WIDTH = 96
"""The space left in the heading of a loop or branch, where the debugger writes the iteration."""


def to_dot(scene: Scene) -> str:
    dot = graphviz.Digraph(
        graph_attr={"ranksep": "0.3", "nodesep": "0.22", "newrank": "true", "labeljust": "l"},
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
        edge_attr={"arrowsize": "0.6"},
    )
    if sum(1 for _ in scene.root.walk()) > 150:
        dot.attr(nslimit="2")  # several times faster, for edges that are a little less straight
    _fill(dot, scene.root)
    for number, arrow in enumerate(scene.arrows):
        if arrow.flow is Flow.BACK:  # laid out as a forward edge, so that the body keeps its order
            dot.edge(arrow.target, arrow.source, id=str(number), dir="back", weight="0")
        else:
            dot.edge(arrow.source, arrow.target, id=str(number), weight="4" if arrow.flow is Flow.DATA else "1")
    for unread, below in _invisible_edges(scene):
        dot.edge(unread, below, dir="none")  # with no head, it is not drawn
    return dot.source


def _invisible_edges(scene: Scene) -> Iterator[tuple[str, str]]:
    """Invisible edges for boxes that have no arrow. Such a box would stretch its frame to the top of the picture."""
    forward = [arrow for arrow in scene.arrows if arrow.flow is not Flow.BACK]
    joined = {key for arrow in forward for key in (arrow.source, arrow.target)}
    below = {arrow.source: arrow.target for arrow in reversed(forward)}
    for frame in (part for part in scene.root.walk() if isinstance(part, Frame)):
        if anchor := next((below[part.key] for part in frame.walk() if part.key in below), None):
            yield from ((box.key, anchor) for box in frame.children if isinstance(box, Box) and box.key not in joined)


def _fill(dot: graphviz.Digraph, frame: Frame) -> None:
    for child in frame.children:
        card = child.card
        if isinstance(child, Box):
            dot.node(child.key, width=_inches(card.width), height=_inches(card.height))
            continue
        with dot.subgraph(name=f"cluster_{child.key}") as cluster:
            width = int(card.width) + (BADGE_WIDTH if child.kind is Kind.CONTROL else 0)
            spacer = f'<td fixedsize="true" width="{width}" height="{HEAD_HEIGHT - 8}"></td>'
            cluster.attr(margin="10", label=f'<<table border="0" cellspacing="0"><tr>{spacer}</tr></table>>')
            _fill(cluster, child)
            if not child.children:  # Graphviz drops an empty cluster
                cluster.node(f"in_{child.key}", width="0.1", height="0.1")


def _inches(points: float) -> str:
    return f"{points / POINTS_PER_INCH:.4f}"
