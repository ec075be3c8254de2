"""Computes the positions of boxes and the routes of arrows with Graphviz."""

from __future__ import annotations

import functools
import json
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from explorer.errors import ExplorerError
from explorer.views.picture import graphviz_child
from explorer.views.picture.dot import POINTS_PER_INCH

TIME_LIMIT = 30.0

Point: TypeAlias = tuple[float, float]


class LayoutError(ExplorerError):
    """Graphviz is missing, failed or took too long."""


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
