"""The records that the measurement of a comparison fills in."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from explorer.debugger.search import Iterations
from explorer.errors import NodeError
from explorer.notes import Note

Place: TypeAlias = tuple[str, Iterations]
"""A value in one iteration."""


@dataclass(frozen=True, slots=True)
class ValueComparison:
    """One value against its match, in one iteration. For a failed node, `name` and the errors are None."""

    node: str
    """The node that makes the value, or hands it to its body."""
    name: str | None
    other_name: str | None = None
    iterations: Iterations = ()
    agrees: bool = False
    absolute: float | None = None
    relative: float | None = None
    cosine: float | None = None
    own: float | None = None
    """The relative error that is left when the node is given the other side's operands. None if that is not known."""
    inherited: float | None = None
    """How far those operands move the node's result, relative to it."""
    beyond: int = 0
    size: int = 0
    index: tuple[int, ...] | None = None
    matched_by: str = ""
    remark: str = ""
    """What the numbers do not say: another shape, dtype or layout, a NaN on one side, a failure."""
    is_own: bool | None = field(default=None, repr=False)
    """Whether the node's own error is beyond the tolerance."""


@dataclass
class ValueStats:
    """The comparisons of one value that matter most, over all its iterations."""

    worst: ValueComparison
    first_diverging: ValueComparison | None = None
    worst_own: ValueComparison | None = None
    """The iteration with the largest own error, if that error makes the value diverge."""


@dataclass
class Outcome:
    stats: dict[str, ValueStats] = field(default_factory=dict)
    """In order of execution."""
    missed: dict[str, None] = field(default_factory=dict)
    """The values that were made at least once with nothing to compare them with."""
    first: ValueComparison | None = None
    drawn: dict[str, None] = field(default_factory=dict)
    """The random values that were taken from the other side."""
    own_draws: set[str] = field(default_factory=set)
    """The values that the model drew itself."""
    unchecked_draws: dict[str, None] = field(default_factory=dict)
    """The values that were taken from the other side although it may have computed them in another way."""
    tiny: dict[Place, float] = field(default_factory=dict)
    """The largest difference in each value that differs wholly, but is small enough to pass `atol`."""
    lack_of_evidence: str = ""
    """Why the results that were compared cannot support a verdict, if so."""
    differing_inputs: set[str] = field(default_factory=set)
    """Inputs, and weights that are outputs too, in which the sides differ. No node is to blame for those."""
    dropped: list[str] = field(default_factory=list)
    """The values whose matches proved false."""
    failure: NodeError | None = None
    other_failure: NodeError | None = None
    other_got_past: bool = False
    """The other model ran the counterpart of the node at which the model failed."""
    notes: list[Note] = field(default_factory=list)
    source: ValueComparison | None = None
    """If the first divergence is inherited, the value that it most likely goes back to."""
    causes: list[str] = field(default_factory=list)
    """How the node of that value, or else of the first divergence, differs from its counterpart."""
