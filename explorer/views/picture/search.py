"""Finds nodes and inputs by name, op type, dtype, shape or source location, wherever they are folded away.

The offline report has no Python, so frontend/report/search.js repeats the matching over the same `Fields`.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from typing import NamedTuple

from explorer.graph import Category, Network, Node, Origin, Value
from explorer.solver import Fact
from explorer.views.plain_words import plain_form

_TERM = re.compile(r"(?:(name|op|dtype|shape|module|file|code):\s*)?((?:\[[^\]]*\]?|[^\s\[])+)")
_NUMBERED = re.compile(r"(?:.*\.py:)?[0-9]+")
_WITH_NUMBERS = ("name", "op", "shape", "module")


class Fields(NamedTuple):
    """What a node or an input can be found by."""

    names: str
    """Its own name and those of its outputs, one on each line."""
    op: str
    types: str
    """The type of each output, exact and plain, one on each line."""
    dtypes: str
    kind: str
    """It is `constant` for a weight or a constant node. Those are listed last."""
    module: str = ""
    file: str = ""
    """Such as `net.py:12`."""
    code: str = ""


def search_fields(network: Network, facts: Mapping[str, Fact]) -> dict[Node | Value, Fields]:
    """Everything that can be found, in the order in which results are listed."""

    def fields(name: str, op: str, values: tuple[str, ...], is_constant: bool) -> Fields:
        known = [facts[value] for value in values if value]
        plain = filter(None, (plain_form(facts, value) for value in values if value))
        dtypes = " ".join(str(fact.dtype or "?") for fact in known)
        kind = "constant" if is_constant else ""
        return Fields("\n".join((name, *values)), op, "\n".join(map(str, [*known, *plain])), dtypes, kind)

    def of_node(node: Node) -> Fields:
        found, location = fields(node.name, node.op_type, node.outputs, _is_constant(node)), node.location
        if location is None:
            return found
        lines = list(filter(None, (location.frame, location.library_frame)))
        code = "\n".join(line.text for line in lines)
        return found._replace(module=location.module, file="\n".join(map(str, lines)), code=code)

    sources = (value for value in network.values.values() if value.origin is not Origin.NODE)
    return {
        **{node: of_node(node) for node in network.file_nodes},
        **{value: fields(value.name, value.origin, (value.name,), value.origin is Origin.WEIGHT) for value in sources},
    }


def _is_constant(node: Node) -> bool:
    return node.op.category is Category.CONSTANT and not node.inputs


class Index:
    def __init__(self, network: Network, facts: Mapping[str, Fact]) -> None:
        self._texts = {item: _searchable(fields) for item, fields in search_fields(network, facts).items()}

    def find(self, query: str) -> list[Node | Value]:
        """The items that match every word, the best first. A word may have a prefix such as `op:`."""
        terms = [(field or "anything", _normalise(text)) for field, text in _TERM.findall(query.lower())]
        found = self._texts if terms else {}
        for field, text in terms:
            found = {item: texts for item, texts in found.items() if text in texts[field]}
            if field in ("op", "dtype"):  # op:add is not meant to find AddN, nor dtype:int8 uint8
                found = {item: texts for item, texts in found.items() if text in texts[field].split()} or found
            elif _NUMBERED.fullmatch(text):  # 3 is not meant to find 384, 32 float32, nor net.py:3 line 30
                number = _whole_words(text)
                places = _WITH_NUMBERS if field == "anything" and text.isdigit() else (field,)
                found = {item: texts for item, texts in found.items() if any(number.search(texts[p]) for p in places)}
        words = [text for _, text in terms]
        phrases = [*map(_whole_words, words), *itertools.starmap(_whole_words, itertools.pairwise(words))]
        whole = _normalise(query)

        def rank(item: Node | Value) -> tuple[bool, bool, int]:
            """Sorts exact matches first and constants last, then by how much of the query is in the item's name."""
            texts = found[item]
            is_exact = whole in (texts["op"], *texts["name"].split("\n"))
            return not is_exact, texts["kind"] == "constant", sum(not each.search(texts["label"]) for each in phrases)

        return sorted(found, key=rank)


def _whole_words(*words: str) -> re.Pattern[str]:
    """Matches the words in a row, with any punctuation between them, but not inside a longer number."""
    before, after = (r"(?<![0-9])" if words[0][0].isdigit() else ""), (r"(?![0-9])" if words[-1][-1].isdigit() else "")
    return re.compile(before + r"[^a-z0-9\n]*".join(map(re.escape, words)) + after)


def _searchable(fields: Fields) -> dict[str, str]:
    """The text that each prefix, such as `op:`, searches. The entries `label` and `kind` are only for ranking."""
    name, op, types = map(_normalise, (fields.names, fields.op, fields.types))
    module, file, code = map(_normalise, (fields.module, fields.file, fields.code))
    return {
        "name": name,
        "op": op,
        "dtype": fields.dtypes,
        "shape": "\n".join(re.findall(r"\[.*", types)),
        "module": module,
        "file": file,
        "code": code,
        "anything": "\n".join((name, op, types, module, file, code)),
        "label": "\n".join((name.partition("\n")[0], op, module)),
        "kind": fields.kind,
    }


def _normalise(text: str) -> str:
    return text.lower().replace(" ", "")
