"""What is written on each box of a picture, and how much room that takes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from explorer.graph import Loop, Node, Origin, Value
from explorer.graph.dtypes import BOOL
from explorer.solver import Fact
from explorer.solver.facts import is_symbolic
from explorer.views import palette
from explorer.views.links import entries
from explorer.views.outline import Group, Item, Kind, Outlet, Outline
from explorer.views.words import count, elements, shorten

TITLE_SIZE, TEXT_SIZE = 12, 11
HEAD_HEIGHT, ROW_HEIGHT, PADDING, GAP, TOGGLE_WIDTH = 21, 15, 8, 8, 16
_MAX_ROWS = 4

# Helvetica's widths in ems, rounded up. Measuring here keeps layout independent of the kernel's fonts.
_WIDTHS = {
    character: width
    for characters, width in (
        ("ijl'|", 0.23),
        (" ,./:;![]\\ftI", 0.28),
        ('r()-{}*"', 0.36),
        ("cksvxyzJ", 0.5),
        ("abdeghnopqu0123456789_#?$L", 0.56),
        ("+<=>×·FTZ", 0.61),
        ("wABCDEHKNPRSUVXY&", 0.72),
        ("mGMOQ", 0.84),
    )
    for character in characters
}


def text_width(text: str, size: float, *, bold: bool = False) -> float:
    return sum(_WIDTHS.get(character, 1.02) for character in text) * size * (1.1 if bold else 1.01)


@dataclass(frozen=True)
class Card:
    role: str
    """"node", "port" or "folded"."""
    name: str
    title: str
    note: str = ""
    """Beside the title, in a quieter voice."""
    details: Sequence[str] = ()
    facts: Sequence[str] = ()
    colour: str = palette.GREY

    @property
    def head_width(self) -> float:
        note = GAP + text_width(self.note, TEXT_SIZE) if self.note else 0
        return TOGGLE_WIDTH * (self.role == "folded") + text_width(self.title, TITLE_SIZE, bold=True) + note

    @property
    def width(self) -> float:
        rows = (text_width(row, TEXT_SIZE) for row in (*self.details, *self.facts))
        return math.ceil(max(40, self.head_width, *rows)) + 2 * PADDING

    @property
    def height(self) -> float:
        rows = len(self.details) + len(self.facts)
        return HEAD_HEIGHT + (rows * ROW_HEIGHT + 5 if rows else 0)


class Writer:
    def __init__(self, outline: Outline, facts: Mapping[str, Fact]) -> None:
        self._outline, self._network, self._facts = outline, outline.network, facts

    def card(self, item: Item, leaving: Sequence[str] = ()) -> Card:
        """`leaving` are the values that flow out of a folded group."""
        match item:
            case Group():
                return self._group(item, leaving)
            case Node():
                return self._node(item)
            case Outlet(value):
                return Card("port", value.name, shorten(value.name, 36), "output", facts=self._results([value.name]))
            case _:
                return self._port(item)

    def _group(self, group: Group, leaving: Sequence[str]) -> Card:
        label, size = shorten(group.label, 36), count(len(group.nodes), "node")
        if group.kind is Kind.CONTROL and group.node:
            size = count(sum(node is not group.node for node in group.nodes), "node")
            return Card("folded", group.name, label, size, (), self._results(group.node.outputs), palette.VIOLET)
        details = []
        if group.kind is Kind.PART:  # its label says nothing of what it does
            commonest = Counter(node.op_type for node in group.nodes).most_common(3)
            details = [shorten(", ".join(f"{number} {op_type}" for op_type, number in commonest), 48)]
        leaving = sorted(leaving, key=lambda name: -len(self._facts[name].shape or ()))  # data before sizes
        return Card("folded", group.name, label, size, details, self._results(leaving, most=2), palette.SCOPE)

    def _node(self, node: Node) -> Card:
        roles = [operand.role for operand in node.signature.inputs]
        details = [
            f"{shorten(roles[at] if at < len(roles) else name, 20)} {self._constant(name)}"
            for at, name in enumerate(node.inputs)
            if name in self._outline.constants and not node.bodies
        ]
        # A scope of one node is not drawn, but its name is what tells one Gather from the next.
        around = self._outline.ancestors(node)
        is_named = node.scope and not any(group.label.endswith(node.scope[-1]) for group in around)
        note = "result" if node.bodies else shorten(node.scope[-1], 24) if is_named else ""
        colour = palette.CATEGORIES.get(node.op.category, palette.GREY)
        title = shorten(node.op_type, 36)
        return Card("node", node.name, title, note, _at_most(details, _MAX_ROWS), self._results(node.outputs), colour)

    def _port(self, value: Value) -> Card:
        title, facts = shorten(value.file_name, 36), [shorten(str(self._facts[value.name]), 64)]
        if value.origin is Origin.MISSING:
            return Card("port", value.name, title, "never defined", colour=palette.RED)
        if value.owner is None:
            return Card("port", value.name, title, "input", facts=facts)
        owner = self._network.node(value.owner)
        body = next(body for body in owner.bodies if value.name in body.inputs)
        role = _port_role(owner, body.inputs.index(value.name))
        outer = entries(owner, body).get(value.name)
        verb = {"iteration": "limit", "carried": "first"}.get(role, "given")
        details = [f"{verb} {self._constant(outer)}"] if outer and outer in self._outline.constants else []
        return Card("port", value.name, title, role, details, facts, palette.VIOLET)

    def _constant(self, name: str) -> str:
        fact = self._facts[name]
        return _contents(fact, 26) or str(fact)

    def _results(self, names: Sequence[str], most: int = _MAX_ROWS) -> list[str]:
        facts = [self._facts[name] for name in names if name]
        return _at_most([shorten(f"{fact} {_contents(fact, 44)}".strip(), 72) for fact in facts], most)


def _port_role(owner: Node, inner: int) -> str:
    """What an input of a body is to its node, in a word."""
    if not isinstance(owner.op, Loop):
        return "argument"
    if inner == owner.op.counter:
        return "iteration"
    if any(port.inner == inner for port in owner.op.carried):
        return "carried"
    return "slice" if any(port.inner == inner for port in owner.op.sliced) else "invariant"


def _contents(fact: Fact, room: int) -> str:
    """Like `= [1, seq]`, if the value is known and short. A condition written as arithmetic would only puzzle."""
    if fact.value is None or fact.value.size > 6 or (is_symbolic(fact.value) and fact.dtype == BOOL):
        return ""
    text = elements(fact.value).replace(str(2**63 - 1), "INT64_MAX").replace(str(-(2**63)), "INT64_MIN")
    return f"= {text}" if len(text) <= room else ""


def _at_most(rows: list[str], most: int) -> list[str]:
    return rows if len(rows) <= most else [*rows[: most - 1], f"and {len(rows) - most + 1} more"]
