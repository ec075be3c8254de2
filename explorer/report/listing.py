"""Every input and node with its facts, beside the graph. The page's script searches and selects these entries."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from explorer.api.facts import Facts
from explorer.graph import Node, Origin, Value
from explorer.report.paths import Redactor
from explorer.views.markup import Content, Markup, join, tag
from explorer.views.picture.outline import Outline
from explorer.views.picture.search import search_fields
from explorer.views.plain_words import NON_EMPTY, plain_form
from explorer.views.summaries import attribute_text

_MAX_READERS = 12
_redact = Redactor().text


class Listing:
    def __init__(self, outline: Outline, facts: Facts) -> None:
        self._outline, self._network, self.facts = outline, outline.network, facts
        self._operand = functools.cache(lambda name: join(self.value_link(name), " ", self.fact(name)))
        self.fact = functools.cache(self._fact)
        searchable = search_fields(outline.network, facts).items()
        self._search_data = {item: {"rank": rank, **fields._asdict()} for rank, (item, fields) in enumerate(searchable)}

    def entries(self) -> Iterator[Markup]:
        network = self._network
        sources = (value for value in network.values.values() if value.origin is not Origin.NODE)
        ports = {value.name: value for value in sources}
        yield from (self._value_entry(ports.pop(name)) for name in network.required_inputs if name in ports)
        yield from map(self._node_entry, network.nodes)
        yield from map(self._value_entry, ports.values())

    def node_link(self, name: str | None) -> Content:
        return name and self._link(name, self._network.node(name))

    def value_link(self, name: str) -> Markup:
        return self._link(name, self._network.producer(name) or self._network.values[name])

    def _fact(self, name: str) -> Markup:
        fact, plain = self.facts[name], plain_form(self.facts, name)
        declared = " (as declared)" if fact.declared else None
        if plain is None:
            return tag("code", repr(fact), declared)
        return tag("code", f"{plain!r} ({NON_EMPTY})", declared, title=f"Exactly: {fact!r}")

    def _link(self, text: str, item: Node | Value) -> Markup:
        return tag("a", text, href=f"#{self._outline.key(item)}")

    def _node_entry(self, node: Node) -> Markup:
        attributes = [
            tag("li", name, " ", tag("code", attribute_text(value, _redact))) for name, value in node.attributes.items()
        ]
        return self._entry(
            node,
            node.op_type,
            [name for name in node.outputs if name],
            _list("Source", [tag("li", location.with_code)] if (location := node.location_worth_telling) else []),
            _list("Inputs", [tag("li", self._operand(name)) for name in node.reads if name]),
            _list("Attributes", attributes),
        )

    def _value_entry(self, value: Value) -> Markup:
        return self._entry(value, value.origin, [value.name])

    def _entry(self, item: Node | Value, kind: str, results: list[str], *more: Content) -> Markup:
        outline, network = self._outline, self._network
        readers = list(dict.fromkeys(reader for name in results for reader in network.consumers.get(name, ())))
        links = [tag("li", self.node_link(reader.name)) for reader in readers[:_MAX_READERS]]
        if len(readers) > _MAX_READERS:
            links.append(tag("li", f"and {len(readers) - _MAX_READERS:,} more"))
        # A constant is written into its readers, so the first of those stands for it.
        drawn = readers[0] if readers and results[0] in outline.constants else outline.stand_in(item)
        outlets = [outlet for outlet in outline.outlets if outlet.value.name in results]
        outputs = [tag("span", name if name != item.name else None, " ", self.fact(name)) for name in results]
        simplified = [name for name in results if plain_form(self.facts, name)]
        return tag(
            "details",
            tag("summary", tag("span", tag("b", kind), " ", item.name), outputs),
            more,
            _list("Exact form", [tag("li", tag("code", repr(self.facts[name]))) for name in simplified]),
            _list("Read by", links),
            id=outline.key(item),
            data_places=" ".join(map(outline.key, [drawn, *reversed(outline.ancestors(drawn))])),
            data_outlets=" ".join(map(outline.key, outlets)) or None,
            **{f"data_{name}": text for name, text in self._search_data.get(item, {}).items()},
        )


def _list(heading: str, items: list[Markup]) -> Content:
    return (tag("h4", heading), tag("ul", items)) if items else None
