"""Finds the nodes that a target does not support."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from explorer.analysis.op_census import qualified_op_type
from explorer.analysis.target.description import Target
from explorer.formats.registry import format_of
from explorer.graph import Category, Container, Network, Node
from explorer.graph.dtypes import INT64, dtype_name
from explorer.solver import Fact


class Violation(NamedTuple):
    """One reason why a node is outside a target."""

    node: str
    kind: Literal["op", "dtype", "shape"]
    subject: str
    """The op type, the dtype, or the type whose shape is not static."""
    value: str | None = None
    """The operand or result at fault. None for an op."""
    is_certain: bool = True
    """False if the dtype or shape is not known, so that the node may be supported after all."""


def find_violations(network: Network, facts: Mapping[str, Fact], target: Target) -> Iterator[Violation]:
    """For each node, at most one violation of each kind. A certain one is preferred."""
    for node in network.file_nodes:
        if not node.is_placeholder and not _is_listed(network, node, target):
            yield Violation(node.name, "op", qualified_op_type(node))
        values = {name: facts[name] for name in (*node.outputs, *node.inputs) if name}
        for found in (_wrong_dtypes(network, node, values, target), _dynamic_shapes(node, values, target)):
            yield from sorted(found, key=lambda each: not each.is_certain)[:1]


def _is_listed(network: Network, node: Node, target: Target) -> bool:
    """The domain may be left out of the list, unless the bare name means a standard op, as "Conv" does."""
    if target.ops is None or qualified_op_type(node) in target.ops:
        return True
    return node.op_type in target.ops and not format_of(network).is_standard_op(node.op_type)


def _wrong_dtypes(network: Network, node: Node, values: Mapping[str, Fact], target: Target) -> Iterator[Violation]:
    if target.dtypes is not None:
        for name, fact in values.items():
            if dtype_name(fact.dtype) not in target.dtypes and not _is_setting(network, name, fact):
                yield Violation(node.name, "dtype", dtype_name(fact.dtype), name, fact.dtype is not None)


def _is_setting(network: Network, name: str, fact: Fact) -> bool:
    """Whether a value is a stored int64 scalar or vector. Those are shapes, axes and indices, not data."""
    node = network.producer(name)
    is_stored = node.op.category is Category.CONSTANT and not node.inputs if node else network.values[name].weight
    return bool(is_stored) and fact.dtype == INT64 and fact.shape is not None and len(fact.shape) <= 1


def _dynamic_shapes(node: Node, values: Mapping[str, Fact], target: Target) -> Iterator[Violation]:
    if target.static_shapes:
        for name, fact in values.items():
            has_shape = fact.container not in (Container.MAP, Container.RESOURCE)
            if has_shape and (fact.symbols or fact.shape is None or None in fact.shape):
                yield Violation(node.name, "shape", str(fact), name, bool(fact.symbols))
