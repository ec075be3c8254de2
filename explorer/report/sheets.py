"""Distributes a model's scopes over a few pictures, so that the report can open any scope without a kernel."""

from __future__ import annotations

from collections.abc import Iterable

from explorer.graph import Node
from explorer.views.picture.outline import Group, Kind, Outline

_BOXES = 240  # Graphviz slows sharply beyond this


def plan_sheets(outline: Outline, urgent: Iterable[Node]) -> list[list[str]]:
    """The scopes to open in each picture. Those around `urgent` nodes come first."""
    first = [group for node in urgent for group in outline.ancestors(node)]
    sheets: list[dict[Group, None]] = []
    boxes = _BOXES
    for group in dict.fromkeys([*first, *outline.groups]):
        path = [*outline.ancestors(group), group]
        added = _boxes(each for each in path if not sheets or each not in sheets[-1])
        if not sheets or boxes + added > _BOXES:
            sheets.append({})
            boxes, added = 0, _boxes(path)
        sheets[-1] |= dict.fromkeys(path)
        boxes += added
    return [[group.name for group in sheet if group.kind is not Kind.BRANCH] for sheet in sheets]


def _boxes(groups: Iterable[Group]) -> int:
    return sum(len(group.children) for group in groups)
