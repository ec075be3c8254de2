"""Layers that sample an image at given coordinates: grids and regions of interest."""

from __future__ import annotations

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.openvino.layers import Layer
from explorer.graph import OperandError
from explorer.ops.base.composites import FusedInFloat32
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.detection import regions
from explorer.ops.nn.grid_sampling import GRID_FILTERS, PADDING_MODES, GridSample, RoiAlign
from explorer.ops.op import Op

_PIXEL_CENTRES = Elementwise(lambda x: x + 0.5, "Moves coordinates to the centres of their pixels.", written="{} + 0.5")


def _grid_sample(layer: Layer) -> Op:
    edge = layer.choice("padding_mode", PADDING_MODES, "zeros")
    return GridSample(layer.choice("mode", GRID_FILTERS, "bilinear"), edge, layer.flag("align_corners", False))


def _alignment(layer: Layer) -> tuple[tuple[int, int], float, int]:
    bins = layer.integer("pooled_h"), layer.integer("pooled_w")
    return bins, layer.real("spatial_scale"), layer.integer("sampling_ratio")


def _roi_align(layer: Layer) -> Op:
    mode = layer.one_of("aligned_mode", "asymmetric", "half_pixel_for_nn", "half_pixel")
    largest = layer.choice("mode", {"avg": False, "max": True})
    op = RoiAlign(*_alignment(layer), half_pixel=mode != "asymmetric", largest=largest, interpolates_first=True)
    if mode != "half_pixel":
        return op
    return FusedInFloat32.around(op, lambda do, x, boxes, images: do(op, x, do(_PIXEL_CENTRES, boxes), images))


def _pyramid(layer: Layer) -> Op:
    scales, size, count = layer.integers("pyramid_scales"), layer.integer("output_size"), len(layer.inputs) - 1
    if len(scales) < count or min(scales) < 1:
        raise OperandError(f"it needs a positive scale for each of its {count} feature maps, but has {scales}")
    levels = [RoiAlign((size, size), 1 / scale, layer.integer("sampling_ratio"), False) for scale in scales[:count]]
    return regions.PyramidRoiAlign(levels, shift=0.5 * layer.flag("aligned", False))


def _roi_pooling(layer: Layer) -> Op:
    kind = layer.choice("method", {"max": regions.RoiMaxPool, "bilinear": regions.RoiResize}, "max")
    bins = layer.integers("output_size", []) or [layer.integer("pooled_h"), layer.integer("pooled_w")]
    return kind(bins, layer.real("spatial_scale"))


def _position_sensitive(layer: Layer) -> tuple[tuple[int, int], float, int]:
    return (layer.integer("group_size", 1),) * 2, layer.real("spatial_scale"), layer.integer("output_dim")


def _spatial_bins(layer: Layer) -> tuple[int, int]:
    return layer.integer("spatial_bins_y", 1), layer.integer("spatial_bins_x", 1)


def _ps_roi_pooling(layer: Layer) -> Op:
    if layer.one_of("mode", "average", "bilinear") == "average":
        return regions.PositionSensitivePool(*_position_sensitive(layer))
    return regions.PositionSensitiveResize(*_position_sensitive(layer), cells=_spatial_bins(layer))


def _deformable_ps_roi_pooling(layer: Layer) -> Op:
    layer.one_of("mode", "bilinear_deformable")
    return regions.DeformablePositionSensitivePool(
        *_position_sensitive(layer), samples=_spatial_bins(layer), offset_scale=layer.real("trans_std", 1.0)
    )


_ALIGNED = "data:F(4) rois:F(2) batch_indices:int(1)"

TABLE: Entries = {
    "DeformablePSROIPooling-1": OpSchema("data:F(4) rois:F(2) offsets:F(4)?", _deformable_ps_roi_pooling),
    "ExperimentalDetectronROIFeatureExtractor-6": OpSchema("rois:F(2) level:F(4)* -> features:any rois:any", _pyramid),
    "GridSample-9": OpSchema("data:N(4) grid:float(4)", _grid_sample),
    "PSROIPooling-1": OpSchema("data:F(4) rois:F(2)", _ps_roi_pooling),
    "ROIAlign-3 ROIAlign-9": OpSchema(_ALIGNED, _roi_align),
    "ROIAlignRotated-14": OpSchema(
        _ALIGNED, lambda layer: regions.RotatedRoiAlign(*_alignment(layer), layer.flag("clockwise_mode"))
    ),
    "ROIPooling-1": OpSchema("data:F(4) rois:F(2)", _roi_pooling),
}
