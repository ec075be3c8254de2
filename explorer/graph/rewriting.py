"""How a model is to differ when it is written out again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from explorer.graph.network import Weight
from explorer.graph.types import ValueType


@dataclass(frozen=True)
class Rewrite:
    type_of: Callable[[str], ValueType]
    """The type to declare for each value."""
    constants: Mapping[str, Weight] = field(default_factory=dict)
    """Values to be stored in place of the nodes that make them."""
    taken: Mapping[str, int] = field(default_factory=dict)
    """Branching nodes to be replaced by one of their bodies."""
    prune: bool = False
    """Leave out the nodes and weights that nothing needs."""
    fixed_inputs: frozenset[str] = frozenset()
    """Optional inputs that become plain weights."""
