"""Convolution, pooling, matrix products and attention."""

from __future__ import annotations

import dataclasses
from typing import Any

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.openvino.layers import Layer
from explorer.graph import OperandError
from explorer.graph.dtypes import INT64
from explorer.ops.array.batching import MaybeBatched
from explorer.ops.base.wrappers import Reordered, Sized
from explorer.ops.math.einsum import Einsum
from explorer.ops.math.matrices import MatMul
from explorer.ops.nn.attention import ScaledDotProductAttention
from explorer.ops.nn.convolution import Conv, ConvTranspose
from explorer.ops.nn.deformable import DeformableConv
from explorer.ops.nn.pooling import AdaptiveAveragePool, AdaptiveMaxPool, AveragePool, MaxPool
from explorer.ops.nn.windows import Col2Im, SamePadding, Window
from explorer.ops.op import Op

_AUTOMATIC: dict[str, Any] = {
    "same_upper": SamePadding.UPPER,
    "same_lower": SamePadding.LOWER,
    "auto": SamePadding.UPPER,
    "valid": (),
}


def _window(layer: Layer) -> Window:
    padding = layer.choice("auto_pad", {"explicit": None, "notset": None, **_AUTOMATIC}, "explicit")
    if padding is None:
        before, after = layer.integers("pads_begin", []), layer.integers("pads_end", [])
        if len(before) != len(after):
            raise OperandError(f"it has {len(before)} pads_begin and {len(after)} pads_end, but needs as many of each")
        padding = tuple(zip(before, after, strict=True))
    return Window(layer.integers("strides"), layer.integers("dilations", []), padding)


def _pooling_window(layer: Layer) -> Window:
    """The window of a pooling layer. Rounding the number of windows up is expressed as more padding at the end."""
    window = _window(layer)
    rounding = layer.one_of("rounding_type", "floor", "ceil", "ceil_torch")
    if rounding == "floor" or isinstance(window.padding, SamePadding):
        return window
    padding = []
    for dim in window.dims(layer.integers("kernel")):
        before, after = dim.pads(0)
        longer = after + dim.stride - 1
        # PyTorch starts no window in the padding at the end.
        padding.append((before, longer if rounding == "ceil" else min(longer, dim.span - 1)))
    return dataclasses.replace(window, padding=padding)


def _average_pool(layer: Layer) -> Op:
    padding = _window(layer).padding
    # Where the last window extends past the input, that part counts as padding only if the layer has padding.
    is_padded = isinstance(padding, SamePadding) or any(map(any, padding))
    excludes = layer.flag("exclude-pad" if "exclude-pad" in layer.attributes else "exclude_pad")
    return AveragePool(layer.integers("kernel"), _pooling_window(layer), is_padded and not excludes)


def _indexed_max_pool(layer: Layer) -> Op:
    axis, dtype = layer.integer("axis", 0), layer.dtype("index_element_type", INT64)
    return MaxPool(layer.integers("kernel"), _pooling_window(layer), True, index_axis=axis, index_dtype=dtype)


def _transposed(grouped: bool) -> OpSchema:
    def make(layer: Layer) -> Op:
        window, extra = _window(layer), layer.integers("output_padding", [])
        if len(layer.inputs) == 2:
            explicit = () if isinstance(window.padding, SamePadding) else window.padding
            return ConvTranspose(dataclasses.replace(window, padding=explicit), grouped_weights=grouped, extra=extra)
        trimmed = dataclasses.replace(
            window, padding=SamePadding.LOWER if window.padding is SamePadding.UPPER else SamePadding.UPPER
        )
        return Sized(lambda lengths: ConvTranspose(trimmed, grouped_weights=grouped, extra=extra, lengths=lengths), 2)

    return OpSchema("data:T filters:T output_shape:int(1)?", make)


def _deformable(layer: Layer) -> Op:
    groups = layer.integer("group", 1), layer.integer("deformable_group", 1)
    op = DeformableConv(_window(layer), *groups, fades=layer.flag("bilinear_interpolation_pad", False))
    return Reordered(op, (0, 2, 1, None, 3 if len(layer.inputs) == 4 else None))


def _col2im(layer: Layer) -> Op:
    pads = zip(layer.integers("pads_begin", [0, 0]), layer.integers("pads_end", [0, 0]), strict=True)
    return MaybeBatched(Col2Im(Window(layer.integers("strides", []), layer.integers("dilations", []), tuple(pads))), 3)


def _matmul(layer: Layer) -> Op:
    return MatMul(layer.flag("transpose_a", False), layer.flag("transpose_b", False))


TABLE: Entries = {
    "AdaptiveAvgPool-8": OpSchema("data:F output_shape:int(1?/1-2)", AdaptiveAveragePool()),
    "AdaptiveMaxPool-8": OpSchema(
        "data:any output_shape:int(1) -> output:any indices:any",
        lambda layer: AdaptiveMaxPool(layer.dtype("index_element_type", INT64)),
    ),
    "AvgPool-1 AvgPool-14 AvgPool-16": OpSchema("data:any", _average_pool),
    "Col2Im-15": OpSchema("data:any(2-3) output_size:int(1) kernel_size:int(1)", _col2im),
    "Convolution-1": OpSchema("data:T filters:T", lambda layer: Conv(_window(layer))),
    "ConvolutionBackpropData-1": _transposed(grouped=False),
    "DeformableConvolution-1": OpSchema("data:F(4) offsets:F(4) filters:F(4)", _deformable),
    "DeformableConvolution-8": OpSchema("data:F(4) offsets:F(4) filters:F(4) mask:F(4)?", _deformable),
    "Einsum-7": OpSchema("operand:T*", lambda layer: Einsum(layer.text("equation"))),
    "GroupConvolution-1": OpSchema("data:T filters:T", lambda layer: Conv(_window(layer), grouped_weights=True)),
    "GroupConvolutionBackpropData-1": _transposed(grouped=True),
    "MatMul-1": OpSchema("a:T b:T", _matmul),
    "MaxPool-1": OpSchema("data:any", lambda layer: MaxPool(layer.integers("kernel"), _pooling_window(layer))),
    "MaxPool-8 MaxPool-14": OpSchema("data:any -> output:any indices:any", _indexed_max_pool),
    "ScaledDotProductAttention-13": OpSchema(
        "query:F key:F value:F attention_mask:any? scale:F? sink:F?",
        lambda layer: ScaledDotProductAttention(layer.flag("causal")),
    ),
}
