"""A value's least and greatest element in each iteration of a loop, as a strip for the timeline."""

from __future__ import annotations

from collections.abc import Mapping

from explorer.debugger.ranges import Extent
from explorer.debugger.search import Iterations
from explorer.views import palette
from explorer.views.markup import Markup, join, tag
from explorer.views.words import element

_MAX_COLUMNS = 400
_HEIGHT, _MARGIN = 100, 10


def columns(extents: Mapping[Iterations, Extent], outer: Iterations, trips: int) -> list[Extent]:
    """The value's range in each column, within the `outer` iterations. A column may cover several iterations."""
    count, depth = min(trips, _MAX_COLUMNS), len(outer)
    members: list[list[Extent]] = [[] for _ in range(count)]
    for iterations, extent in extents.items():
        if iterations[:depth] == outer and iterations[depth] < trips:
            members[iterations[depth] * count // trips].append(extent)
    return [Extent().union(*each) for each in members]


def caption(band: list[Extent]) -> str:
    whole = Extent().union(*band)
    ends = dict.fromkeys(map(element, (whole.low, whole.high))) if whole.low <= whole.high else ()
    parts = [" … ".join(ends), "NaN" if whole.has_nan else "", "inf" if whole.has_infinity else ""]
    return ", ".join(filter(None, parts))


def draw(band: list[Extent]) -> Markup:
    whole = Extent().union(*band)

    def y(number: float) -> float:
        span = whole.high / 2 - whole.low / 2  # halves cannot overflow
        return _MARGIN + (_HEIGHT - 2 * _MARGIN) * ((whole.high / 2 - number / 2) / span if span else 0.5)

    def marks(style: str, colour: str, places: list[int], top: int) -> Markup | None:
        path = "".join(f"M{x},{top}h1v{_HEIGHT // 4}h-1z" for x in places)
        return tag("path", class_=style, d=path, fill=colour, stroke=colour) if places else None

    bars = "".join(f"M{x},{y(e.high):.1f}h1V{y(e.low):.1f}h-1z" for x, e in enumerate(band) if e.low <= e.high)
    return tag(
        "svg",
        join(
            tag("path", class_="zero", d=f"M0,{y(0):.1f}H{len(band)}") if whole.low < 0 < whole.high else None,
            tag("path", class_="extent", d=bars),
            marks("nan", palette.NAN, [x for x, each in enumerate(band) if each.has_nan], _HEIGHT * 3 // 4),
            marks("infinity", palette.INFINITY, [x for x, each in enumerate(band) if each.has_infinity], 0),
        ),
        viewBox=f"0 0 {len(band)} {_HEIGHT}",
        preserveAspectRatio="none",
    )
