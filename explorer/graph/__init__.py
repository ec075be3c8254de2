"""The model as the file has it: graphs, nodes and values, free of any format."""

from explorer.graph.control import (
    DEAD,
    Branch,
    Call,
    Carried,
    Case,
    Control,
    Gate,
    GatedLoop,
    Gathered,
    Invariant,
    Last,
    Loop,
    Sliced,
    Span,
    While,
)
from explorer.graph.locations import SourceLocation
from explorer.graph.network import Graph, Network, Node, Origin, Value, Weight
from explorer.graph.operation import Array, Category, Context, OperandError, Operation, Provider
from explorer.graph.quantisation import Encoding, Quantisation
from explorer.graph.signature import Operand, Ranks, Signature
from explorer.graph.types import Container, Handle, Shape, ValueType, describe, type_of
