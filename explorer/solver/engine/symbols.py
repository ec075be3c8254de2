"""Where each symbol of one solve comes from."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import NamedTuple

from explorer.dims import Size, identifier, substitute, symbol, symbols_of
from explorer.dims.intervals import INF
from explorer.graph import Node


class Role(enum.Enum):
    INPUT = enum.auto()  # a size or a number that the inputs bind, named by the file or the user
    UNNAMED_INPUT = enum.auto()
    DECLARED = enum.auto()  # found only in a shape that the file declares
    ITERATION = enum.auto()
    DATA = enum.auto()  # depends on the data
    LOST = enum.auto()  # the solver could not work it out


class SymbolOrigin(NamedTuple):
    role: Role
    node: Node | None
    serial: int
    loop_depth: int
    """The symbol has a new value in each iteration of this many enclosing loops."""


class Symbols:
    def __init__(self, names: Mapping[str, str] | None = None) -> None:
        self._names = names or {}
        """The user's names for symbols, by the names that they would have otherwise."""
        self._defaults = {new: old for old, new in self._names.items()}
        self.origins: dict[str, SymbolOrigin] = {}
        self.loop_depth = 0
        self.originals: dict[str, Size] = {}
        """Each symbol with the bounds that it had when it was created."""
        self._suffixes: dict[str, int] = {}

    def register(self, name: str, original: Size, role: Role, node: Node | None = None) -> None:
        if name not in self.origins:
            self.originals[name] = original
            self.origins[name] = SymbolOrigin(role, node, len(self.origins), self.loop_depth)

    def fresh(self, stem: str, role: Role, node: Node | None, low: float = 0, high: float = INF) -> Size:
        name = stem = identifier(stem)
        while self._names.get(name, name) in self.origins:
            self._suffixes[stem] = self._suffixes.get(stem, 1) + 1
            name = f"{stem}_{self._suffixes[stem]}"
        name = self._names.get(name, name)
        self.register(name, symbol(name, low, high), role, node)
        return self.originals[name]

    def widen(self, size: Size) -> Size:
        """Restores the original bounds of a size's symbols, since narrower ones hold only where they were learned."""
        return substitute(size, self.originals)

    def mark(self) -> int:
        return len(self.origins)

    def forget_since(self, mark: int) -> None:
        """Removes the symbols created since `mark`, so that the next attempt can reuse their names."""
        while len(self.origins) > mark:
            name, _ = self.origins.popitem()
            del self.originals[name]
            stem, _, suffix = self._defaults.get(name, name).rpartition("_")
            if suffix == str(self._suffixes.get(stem)):
                self._suffixes[stem] -= 1

    def created_since(self, mark: int, *sizes: object) -> frozenset[str]:
        return frozenset(name for name in symbols_of(*sizes) if self.origins[name].serial >= mark)

    def is_input(self, name: str) -> bool:
        return self.origins[name].role in (Role.INPUT, Role.UNNAMED_INPUT)

    def is_lost(self, size: object) -> bool:
        return any(self.origins[name].role is Role.LOST for name in symbols_of(size))

    def precedence(self, name: str) -> tuple[int, int]:
        role, _, serial, _ = self.origins[name]
        return {Role.INPUT: 0, Role.UNNAMED_INPUT: 1}.get(role, 2 + serial), serial


def stem_of(node: Node) -> str:
    """A short name for the symbols that are created at `node`."""
    parts = [part for part in node.name.replace(">", "/").split("/") if part]
    return "_".join(parts[-2:]) or node.op_type
