"""Convolution, pooling and Fourier transforms."""

from __future__ import annotations

import dataclasses

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries, OpSchema
from explorer.graph import OperandError
from explorer.ops.detection.regions import RoiMaxPool
from explorer.ops.nn import pooling
from explorer.ops.nn.convolution import CausalConv, Conv, ConvTranspose
from explorer.ops.nn.pooling import MaxUnpool
from explorer.ops.nn.windows import Col2Im, SamePadding, Window
from explorer.ops.signal.fourier import Fourier, ShortTimeFourier


def window(node: OnnxNode) -> Window:
    pads = node.get("pads", [])
    if len(pads) % 2:
        raise OperandError(f"it has {len(pads)} pads, but needs two for each axis")
    explicit = tuple(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=True))
    paddings: dict[str, tuple[tuple[int, int], ...] | SamePadding] = {
        "NOTSET": explicit,
        "VALID": (),
        "SAME_UPPER": SamePadding.UPPER,
        "SAME_LOWER": SamePadding.LOWER,
    }
    padding = node.choice("auto_pad", paddings) if node.get("auto_pad") else explicit
    ceil = bool(node.get("ceil_mode")) and node.get("auto_pad") != "VALID"
    return Window(node.get("strides", ()), node.get("dilations", ()), padding, ceil)


def conv(node: OnnxNode) -> Conv:
    if any(node.get("pads", ())) and node.get("auto_pad") not in (None, "", "NOTSET"):
        raise OperandError("it has both `pads` and `auto_pad`, which exclude each other")
    return Conv(window(node), node.get("group", 1), node.get("kernel_shape"))


def _conv_transpose(node: OnnxNode) -> ConvTranspose:
    moves, lengths = window(node), node.get("output_shape")
    if lengths and moves.padding is not SamePadding.UPPER:
        moves = dataclasses.replace(moves, padding=SamePadding.LOWER)
    return ConvTranspose(
        moves, node["group"], node.get("kernel_shape"), extra=node.get("output_padding", ()), lengths=lengths
    )


TABLE: Entries = {
    "AveragePool": lambda node: pooling.AveragePool(
        node["kernel_shape"], window(node), bool(node.get("count_include_pad"))
    ),
    "CausalConvWithState": lambda node: CausalConv(
        node.get("dilation", 1), node.one_of("activation", "none", "silu", "swish") != "none"
    ),
    "Col2Im": lambda node: Col2Im(window(node)),
    "Conv": conv,
    "ConvTranspose": _conv_transpose,
    "DFT": OpSchema(
        "dft_length:(0-1!) axis:(0+!)",
        lambda node: Fourier(bool(node["inverse"]), bool(node["onesided"]), node.get("axis", -2)),
    ),
    "GlobalAveragePool": pooling.GLOBAL_AVERAGE_POOL,
    "GlobalLpPool": lambda node: pooling.global_lp_pool(node["p"]),
    "GlobalMaxPool": pooling.GLOBAL_MAX_POOL,
    "LpPool": lambda node: pooling.LpPool(node["kernel_shape"], window(node), node["p"]),
    "MaxPool": lambda node: pooling.MaxPool(
        node["kernel_shape"], window(node), node.has_output(1), bool(node.get("storage_order"))
    ),
    "MaxRoiPool": OpSchema("X:(4) rois:(2)", lambda node: RoiMaxPool(node["pooled_shape"], node["spatial_scale"])),
    "MaxUnpool": OpSchema("output_shape:(1)", lambda node: MaxUnpool(node["kernel_shape"], window(node))),
    "STFT": OpSchema("frame_step:(0+!) frame_length:(0+!)", lambda node: ShortTimeFourier(bool(node["onesided"]))),
}
