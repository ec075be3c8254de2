"""One TensorFlow node, as the op table sees it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.formats.attributes import SourceNode
from explorer.formats.op_schema import Unsupported
from explorer.graph import OperandError, Shape


@dataclass(eq=False, kw_only=True)
class TfNode(SourceNode):
    """The file does not list a node's outputs, so the reader fills them in from the op's schema."""

    name: str

    def convert(self, value: Any, kind: type[Any]) -> Any:
        if kind is np.dtype and isinstance(value, str):
            raise Unsupported(f"{self.op_type} on the type {value}")
        return value

    def shape(self, name: str) -> Shape | None:
        """A shape attribute. Its default is a shape of unknown rank."""
        return None if self.get(name) is None else self.typed(name, tuple)

    def schema_arguments(self, variables: Sequence[str]) -> tuple[Hashable, ...]:
        return tuple([self._schema_argument(name) for name in variables])

    def _schema_argument(self, name: str) -> Hashable:
        value = self.attributes.get(name)
        if isinstance(value, list):
            return tuple([each if isinstance(each, np.dtype | str) else None for each in value])
        if not isinstance(value, np.dtype | str | int | None):
            raise OperandError(f"its attribute '{name}' is {value!r}, which is neither a type nor a count")
        return value
