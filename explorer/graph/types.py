"""What kind of thing a value is, as far as that is known."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from explorer.dims import Size
from explorer.graph.dtypes import DType, dtype_name

Shape: TypeAlias = tuple[Size | None, ...]


class Container(enum.StrEnum):
    TENSOR = "tensor"
    SEQUENCE = "sequence"
    MAP = "map"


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
        if self.container in (Container.SEQUENCE, Container.MAP):
            text = f"{self.container}<{text}>"
        return f"optional<{text}>" if self.optional else text


UNKNOWN = ValueType(container=None)


def type_of(data: Any) -> ValueType:
    """The type of an array, a list (sequence), a dict (map) or None (empty optional)."""
    if isinstance(data, np.ndarray | np.generic):
        return ValueType(data.dtype, data.shape)
    if isinstance(data, list):
        tensors = [item for item in data if isinstance(item, np.ndarray)]
        shape: Shape | None = None
        if len({tensor.ndim for tensor in tensors}) == 1:
            axes = zip(*(tensor.shape for tensor in tensors), strict=True)
            shape = tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in axes)
        return ValueType(tensors[0].dtype if tensors else None, shape, Container.SEQUENCE)
    if isinstance(data, dict):
        return ValueType(container=Container.MAP)
    return ValueType(container=None, optional=data is None)


def describe(data: Any) -> str:
    """A value's type in a few words, for messages."""
    if data is None:
        return "an empty optional"
    if isinstance(data, list | dict):
        return f"{type_of(data)} of {len(data)}"
    return str(type_of(data))
