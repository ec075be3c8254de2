"""What a report tells of one run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Incident:
    """Something that went wrong, or may have."""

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
    """In the order in which they happened."""
    steps: int
    is_finished: bool
    is_model_fault: bool = False
    """The run failed, and not for want of an op, a file, memory or steps."""
