"""What a format allows for a node's operands: their containers, dtypes and ranks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.graph.dtypes import DType, dtype_name
from explorer.graph.operation import OperandError
from explorer.graph.persistent_list import ListValue
from explorer.graph.ranks import Ranks
from explorer.graph.types import Container, describe


@dataclass(frozen=True)
class Operand:
    """What a format allows for one input or output. A field that is None allows anything."""

    role: str
    """Its name in the op's specification."""
    group: str | None = None
    """Operands of one group share a dtype."""
    allowed: frozenset[DType] | None = None
    containers: frozenset[Container] | None = None
    takes_optional: bool = True
    """Whether a value of an optional type can stand here."""
    ranks: Ranks | None = None
    is_reference: bool = False
    """Whether it is a reference to a variable, as in TensorFlow 1."""

    def check_dtype(self, dtype: DType, name: str) -> None:
        if self.allowed is not None and dtype not in self.allowed:
            choices = ", ".join(sorted(map(dtype_name, self.allowed)))
            raise self.mismatch(name, dtype_name(dtype), choices if len(self.allowed) == 1 else f"one of {choices}")

    def check_container(self, container: Container, name: str, is_optional: bool = False) -> None:
        if self.containers is None or (container in self.containers and (self.takes_optional or not is_optional)):
            return
        wanted = " or ".join(f"a {each}" for each in sorted(self.containers))
        raise self.mismatch(name, f"an optional {container}" if is_optional else f"a {container}", wanted)

    def check_array(self, array: np.ndarray[Any, Any], name: str) -> None:
        self.check_dtype(array.dtype, name)
        ranks = self.ranks and (self.ranks.at_run or self.ranks)
        if ranks and (array.ndim not in ranks or math.prod(ranks.unit_axes(array.shape)) != 1):
            raise self.mismatch(name, describe(array), str(ranks))

    def mismatch(self, name: str, found: str, wanted: str) -> OperandError:
        return OperandError(f"'{name}' is {found}, but its operand {self.role} must be {wanted}")


@dataclass(frozen=True)
class Signature:
    """One entry for each input and output of a node; or none, where the format says nothing."""

    inputs: tuple[Operand, ...] = ()
    outputs: tuple[Operand, ...] = ()

    def check(self, values: Sequence[Any], names: Sequence[str]) -> None:
        """Raises OperandError if the values of a run do not fit."""
        first: dict[str, tuple[DType, str]] = {}
        for operand, value, name in zip(self.inputs, values, names, strict=False):
            if isinstance(value, ListValue):
                operand.check_container(Container.SEQUENCE, name)
            if not isinstance(value, np.ndarray):
                continue
            operand.check_container(Container.TENSOR, name)
            operand.check_array(value, name)
            if operand.group is not None:
                other_dtype, other = first.setdefault(operand.group, (value.dtype, name))
                if value.dtype != other_dtype:
                    raise OperandError(
                        f"'{other}' is {dtype_name(other_dtype)} and '{name}' is {dtype_name(value.dtype)}, "
                        "but they must have one dtype; cast one of them"
                    )
