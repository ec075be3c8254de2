"""The record of one eager call of a module. It is plain data, so using it does not import torch."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from explorer.graph.locations import SourceLine


@dataclass
class EagerTensor:
    """The result of one op, or an argument of the call."""

    data: Any
    op: str = ""
    """Such as "addmm". It is empty for an argument."""
    module: str = ""
    operands: tuple[int, ...] = ()
    """The positions of the tensors that the op read. Weights are not among them."""
    is_view: bool = False
    trace: tuple[SourceLine, ...] = ()
    """The Python stack, outermost first."""


class ModuleCall(NamedTuple):
    paths: tuple[str, ...]
    """Each path that leads to the module, and then the one that the legacy exporter would write."""
    results: tuple[int, ...]
    """The positions of the tensors that it returned."""
    end: int
    """How many tensors there were when it returned."""


@dataclass
class EagerRun:
    name: str
    """The module's class."""
    tensors: list[EagerTensor] = field(default_factory=list)
    """In the order in which they were made."""
    calls: list[ModuleCall] = field(default_factory=list)
    """In the order in which they returned."""
    outputs: dict[str, int] = field(default_factory=dict)
    """The position of each tensor that the module returned, by a label such as "logits"."""
    was_training: bool = False
