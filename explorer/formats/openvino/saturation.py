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


def saturating(layer: Layer, op: _Op) -> _Op:
    """The op for a layer whose port declares `i8` or `u8`: results beyond that range become its nearest end.

    A layer that reads only constants wraps around instead, as it does when OpenVINO folds it.
    """
    dtype = layer.outputs[0].declared.dtype
    if dtype not in (np.int8, np.uint8) or all(map(layer.is_constant, range(len(layer.inputs)))):
        return op

    def function(x: Array, *others: Any) -> Any:
        if x.dtype != dtype:
            return op.function(x, *others)
        return op.function(x.astype(FLOAT64), *others).clip(*integer_range(x.dtype)).astype(x.dtype)

    return dataclasses.replace(op, function=function, on_sizes=None)
