"""What a node with bodies does with them. Ports are positions: `outer` among the node's inputs,
`inner` among the body's inputs, and `result` among the body's outputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from explorer.graph.operation import Category


class Control:
    """Base of the descriptions that the solver and the evaluator interpret themselves."""

    summary: ClassVar[str]
    category: ClassVar[Category] = Category.CONTROL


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


@dataclass(frozen=True)
class Invariant:
    """The same value in every iteration."""

    outer: int
    inner: int


@dataclass(frozen=True)
class Carried:
    """Starts as the outer value, then comes round the back edge from `result`."""

    outer: int | None
    """None stands for a scalar True: a condition that was left out."""
    inner: int
    result: int


@dataclass(frozen=True)
class Sliced:
    """One slice of a tensor along `axis`, without that axis, in each iteration.

    With no axis: one element of a sequence, or the whole value if it is a tensor.
    """

    outer: int
    inner: int
    axis: int | None = 0
    reverse: bool = False


@dataclass(frozen=True)
class Last:
    """The result of the last iteration; with no iteration, what its back edge started as."""

    result: int


@dataclass(frozen=True)
class Gathered:
    """The results of all iterations, stacked along a new `axis`; with no axis, as a sequence."""

    result: int
    axis: int | None = 0
    reverse: bool = False


@dataclass(frozen=True)
class Loop(Control):
    """Runs until the trip count is reached, the condition is false or the slices run out."""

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

    @property
    def carried(self) -> list[Carried]:
        return [port for port in self.inputs if isinstance(port, Carried)]

    @property
    def sliced(self) -> list[Sliced]:
        return [port for port in self.inputs if isinstance(port, Sliced)]
