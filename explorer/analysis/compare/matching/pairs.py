"""The table of matched values, and matching by name."""

from __future__ import annotations

import enum
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.quantisation import quantised_values
from explorer.formats.registry import format_of
from explorer.formats.torch.names import legacy_module_path
from explorer.graph import Network, Origin, Value


class Basis(enum.StrEnum):
    """The method by which two values were matched."""

    MAPPING = "mapping"
    NAME = "name"
    POSITION = "position"  # among the inputs or outputs, or in graphs that are wired alike
    CONTENT = "content"
    MODULE = "module"  # a saved tensor is called after the module that the value leaves
    OP = "op"  # given the same operands, its node gives the result of one of a module's ops, or stands in its place
    WIRING = "wiring"  # its node reads values that are paired

    @property
    def is_guess(self) -> bool:
        return self in (Basis.CONTENT, Basis.MODULE, Basis.WIRING)


class Pair(NamedTuple):
    other: str
    basis: Basis


class Pairs(dict[str, Pair]):
    """For each matched value of the model, its partner. `taken` holds the other side's matched names."""

    def __init__(self) -> None:
        super().__init__()
        self.taken: set[str] = set()

    def add(self, found: Iterable[tuple[str, str]], basis: Basis) -> None:
        """Adds the pairs whose value has no partner yet."""
        for name, other in found:
            if name not in self:
                self[name] = Pair(other, basis)
                self.taken.add(other)

    def extend(self, others: Mapping[str, Pair]) -> None:
        """Adds the pairs whose value has no partner yet, each with its own basis."""
        for name, pair in others.items():
            self.taken.add(self.setdefault(name, pair).other)

    def drop(self, names: Iterable[str]) -> None:
        for name in names:
            del self[name]
        self.taken = {pair.other for pair in self.values()}

    def add_free(self, found: Iterable[tuple[str, str]], basis: Basis) -> None:
        """Adds the pairs in which neither value has a partner yet."""
        self.add(((name, other) for name, other in found if other not in self.taken), basis)


def loop_depth(network: Network, name: str) -> int:
    return len(network.enclosing_loops(network.values[name]))


def _file_names(value: Value) -> list[str]:
    return [value.file_name, *value.aliases]


def _bare_names(value: Value) -> list[str]:
    """TensorFlow's `node:0` is `node` to some converters."""
    return [name.removesuffix(":0") for name in _file_names(value)]


def _grouped(network: Network, labels: Callable[[Value], list[str]]) -> Mapping[str, list[str]]:
    groups = defaultdict(list)
    for value in network.values.values():
        for label in dict.fromkeys(labels(value)):
            groups[label].append(value.name)
    return groups


def by_name(ours: Network, theirs: Network) -> Iterator[tuple[str, str]]:
    """Yields pairs, the most reliable first. A name that both files use equally often is paired in order."""

    def candidates() -> Iterator[tuple[str, str]]:
        if ours.values.keys() != theirs.values.keys() and any(
            format_of(each).renumbers_names for each in (ours, theirs)
        ):
            yield from _by_stem(ours, theirs)
            return
        yield from ((name, name) for name in ours.values if name in theirs.values)
        for labels in (_file_names, _bare_names):
            others = _grouped(theirs, labels)
            for label, names in _grouped(ours, labels).items():
                if len(others.get(label, ())) == len(names):
                    yield from zip(names, others[label], strict=True)

    for name, other in candidates():
        if loop_depth(ours, name) == loop_depth(theirs, other):
            is_alike = _is_rounded(ours, name) == _is_rounded(theirs, other)
            yield (name, other) if is_alike else (_as_read(ours, name), _as_read(theirs, other))


def _by_stem(ours: Network, theirs: Network) -> Iterator[tuple[str, str]]:
    """Pairs inputs and outputs by their names, and other values by their names without a converter's numbers.

    A layer's bias, its dequantised bias and its result may be `conv`, `conv1` and `conv2`, in any file. So a value is
    paired only if it is the one stored, derived or computed value of its stem.
    """
    for ends, other_ends in ((ours.graph.inputs, theirs.graph.inputs), (ours.graph.outputs, theirs.graph.outputs)):
        yield from ((name, name) for name in ends if name in other_ends)
    others = _grouped(theirs, _stems_with_kind(theirs))
    for label, names in _grouped(ours, _stems_with_kind(ours)).items():
        if len(names) == len(others.get(label, ())) == 1:
            yield names[0], others[label][0]


def _stems_with_kind(network: Network) -> Callable[[Value], list[str]]:
    constants, is_renumbered = constant_names(network), format_of(network).renumbers_names
    known = {name for value in network.values.values() for name in _file_names(value)} if is_renumbered else set()

    def stem(name: str) -> str:
        shorter = (name[:end] for end in range(len(name.rstrip(string.digits)), len(name)))
        return next(filter(known.__contains__, shorter), name).removesuffix(":0")

    def labels(value: Value) -> list[str]:
        kind = "stored" if value.origin is Origin.WEIGHT else "derived" if value.name in constants else "computed"
        return [f"{kind} {stem(name)}" for name in _file_names(value)]

    return labels


def _is_rounded(network: Network, name: str) -> bool:
    table = quantised_values(network)
    return name in table.rounded and table.final(name) != name


def _as_read(network: Network, name: str) -> str:
    """What the next layer gets, if the value is quantised before any layer reads it.

    That is what stands for the original. A quantiser may leave a Relu to the range of the codes, and then gives the
    Relu's name to the value before it.
    """
    return quantised_values(network).final(name) if network.producer(name) else name


def by_saved_name(ours: Network, saved: Iterable[str]) -> Iterator[tuple[str, str]]:
    """A saved tensor may be called after a value, or after a node with one output."""
    groups = {**_grouped(ours, _bare_names), **_grouped(ours, _file_names)}
    nodes = {node.name: node.outputs for node in ours.nodes}
    for label in saved:
        names = [label] if label in ours.values else groups.get(label) or nodes.get(label, ())
        if len(names) == 1:
            yield names[0], label


def by_module(network: Network, shapes: Mapping[str, Any], saved: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Pairs a saved tensor that is named after a PyTorch module with the one value of its shape that leaves it."""
    paths = {node: set(_module_paths(node.scope)) for node in network.nodes}
    leaving = defaultdict(list)
    for node, modules in paths.items():
        for name in filter(shapes.__contains__, node.outputs):
            readers = [paths[reader] for reader in network.consumers[name]]
            for module in modules & saved.keys():
                leaves = name in network.graph.outputs or any(module not in each for each in readers)
                if leaves and shapes[name] == getattr(saved[module], "shape", None):
                    leaving[module].append(name)
    return ((names[0], module) for module, names in leaving.items() if len(names) == 1)


def _module_paths(scope: Sequence[str]) -> Iterator[str]:
    return (legacy_module_path(scope[: depth + 1]) for depth in range(len(scope)))
