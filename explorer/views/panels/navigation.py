"""The HTML above the graph: the breadcrumb, search results and the legend."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import zip_longest

from explorer.graph import Node, Value
from explorer.solver import Fact
from explorer.views.markup import Markup, join, tag
from explorer.views.overlay import Swatch
from explorer.views.picture.outline import Group, Item, Kind, Outline
from explorer.views.words import shorten

MAX_RESULTS = 50
_MAX_CRUMBS = 5


def breadcrumb(outline: Outline, item: Item | None, badges: Mapping[Group, str]) -> Markup:
    """The path of scopes from the model down to the item. The first crumb has no key."""
    around = [] if item is None else outline.ancestors(item)
    groups = [group for group in around if group.kind is not Kind.REPEAT]  # the instance says enough
    if isinstance(item, Group):
        groups.append(item)
    # In a long path only the loops and the innermost scopes are named. Each run of other scopes becomes "…".
    named = {*groups[-2:], *badges} if len(groups) > _MAX_CRUMBS else set(groups)
    kept = [group for group, inner in zip_longest(groups, groups[1:]) if group in named or inner in named]
    crumbs = (
        tag(
            "button",
            shorten(group.label, 28) if group in named else "…",
            tag("i", f" {badges[group]}") if group in badges else None,
            title=group.name,
            data_action="go",
            data_key=outline.key(group),
        )
        for group in kept
    )
    name = outline.network.name
    home = tag("button", tag("b", shorten(name, 40)), title=f"{name}: back to the first view", data_action="home")
    return join(home, ([tag("span", "›"), crumb] for crumb in crumbs))


def results(outline: Outline, facts: Mapping[str, Fact], found: Sequence[Node | Value]) -> Markup:
    def row(item: Node | Value) -> Markup:
        kind, values = (item.op_type, item.outputs) if isinstance(item, Node) else (item.origin, (item.name,))
        fact = next((str(facts[name]) for name in values if name), "")
        location = item.location if isinstance(item, Node) else None
        return tag(
            "button",
            tag("span", tag("b", kind), " ", shorten(item.name, 64)),
            tag("code", shorten(fact, 64)),
            tag("small", shorten(location.with_module, 96)) if location and location.file else None,
            title=item.name,
            role="option",
            data_action="go",
            data_key=outline.key(item),
        )

    if not found:
        return tag(
            "small", "Nothing matches. Try a part of a name, op:MatMul, net.py:12, dtype:int64 or shape:[batch, 3"
        )
    shown = f"; the first {MAX_RESULTS} are listed" if len(found) > MAX_RESULTS else ""
    return join(tag("small", f"{len(found):,} found{shown}"), map(row, found[:MAX_RESULTS]))


def legend(swatches: Sequence[Swatch]) -> Markup:
    return join(tag("span", tag("i", style=f"background:{colour}"), label) for colour, label in swatches)
