"""Reductions, running sums and normalisations."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.openvino.layers import Layer
from explorer.formats.openvino.tables.elementwise import saturating
from explorer.graph import Array, Category
from explorer.graph.operation import CannotRun
from explorer.ops.base.composites import FusedInFloat32
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.wrappers import BoundOperands, Checked, Configured, Reordered
from explorer.ops.math import reductions
from explorer.ops.math.reductions import Reduce, cumulative_sum
from explorer.ops.nn.normalisation import BatchNorm, GroupNorm, LocalResponseNorm, MeanVarianceNorm
from explorer.ops.op import Op, int64s, ints


def _reduce(family: Callable[..., Reduce], data: str = "data:N", description: str = "") -> OpSchema:
    def make(layer: Layer) -> Op:
        op = family(keep=layer.flag("keep_dims", False), empty_means_all=False)
        return saturating(layer, dataclasses.replace(op, description=description or op.description))

    return OpSchema(f"{data} axes:int(0-1)", make)


def _cumulative_sum(layer: Layer) -> Op:
    op = cumulative_sum(layer.flag("exclusive", False), layer.flag("reverse", False))
    return op if len(layer.inputs) == 2 else BoundOperands(op, (int64s(0),))


def _batch_norm(layer: Layer) -> Op:
    return BatchNorm(layer.real("epsilon"))


def _batch_norm_v1(layer: Layer) -> Op:
    """The specification has the data first, but OpenVINO writes it after the scale and the shift."""
    is_third = len(layer.inputs[0].dims) == 1
    return Reordered(_batch_norm(layer), (2, 0, 1, 3, 4)) if is_third else _batch_norm(layer)


def _mvn_v1(layer: Layer) -> Op:
    axes = tuple(layer.integers("reduction_axes", [])) or slice(1 if layer.flag("across_channels", False) else 2, None)
    return MeanVarianceNorm(axes, layer.real("eps"), layer.flag("normalize_variance"), inside_root=True)


def _mvn(layer: Layer) -> Op:
    inside_root = layer.choice("eps_mode", {"inside_sqrt": True, "outside_sqrt": False})
    op = MeanVarianceNorm((), layer.real("eps"), layer.flag("normalize_variance"), inside_root)
    return Configured(lambda axes: dataclasses.replace(op, axes=tuple(axes)), 1)


def _normalize_l2(layer: Layer) -> Op:
    epsilon, description = layer.real("eps"), "Divides by the Euclidean length over axes."
    guard: np.ufunc = layer.choice("eps_mode", {"add": np.add, "max": np.maximum})

    def along(axes: list[int]) -> Op:
        if not axes:  # each element is divided by itself
            return Elementwise(lambda x: (x != 0).astype(x.dtype), description, Category.NORMALISATION)

        def divide(x: Any, squares: Any) -> Any:
            return x / np.sqrt(guard(squares, epsilon))

        def body(do: Any, x: Any) -> Any:
            return do(Elementwise(divide, description), x, do(reductions.reduce_sum_square(), x, int64s(axes)))

        return FusedInFloat32(body, description, Category.NORMALISATION)

    return Configured(along, 1)


def _lrn(layer: Layer) -> Op:
    op = LocalResponseNorm(layer.integer("size"), layer.real("alpha"), layer.real("beta"), layer.real("bias"))
    if op.size % 2 == 0:
        raise Unsupported("LRN of an even size")
    return Checked(Reordered(op, (0,)), _check_across_channels)


def _check_across_channels(x: Array, axes: Array) -> None:
    if ints(axes) != [1]:
        raise CannotRun("LRN over other axes than the channels is not implemented")


TABLE: Entries = {
    "BatchNormInference-1": OpSchema("input:F input:F input:F mean:F variance:F", _batch_norm_v1),
    "BatchNormInference-5": OpSchema("data:F gamma:F beta:F mean:F variance:F", _batch_norm),
    "CumSum-3": OpSchema("data:any axis:int?", _cumulative_sum),
    "GroupNormalization-12": OpSchema(
        "data:F scale:F bias:F", lambda layer: GroupNorm(layer.real("epsilon"), layer.integer("num_groups"))
    ),
    "LRN-1": OpSchema("data:F axes:int(1)", _lrn),
    "MVN-1": OpSchema("data:F", _mvn_v1),
    "MVN-6": OpSchema("data:F axes:int(1)", _mvn),
    "NormalizeL2-1": OpSchema("data:F axes:int(0-1)", _normalize_l2),
    "ReduceL1-4": _reduce(reductions.reduce_l1),
    "ReduceL2-4": _reduce(reductions.reduce_l2),
    "ReduceLogicalAnd-1": _reduce(reductions.reduce_min, "data:bool", "Whether all are true over axes."),
    "ReduceLogicalOr-1": _reduce(reductions.reduce_max, "data:bool", "Whether any is true over axes."),
    "ReduceMax-1": _reduce(reductions.reduce_max),
    "ReduceMean-1": _reduce(reductions.reduce_mean),
    "ReduceMin-1": _reduce(reductions.reduce_min),
    "ReduceProd-1": _reduce(reductions.reduce_product),
    "ReduceSum-1": _reduce(reductions.reduce_sum),
}
