"""The model as the file has it: graphs, nodes and values, free of any format."""

from explorer.graph.control import (
    Branch,
    Call,
    Carried,
    Case,
    Control,
    Gathered,
    Invariant,
    Last,
    Loop,
    Sliced,
    Span,
    While,
)
from explorer.graph.gates import DEAD, Gate, GatedLoop
from explorer.graph.network import Graph, Network, Node, Origin, SourceLocation, Value, Weight
from explorer.graph.operation import Array, Category, Context, OperandError, Operation, Provider
from explorer.graph.ranks import Ranks
from explorer.graph.signature import Operand, Signature
from explorer.graph.types import Container, Handle, Quantisation, Shape, ValueType, describe, type_of

__all__ = [
    "DEAD",
    "Array",
    "Branch",
    "Call",
    "Carried",
    "Case",
    "Category",
    "Container",
    "Context",
    "Control",
    "Gate",
    "GatedLoop",
    "Gathered",
    "Graph",
    "Handle",
    "Invariant",
    "Last",
    "Loop",
    "Network",
    "Node",
    "Operand",
    "OperandError",
    "Operation",
    "Origin",
    "Provider",
    "Quantisation",
    "Ranks",
    "Shape",
    "Signature",
    "Sliced",
    "SourceLocation",
    "Span",
    "Value",
    "ValueType",
    "Weight",
    "While",
    "describe",
    "type_of",
]
