"""The items of a picture: nodes, inputs, outputs, and the groups that hold them."""

from __future__ import annotations

import enum
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from explorer.graph import Node, Value

SMALL = 60
"""A model with at most this many nodes starts with its scopes open."""


class Kind(enum.StrEnum):
    SCOPE = "scope"
    PART = "part"  # consecutive items, folded only to keep the picture small
    CONTROL = "control"  # a node together with its bodies
    BRANCH = "branch"  # one of several bodies; it is open whenever its node is
    PATTERN = "pattern"  # a familiar computation, such as attention
    REPEAT = "repeat"  # its children are groups of equal structure: its instances
    BLOCK = "block"  # an instance that is neither a scope nor a pattern
    PORTS = "ports"  # inputs or outputs whose names differ only in a number
    STACK = "stack"  # consecutive closed instances, drawn as one box beside an open one


@dataclass(frozen=True, eq=False)
class Outlet:
    """An output of the model."""

    value: Value
    position: int


@dataclass(eq=False)
class Group:
    kind: Kind
    label: str
    name: str
    """Its full path; for a node with bodies, the node's name. The outline names the groups that the file does not."""
    children: list[Item] = field(repr=False)
    node: Node | None = None
    """The node whose bodies it shows."""

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """All the nodes in the group, at any depth. Read it only when the group is complete, since it is cached."""
        return [node for child in self.children for node in nodes_of(child)]

    @property
    def groups(self) -> list[Group]:
        """The children that are groups."""
        return [child for child in self.children if isinstance(child, Group)]

    def walk(self) -> Iterator[Item]:
        """The group, then everything within it."""
        yield self
        for child in self.children:
            yield from child.walk() if isinstance(child, Group) else (child,)


Item: TypeAlias = Group | Node | Value | Outlet
"""A Value stands for an input of the model or of a body."""


def nodes_of(item: Item) -> list[Node]:
    return item.nodes if isinstance(item, Group) else [item] if isinstance(item, Node) else []


def stem(name: str) -> str:
    """The name without its numbers."""
    return re.sub(r"[._]?\d+", "", name)


def is_kind(item: Item, *kinds: Kind) -> bool:
    return isinstance(item, Group) and item.kind in kinds
