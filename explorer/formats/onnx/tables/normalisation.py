"""Normalisations."""

from __future__ import annotations

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries, OpFactory
from explorer.graph import OperandError
from explorer.graph.dtypes import FLOAT32
from explorer.ops.nn.normalisation import (
    BatchNorm,
    GroupNorm,
    LayerNorm,
    LocalResponseNorm,
    LpNorm,
    MeanVarianceNorm,
    RmsNorm,
)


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
    "BatchNormalization": _batch_norm,
    "GroupNormalization": lambda node: GroupNorm(node["epsilon"], node["num_groups"], per_group=node.version < 21),
    "InstanceNormalization": lambda node: GroupNorm(node["epsilon"]),
    "LRN": lambda node: LocalResponseNorm(node["size"], node["alpha"], node["beta"], node["bias"]),
    "LayerNormalization": _over_last_axes(LayerNorm),
    "LpNormalization": lambda node: LpNorm(node["axis"], node["p"]),
    "MeanVarianceNormalization": lambda node: MeanVarianceNorm(node["axes"] or slice(None), node.get("epsilon", 1e-9)),
    "RMSNormalization": _over_last_axes(RmsNorm),
    "SimplifiedLayerNormalization": _over_last_axes(RmsNorm),
}
