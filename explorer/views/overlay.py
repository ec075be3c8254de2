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
    """The colours, from least to most important. A folded scope takes the last that any node in it has."""
    places: Mapping[str, int]
    """For each node's name, its index in the legend. Nodes that are left out are drawn blank."""
    ports: Mapping[str, int] = MappingProxyType({})
    """The same for inputs and outputs, by the value's name."""
    is_ranked: bool = True
    """If false, a folded scope takes its most common colour instead."""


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
    """The rows of the table, the most important first."""
    remarks: Sequence[str] = ()
    """Sentences that explain or qualify the headline: causes, failures and notes."""
    reference: str = ""
    """For a comparison, what the model was compared with."""
