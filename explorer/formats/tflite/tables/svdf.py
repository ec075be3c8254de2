"""SVDF, the layer of keyword spotters: it projects each frame, remembers the last projections, and filters them."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tflite.fused_activations import state_activation
from explorer.formats.tflite.integer.fixed_point import rescale, wrapped
from explorer.formats.tflite.integer.layers import accumulator, integer_layer
from explorer.formats.tflite.integer.reductions import LAST_AXIS
from explorer.formats.tflite.integer.steps import as_codes, product_factor, step
from explorer.formats.tflite.nodes import LiteNode, dtype_of, per_tensor
from explorer.formats.tflite.products import Layer, float_layer
from explorer.formats.tflite.recurrent import FusedWithState
from explorer.formats.tflite.tables.quantisation import dequantisation
from explorer.graph import OperandError, Quantisation
from explorer.graph.dtypes import INT64
from explorer.ops.array.layout import Concat
from explorer.ops.array.reshaping import Reshape, Unsqueeze
from explorer.ops.array.slicing import Slice
from explorer.ops.math.arithmetic import ADD, MULTIPLY
from explorer.ops.math.casting import Cast
from explorer.ops.math.matrices import Gemm
from explorer.ops.math.reductions import reduce_sum
from explorer.ops.op import Op

_PRODUCT = Gemm(transpose_b=True)
_ALL_BUT_OLDEST = np.array([1]), np.array([2**63 - 1]), LAST_AXIS


def _integer_steps(node: LiteNode) -> tuple[Op, Op, Op]:
    x, features, times, state = (per_tensor(node.operand(at)) for at in (0, 1, 2, 4))
    y, memory = per_tensor(node.result), Quantisation(state.scale, dtype=state.dtype)
    inward, outward = product_factor(x, features, state), product_factor(state, times, y)
    dtype = accumulator(node.operand(1), 0)
    project = integer_layer(_PRODUCT, x, features, memory, dtype, np.array(inward), rescale)
    finish = step(lambda sums: as_codes(rescale(wrapped(sums), outward), y), "requantise({})", dtype_of(node.result))
    return project, Cast(INT64), finish


def _svdf(node: LiteNode) -> Op:
    rank, shape = node.integer("rank"), node.operand(2).declared.shape
    if not node.operand(4).is_variable or not shape or not isinstance(shape[0], int) or rank < 1 or shape[0] % rank:
        raise OperandError("it needs a variable tensor as its state, and a number of filters that its rank divides")
    if node.holds_codes():
        project, widen, finish = _integer_steps(node)
        decode = widen
    else:
        project = float_layer(node, Layer(_PRODUCT, 0, (-1,), node.flag("asymmetric_quantize_inputs", False)), 1)
        widen, decode, finish = dequantisation(node.operand(0)), dequantisation(node.operand(2)), state_activation(node)
    by_filter, by_unit, flat = (np.array([0, *sizes, -1]) for sizes in ([shape[0]], [shape[0] // rank], []))

    def body(do: Any, x: Any, features: Any, times: Any, bias: Any, state: Any) -> Any:
        older = do(Slice(), do(Reshape(), state, by_filter), *_ALL_BUT_OLDEST)
        memory = do(Concat(2), older, do(Unsqueeze(), do(project, x, features), LAST_AXIS))
        terms = do(Reshape(), do(MULTIPLY, do(widen, memory), do(decode, times)), by_unit)
        sums = do(reduce_sum(keep=False), terms, LAST_AXIS)
        return do(finish, sums if bias is None else do(ADD, sums, do(widen, bias))), do(Reshape(), memory, flat)

    description = "Projects its input, and filters the last few projections over time."
    return FusedWithState(body, description, states=(4,), computes=_svdf)


TABLE: Entries = {"SVDF": OpSchema("real(2) real(2) real(2) bias:real(1)? state:real(2) -> real", _svdf)}
