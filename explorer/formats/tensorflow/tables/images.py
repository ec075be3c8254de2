"""Decoding and resizing images, and picking among the boxes that a detector finds."""

from __future__ import annotations

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tensorflow.detection import SelectBoxes, SelectDetections
from explorer.formats.tensorflow.image_files import DecodeImage
from explorer.formats.tensorflow.resampling import KERNELS, CropAndResize, ResizeArea, ScaleAndTranslate
from explorer.formats.tensorflow.tensors import TfNode
from explorer.formats.tf_family.images import resizing
from explorer.graph.dtypes import FLOAT32
from explorer.ops.base.composites import Fused
from explorer.ops.base.wrappers import BoundOperands
from explorer.ops.op import Op


def _decoder(kind: str | None, operands: str) -> OpSchema:
    def make(node: TfNode) -> Op:
        return DecodeImage(
            kind,
            node.dtype("dtype", np.dtype("uint8")),
            node.integer("channels", 3 if kind == "GIF" else 0),
            node.flag("expand_animations", True),
            node.integer("ratio", 1),
            node.one_of("dct_method", "", "INTEGER_FAST", "INTEGER_ACCURATE") == "INTEGER_ACCURATE",
            node.flag("fancy_upscaling", True),
        )

    return OpSchema(operands, make)


def _crop(node: TfNode) -> Op:
    is_nearest = node.one_of("method", "bilinear", "nearest") == "nearest"
    return CropAndResize(is_nearest, node.real("extrapolation_value", 0.0))


def _scale(node: TfNode) -> Op:
    return ScaleAndTranslate(node.choice("kernel_type", KERNELS, "lanczos3"), node.flag("antialias", True))


def _only_indices(select: Op) -> Op:
    return Fused.around(select, lambda do, *operands: do(select, *operands))


def _padded(node: TfNode) -> Op:
    return SelectBoxes(node.flag("pad_to_max_output_size", False))


_INDICES = _only_indices(SelectBoxes())
_SUPPRESSION = "T(2) T(1) int32(0) T_threshold(0)"

TABLE: Entries = {
    "CombinedNonMaxSuppression": OpSchema(
        "float32(4) float32(3) int32(0) int32(0) float32(0) float32(0) -> "
        "nmsed_boxes:float32 nmsed_scores:float32 nmsed_classes:float32 valid_detections:int32",
        lambda node: SelectDetections(node.flag("pad_per_class", False), node.flag("clip_boxes", True)),
    ),
    "CropAndResize": OpSchema("T(4) float32(2) int32(1) int32(1) -> float32 where T:real", _crop),
    "DecodeAndCropJpeg": _decoder("JPEG", "string(0) int32(1) -> uint8"),
    "DecodeBmp": _decoder("BMP", "string(0) -> uint8"),
    "DecodeGif": _decoder("GIF", "string(0) -> uint8"),
    "DecodeImage": _decoder(None, "string(0) -> dtype where dtype:uint8|uint16|float32"),
    "DecodeJpeg": _decoder("JPEG", "string(0) -> uint8"),
    "DecodePng": _decoder("PNG", "string(0) -> dtype where dtype:uint8|uint16"),
    "NonMaxSuppression": OpSchema(
        "float32(2) float32(1) int32(0) -> int32",
        lambda node: BoundOperands(_INDICES, (np.array(node.real("iou_threshold", 0.5), FLOAT32),)),
    ),
    "NonMaxSuppressionV2": OpSchema(f"{_SUPPRESSION} -> int32 where T:float", _INDICES),
    "NonMaxSuppressionV3": OpSchema(f"{_SUPPRESSION} T_threshold(0) -> int32 where T:float", _INDICES),
    "NonMaxSuppressionV4": OpSchema(
        f"{_SUPPRESSION} T_threshold(0) -> selected_indices:int32 valid_outputs:int32 where T:float", _padded
    ),
    "NonMaxSuppressionV5": OpSchema(
        "T(2) T(1) int32(0) T(0) T(0) T(0) -> selected_indices:int32 selected_scores:T valid_outputs:int32 "
        "where T:float",
        _padded,
    ),
    "NonMaxSuppressionWithOverlaps": OpSchema(
        "float32(2) float32(1) int32(0) float32(0) float32(0) -> int32", _only_indices(SelectBoxes(takes_overlaps=True))
    ),
    "ResizeArea": OpSchema(
        "T(4) int32(1) -> float32 where T:real", lambda node: ResizeArea(node.flag("align_corners", False))
    ),
    "ResizeBicubic": OpSchema("T(4) int32(1) -> float32 where T:real", lambda node: resizing("bicubic", node)),
    "ResizeBilinear": OpSchema("T(4) int32(1) -> float32 where T:real", lambda node: resizing("bilinear", node)),
    "ResizeNearestNeighbor": OpSchema("T(4) int32(1) -> T where T:real", lambda node: resizing("nearest", node)),
    "ScaleAndTranslate": OpSchema("T(4) int32(1) float32(1) float32(1) -> float32 where T:real", _scale),
}
