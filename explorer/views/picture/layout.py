"""Computes the positions of boxes and the routes of arrows with Graphviz."""

from __future__ import annotations

import functools
import json
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import graphviz

from explorer.cancellation import Cancelled
from explorer.errors import ExplorerError
from explorer.views.picture import graphviz_child
from explorer.views.picture.labels import HEAD_HEIGHT
from explorer.views.picture.outline import Kind
from explorer.views.picture.scene import Box, Flow, Frame, Scene

TIME_LIMIT = 30.0

Point: TypeAlias = tuple[float, float]
POINTS_PER_INCH = 72
BADGE_WIDTH = 96
"""The space left in the heading of a loop or branch, where the debugger writes the iteration."""


class LayoutError(ExplorerError):
    """Graphviz is missing, failed, took too long or was cancelled."""


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Route(NamedTuple):
    curve: Sequence[Point]
    """A start, then three points for each cubic Bézier segment. The arrowhead begins at the last."""
    tip: Point


@dataclass(frozen=True)
class Layout:
    """The result of layout. Coordinates are in pixels from the top left."""

    width: float
    height: float
    places: Mapping[str, Rectangle]
    routes: Mapping[int, Route]


@functools.lru_cache(maxsize=32)  # closing a scope brings back an earlier picture
def lay_out(dot: str, time_limit: float = TIME_LIMIT) -> Layout:
    try:
        layout, error_text = graphviz_child.ask(dot, time_limit)
    except subprocess.TimeoutExpired:
        raise LayoutError(f"Graphviz found no layout in {time_limit:g} seconds. Open fewer scopes at once.") from None
    except Cancelled:  # as an error, it leaves the old picture on show
        raise LayoutError("The layout was cancelled. Open or close a scope to draw the picture again.") from None
    except OSError as error:
        raise _unavailable(str(error)) from None
    try:
        return _read(json.loads(layout))
    except (ValueError, KeyError):
        if error_text.startswith(("ImportError", "ModuleNotFoundError")):
            raise _unavailable(error_text) from None
        raise LayoutError(f"Graphviz could not lay out this view ({error_text}). Open or close a scope.") from None


def _unavailable(reason: str) -> LayoutError:
    return LayoutError(
        f"The picture needs Graphviz, which did not start ({reason}). Install it with 'apt-get install graphviz' "
        "or your system's equivalent. Everything but the picture works without it."
    )


def _read(graph: Mapping[str, Any]) -> Layout:
    *_, width, height = _numbers(graph["bb"])

    def point(text: str) -> Point:
        x, y = _numbers(text)
        return x, height - y

    places = {}
    for item in graph.get("objects", ()):
        if "bb" in item:
            left, bottom, right, top = _numbers(item["bb"])
            places[item["name"].removeprefix("cluster_")] = Rectangle(left, height - top, right - left, top - bottom)
        else:
            (x, y), across, down = point(item["pos"]), *(float(item[k]) * POINTS_PER_INCH for k in ("width", "height"))
            places[item["name"]] = Rectangle(x - across / 2, y - down / 2, across, down)
    routes = {}
    for edge in graph.get("edges", ()):
        # "e,x,y" before the curve is an arrowhead at its end, and "s,x,y" one at its start.
        tip, *curve = edge.get("pos", "").partition(";")[0].split() or [""]
        if tip.startswith(("e,", "s,")):
            points = [point(text) for text in curve]
            routes[int(edge["id"])] = Route(points if tip[0] == "e" else points[::-1], point(tip[2:]))
    return Layout(width, height, places, routes)


def _numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def to_dot(scene: Scene) -> str:
    """The scene in Graphviz's language. It holds only keys and sizes: no text of the model ever reaches Graphviz."""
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
