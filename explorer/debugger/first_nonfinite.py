"""The search for the first NaN or infinity of a run. The debugger, the widget and the report all use it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from explorer.debugger.float_tensors import NewTensors
from explorer.debugger.nonfinite import Kind, created_at
from explorer.debugger.search import Search
from explorer.evaluator import Position, Stops


@dataclass(frozen=True)
class NonFinite:
    """A NaN or an infinity, and the node at which it first appears.

    Attributes:
        kind: "NaN" or "infinity".
        name: The value or variable that holds it.
        position: The node, with its iterations and step.
        is_created: False if the node only passes on a NaN from an input or a constant.
        later_nan: If this is an infinity, the first NaN that a node creates afterwards, if any.
        given_nan: Where a NaN from an input or a constant first appears, if that is before any node creates one.
    """

    kind: Kind
    name: str
    position: Position
    is_created: bool = True
    later_nan: NonFinite | None = None
    given_nan: NonFinite | None = None

    def __str__(self) -> str:
        title = self.position.node.title if self.position.node else ""
        if not self.is_created:
            return f"{title} passes on a NaN from an input or a constant."
        others = list(filter(None, (self.given_nan, self.later_nan)))
        if self.kind is Kind.INFINITY and not others:
            return f"No NaN appears, but {title} makes an infinity in '{self.name}'."
        sentences = [f"{title} is the first to make {self.kind.noun}, in '{self.name}'."]
        for other in others:
            sentences.append(f"{'Before it' if other.position.step < self.position.step else 'Then'}, {other}")
        return " ".join(sentences)


def first_nonfinite(search: Search) -> NonFinite | None:
    """The first place where `break_on_nan()` stops. If there is none, the first node that passes on a NaN."""
    recording, new_tensors = search.recording, NewTensors()
    machine = recording.checkpoints[0].copy()
    infinity = nan = given_nan = None
    for stopped in recording.travel(machine, search.horizon, Stops(search.network.nodes)):
        if not stopped or (node := machine.node) is None:
            continue
        if created := created_at(recording, machine, infinities=infinity is None):
            if created.kind is Kind.NAN:
                nan = NonFinite(*created, machine.position)
                break
            infinity = NonFinite(*created, machine.position)
        for name in filter(None, node.outputs):
            if given_nan is None and any(np.isnan(tensor).any() for tensor in new_tensors.read(machine, name)):
                given_nan = NonFinite(Kind.NAN, name, machine.position, is_created=False)
    if infinity:
        return replace(infinity, later_nan=nan, given_nan=given_nan)
    return replace(nan, given_nan=given_nan) if nan else given_nan
