"""Checks the size of a result against the memory limit before onnxruntime allocates it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import onnx
from onnx import helper, numpy_helper, shape_inference

from explorer.dims import SymbolTable
from explorer.engines.ort.session import NodeModel
from explorer.formats.onnx.nodes import find_definition
from explorer.formats.onnx.tensors import code_of, read_type
from explorer.graph import Category, Node
from explorer.graph.dtypes import STRING
from explorer.graph.memory_limit import check_allocation
from explorer.settings import limits_in_force

_SIZED_BY_VALUES = {
    *("AffineGrid", "CenterCropPad", "Col2Im", "ConstantOfShape", "Expand", "MaxUnpool", "OneHot", "Pad", "Range"),
    *("Resize", "Tile", "Upsample", "BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix", "DFT", "STFT"),
}
_SIZED_BY_SHAPES = {"Gather", "GatherND", "GridSample", "Multinomial", "RandomNormal", "RandomUniform"}
_LARGEST_SETTING = 16  # elements
_MOST_REMEMBERED = 256


def is_sized_by_values(node: Node) -> bool:
    """Whether the numbers in a small operand, and not only the operands' shapes, decide the size of the result."""
    return node.op_type in _SIZED_BY_VALUES


def size_check(model: NodeModel) -> Callable[[Sequence[Any]], None] | None:
    """A check of the operands, for a standard op whose result can be far larger than they are."""
    node = model.node
    reads_values = is_sized_by_values(node)
    may_grow = reads_values or node.op_type in _SIZED_BY_SHAPES or node.op.category in (Category.LAYER, Category.POOL)
    definition = find_definition(node.domain, node.op_type, model.opsets[node.domain]) if may_grow else None
    if definition is None:
        return None
    passed: set[tuple[Any, ...]] = set()

    def check(operands: Sequence[Any]) -> None:
        given = {at: x for at, x in enumerate(operands) if x is not None}
        settings = {at: x for at, x in given.items() if x.size <= _LARGEST_SETTING} if reads_values else {}
        shapes, values = [x.shape for x in given.values()], [x.tobytes() for x in settings.values()]
        if (key := (limits_in_force().tensor_bytes, *shapes, *values)) in passed:
            return
        proto = model.proto()
        types = {proto.input[at]: helper.make_tensor_type_proto(code_of(x.dtype), x.shape) for at, x in given.items()}
        data = {proto.input[at]: numpy_helper.from_array(x) for at, x in settings.items()}
        try:
            inferred = shape_inference.infer_node_outputs(definition, proto, types, data)
        except (shape_inference.InferenceError, onnx.checker.ValidationError):
            return  # onnxruntime will judge these operands
        for each in inferred.values():
            result = read_type(each, SymbolTable(()))
            sizes = [size for size in result.shape or () if isinstance(size, int)]
            check_allocation(sizes, (result.dtype or STRING).itemsize)
        if len(passed) >= _MOST_REMEMBERED:
            passed.clear()
        passed.add(key)

    return check
