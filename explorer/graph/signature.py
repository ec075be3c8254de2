"""The dtypes that a format allows for a node's operands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from explorer.graph.dtypes import DType, dtype_name
from explorer.graph.operation import Misfit


@dataclass(frozen=True)
class Operand:
    role: str
    """Its name in the op's specification."""
    group: str | None = None
    """Operands of one group share a dtype."""
    allowed: frozenset[DType] | None = None

    def check(self, dtype: DType, name: str) -> None:
        if self.allowed is not None and dtype not in self.allowed:
            choices = ", ".join(sorted(map(dtype_name, self.allowed)))
            wanted = choices if len(self.allowed) == 1 else f"one of {choices}"
            raise Misfit(f"'{name}' is {dtype_name(dtype)}, but its operand {self.role} must be {wanted}")


@dataclass(frozen=True)
class Signature:
    """One entry for each input and output of a node; or none, where the format says nothing."""

    inputs: tuple[Operand, ...] = ()
    outputs: tuple[Operand, ...] = ()

    def check(self, dtypes: Sequence[DType | None], names: Sequence[str]) -> None:
        first: dict[str, tuple[DType, str]] = {}
        for operand, dtype, name in zip(self.inputs, dtypes, names, strict=False):
            if dtype is None:
                continue
            operand.check(dtype, name)
            if operand.group is not None:
                other_dtype, other = first.setdefault(operand.group, (dtype, name))
                if dtype != other_dtype:
                    raise Misfit(
                        f"'{other}' is {dtype_name(other_dtype)} and '{name}' is {dtype_name(dtype)}, "
                        "but they must have one dtype; cast one of them"
                    )
