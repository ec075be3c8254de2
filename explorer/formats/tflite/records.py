"""The contents of a TFLite file as plain records. Tensors, subgraphs and buffers refer to each other by position."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from explorer.graph import Quantisation, ValueType, Weight
from explorer.graph.dtypes import FLOAT32


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    declared: ValueType
    quantisation: Quantisation | None = None
    weight: Weight | None = None
    is_variable: bool = False
    """Whether it keeps its contents from one call to the next, as the state of a fused LSTM does."""
    unsupported: str = ""
    """A feature of the tensor that is not implemented, so that the nodes which use it cannot run."""


@dataclass(frozen=True)
class Operator:
    op_type: str
    is_custom: bool
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor | None]
    intermediates: Sequence[Tensor | None]
    """Tensors that only hold the quantisation of values inside a fused op."""
    options: Mapping[str, Any]

    @property
    def is_hybrid(self) -> bool:
        """Whether it takes floats together with quantised weights."""
        inputs = list(filter(None, self.inputs))
        has_floats = any(each.declared.dtype == FLOAT32 for each in inputs)
        return has_floats and any(each.weight and each.quantisation for each in inputs)


@dataclass(frozen=True)
class Subgraph:
    tensors: Sequence[Tensor]
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    operators: Sequence[Operator]


@dataclass(frozen=True)
class Signature:
    subgraph: int
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]


@dataclass(frozen=True)
class Model:
    description: str
    subgraphs: Sequence[Subgraph]
    signatures: Mapping[str, Signature]
