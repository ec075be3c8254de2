"""Arithmetic on 8-bit integers. The specification leaves overflow open, and OpenVINO's CPU kernels saturate."""

from __future__ import annotations

import dataclasses
from typing import Any, TypeVar

import numpy as np

from explorer.formats.openvino.layers import Layer
from explorer.graph import Array
from explorer.graph.dtypes import FLOAT64, integer_range
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.math.reductions import Reduce

_Op = TypeVar("_Op", Elementwise, Reduce)
_SATURATING = (np.int8, np.uint8)


def saturating(layer: Layer, op: _Op) -> _Op:
    """The op for a layer that may compute in `i8` or `u8`: results beyond that range become its nearest end.

    A layer that reads only constants wraps around instead, as it does when OpenVINO folds it.
    """
    dtype = layer.outputs[0].declared.dtype
    if (dtype is not None and dtype not in _SATURATING) or all(map(layer.is_constant, range(len(layer.inputs)))):
        return op

    def function(x: Array, *others: Any) -> Any:
        if x.dtype not in _SATURATING:
            return op.function(x, *others)
        return op.function(x.astype(FLOAT64), *others).clip(*integer_range(x.dtype)).astype(x.dtype)

    return dataclasses.replace(op, function=function, on_sizes=op.on_sizes if dtype is None else None)
