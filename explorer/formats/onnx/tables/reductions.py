"""Reductions, running totals and normalisations."""

from __future__ import annotations

from collections.abc import Callable

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.onnx.tables.shapes import with_attributes
from explorer.formats.op_schema import Entries, OpFactory, OpSchema
from explorer.graph import OperandError
from explorer.graph.dtypes import FLOAT32
from explorer.ops.base.wrappers import BoundOperands
from explorer.ops.math import reductions
from explorer.ops.nn.normalisation import (
    BatchNorm,
    GroupNorm,
    LayerNorm,
    LocalResponseNorm,
    LpNorm,
    MeanVarianceNorm,
    RmsNorm,
)
from explorer.ops.op import Op, int64s


def _reduce(family: Callable[..., reductions.Reduce], axes_input_since: int = 18) -> OpSchema:
    def make(node: OnnxNode) -> Op:
        op = family(keep=bool(node["keepdims"]), empty_means_all=not node.get("noop_with_empty_axes"))
        return with_attributes(op, node, axes_input_since, "axes")

    return OpSchema("axes:(1)", make)


def _arg(largest: bool) -> OpFactory:
    return lambda node: reductions.ArgExtreme(
        largest, node["axis"], bool(node["keepdims"]), bool(node.get("select_last_index"))
    )


def _cumulative(make: Callable[..., reductions.Cumulative]) -> OpFactory:
    return lambda node: make(exclusive=bool(node["exclusive"]), reverse=bool(node["reverse"]))


def _batch_norm(node: OnnxNode) -> BatchNorm:
    gives_statistics = any(node.outputs[1:])
    trains = node["training_mode"] if node.version >= 14 else gives_statistics
    if gives_statistics and not trains:
        raise OperandError("it gives statistics only in training mode")
    spatial = node.version < 7 or bool(node.get("spatial", 1))
    return BatchNorm(node["epsilon"], node["momentum"] if trains else None, spatial)


def _over_last_axes(kind: type[LayerNorm]) -> OpFactory:
    # onnxruntime writes these into opsets that have no schema for them, and so no defaults.
    return lambda node: kind(
        node.get("epsilon", 1e-5), node.get("axis", -1), node.optional_dtype("stash_type") or FLOAT32
    )


TABLE: Entries = {
    "ArgMax": _arg(largest=True),
    "ArgMin": _arg(largest=False),
    "BatchNormalization": _batch_norm,
    "CumProd": OpSchema("x:(1+) axis:(0-1!)", _cumulative(reductions.cumulative_product)),
    "CumSum": OpSchema("x:(1+) axis:(0-1!)", _cumulative(reductions.cumulative_sum)),
    "GroupNormalization": lambda node: GroupNorm(node["epsilon"], node["num_groups"], per_group=node.version < 21),
    "InstanceNormalization": OpSchema("input:(3+)", lambda node: GroupNorm(node["epsilon"])),
    "LayerNormalization": _over_last_axes(LayerNorm),
    "LogCumSumExp": lambda node: BoundOperands(reductions.cumulative_log_sum_exp(), (int64s(node["axis"]),)),
    "LpNormalization": lambda node: LpNorm(node["axis"], node["p"]),
    "LRN": lambda node: LocalResponseNorm(node["size"], node["alpha"], node["beta"], node["bias"]),
    "MeanVarianceNormalization-9": lambda node: MeanVarianceNorm(
        node["axes"] or slice(None), node.get("epsilon", 1e-9)
    ),
    "ReduceL1": _reduce(reductions.reduce_l1),
    "ReduceL2": _reduce(reductions.reduce_l2),
    "ReduceLogSum": _reduce(reductions.reduce_log_sum),
    "ReduceLogSumExp": _reduce(reductions.reduce_log_sum_exp),
    "ReduceMax": _reduce(reductions.reduce_max),
    "ReduceMean": _reduce(reductions.reduce_mean),
    "ReduceMin": _reduce(reductions.reduce_min),
    "ReduceProd": _reduce(reductions.reduce_product),
    "ReduceSum": _reduce(reductions.reduce_sum, axes_input_since=13),
    "ReduceSumSquare": _reduce(reductions.reduce_sum_square),
    "RMSNormalization": _over_last_axes(RmsNorm),
    "SimplifiedLayerNormalization": _over_last_axes(RmsNorm),
}
