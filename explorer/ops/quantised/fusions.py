"""Quantised forms of other ops: each dequantises its operands, applies the op, and may quantise the result."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Encoding, OperandError, Quantisation
from explorer.graph.dtypes import FLOAT32
from explorer.graph.elements import (
    Do,
    Link,
    Tensor,
    along,
    everywhere,
)
from explorer.ops.array.layout import Concat, Split, Transpose
from explorer.ops.base.checks import padded_to
from explorer.ops.base.composites import Composite, Fused
from explorer.ops.base.elements import (
    Move,
)
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.math.arithmetic import ADD
from explorer.ops.math.casting import Cast
from explorer.ops.math.logic import WHERE
from explorer.ops.nn.fused_attention import MultiHeadAttention
from explorer.ops.nn.fusions import attend_projected
from explorer.ops.nn.recurrent import Lstm, State
from explorer.ops.nn.recurrent_elements import Operands
from explorer.ops.op import Op
from explorer.ops.quantised.encodings import integer_bias, linear, rounded, triples
from explorer.ops.quantised.layers import QuantisedMatMul
from explorer.ops.quantised.quantise import UINT8, Dequantize, DynamicQuantize, Quantize, centred, quantised_inside
from explorer.solver import Rules, Variable

_Describe = Callable[[list[Any], str], Iterable[Encoding]]
_MOST_OPERANDS = 18


class FusedOnCodes(Fused):
    """A fused op with quantised operands."""

    describe: _Describe = dataclasses.field(kw_only=True)
    """States the encodings, from the names of the operands, padded with None, and the name of the first result."""
    real_op: Op | None = None
    """The op on real numbers of which this is the quantised form."""

    @property
    def real_identity(self) -> Hashable:
        return (self.real_op or self).identity

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterable[Encoding]:
        return self.describe([*inputs, *[None] * _MOST_OPERANDS], outputs[0])


def _described(op: Op, body: Callable[..., Any], describe: _Describe) -> Fused:
    return FusedOnCodes(body, f"{op.summary} Its operands are quantised.", op.category, op, describe=describe)


def _dequantised(do: Any, operands: Any) -> list[Any]:
    """Dequantises operands that come as triples of codes, scale and zero point."""
    return [do(Dequantize(), *operands[at : at + 3]) for at in range(0, len(operands), 3)]


def on_codes(op: Op, operands: int = 1) -> Fused:
    """The quantised form of `op`.

    It takes codes, a scale and a zero point for each operand of `op`, then the result's scale and zero point.
    """

    def body(do: Any, *given: Any) -> Any:
        *codes, scale, zero = padded_to(given, 3 * operands + 2)
        if zero is None:
            zero = do(Cast(None), np.zeros((), UINT8), codes[0])
        return do(Quantize(), do(op, *_dequantised(do, codes)), scale, zero)

    def describe(names: list[Any], result: str) -> list[Encoding]:
        *codes, scale, zero = names[: 3 * operands + 2]
        return [*triples(codes), rounded(result, scale, zero)]

    return _described(op, body, describe)


def concat_codes(concat: Concat) -> Fused:
    return _described(
        concat,
        lambda do, scale, zero, *parts: do(Quantize(), do(concat, *_dequantised(do, parts)), scale, zero),
        lambda names, result: [*triples(names[2:]), rounded(result, *names[:2])],
    )


def select_codes() -> Fused:
    def body(do: Any, condition: Any, *rest: Any) -> Any:
        return do(Quantize(), do(WHERE, condition, *_dequantised(do, rest[:6])), *rest[6:])

    return _described(WHERE, body, lambda names, result: [*triples(names[1:7]), rounded(result, *names[7:9])])


def _projected(do: Any, a: Any, b: Any, a_scale: Any, b_scale: Any, *rest: Any) -> Any:
    a_zero, b_zero, bias = padded_to(rest, 3)
    product = do(QuantisedMatMul(), a, a_scale, a_zero, b, b_scale, b_zero)
    return product if bias is None else do(ADD, product, bias)


def _dynamically_projected(do: Any, a: Any, b: Any, b_scale: Any, *rest: Any) -> Any:
    codes, scale, zero = do(DynamicQuantize(), a, outputs=3)
    return _projected(do, codes, b, scale, b_scale, zero, *rest)


MATMUL_TO_FLOAT = FusedOnCodes(
    _projected,
    "The matrix product of two quantised tensors as real numbers, plus a bias.",
    describe=lambda names, _: [linear(names[0], names[2], names[4], -2), linear(names[1], names[3], names[5], -1)],
)
DYNAMIC_MATMUL = FusedOnCodes(
    _dynamically_projected,
    "Quantises its input, multiplies by quantised weights and adds a bias.",
    describe=lambda names, _: [quantised_inside(names[0]), linear(names[1], names[2], names[3], -1)],
)


def quantised_gemm(factor: float, transpose_a: bool, transpose_b: bool) -> Fused:
    def body(do: Any, a: Any, a_scale: Any, a_zero: Any, b: Any, b_scale: Any, *rest: Any) -> Any:
        b_zero, bias, scale, zero = padded_to(rest, 4)
        a, b = (do(Transpose((1, 0) if flip else (0, 1)), x) for x, flip in ((a, transpose_a), (b, transpose_b)))
        return do(QuantisedMatMul(factor), a, a_scale, a_zero, b, b_scale, b_zero, scale, zero, bias)

    def describe(names: list[Any], result: str) -> Iterator[Encoding]:
        a, a_scale, a_zero, b, b_scale, b_zero, bias, scale, zero = names[:9]
        yield from (linear(a, a_scale, a_zero), linear(b, b_scale, b_zero, 0 if transpose_b else 1))
        yield from (integer_bias(bias, a_scale, b_scale, factor), rounded(result, scale, zero))

    return FusedOnCodes(body, "The product of two quantised matrices, plus a bias.", describe=describe)


def quantised_attention(attention: MultiHeadAttention) -> Fused:
    def body(do: Any, x: Any, weights: Any, bias: Any, x_scale: Any, weight_scale: Any, *rest: Any) -> Any:
        padding, x_zero, weight_zero, past = padded_to(rest, 4)
        parts = do(Split(2, 3), _projected(do, x, weights, x_scale, weight_scale, x_zero, weight_zero, bias), outputs=3)
        return attend_projected(do, attention, parts, padding, past, None, gives_cache=True)

    def describe(names: list[Any], result: str) -> list[Encoding]:
        x, weights, _, x_scale, weight_scale, _, x_zero, weight_zero = names[:8]
        return [linear(x, x_scale, x_zero), linear(weights, weight_scale, weight_zero, -1)]

    description = "Projects its quantised input to queries, keys and values, and attends with several heads."
    return FusedOnCodes(body, description, describe=describe)


def quantised_embedding(embed: Op) -> Fused:
    """The quantised form of `embed`: five tables of codes, then the mask, their scales and their zero points."""

    def body(do: Any, tokens: Any, segments: Any, *rest: Any) -> Any:
        rest = tuple(padded_to(rest, 16))
        parts = zip(rest[:5], rest[6:11], rest[11:], strict=True)
        tables = [None if part[0] is None else do(Dequantize(), *part) for part in parts]
        return do(embed, tokens, segments, *tables, rest[5], outputs=2)

    return _described(embed, body, lambda names, _: map(linear, names[2:7], names[8:13], names[13:18]))


_DEQUANTISE = Elementwise(lambda code, zero, scale: centred(code, zero) * scale, "Dequantises.", written="({} - {})·{}")


def _fake_quantised(x: Array) -> Array:
    """Quantises `x` dynamically and dequantises it again."""
    return Dequantize().run(*DynamicQuantize().run(x))


class _RequantisingLstm(Lstm):
    """An LSTM that quantises the hidden states of all samples, with one scale, before each step."""

    def _step(self, cell: Any, projected: Array, state: State) -> State:
        return super()._step(cell, projected, (_fake_quantised(state[0]), state[1]))

    def dependence(self, y: Tensor, *operands: Any) -> list[Link] | None:
        if (links := super().dependence(y, *operands)) is None:
            return None
        x, w, r, bias, lengths, h, c, peepholes = given = Operands(*operands)
        direction, ends, is_backwards = (
            y.ndim - 3,
            given.ends[:, None],
            np.reshape([way for way, _ in self.directions], (-1, 1, 1)),
        )
        time = np.where(is_backwards, 0, ends - 1) if y.output else np.arange(x.shape[0]).reshape(-1, 1, 1, 1)
        is_active = (time < ends) & (ends > 0)
        is_later = is_active & (time != np.where(is_backwards, ends.max(initial=0) - 1, 0))
        # Through the scale, a step reads all that went into the state of any sample.
        for operand in filter(None, (w, r, bias, h, c, peepholes)):
            link = along(operand, y, [direction, *[None] * (operand.ndim - 1)])
            links.append(link.where(is_active if operand is h else is_later))
        return [*links, *(everywhere(operand, y).where(is_active) for operand in (x, lengths) if operand)]

    def _histories(self, given: Operands) -> list[Tensor]:
        return []

    def _previous(self, given: Operands, time: int, direction: int, sample: int) -> list[Array]:
        h, c = self._states_before(given, time, direction, slice(None))
        return [_fake_quantised(h)[sample], c[sample]]


class QuantisedLstm(Composite, _RequantisingLstm):
    """An LSTM with quantised weights, which quantises its input and each hidden state before multiplying by them.

    The weights are transposed, and their scales and zero points follow the usual operands.
    """

    @staticmethod
    def _weights(codes: Array, scale: Array, zero: Array) -> Array:
        if codes.ndim != 3 or {scale.shape, zero.shape} - {codes.shape[:1], codes.shape[::2]}:
            raise OperandError(
                "its weights need a scale and a zero point for each direction, or for each column of each"
            )
        return (centred(codes, zero.reshape(len(codes), 1, -1)) * scale.reshape(len(codes), 1, -1)).mT

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        def build(scale: Array, zero: Array) -> Quantisation:
            return Quantisation(scale.reshape(len(scale), 1, -1), zero.reshape(len(zero), 1, -1), dtype=zero.dtype)

        yield quantised_inside(inputs[0])
        yield from (Encoding(inputs[1], tuple(inputs[-4:-2]), build), Encoding(inputs[2], tuple(inputs[-2:]), build))

    def run(self, x: Array, *operands: Any) -> tuple[Array, ...]:
        w, r, *usual, w_scale, w_zero, r_scale, r_zero = operands
        return super().run(
            _fake_quantised(x), self._weights(w, w_scale, w_zero), self._weights(r, r_scale, r_zero), *usual
        )

    async def infer(self, s: Rules, x: Variable, *operands: Any) -> None:
        weights = (s.apply(Cast(FLOAT32), s.apply(Transpose((0, 2, 1)), codes)) for codes in operands[:2])
        await super().infer(s, x, *weights, *operands[2:7])

    def parts(self, do: Do, x: Tensor, *operands: Any) -> Any:
        w, r, *usual, w_scale, w_zero, r_scale, r_zero = operands
        by_column = Move(lambda parameter: parameter.reshape(len(parameter), -1, 1))

        def weights(codes: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
            return do(_DEQUANTISE, do(Transpose((0, 2, 1)), codes), do(by_column, zero), do(by_column, scale))

        rounded = do(Dequantize(), *do(DynamicQuantize(), x, outputs=3), name="rounded_input")
        lstm = _RequantisingLstm(self.directions, self.hidden, self.batch_first, self.clip, self.coupled)
        return do(lstm, rounded, weights(w, w_scale, w_zero), weights(r, r_scale, r_zero), *usual, outputs=3)
