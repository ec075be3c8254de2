"""The `tract` domain: its state and logic ops, for use in other formats' files."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from explorer.formats.attributes import SourceNode
from explorer.formats.op_schema import OpSchema
from explorer.formats.op_table import OpTable
from explorer.graph import Array, Handle, OperandError
from explorer.graph.dtypes import BOOL, DType, dtype_name, is_float, is_integer
from explorer.graph.elements import Do, Tensor
from explorer.graph.types import UNKNOWN
from explorer.ops.base.wrappers import Checked, Wrapper
from explorer.ops.math import logic
from explorer.ops.math.casting import Cast
from explorer.ops.state.variables import ReadState, WriteState
from explorer.solver import Rules, Variable, given


def _family(dtype: DType) -> str:
    if is_integer(dtype):
        return "unsigned" if dtype.name.startswith("u") else "signed"
    return "float" if is_float(dtype) else dtype_name(dtype)


def common_dtype(one: DType, other: DType) -> DType:
    """Type promotion: the wider of two dtypes, which must be of one kind."""
    if _family(one) != _family(other) or (one != other and one.itemsize == other.itemsize):
        raise OperandError(f"{dtype_name(one)} and {dtype_name(other)} have no common type; cast one of them")
    return max(one, other, key=lambda dtype: dtype.itemsize)


class Promoted(Wrapper):
    """Applies a binary op after promoting its operands to their common dtype."""

    on_truth: bool = False
    """The op is a logical one: it tests elements for non-zero, and gives 0 or 1 in the common dtype."""

    @property
    def summary(self) -> str:
        return f"{self.op.summary} The operands are first cast to the wider of their dtypes."

    def _common(self, one: DType, other: DType) -> DType:
        common = common_dtype(one, other)
        if self.on_truth and common != BOOL and not is_integer(common):
            raise OperandError(f"it takes bools and integers, not {dtype_name(common)}")
        return common

    def run(self, a: Array, b: Array) -> Array:
        common = self._common(a.dtype, b.dtype)
        result = self.op.kernel()(a.astype(common, copy=False), b.astype(common, copy=False))
        return result.astype(common) if self.on_truth else result

    async def infer(self, s: Rules, a: Variable, b: Variable) -> None:
        if not self.on_truth:
            s.equals(s.output.dtype, BOOL)
        shapes = [await a.shape, await b.shape]
        s.shaped(s.output, s.broadcast(*shapes))
        common = self._common(await a.dtype, await b.dtype)
        if self.on_truth:
            s.equals(s.output.dtype, given(lambda *_: common, a.dtype, b.dtype))

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        if self.on_truth:
            values = [Cast(BOOL).symbolic([value], [dtype]) for value, dtype in zip(values, dtypes, strict=True)]
            return self.op.symbolic(values, [BOOL, BOOL])
        one, other = dtypes
        return None if one is None or other is None else self.op.symbolic(values, [common_dtype(one, other)] * 2)

    def parts(self, do: Do, a: Tensor, b: Tensor) -> Any:
        common = self._common(a.data.dtype, b.data.dtype)
        result = do(self.op, *(x if x.data.dtype == common else do(Cast(common), x) for x in (a, b)))
        return do(Cast(common), result) if self.on_truth and common != BOOL else result


def _check_iff(condition: Array, a: Array, b: Array) -> None:
    if condition.dtype != BOOL or a.dtype != b.dtype or not condition.ndim == a.ndim == b.ndim:
        raise OperandError("it takes a bool condition and two tensors of one dtype, all of one rank")


_IFF = Checked(
    dataclasses.replace(logic.WHERE, description=f"{logic.WHERE.summary} All have one rank."),
    _check_iff,
    lambda s, condition, a, b: s.equals(condition.rank, a.rank, b.rank, s.output.rank),
)


def _variable(node: SourceNode) -> Handle:
    key = node.get("id")
    if not isinstance(key, str) or not key:
        raise OperandError('it needs a name for its memory, such as id="acc"')
    return Handle(key, UNKNOWN)


_PAIR = "a:any b:any"

TRACT = OpTable(
    "tract",
    {
        "And": OpSchema(_PAIR, Promoted(logic.AND, on_truth=True)),
        "Equal Equals": OpSchema(_PAIR, Promoted(logic.EQUAL)),
        "Greater": OpSchema(_PAIR, Promoted(logic.GREATER)),
        "GreaterEqual GreaterOrEqual": OpSchema(_PAIR, Promoted(logic.GREATER_EQUAL)),
        "Iff": OpSchema("condition:bool then:any else:any", _IFF),
        "Less": OpSchema(_PAIR, Promoted(logic.LESS)),
        "LessEqual LessOrEqual": OpSchema(_PAIR, Promoted(logic.LESS_EQUAL)),
        "Load": OpSchema("input:any", lambda node: ReadState(_variable(node), like_initial=True)),
        "Not": OpSchema("input:bool", logic.NOT),
        "NotEqual NotEquals": OpSchema(_PAIR, Promoted(logic.NOT_EQUAL)),
        "Or": OpSchema(_PAIR, Promoted(logic.OR, on_truth=True)),
        "Store": OpSchema("input:any state:any", lambda node: WriteState(_variable(node), has_effect=True)),
        "Xor": OpSchema("a:bool b:bool", logic.XOR),
    },
)
