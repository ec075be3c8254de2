"""Finds nodes and inputs by name, op type, dtype or shape, wherever they are folded away.

The offline report has no Python, so frontend/report/search.js repeats the matching over the same `Fields`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from explorer.graph import Network, Node, Origin, Value
from explorer.solver import Fact

_TERM = re.compile(r"(?:(name|op|dtype|shape):)?((?:\[[^\]]*\]?|[^\s\[])+)")


class Fields(NamedTuple):
    """What a node or an input can be found by."""

    names: str
    """Its own name and those of its outputs, one on each line."""
    op: str
    types: str
    """The type of each output, one on each line."""
    dtypes: str


def search_fields(network: Network, facts: Mapping[str, Fact]) -> dict[Node | Value, Fields]:
    """Everything that can be found, in the order in which results are listed."""

    def fields(name: str, op: str, values: tuple[str, ...]) -> Fields:
        known = [facts[value] for value in values if value]
        dtypes = " ".join(str(fact.dtype or "?") for fact in known)
        return Fields("\n".join((name, *values)), op, "\n".join(map(str, known)), dtypes)

    sources = (value for value in network.values.values() if value.origin is not Origin.NODE)
    return {
        **{node: fields(node.name, node.op_type, node.outputs) for node in network.file_nodes},
        **{value: fields(value.name, value.origin, (value.name,)) for value in sources},
    }


class Index:
    def __init__(self, network: Network, facts: Mapping[str, Fact]) -> None:
        self._texts = {item: _searchable(fields) for item, fields in search_fields(network, facts).items()}

    def find(self, query: str) -> list[Node | Value]:
        """The items that match every word, exact matches first. A word may have a prefix such as `op:`."""
        terms = [(field or "anything", _normalise(text)) for field, text in _TERM.findall(query.lower())]
        found = self._texts if terms else {}
        for field, text in terms:
            found = {item: texts for item, texts in found.items() if text in texts[field]}
            if field in ("op", "dtype"):  # op:add is not meant to find AddN, nor dtype:int8 uint8
                found = {item: texts for item, texts in found.items() if text in texts[field].split()} or found
        whole = _normalise(query)
        return sorted(found, key=lambda item: whole not in (found[item]["op"], *found[item]["name"].split("\n")))


def _searchable(fields: Fields) -> dict[str, str]:
    """For each prefix of a word, the text that the word is matched against."""
    name, op, types = map(_normalise, (fields.names, fields.op, fields.types))
    shape = "\n".join(re.findall(r"\[.*", types))
    return {"name": name, "op": op, "dtype": fields.dtypes, "shape": shape, "anything": "\n".join((name, op, types))}


def _normalise(text: str) -> str:
    return text.lower().replace(" ", "")
