"""The types of values, as far as they are known."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from explorer.dims import Size
from explorer.graph.dtypes import DType, dtype_name
from explorer.graph.persistent_list import ListValue

Shape: TypeAlias = tuple[Size | None, ...]


class Container(enum.StrEnum):
    TENSOR = "tensor"
    SEQUENCE = "sequence"
    MAP = "map"
    RESOURCE = "resource"


@dataclass(frozen=True)
class ValueType:
    """For a sequence, `dtype` and `shape` are those of every element; for an optional, of its content."""

    dtype: DType | None = None
    shape: Shape | None = None
    container: Container | None = Container.TENSOR
    optional: bool = False

    def __str__(self) -> str:
        text = dtype_name(self.dtype)
        if self.shape is not None:
            text += f"[{', '.join('?' if size is None else str(size) for size in self.shape)}]"
        elif self.dtype is not None:
            text += "[...]"
        if self.container in (Container.SEQUENCE, Container.MAP, Container.RESOURCE):
            text = f"{self.container}<{text}>"
        return f"optional<{text}>" if self.optional else text


UNKNOWN = ValueType(container=None)


@dataclass(frozen=True)
class Handle:
    """A reference to mutable state, such as a variable, with the type of its content."""

    key: str
    content: ValueType

    def __repr__(self) -> str:
        return f"a handle to {self.key!r}"


class Map(dict[Any, Any]):
    """A dict that records the dtype of its values, even if it is empty."""

    def __init__(self, entries: Any, dtype: DType | None = None) -> None:
        super().__init__(entries)
        found = np.array(list(self.values())).dtype if dtype is None else dtype
        self.dtype: DType = np.dtype(object) if found.kind == "U" else found


def static_shape(shape: Shape | None) -> Shape | None:
    """The shape with only its constant sizes. The symbolic ones become unknown."""
    return shape and tuple(size if isinstance(size, int) else None for size in shape)


def common_shape(shapes: Sequence[Shape | None]) -> Shape | None:
    """The most specific shape that fits all of these."""
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len(set(map(len, known))) != 1:
        return None
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*known, strict=True))


def type_of(data: Any) -> ValueType:
    """The type of an array, a list (sequence), a dict (map) or None (empty optional)."""
    if isinstance(data, np.ndarray | np.generic):
        return ValueType(data.dtype, data.shape)
    if isinstance(data, ListValue):
        tensors = [item for item in data if isinstance(item, np.ndarray)]
        shape = common_shape([tensor.shape for tensor in tensors])
        return ValueType(tensors[0].dtype if tensors else None, shape, Container.SEQUENCE)
    if isinstance(data, dict):
        return ValueType(container=Container.MAP)
    if isinstance(data, Handle):
        return ValueType(data.content.dtype, data.content.shape, Container.RESOURCE)
    return ValueType(container=None, optional=data is None)


def describe(data: Any) -> str:
    """A value's type in a few words, for messages."""
    if data is None:
        return "an empty optional"
    if isinstance(data, Handle | enum.Enum):  # the only enum value is DEAD
        return repr(data)
    if isinstance(data, ListValue | dict):
        return f"{type_of(data)} of {len(data)}"
    return str(type_of(data))
