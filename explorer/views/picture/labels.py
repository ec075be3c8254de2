"""The text on each box of a picture, and the size that it needs."""

from __future__ import annotations

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from explorer.graph import Category, Network, Node, Origin, Value
from explorer.graph.dtypes import BOOL
from explorer.graph.edges import Edge, EdgeKind, edges_into
from explorer.phrases import count
from explorer.solver import Fact
from explorer.solver.facts import is_symbolic
from explorer.views import palette
from explorer.views.picture.colourings import kind_colour
from explorer.views.picture.outline import Group, Item, Kind, Outlet, Outline
from explorer.views.picture.structure.patterns import ATTENTION, FEED_FORWARD, RESIDUAL
from explorer.views.plain_words import notable, plain_form
from explorer.views.words import elements, shorten

TITLE_SIZE, TEXT_SIZE = 12, 11
HEAD_HEIGHT, ROW_HEIGHT, PADDING, GAP, TOGGLE_WIDTH = 21, 15, 8, 8, 16
CHIP_WIDTH = 20
_MAX_ROWS = 4
_MAX_CHIPS = 12
_MAIN_CATEGORIES = Category.LAYER, Category.POOL, Category.NORMALISATION, Category.ACTIVATION
_PORT_ROLES = {
    EdgeKind.TRIP_COUNT: "iteration",
    EdgeKind.COUNTER: "iteration",
    EdgeKind.INITIAL: "carried",
    EdgeKind.SLICE: "slice",
}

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


class Flag(NamedTuple):
    """A mark on the corner of a box."""

    kind: Literal["conflict", "requirement"]
    text: str


def flags(network: Network, facts: Mapping[str, Fact]) -> dict[str, Flag]:
    """The flag of each node, by name. A plain mapping of facts has no conflicts or requirements."""
    required: dict[str, list[str]] = {}
    for requirement in notable(getattr(facts, "requirements", ())):
        required.setdefault(requirement.node, []).append(str(requirement))
    return {
        **{node: Flag("requirement", f"Requires {' and '.join(each)}") for node, each in required.items()},
        **{node: Flag("conflict", f"It cannot run: {defect}.") for node, defect in network.defects.items()},
        **{each.node: Flag("conflict", each.message) for each in getattr(facts, "conflicts", ()) if each.node},
    }


class Chip(NamedTuple):
    """A button that shows one instance of a repeat."""

    text: str
    key: str
    name: str
    is_open: bool

    @property
    def width(self) -> float:
        return max(CHIP_WIDTH, math.ceil(text_width(self.text, TEXT_SIZE)) + 8)


@dataclass(frozen=True)
class Card:
    role: str
    """"node", "port" or "folded"."""
    name: str
    title: str
    note: str = ""
    """Grey text beside the title."""
    details: Sequence[str] = ()
    facts: Sequence[str] = ()
    colour: str = palette.GREY
    values: Sequence[str] = ()
    """For each fact, the key of its value; "" for a row that stands for several values."""
    flag: Flag | None = None
    chips: Sequence[Chip] = ()

    @property
    def head_width(self) -> float:
        return self.title_width + (GAP + sum(chip.width for chip in self.chips) if self.chips else 0)

    @property
    def title_width(self) -> float:
        note = GAP + text_width(self.note, TEXT_SIZE) if self.note else 0
        toggle = TOGGLE_WIDTH if self.role == "folded" else 0
        return toggle + text_width(self.title, TITLE_SIZE, bold=True) + note

    @property
    def width(self) -> float:
        rows = (text_width(row, TEXT_SIZE) for row in (*self.details, *self.facts))
        return math.ceil(max(40, self.head_width, *rows)) + 2 * PADDING

    @property
    def height(self) -> float:
        rows = len(self.details) + len(self.facts)
        return HEAD_HEIGHT + (rows * ROW_HEIGHT + 5 if rows else 0)


