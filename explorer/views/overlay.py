"""What an analysis has to show in the widget: a colouring of the graph, and a table linked to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple


class Swatch(NamedTuple):
    colour: str
    label: str


class Colouring(NamedTuple):
    name: str
    legend: Sequence[Swatch]
    """From the least remarkable to the most. A folded scope takes the last that any node in it has."""
    places: Mapping[str, int]
    """By a node's name, its place in the legend. Nodes that are left out are drawn blank."""
    ports: Mapping[str, int] = MappingProxyType({})
    """The same for inputs and outputs, by the value's name."""
    is_ranked: bool = True
    """If not, a folded scope takes its commonest colour instead."""


class Row(NamedTuple):
    node: str
    cells: Sequence[str]
    value: str | None = None
    iterations: tuple[int, ...] = ()


class Overlay(NamedTuple):
    colouring: Colouring
    headline: str
    columns: Sequence[str]
    rows: Sequence[Row]
    """What most deserves a look comes first."""
