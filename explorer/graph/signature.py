"""What a format allows for a node's operands: their containers, dtypes and ranks."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from explorer.graph.dtypes import DType, dtype_name
from explorer.graph.operation import OperandError
from explorer.graph.persistent_list import ListValue
from explorer.graph.types import Container, describe

_T = TypeVar("_T")
_NOTATION = re.compile(r"(?P<low>\d)(?:-(?P<high>\d)|(?P<open>\+))?(?P<size>[!^]?)(?P<fed>\??)(?:/(?P<run>.+))?")
_NOUNS = {(0, 0): "a scalar", (0, 1): "a scalar or a vector", (1, 1): "a vector", (2, 2): "a matrix"}


@dataclass(frozen=True)
class Ranks:
    """The ranks that an operand may have. Op tables write them as `1`, `0-1` or `2+`, with a mark for each field below.

    For example, `0-1!` is a scalar or a vector of one element, and `1/0+` is a vector, though a run takes any rank.
    """

    low: int
    high: float
    single: bool = False
    """`!`: the operand holds exactly one element."""
    row: bool = False
    """`^`: every axis but the last has size 1."""
    unless_constant: bool = False
    """`?`: a constant only has to satisfy `at_run`."""
    at_run: Ranks | None = None
    """After `/`: what the runtime's kernel accepts, if that is more than the runtime accepts on loading."""

    @classmethod
    def parse(cls, text: str) -> Ranks:
        match = _NOTATION.fullmatch(text)
        assert match, text
        high = math.inf if match["open"] else int(match["high"] or match["low"])
        at_run = cls.parse(match["run"]) if match["run"] else None
        return cls(int(match["low"]), high, match["size"] == "!", match["size"] == "^", bool(match["fed"]), at_run)

    def unit_axes(self, dims: Sequence[_T]) -> Sequence[_T]:
        """Those of an operand's dims that must be 1."""
        return dims if self.single else dims[:-1] if self.row else ()

    def __contains__(self, rank: int) -> bool:
        return self.low <= rank <= self.high

    def __str__(self) -> str:
        span = f"{self.low} or more" if self.high == math.inf else f"{self.low} to {self.high}"
        noun = _NOUNS.get((self.low, self.high), f"of rank {self.low if self.low == self.high else span}")  # type: ignore[arg-type]
        if self.single:
            return "a single element" if self.high == math.inf else f"{noun} with one element"
        return "a vector, or a matrix of one row" if self.row else noun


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
