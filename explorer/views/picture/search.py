"""Finds nodes and inputs by name, op type, dtype or shape, wherever they are folded away."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from explorer.graph import Network, Node, Origin, Value
from explorer.solver import Fact

_TERM = re.compile(r"(?:(name|op|dtype|shape):)?((?:\[[^\]]*\]?|[^\s\[])+)")


class Entry(NamedTuple):
    item: Node | Value
    name: str
    """Its own name and those of its outputs, one on each line."""
    op: str
    dtype: str
    shape: str
    anything: str


class Index:
    def __init__(self, network: Network, facts: Mapping[str, Fact]) -> None:
        sources = (value for value in network.values.values() if value.origin is not Origin.NODE)
        self._entries = [
            *(_entry(node, node.op_type, node.outputs, facts) for node in network.file_nodes),
            *(_entry(value, value.origin, (value.name,), facts) for value in sources),
        ]

    def find(self, query: str) -> list[Node | Value]:
        """What matches every word, exact matches first. A word may start with `name:`, `op:`, `dtype:` or `shape:`."""
        terms = [(field or "anything", _plain(text)) for field, text in _TERM.findall(query.lower())]
        found = self._entries if terms else []
        for field, text in terms:
            found = [each for each in found if text in getattr(each, field)]
            if field in ("op", "dtype"):  # op:add is not meant to find AddN, nor dtype:int8 uint8
                found = [each for each in found if text in getattr(each, field).split()] or found
        whole = _plain(query)
        return [each.item for each in sorted(found, key=lambda each: whole not in (each.op, *each.name.split("\n")))]


def _entry(item: Node | Value, op: str, values: tuple[str, ...], facts: Mapping[str, Fact]) -> Entry:
    types = [_plain(str(facts[name])) for name in values if name]
    name = "\n".join(map(_plain, (item.name, *values)))
    dtypes = " ".join(str(facts[value].dtype or "?") for value in values if value)
    shapes = "\n".join(text[text.find("[") :] for text in types if "[" in text)
    return Entry(item, name, _plain(op), dtypes, shapes, "\n".join((name, _plain(op), *types)))


def _plain(text: str) -> str:
    return text.lower().replace(" ", "")
