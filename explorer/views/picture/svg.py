"""Draws a scene. Attributes give the light colours, which any viewer can show; a widget restyles it by class."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from explorer.views import palette
from explorer.views.markup import Markup, join, tag
from explorer.views.overlay import Swatch
from explorer.views.picture.labels import (
    GAP,
    HEAD_HEIGHT,
    PADDING,
    ROW_HEIGHT,
    TEXT_SIZE,
    TITLE_SIZE,
    TOGGLE_WIDTH,
    Card,
    Flag,
    text_width,
)
from explorer.views.picture.layout import Rectangle, Route, lay_out, to_dot
from explorer.views.picture.outline import Kind
from explorer.views.picture.scene import Arrow, Box, Flow, Frame, Scene

_PAPER, _INK, _QUIET, _LINE = "#ffffff", "#1f2630", "#66707d", "#8a94a0"
_MARGIN = 12
_BASELINE = 14.5
_DASHES = {Flow.CAPTURED: "2 3", Flow.BACK: "6 3", Flow.CONTROL: "1 4"}


def draw(scene: Scene, swatches: Mapping[str, Swatch] | None = None, legend: Sequence[Swatch] = ()) -> Markup:
    """`swatches` replace the colours of all boxes, by key. The `legend` goes below the graph."""
    layout = lay_out(to_dot(scene))
    parts = list(scene.root.walk())
    frames = [(part, layout.places[part.key]) for part in parts if isinstance(part, Frame)]
    width, height = math.ceil(layout.width) + 2 * _MARGIN, math.ceil(layout.height) + 2 * _MARGIN
    boxes = [part if swatches is None else _recoloured(part, swatches) for part in parts if isinstance(part, Box)]
    if legend:
        width = max(
            width, *(math.ceil(text_width(each.label, TEXT_SIZE)) + HEAD_HEIGHT + 2 * _MARGIN for each in legend)
        )
        height += len(legend) * HEAD_HEIGHT + _MARGIN
    return tag(
        "svg",
        tag("rect", class_="backdrop", x=-_MARGIN, y=-_MARGIN, width=width, height=height, fill=_PAPER),
        (_frame(*each) for each in frames),
        (_arrow(scene.arrows[number], route) for number, route in layout.routes.items()),
        (_heading(*each) for each in frames),  # over the arrows that cross them
        (_box(box, layout.places[box.key]) for box in boxes),
        (_legend_entry(each, layout.height + _MARGIN + at * HEAD_HEIGHT) for at, each in enumerate(legend)),
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"{-_MARGIN} {-_MARGIN} {width} {height}",
        font_family="Helvetica, Arial, 'Liberation Sans', sans-serif",
        font_size=TEXT_SIZE,
        aria_label=f"The graph of {scene.root.card.title}",
    )


def _recoloured(box: Box, swatches: Mapping[str, Swatch]) -> Box:
    colour = swatches[box.key].colour if box.key in swatches else _LINE
    return replace(box, card=replace(box.card, colour=colour))


def _legend_entry(swatch: Swatch, y: float) -> Markup:
    return tag(
        "g",
        tag("rect", y=4, width=13, height=13, rx=3, fill=swatch.colour, fill_opacity=0.24, stroke=swatch.colour),
        tag("text", swatch.label, x=HEAD_HEIGHT, y=_BASELINE, fill=_INK),
        transform=f"translate(0 {y:.1f})",
    )


def _frame(frame: Frame, place: Rectangle) -> Markup:
    colour = frame.card.colour
    return tag(
        "rect",
        class_=f"frame {frame.kind}",
        data_frame=frame.key,
        **place._asdict(),
        rx=8,
        fill=colour,
        fill_opacity=0.06 if frame.kind is Kind.CONTROL else 0.03,
        stroke=colour,
        stroke_opacity=0.55,
        stroke_dasharray="4 3" if frame.kind is Kind.BRANCH else None,
    )


def _heading(frame: Frame, place: Rectangle) -> Markup:
    card = frame.card
    return tag(
        "g",
        tag("title", card.name),
        tag("rect", class_="grip", width=place.width, height=HEAD_HEIGHT, rx=8, fill="none"),
        _title(card, None if frame.kind is Kind.BRANCH else "−"),
        tag("text", class_="badge", x=card.width, y=_BASELINE, font_weight="bold"),
        class_=f"heading {frame.kind}",
        data_key=frame.key,
        data_scope=card.name,
        transform=_moved_to(place),
    )


def _box(box: Box, place: Rectangle) -> Markup:
    card, width, height = box.card, place.width, place.height
    radius = 12 if card.role == "port" else 5
    shape = {"width": width, "height": height, "rx": radius}
    is_folded = card.role == "folded"
    rows = [
        *((text, {"class_": "quiet", "fill": _QUIET}) for text in card.details),
        *(
            (text, {"class_": "ink", "fill": _INK, "data_fact": key})
            for text, key in zip(card.facts, card.values, strict=True)
        ),
    ]
    return tag(
        "g",
        tag("title", card.name),
        tag("rect", class_="paper", x=3, y=3, **shape, fill=_PAPER, stroke=card.colour) if is_folded else None,
        tag("rect", class_="paper", **shape, fill=_PAPER),
        tag("rect", class_="tint", **shape, fill=card.colour, fill_opacity=0.12)
        if card.role == "port" or not rows
        else tag("path", class_="tint", d=_band(width, radius), fill=card.colour, fill_opacity=0.24),
        tag("rect", class_="edge", **shape, fill="none", stroke=card.colour),
        _title(card, "+" if is_folded else None),
        (
            tag("text", text, x=PADDING, y=HEAD_HEIGHT + (at + 1) * ROW_HEIGHT - 2, **style)
            for at, (text, style) in enumerate(rows)
        ),
        card.flag and _flag(card.flag, width),
        class_=f"box {card.role}",
        data_key=box.key,
        data_instance=box.instance,
        transform=_moved_to(place),
        **{"data_value" if card.role == "port" else "data_node": card.name},
    )


def _flag(flag: Flag, x: float) -> Markup:
    colour, sign = (palette.RED, "!") if flag.kind == "conflict" else (palette.BLUE, "≤")
    return tag(
        "g",
        tag("title", flag.text),
        tag("circle", r=7, fill=colour),
        tag("text", sign, y=4, fill=_PAPER, font_weight="bold", text_anchor="middle"),
        class_=f"flag {flag.kind}",
        transform=f"translate({x - 2:.1f} 1)",
    )


def _title(card: Card, sign: str | None) -> Markup:
    note = tag("tspan", card.note, class_="quiet", dx=GAP, fill=_QUIET) if card.note else None
    title = tag("tspan", card.title, class_="ink", font_size=TITLE_SIZE, font_weight="bold", fill=_INK)
    text = tag("text", title, note, class_="title", x=PADDING + (TOGGLE_WIDTH if sign else 0), y=_BASELINE)
    if sign is None:
        return text
    button = tag("rect", class_="paper", x=PADDING - 2, y=4, width=13, height=13, rx=3, fill=_PAPER, stroke=_LINE)
    strokes = f"M{PADDING + 1},10.5h7" + (f"M{PADDING + 4.5},7v7" if sign == "+" else "")
    return join(
        tag("g", button, tag("path", class_="sign", d=strokes, stroke=_INK), class_="toggle"), text, _chips(card)
    )


def _chips(card: Card) -> Iterator[Markup]:
    x = PADDING + card.title_width + GAP
    for chip in card.chips:
        paper, ink = (palette.BLUE, _PAPER) if chip.is_open else (_PAPER, _INK)
        yield tag(
            "g",
            tag("title", f"Show {chip.name}"),
            tag("rect", x=f"{x:.1f}", y=3, width=chip.width - 2, height=15, rx=3, fill=paper, stroke=_LINE),
            tag("text", chip.text, x=f"{x + chip.width / 2 - 1:.1f}", y=_BASELINE, fill=ink, text_anchor="middle"),
            class_="chip chosen" if chip.is_open else "chip",
            data_instance=chip.key,
        )
        x += chip.width


def _band(width: float, radius: float) -> str:
    """The head of a card: rounded above and square below."""
    arc = f"A{radius},{radius} 0 0 1"
    return f"M0,{HEAD_HEIGHT}V{radius}{arc} {radius},0H{width - radius:.1f}{arc} {width:.1f},{radius}V{HEAD_HEIGHT}Z"


def _arrow(arrow: Arrow, route: Route) -> Markup:
    colour = palette.VIOLET if arrow.flow is Flow.BACK else _LINE
    start, *rest = (f"{x:.1f},{y:.1f}" for x, y in route.curve)
    (x, y), (tip_x, tip_y) = route.curve[-1], route.tip
    side_x, side_y = (tip_y - y) * 0.42, (x - tip_x) * 0.42
    head = f"M{tip_x:.1f},{tip_y:.1f}L{x + side_x:.1f},{y + side_y:.1f}L{x - side_x:.1f},{y - side_y:.1f}Z"
    names = ", ".join(arrow.values[:8]) + (", …" if len(arrow.values) > 8 else "")
    return tag(
        "g",
        tag("title", f"{names} (to the next iteration)" if arrow.flow is Flow.BACK else names or "control edge"),
        tag("path", d=f"M{start}C{' '.join(rest)}", fill="none", stroke_dasharray=_DASHES.get(arrow.flow)),
        tag("path", d=head, stroke="none"),
        class_=f"arrow {arrow.flow}",
        data_source=arrow.source,
        data_target=arrow.target,
        fill=colour,
        stroke=colour,
        stroke_width=1.5 if arrow.flow is Flow.BACK else 1.1,
    )


def _moved_to(place: Rectangle) -> str:
    return f"translate({place.x:.1f} {place.y:.1f})"
