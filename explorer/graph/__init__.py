"""The model as the file has it: graphs, nodes and values, free of any format."""

from explorer.graph.control import Branch, Call, Carried, Control, Gathered, Invariant, Last, Loop, Sliced
from explorer.graph.network import Graph, Network, Node, Origin, Value, Weight
from explorer.graph.operation import Array, Category, Context, Misfit, Operation, Provider
from explorer.graph.signature import Operand, Signature
from explorer.graph.types import Container, Shape, ValueType, describe, type_of

__all__ = [
    "Array",
    "Branch",
    "Call",
    "Carried",
    "Category",
    "Container",
    "Context",
    "Control",
    "Gathered",
    "Graph",
    "Invariant",
    "Last",
    "Loop",
    "Misfit",
    "Network",
    "Node",
    "Operand",
    "Operation",
    "Origin",
    "Provider",
    "Shape",
    "Signature",
    "Sliced",
    "Value",
    "ValueType",
    "Weight",
    "describe",
    "type_of",
]
