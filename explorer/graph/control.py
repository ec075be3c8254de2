"""Descriptions of calls, branches and loops, and of TensorFlow 1's gates, which make each value live or dead.

Ports are positions: `outer` among the node's inputs, `inner` among the body's inputs, and `result` among its outputs.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Final

from explorer.graph.dtypes import INT64
from explorer.graph.operation import Category, Traits
from explorer.graph.types import ValueType


class Control(Traits):
    """Base of the descriptions that the solver and the evaluator interpret themselves."""

    category = Category.CONTROL


@dataclass(frozen=True)
class Call(Control):
    """The body takes the node's inputs and gives its outputs, in order."""

    summary = "Runs a function of the model."


@dataclass(frozen=True)
class Branch(Control):
    """Input 0 picks the first body if it is true and the second if not."""

    summary = "Runs one of its two branches, as the condition decides."
    inputs: tuple[tuple[Invariant, ...], ...] = ((), ())
    """For each body, what it is handed; a body may also read enclosing graphs."""
    truthy: bool = False
    """Any tensor serves as the condition: a scalar is true unless it is 0, and another unless it is empty."""


@dataclass(frozen=True)
class Case(Branch):
    """Input 0 is the index of the body to run."""

    summary = "Runs the branch with the given index, or the last if there is none such."

    def pick(self, index: int) -> int:
        return index if 0 <= index < len(self.inputs) else len(self.inputs) - 1


@dataclass(frozen=True)
class Invariant:
    """An input of a body that has the same value in every iteration."""

    outer: int
    inner: int


@dataclass(frozen=True)
class Carried:
    """A loop-carried value. It starts as the outer value, and then takes `result` of the previous iteration."""

    outer: int | None
    """None stands for a scalar True: a condition that was left out."""
    inner: int
    result: int


@dataclass(frozen=True)
class Span:
    """A range of an axis, to be read in parts. Both limits are included; a negative one counts from the end."""

    low: int = 0
    high: int = -1
    size: int = 1
    stride: int = 1


@dataclass(frozen=True)
class Sliced:
    """One slice of a tensor along `axis`, without that axis, in each iteration.

    With no axis: one element of a sequence, or the whole value if it is a tensor.
    """

    outer: int
    inner: int
    axis: int | None = 0
    reverse: bool = False
    span: Span | None = None
    """If given, each slice is a part of this range, and keeps the axis."""


@dataclass(frozen=True)
class Last:
    """The result of the last iteration; with no iteration, the initial value of what it is carried to."""

    result: int


@dataclass(frozen=True)
class Gathered:
    """The results of all iterations, stacked along a new `axis`; with no axis, as a sequence."""

    result: int
    axis: int | None = 0
    reverse: bool = False
    joined: bool = False
    """Whether the results are concatenated along an existing axis. Scalars count as vectors of one element."""
    size: int | None = None
    """The size that each result must have on that axis, if the file states one."""


@dataclass(frozen=True)
class Loop(Control):
    """Runs until the trip count is reached or the condition is false; with no trip count, until the slices run out."""

    summary = "Runs its body again and again, carrying values from one iteration to the next."

    inputs: tuple[Invariant | Carried | Sliced, ...]
    outputs: tuple[Last | Gathered, ...]
    trip_count: int | None = None
    """The outer input that limits the iterations."""
    condition: int | None = None
    """The outer input that decides whether iteration 0 runs."""
    counter: int | None = None
    """The inner input that is given the iteration's number."""
    again: int | None = None
    """The result that decides whether the next iteration runs."""
    batched: bool = False
    """The loop runs once for each index of axis 0 of its operands, as ONNX's Scan did in opset 8."""
    lengths: int | None = None
    """The outer input that holds the number of iterations for each index of a batched loop."""
    fixed_trips: int | None = None
    """The number of iterations of a loop that has neither a trip count nor slices."""
    negative_is_endless: bool = False
    """A negative trip count sets no limit, rather than allowing no iteration."""
    counter_type: ValueType = ValueType(INT64, ())  # noqa: RUF009 - it is frozen

    @property
    def carried(self) -> list[Carried]:
        return [port for port in self.inputs if isinstance(port, Carried)]

    @property
    def sliced(self) -> list[Sliced]:
        return [port for port in self.inputs if isinstance(port, Sliced)]


@dataclass(frozen=True)
class While(Loop):
    """A loop with two bodies that both take all its inputs: first the condition, then one iteration."""

    summary = "Runs its body for as long as its condition holds, carrying values from one iteration to the next."


class Dead(enum.Enum):
    TOKEN = enum.auto()

    def __repr__(self) -> str:
        return "dead"

    __str__ = __repr__


DEAD: Final = Dead.TOKEN
"""The value on the side of a Switch that is not taken. A node with a dead input is dead too."""


class Gate(enum.Enum):
    """TensorFlow 1's control-flow primitives. Only the readers and the engines test for these; others use `edges`."""

    INPUT = enum.auto()  # stands for an input of the model, which is its output
    SWITCH = enum.auto()
    MERGE = enum.auto()
    TRIGGER = enum.auto()  # is never dead
    START = enum.auto()  # enters a frame, for its iteration 0
    INVARIANT = enum.auto()  # enters a frame, for all its iterations
    NEXT = enum.auto()  # a Merge reads its output in the following iteration
    EXIT = enum.auto()


@dataclass(frozen=True)
class GatedLoop(Loop):
    """A frame: the nodes between some Enters and their Exits, gathered as the body of a node of their own.

    That node comes after the Enters and before the Exits, which stand outside and run once. It has no ports:
    the body reads the Enters' outputs, and the Exits read the body's. It repeats while a NextIteration is live.
    """

    summary = "A frame: the nodes between its Enters and its Exits, which run once in each iteration."