class Labeller:
    def __init__(self, outline: Outline, facts: Mapping[str, Fact], hidden: Collection[Node] = ()) -> None:
        self._outline, self._network, self._facts = outline, outline.network, facts
        self._sizes = {name for node in hidden for name in node.outputs}
        self._flags = flags(outline.network, facts)

    def card(self, item: Item, leaving: Sequence[str] = ()) -> Card:
        """The text of an item's box. `leaving` are the values that flow out of a folded group."""
        match item:
            case Group():
                within = (self._flags[node.name] for node in item.nodes if node.name in self._flags)
                flag = min(within, key=lambda flag: flag.kind != "conflict", default=None)
                return dataclasses.replace(self._group(item, leaving), flag=flag)
            case Node():
                return self._node(item)
            case Outlet(value):
                return self._with_facts(Card("port", value.name, shorten(value.name, 36), "output"), [value.name])
            case _:
                return self._port(item)

    def chips(self, repeat: Group, is_open: Callable[[Group], bool]) -> list[Chip]:
        """The buttons for a repeat's instances. Of many, those around an open one and a few spread over the rest."""
        instances = repeat.groups
        total, shown = len(instances), set(range(len(instances)))
        if total > _MAX_CHIPS:
            here = next((at for at, each in enumerate(instances) if is_open(each)), 0)
            shown &= {*range(here - 2, here + 3), *(step * (total - 1) // 6 for step in range(7))}
        texts = [(re.findall(r"\d+", each.label) or [""])[-1] for each in instances]
        if "" in texts or len(set(texts)) < total:
            texts = [str(at + 1) for at in range(total)]
        key = self._outline.key
        return [
            Chip(shorten(texts[at], 6), key(instances[at]), instances[at].name, is_open(instances[at]))
            for at in sorted(shown)
        ]

    def _group(self, group: Group, leaving: Sequence[str]) -> Card:
        label, size = shorten(group.label, 36), count(len(group.nodes), "node")
        if group.kind is Kind.CONTROL and group.node:
            size = count(sum(node is not group.node for node in group.nodes), "node")
            return self._with_facts(Card("folded", group.name, label, size, colour=palette.VIOLET), group.node.outputs)
        if group.kind in (Kind.REPEAT, Kind.STACK):
            label, size = f"{label} × {len(group.children)}", ""
        if group.kind is Kind.PORTS:
            return Card("folded", group.name, shorten(group.label, 60), _count_ports(group))
        details = self._summary(group.groups[0] if group.kind in (Kind.REPEAT, Kind.STACK) else group)
        leaving = sorted(leaving, key=lambda name: -len(self._facts[name].shape or ()))  # data before sizes
        return self._with_facts(Card("folded", group.name, label, size, details, colour=palette.SCOPE), leaving, 2)

    def _summary(self, group: Group) -> list[str]:
        """A row that says what a folded group holds: its patterns and, if its label says nothing, its main ops."""
        architecture = self._outline.architecture
        counts = architecture.patterns_in(group)
        if group.kind is Kind.PATTERN:
            counts.pop(group.label)
        is_anonymous = group.kind in (Kind.PART, Kind.BLOCK) or group.label == RESIDUAL
        if is_anonymous and not counts.keys() & {ATTENTION, FEED_FORWARD}:
            nodes = list(filter(architecture.computes_data, group.nodes)) or group.nodes
            main = [node for node in nodes if node.op.category in _MAIN_CATEGORIES] or nodes
            commonest = Counter(node.op_type for node in main).most_common(2 if counts else 3)
            counts = Counter(dict(commonest)) + counts
        words = (f"{number} {name}" if number > 1 else name for name, number in counts.items())
        return [shorten(", ".join(words), 56)] if counts else []

    def _node(self, node: Node) -> Card:
        roles = [operand.role for operand in node.signature.inputs]
        details = [
            f"{shorten(roles[at] if at < len(roles) else name, 20)} {self._written(name)}"
            for at, name in enumerate(node.inputs)
            if self._is_written(name) and not node.bodies and not self._repeats_shape(name, node)
        ]
        # A scope of one node is not drawn, but its name is what tells one Gather from the next.
        around = self._outline.ancestors(node)
        is_named = node.scope and not any(group.label.endswith(node.scope[-1]) for group in around)
        note = "result" if node.bodies else shorten(node.scope[-1], 24) if is_named else ""
        if len(details) > _MAX_ROWS:
            details[_MAX_ROWS - 1 :] = [f"and {len(details) - _MAX_ROWS + 1} more"]
        title, flag = shorten(node.op_type, 36), self._flags.get(node.name)
        card = Card("node", node.name, title, note, details, colour=kind_colour(node), flag=flag)
        return self._with_facts(card, node.outputs)

    def _port(self, value: Value) -> Card:
        title, facts = shorten(value.file_name, 36), [self._marked(value.name, lambda fact: shorten(str(fact), 64))]
        keys = [self._outline.key(value)]
        if value.origin is Origin.MISSING:
            return Card("port", value.name, title, "never defined", colour=palette.RED)
        if value.owner is None:
            return Card("port", value.name, title, "input", facts=facts, values=keys)
        edge = next(iter(edges_into(self._network, value.name)), Edge("", value.name, EdgeKind.ARGUMENT))
        outer, role = edge.source, _PORT_ROLES.get(edge.kind, "invariant" if edge.port else "argument")
        verb = {"iteration": "limit", "carried": "first"}.get(role, "given")
        details = [f"{verb} {self._written(outer)}"] if outer and self._is_written(outer) else []
        return Card("port", value.name, title, role, details, facts, palette.VIOLET, keys)

    def _is_written(self, name: str) -> bool:
        return name in self._outline.constants or (name in self._sizes and name != "")

    def _repeats_shape(self, name: str, node: Node) -> bool:
        """Whether an operand only repeats the node's output shape, as a Reshape's computed target does."""
        sizes = self._facts[name].value if name in self._sizes else None
        return sizes is not None and any(self._facts[made].shape == tuple(sizes.flat) for made in node.outputs if made)

    def _written(self, name: str) -> str:
        longest = 44 if name in self._sizes else 26
        return self._marked(name, lambda fact: _contents(fact, longest) or shorten(str(fact), 64))

    def _marked(self, name: str, write: Callable[[Fact], str]) -> str:
        """The text for a value's fact. If the plain form reads differently, that one, with a mark."""
        exact, plain = write(self._facts[name]), plain_form(self._facts, name)
        return exact if plain is None or write(plain) == exact else f"{write(plain)} (non-empty)"

    def _with_facts(self, card: Card, names: Sequence[str], limit: int = _MAX_ROWS) -> Card:
        names = [name for name in names if name]
        shown = names if len(names) <= limit else names[: limit - 1]
        facts = [
            self._marked(name, lambda fact: shorten(f"{fact} {_contents(fact, 44)}".strip(), 72)) for name in shown
        ]
        keys = [self._outline.key(self._network.values[name]) for name in shown]
        if len(shown) < len(names):
            facts, keys = [*facts, f"and {len(names) - len(shown)} more"], [*keys, ""]
        return dataclasses.replace(card, facts=facts, values=keys)


def describe_group(group: Group) -> str:
    """A sentence that says what the group is."""
    size = count(len(group.nodes), "node")
    match group.kind:
        case Kind.REPEAT | Kind.STACK:
            return (
                f"{len(group.children)} blocks with the same ops, attributes, wiring and weight shapes; {size} in all."
            )
        case Kind.PATTERN:
            return f"A pattern of {size}, recognised by its ops and wiring."
        case Kind.PORTS:
            return f"{_count_ports(group)} of the model."
        case _:
            return f"A {group.kind} of {size}."


def _count_ports(group: Group) -> str:
    return count(len(group.children), "output" if isinstance(group.children[0], Outlet) else "input")


def _contents(fact: Fact, max_length: int) -> str:
    """A known, short value as text, like `= [1, seq]`. Symbolic booleans are left out, as they read as arithmetic."""
    if fact.value is None or fact.value.size > 6 or (is_symbolic(fact.value) and fact.dtype == BOOL):
        return ""
    text = elements(fact.value).replace(str(2**63 - 1), "INT64_MAX").replace(str(-(2**63)), "INT64_MIN")
    return f"= {text}" if len(text) <= max_length else ""
