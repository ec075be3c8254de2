"""What a report shows of one run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Incident:
    """A failure, an unfinished loop or a non-finite value in the run."""

    label: str
    heading: str
    node: str | None
    sentences: Sequence[str]
    operands: Mapping[str, Any] = field(default_factory=dict)
    results: Mapping[str, Any] = field(default_factory=dict)
    figures: Sequence[Figure] = ()


class RunSummary(NamedTuple):
    inputs: Mapping[str, Any]
    outputs: Mapping[str, Any]
    incidents: Sequence[Incident]
    """The incidents, in the order in which they happened."""
    steps: int
    is_finished: bool
    is_model_fault: bool = False
    """Whether the run failed because of the model, and not for a missing op or file, or a limit."""
