"""Random numbers and dropout."""

from __future__ import annotations

import numpy as np

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries, OpFactory, OpSchema
from explorer.graph import OperandError
from explorer.graph.dtypes import BOOL, dtype_name, is_float
from explorer.ops.base.wrappers import BoundOperands
from explorer.ops.math.random import Bernoulli, Dropout, InactiveDropout, Multinomial, RandomNormal, RandomUniform
from explorer.ops.op import Op, int64s


def _seed(node: OnnxNode) -> int | None:
    """The seed as an integer. A float seed is converted by its bits, so that 0.25 and 0.5 differ."""
    seed = node.get("seed")
    return int(np.float32(seed).view(np.uint32)) if isinstance(seed, float) else seed


def _distribution(kind: type[RandomNormal | RandomUniform], *parameters: str, like: bool = False) -> OpFactory:
    def read(node: OnnxNode) -> Op:
        if (dtype := node.optional_dtype("dtype")) is not None and not is_float(dtype):
            raise OperandError(f"its attribute 'dtype' must be a float type, not {dtype_name(dtype)}")
        op = kind(_seed(node), dtype, like, *(node[name] for name in parameters))
        return op if like else BoundOperands(op, (int64s(node["shape"]),))

    return read


def _multinomial(node: OnnxNode) -> Op:
    return BoundOperands(
        Multinomial(_seed(node), node.optional_dtype("dtype") or np.dtype(np.int32)), (int64s(node["sample_size"]),)
    )


def _dropout(node: OnnxNode) -> Op:
    return Dropout(_seed(node)) if node.has_input(2) else InactiveDropout(BOOL if node.version >= 10 else None)


TABLE: Entries = {
    "Bernoulli": lambda node: Bernoulli(_seed(node), node.optional_dtype("dtype")),
    "Dropout": OpSchema("ratio:(0/0+!) training_mode:(0/0+!)", _dropout),
    "Multinomial": _multinomial,
    "RandomNormal": _distribution(RandomNormal, "mean", "scale"),
    "RandomNormalLike": _distribution(RandomNormal, "mean", "scale", like=True),
    "RandomUniform": _distribution(RandomUniform, "low", "high"),
    "RandomUniformLike": _distribution(RandomUniform, "low", "high", like=True),
}
