"""One TensorFlow node as the tables see it, and what a table says of an op type."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from explorer.formats.tensorflow.constraints import RANKS, allowed_dtypes
from explorer.graph import Container, Control, Gate, Operand, OperandError, Shape, Signature
from explorer.graph.dtypes import DType, dtype_name, parse_dtype
from explorer.ops.base.op import Op

_T = TypeVar("_T")
_ARGUMENT = re.compile(r"(?:(\w+):)?(&?)(\w+)(?:\*(\w+))?")
_FIXED: dict[str, DType | str] = {name: parse_dtype(name) for name in ["bool", "int32", "int64", "float32", "string"]}
_FIXED |= {"resource": "resource", "variant": "variant"}
_TENSOR = frozenset([Container.TENSOR])
_CONTAINERS = {"resource": frozenset([Container.RESOURCE]), "variant": frozenset([Container.SEQUENCE])}
_MAX_PORTS = 1 << 16


class Unsupported(Exception):
    """A sound node that uses a feature which is not implemented."""


@dataclass(frozen=True)
class TfNode:
    """`node["axis"]` is an attribute that must be there; `node.get("axis", 0)` is one that has a default."""

    name: str
    op_type: str
    attributes: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        if name not in self.attributes:
            raise OperandError(f"it lacks the attribute '{name}'")
        return self.attributes[name]

    def get(self, name: str, default: _T) -> _T:
        value = self.attributes.get(name, default)
        if not isinstance(value, np.dtype if isinstance(default, np.dtype) else type(default)):
            raise OperandError(f"its attribute '{name}' is {value!r}, but must be of the same kind as {default!r}")
        return value  # type: ignore[return-value]

    def dtype(self, name: str, default: DType | None = None) -> DType:
        value = self[name] if default is None else self.attributes.get(name, default)
        if not isinstance(value, np.dtype):
            raise Unsupported(f"{self.op_type} on the type {value}")
        return value

    def shape(self, name: str) -> Shape | None:
        """An attribute whose default is a shape of unknown rank."""
        return None if self.attributes.get(name) is None else self.get(name, ())

    def choice(self, name: str, options: Mapping[str, _T], default: str | None = None) -> _T:
        value = self[name] if default is None else self.get(name, default)
        if value not in options:
            raise OperandError(f"its attribute '{name}' is {value!r}, but must be one of {', '.join(options)}")
        return options[value]


class Argument(NamedTuple):
    """One named input or output of an op type, which may stand for several tensors."""

    name: str
    is_reference: bool
    type: str
    """A type, or the attribute that holds one or a list of them."""
    counted_by: str
    """The attribute that holds the number of tensors, if there is one."""


class Port(NamedTuple):
    argument: Argument
    type: DType | str | None
    group: str | None

    @property
    def dtype(self) -> DType | None:
        return None if isinstance(self.type, str) else self.type


def ports(arguments: list[Argument], node: TfNode) -> list[Port]:
    """One for each tensor."""
    found = []
    for argument in arguments:
        kind = _FIXED.get(argument.type, node.attributes.get(argument.type))
        if isinstance(kind, list):
            found += [Port(argument, each if isinstance(each, np.dtype | str) else None, None) for each in kind]
            continue
        count = node[argument.counted_by] if argument.counted_by else 1
        if not isinstance(count, int) or not 0 <= count <= _MAX_PORTS:
            raise OperandError(f"its attribute '{argument.counted_by}' is {count!r}, which is no number of tensors")
        if not isinstance(kind, np.dtype | str | None):
            raise OperandError(f"its attribute '{argument.type}' is {kind!r}, which is no type")
        found += [Port(argument, kind, None if isinstance(kind, str) else argument.type)] * count
    return found


def signature(node: TfNode, arguments: list[Argument], inputs: list[Port], outputs: list[Port]) -> Signature:
    """Raises OperandError if a type attribute names a type that the op's input `arguments` do not take."""
    ranks = RANKS.get(node.op_type, {})
    # Two arguments can be equal, as both of "T T" are.
    ranks_of = {id(argument): ranks.get(str(at)) for at, argument in enumerate(arguments)}

    def operand(at: int, port: Port) -> Operand:
        allowed = allowed_dtypes(node.op_type, port.argument.type)
        if port.dtype is not None:
            if allowed is not None and port.dtype not in allowed:
                name = dtype_name(port.dtype)
                raise OperandError(
                    f"its attribute '{port.argument.type}' is {name}, which {node.op_type} does not take"
                )
            allowed = frozenset([port.dtype])
        containers = _CONTAINERS.get(port.type) if isinstance(port.type, str) else _TENSOR if allowed else None
        return Operand(f"#{at}", port.group, allowed, containers, ranks=ranks_of.get(id(port.argument)))

    return Signature(*(tuple(operand(*each) for each in enumerate(side)) for side in (inputs, outputs)))


@dataclass(frozen=True)
class Form:
    """`arguments` reads like "T*N Tidx -> values:T indices:int32", with the attributes' names for types and counts.

    `&` marks a reference to a variable. Outputs have names where there are several, for functions refer to them so.
    """

    arguments: str
    op: Op | Control | Callable[[TfNode], Op | Control]
    gate: Gate | None = None

    @functools.cached_property
    def sides(self) -> list[list[Argument]]:
        """The inputs and the outputs."""
        matches = map(_ARGUMENT.findall, self.arguments.split("->"))
        return [[Argument(name, bool(mark), kind, count) for name, mark, kind, count in side] for side in matches]

    def make(self, node: TfNode) -> Op | Control:
        try:
            return self.op if isinstance(self.op, Op | Control) else self.op(node)
        except OperandError:
            raise
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise OperandError(f"its attributes make no sense ({type(error).__name__}: {error})") from None


Table: TypeAlias = dict[str, Form]
"""A key may list several op types."""
