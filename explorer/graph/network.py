"""Nodes, values and graphs. They are immutable; facts, data and layout are kept in side tables."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from explorer.errors import UnknownNameError, suggestion
from explorer.graph.control import Control, Gate, GatedLoop, Loop
from explorer.graph.dtypes import DType
from explorer.graph.locations import SourceLocation
from explorer.graph.operation import Array, Operation
from explorer.graph.quantisation import Quantisation
from explorer.graph.signature import Signature
from explorer.graph.types import UNKNOWN, ValueType
from explorer.notes import Note
from explorer.phrases import quoted


class Weight:
    """A tensor stored in the file, read when it is first needed.

    `bounds` are the lowest and the highest number that the file's type can hold, if `dtype` is wider than that type.
    """

    __slots__ = ("_array", "bounds", "dtype", "read", "shape")

    def __init__(
        self, dtype: DType, shape: tuple[int, ...], read: Callable[[], Array], bounds: tuple[int, int] | None = None
    ) -> None:
        self.dtype = dtype
        self.bounds = bounds
        self.shape = shape
        self.read = read
        self._array: Array | None = None

    @classmethod
    def of(cls, array: Array) -> Weight:
        return cls(array.dtype, array.shape, array.view)

    @property
    def array(self) -> Array:
        if self._array is None:
            self._array = self.read()
            self._array.setflags(write=False)
        return self._array

    def __repr__(self) -> str:
        return str(ValueType(self.dtype, self.shape))


class Attributes(Mapping[str, Any]):
    """A node's attributes. Its op shares them, so each list is given out as a copy. Arrays are read-only."""

    __slots__ = ("_values",)

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> Any:
        return _detached(self._values[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


def _detached(attribute: Any) -> Any:
    return list(map(_detached, attribute)) if isinstance(attribute, list) else attribute


class Origin(enum.StrEnum):
    INPUT = "input"  # of the model or of a body
    WEIGHT = "weight"
    NODE = "node"
    MISSING = "missing"  # something reads it, but nothing defines it


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    name: str
    file_name: str
    index: int
    """Its position among all values of the model."""
    origin: Origin
    owner: str | None
    """The node in whose body it is defined; None at the top level."""
    producer: str | None = None
    declared: ValueType = UNKNOWN
    weight: Weight | None = None
    """The stored tensor: a weight, or the default of an input that may be left out."""
    aliases: tuple[str, ...] = ()
    """Its other names in the file."""
    quantisation: Quantisation | None = None
    """Its quantisation, if the file states it on the tensor. `analysis.quantisation` adds what ops state."""


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Node:
    """One node of the file. `inputs` and `outputs` are value names, with "" for one that is left out."""

    name: str
    op_type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    domain: str
    file_name: str
    index: int
    """Its position in the model: nodes are numbered in running order, each before its bodies."""
    op: Operation | Control
    signature: Signature
    owner: str | None
    """The node whose body contains it; None at the top level."""
    bodies: tuple[Graph, ...]
    captures: tuple[str, ...]
    """Values from outside that its bodies read."""
    scope: tuple[str, ...]
    """The modules that the exporter says it came from, outermost first."""
    source: Any
    """The format's own form of the node, for writing it back."""
    after: tuple[str, ...] = ()
    """Its control dependencies: the nodes that must run first although it reads none of their outputs."""
    gate: Gate | None = None
    synthetic: bool = False
    """Whether the reader added it, so that the file has no such node."""
    back_edges: tuple[str, ...] = ()
    """The inputs that it takes from the previous iteration, as a Merge in a frame does."""
    location: SourceLocation | None = None
    """Its module, file and line, if the exporter recorded any of them."""

    def walk(self) -> Iterator[Node]:
        """This node, followed by all nodes in its bodies."""
        yield self
        for body in self.bodies:
            yield from body.walk()

    @property
    def operation(self) -> Operation:
        """The op of a node that is known to have no bodies."""
        assert not isinstance(self.op, Control)
        return self.op

    @property
    def has_effect(self) -> bool:
        """Whether it, or a node in its bodies, writes state."""
        return any(node.op.has_effect for node in self.walk()) if self.bodies else self.op.has_effect

    @property
    def uses_state(self) -> bool:
        """Whether it, or a node in its bodies, reads or writes state or draws random numbers."""
        return any(node.op.stateful for node in self.walk())

    @property
    def computes(self) -> bool:
        """Whether a kernel makes its outputs. Other nodes pass values on, from a body or along their `edges`."""
        return self.gate is None and not isinstance(self.op, Control)

    @property
    def is_pure(self) -> bool:
        """Whether a kernel makes its outputs from its inputs alone."""
        return self.computes and not self.op.stateful

    @property
    def is_placeholder(self) -> bool:
        """Whether it only stands for an input of the model."""
        return self.gate is Gate.INPUT

    @property
    def is_frame(self) -> bool:
        """Whether it only groups nodes of the file that form a loop. Those are wired straight to the nodes outside."""
        return isinstance(self.op, GatedLoop)

    @property
    def moved_inputs(self) -> list[str]:
        """The inputs whose elements its kernel only copies or rearranges."""
        return [] if isinstance(self.op, Control) else [self.inputs[at] for at in self.op.moved(len(self.inputs))]

    @property
    def copied_input(self) -> str | None:
        """The input that it passes on unchanged, if that is all it does."""
        if self.op.stateful or self.gate in (Gate.MERGE, Gate.NEXT, Gate.EXIT):
            return None
        moved = self.moved_inputs if self.op.elementwise else []
        return moved[0] if len(moved) == 1 and moved[0] == self.inputs[0] else None

    @property
    def reads(self) -> list[str]:
        return [name for name in (*self.inputs, *self.captures) if name]

    @property
    def title(self) -> str:
        """The node's name in messages, such as `Conv 'stem'`."""
        return self.name if self.name.startswith(f"{self.op_type}#") else f"{self.op_type} '{self.name}'"

    @property
    def location_worth_telling(self) -> SourceLocation | None:
        """Its location, unless that is only a module which its name already spells out."""
        location = self.location
        return None if location is None or (location.file is None and location.module in self.name) else location

    @property
    def location_sentence(self) -> str:
        """A sentence for messages that says where the node comes from, or ""."""
        location = self.location_worth_telling
        return f"{self.title} comes from {location.with_code}." if location else ""

    def __repr__(self) -> str:
        return f"<{self.title}: {', '.join(self.inputs)} -> {', '.join(self.outputs)}>"


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    role: str
    """"main", or what it is to its node: "body", "then", "else" or a function's name."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    nodes: tuple[Node, ...]
    """In topological order, unless there is a cycle."""
    values: tuple[str, ...]
    """The names of all values that it defines."""

    def walk(self) -> Iterator[Node]:
        """Every node, each followed by those in its bodies."""
        for node in self.nodes:
            yield node
            for body in node.bodies:
                yield from body.walk()

    def __repr__(self) -> str:
        return f"<graph {self.role!r} of {len(self.nodes)} nodes>"


_Named = TypeVar("_Named", Node, Value)


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A whole model: its main graph, and every node and value by its unique name.

    A network cannot be changed. `dataclasses.replace` makes one that differs.
    """

    graph: Graph
    values: Mapping[str, Value]
    defects: Mapping[str, str]
    """For each node that cannot run because the graph is malformed, why not."""
    name: str
    format: str
    about: Mapping[str, str] = field(default_factory=dict)
    """Facts about the file for its summary, such as opsets and producer."""
    source: Any = None
    """The format's own form of the model, for writing it back."""
    files: frozenset[Path] = frozenset()
    """The real paths of the files that it came from: its own or its archive's, and those of its weights."""
    on_demand: bool = False
    """Only what is asked for runs, even under the debugger; the graph may hold much else, such as initialisers."""
    pruned: frozenset[Node] = frozenset()
    """Nodes of functions that never run, since nothing needs them."""
    saved_state: Callable[[], Mapping[str, Any]] = dict
    """Gives the state that a session starts with."""
    notes: tuple[Note, ...] = ()
    """What the reader found that a check should report, such as a lookup table that nothing fills."""
    symbol_names: Mapping[str, str] = field(default_factory=dict)
    """The user's names for symbols that the solver makes, by the names that it would give them."""
    example: Mapping[str, Any] | None = None
    """The inputs that it was exported with, if `load` exported it."""
    file: Any = None
    """The `io.files.File` that it was read from, beside which a tokenizer and settings may lie."""
    tokenizer: Any = None
    """The `inputs.text.tokenizer.Tokenizer` that the user gave for it."""
    preprocessing: Mapping[str, Any] | None = None
    """The entries of a `preprocessor_config.json` that the user gave for it."""

    @functools.cached_property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(self.graph.walk())

    @functools.cached_property
    def _nodes(self) -> Mapping[str, Node]:
        return {node.name: node for node in self.nodes}

    @property
    def needs_initialising(self) -> bool:
        """Whether a variable holds nothing until a checkpoint or a node fills it. Other formats give it a default."""
        return self.on_demand

    @functools.cached_property
    def has_dead_values(self) -> bool:
        """Whether gates may keep some nodes of a running graph from running."""
        return any(node.gate not in (None, Gate.INPUT) for node in self.nodes)

    @functools.cached_property
    def file_nodes(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if not node.synthetic)

    @property
    def required_inputs(self) -> list[str]:
        return [name for name in self.graph.inputs if self.values[name].weight is None]

    def node(self, node: str | Node) -> Node:
        return _find(node.name if isinstance(node, Node) else node, self._nodes, "node", self.values)

    def value(self, name: str) -> Value:
        return _find(name, self.values, "value", self._nodes)

    def producer(self, name: str) -> Node | None:
        producer = self.values[name].producer
        return None if producer is None else self._nodes[producer]

    def maker(self, name: str) -> Node | None:
        """The producer of a value, or the node whose body has it as an input. None for a weight or a model's input."""
        value = self.values[name]
        maker = value.owner if value.origin is Origin.INPUT else value.producer
        return None if maker is None else self._nodes[maker]

    def graph_of(self, item: Node | Value) -> Graph:
        """The main graph or the body that holds `item`."""
        bodies = (self.graph,) if item.owner is None else self._nodes[item.owner].bodies
        if isinstance(item, Node):
            return next(body for body in bodies if item in body.nodes)
        return next(body for body in bodies if len(bodies) == 1 or item.name in body.values)

    def enclosing_loops(self, item: Node | Value) -> list[Node]:
        """The loops whose bodies hold `item`, outermost first."""
        return [node for node in self.enclosing(item) if isinstance(node.op, Loop)]

    def enclosing(self, item: Node | Value) -> list[Node]:
        """The nodes whose bodies hold `item`, outermost first."""
        if item.owner is None:
            return []
        owner = self._nodes[item.owner]
        return [*self.enclosing(owner), owner]

    @functools.cached_property
    def consumers(self) -> Mapping[str, list[Node]]:
        """For each value, the nodes that have it as an input."""
        consumers: dict[str, list[Node]] = {name: [] for name in self.values}
        for node in self.nodes:
            for name in filter(None, dict.fromkeys(node.inputs)):
                consumers[name].append(node)
        return consumers


def _find(name: str, known: Mapping[str, _Named], noun: str, others: Mapping[str, Any]) -> _Named:
    if not isinstance(name, str):
        raise UnknownNameError(f"A {noun} is named by a string, not by {name!r}.")
    if name in known:
        return known[name]
    matches = [item for item in known.values() if name and (item.file_name == name or item.name.endswith(f">{name}"))]
    matches = matches or [item for item in known.values() if name in getattr(item, "aliases", ())]
    if len(matches) == 1:
        return matches[0]
    if matches:
        shown = quoted((item.name for item in matches), 12, last=", ")
        raise UnknownNameError(f"{len(matches)} {noun}s are called {name!r}. Use one of: {shown}.")
    other = others.get(name)
    if isinstance(other, Node):
        hint = f" That is a node; its outputs are {', '.join(map(repr, other.outputs))}."
    elif isinstance(other, Value) and other.producer:
        hint = f" That is a value; the node that makes it is {other.producer!r}."
    else:
        hint = suggestion(name, known)
    raise UnknownNameError(f"There is no {noun} {name!r}.{hint}")
