"""The record of a fusion, which diffs and comparisons both give."""

from typing import NamedTuple


class Fusion(NamedTuple):
    """One node of the other model in the place of several. That does not show that they compute the same."""

    nodes: tuple[str, ...]
    """The model's nodes, in running order."""
    into: str
    """The other model's node."""
    op_type: str
    """The op type of `into`."""
