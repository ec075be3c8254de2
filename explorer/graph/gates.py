"""Control flow made of nodes, as TensorFlow 1 has it: every value is live or dead, and gates decide which."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Final

from explorer.graph.control import Loop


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
