"""A node as its file states it, and the methods with which an op table reads its attributes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from explorer.graph import OperandError
from explorer.graph.dtypes import DType

_T = TypeVar("_T")
_TYPE_NAMES = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list of whole numbers",
    tuple: "a shape",
    np.dtype: "an element type",
}


@dataclass(eq=False)
class Attributes:
    """A node's attributes. Reading one that is missing and has no default, or has another type, is an OperandError."""

    ignores_case: ClassVar[bool] = False

    attributes: Mapping[str, Any]

    def get(self, name: str, default: Any = None) -> Any:
        """An optional attribute, of any type."""
        return self.attributes.get(name, default)

    def __getitem__(self, name: str) -> Any:
        """A required attribute, of any type."""
        value = self.get(name)
        if value is None:
            raise OperandError(f"it lacks the attribute '{name}'")
        return value

    def convert(self, value: Any, kind: type[Any]) -> Any:
        """The stored value as a `kind`. A format overrides this if it stores text or codes."""
        return value

    def typed(self, name: str, kind: type[_T], default: _T | None = None) -> _T:
        if default is not None and self.get(name) is None:
            return default
        stored = self[name]
        try:
            value = self.convert(stored, kind)
        except OperandError:
            raise
        except (KeyError, ValueError):
            value = None
        if not isinstance(value, kind):
            raise OperandError(f"its attribute '{name}' is {stored!r}, but must be {_TYPE_NAMES[kind]}")
        return value

    def text(self, name: str, default: str | None = None) -> str:
        return self.typed(name, str, default)

    def integer(self, name: str, default: int | None = None) -> int:
        return self.typed(name, int, default)

    def real(self, name: str, default: float | None = None) -> float:
        return self.typed(name, float, default)

    def flag(self, name: str, default: bool | None = None) -> bool:
        return self.typed(name, bool, default)

    def integers(self, name: str, default: list[int] | None = None) -> list[int]:
        return self.typed(name, list, default)

    def dtype(self, name: str, default: DType | None = None) -> DType:
        return self.typed(name, np.dtype, default)

    def choice(self, name: str, options: Mapping[str, _T], default: str | None = None) -> _T:
        """The option that a text attribute names."""
        written = self.text(name, default)
        key = written.lower() if self.ignores_case else written
        if key not in options:
            raise OperandError(f"its attribute '{name}' is {written!r}, but must be one of {', '.join(options)}")
        return options[key]

    def one_of(self, name: str, *allowed: str) -> Any:
        """A text attribute that must be one of `allowed`. The first is its default."""
        return self.choice(name, {option: option for option in allowed}, allowed[0])


@dataclass(eq=False)
class SourceNode(Attributes):
    """What an op table needs to know of a node. An input or output that is left out is an empty name."""

    op_type: str
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    opset: int = 0
    """The version of the op set that the node belongs to; 0 if the format has no versions."""

    def has_input(self, position: int) -> bool:
        return any(self.inputs[position : position + 1])

    def has_output(self, position: int) -> bool:
        return any(self.outputs[position : position + 1])

    def check_attributes(self) -> None:
        """Raises OperandError if the attributes break the format's own definition of the op, where it has one."""

    def schema_arguments(self, variables: Sequence[str]) -> tuple[Hashable, ...]:
        """The node's values for a schema's type and count variables, in a format whose nodes state them."""
        return ()
