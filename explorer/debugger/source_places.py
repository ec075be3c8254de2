"""Finds the nodes that come from a module, or from a line of the user's program."""

from __future__ import annotations

import numbers
import os
import re
from dataclasses import dataclass, replace
from typing import Any

from explorer.errors import InputError, UnknownNameError, suggestion
from explorer.graph import Network, Node, SourceLocation
from explorer.phrases import listed

_FILE_AND_LINE = re.compile(r"(.+):([0-9]{1,9})")
_NEAREST_LINES = 4


@dataclass(frozen=True)
class SourcePlace:
    """A part of the user's program. A field that is None does not narrow it."""

    module: str | None = None
    file: str | None = None
    line: int | None = None

    @classmethod
    def of(cls, module: Any, file: Any, line: Any) -> SourcePlace:
        """Checks the user's arguments. `file` may hold the line too, as in "net.py:12"."""
        if not isinstance(module, str | None):
            raise InputError(f'`module` is a path such as "encoder.layers.0", not a {type(module).__name__}.')
        if not isinstance(file, str | os.PathLike | None):
            raise InputError(f'`file` is a name such as "net.py", not {file!r}.')
        file = None if file is None else os.fspath(file)
        if file and line is None and (both := _FILE_AND_LINE.fullmatch(file)):
            file, line = both[1], int(both[2])
        if line is not None and (file is None or not isinstance(line, numbers.Integral)):
            raise InputError('`line` is a number, and needs a `file`, as in file="net.py", line=12.')
        return cls(module, file, None if line is None else int(line))

    def __bool__(self) -> bool:
        return self.module is not None or self.file is not None

    def __str__(self) -> str:
        line = "" if self.line is None else f":{self.line}"
        parts = [f"from {self.file}{line}"] if self.file is not None else []
        return " ".join(parts if self.module is None else [*parts, f"in the module '{self.module}'"])

    def nodes(self, network: Network) -> list[Node]:
        """The nodes from this place. A line that makes none itself stands for those of the calls on it."""
        located = {node: node.location for node in network.nodes if node.location}
        if self.module is not None:
            located = _in_module(located, self.module)
        return list(located) if self.file is None else _at_line(located, self.file, self.line)

    def shortened(self, network: Network) -> SourcePlace:
        """The same nodes' place with the fewest folders, since a breakpoint is written into code that is passed on."""
        parts = re.split(r"[/\\]", self.file or "")
        shorter = (replace(self, file="/".join(parts[-count:])) for count in range(1, len(parts)))
        nodes = self.nodes(network) if len(parts) > 1 else []
        return next((place for place in shorter if place.nodes(network) == nodes), self)


def node_or_place(network: Network, target: Any, place: SourcePlace) -> tuple[str | Node | None, SourcePlace]:
    """Tells what the first argument of `break_at` is. A node's name wins over a module or a line of that name."""
    node, place = _interpreted(network, target, place)
    return node, place.shortened(network)


def _interpreted(network: Network, target: Any, place: SourcePlace) -> tuple[str | Node | None, SourcePlace]:
    if isinstance(target, SourceLocation) and not place:
        return None, SourcePlace(target.module or None, target.file, target.line)
    if not isinstance(target, str) or not target or place:
        return target, place
    try:
        network.node(target)
    except UnknownNameError:
        locations = {node.location for node in network.nodes if node.location}
        if any(location.is_in(target) for location in locations):
            return None, SourcePlace(target)
        as_file = SourcePlace.of(None, target, None)
        lines = (line for location in locations for line in filter(None, (location.frame, *location.stack)))
        if as_file.file and (as_file.file.endswith(".py") or any(line.is_at(as_file.file, None) for line in lines)):
            return None, as_file
    return target, place


def _in_module(located: dict[Node, SourceLocation], module: str) -> dict[Node, SourceLocation]:
    if found := {node: location for node, location in located.items() if location.is_in(module)}:
        return found
    if modules := {location.module for location in located.values()} - {""}:
        raise UnknownNameError(f"No node comes from a module {module!r}.{suggestion(module, modules)}")
    raise InputError("The model does not record which modules its nodes come from. Break at a node or an op type.")


def _at_line(located: dict[Node, SourceLocation], file: str, line: int | None) -> list[Node]:
    own = [node for node, location in located.items() if location.frame and location.frame.is_at(file, line)]
    if found := own or [node for node, at in located.items() if any(each.is_at(file, line) for each in at.stack)]:
        return found
    known = {each for location in located.values() for each in filter(None, (location.frame, *location.stack))}
    if not known:
        raise InputError(
            "The model does not record which lines its nodes come from.",
            advice="Export it with torch.onnx.export(..., dynamo=True), or save it with TensorFlow's save_debug_info.",
        )
    if line is not None and (lines := {each.line for each in known if each.is_at(file, None)}):
        nearest = sorted(sorted(lines, key=lambda other: abs(other - line))[:_NEAREST_LINES])
        raise InputError(
            f"No node comes from {file}:{line}. The nearest lines with nodes: {listed(list(map(str, nearest)))}."
        )
    files = sorted({each.file_name for each in known})
    raise UnknownNameError(f"No node comes from a file {file!r}. The model names {listed(files, noun='more files')}.")
