"""The layers of object detectors."""

from __future__ import annotations

from typing import Any

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.openvino.layers import Layer
from explorer.graph import OperandError
from explorer.graph.dtypes import INT64
from explorer.ops.detection import heads, priors, proposals, suppression
from explorer.ops.op import Op

_CODE_TYPES = {"caffe.priorboxparameter.corner": False, "caffe.priorboxparameter.center_size": True}


def _extra_pixel(layer: Layer) -> int:
    return 0 if layer.flag("normalized", True) else 1


def _first(layer: Layer, name: str) -> int:
    """The first number of an attribute that is a list only for historical reasons."""
    return layer.integers(name)[0]


def _positive(layer: Layer, name: str) -> list[float]:
    numbers = layer.reals(name)
    if not all(number > 0 for number in numbers):
        raise OperandError(f"its attribute '{name}' must hold positive numbers, but is {layer[name]!r}")
    return numbers


def _prior_settings(layer: Layer) -> tuple[float, bool, list[float]]:
    return layer.real("offset", 0.0), layer.flag("clip", False), layer.reals("variance") or [0.1]


def _prior_box(layer: Layer) -> Op:
    ratios = [1.0]
    for ratio in _positive(layer, "aspect_ratio"):
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if layer.flag("flip", False) else [ratio]
    densities = [max(int(density), 1) for density in _positive(layer, "density")]
    if densities and (layer.reals("min_size") or len(layer.reals("fixed_ratio")) not in (0, len(ratios))):
        raise Unsupported("fixed_size with min_size, or with unequal numbers of fixed and aspect ratios,")
    return priors.SsdPriors(
        *_prior_settings(layer),
        min_sizes=_positive(layer, "min_size"),
        max_sizes=_positive(layer, "max_size"),
        ratios=ratios[1:],
        step=layer.real("step", 0.0),
        relative=not layer.flag("scale_all_sizes", True),
        squares_first=layer.flag("min_max_aspect_ratios_order", True),
        dense_sizes=list(zip(_positive(layer, "fixed_size"), densities, strict=True)),
        dense_ratios=_positive(layer, "fixed_ratio"),
    )


def _clustered_priors(layer: Layer) -> Op:
    down, across = (layer.real(name, 0.0) or layer.real("step", 0.0) for name in ("step_h", "step_w"))
    sizes = list(zip(layer.reals("width"), layer.reals("height"), strict=True))
    return priors.ClusteredPriors(*_prior_settings(layer), sizes, (down, across))


def _prior_grid(layer: Layer) -> Op:
    grid, steps = (
        (layer.integer("h", 0), layer.integer("w", 0)),
        (layer.real("stride_y", 0.0), layer.real("stride_x", 0.0)),
    )
    return priors.PriorGrid(layer.flag("flatten", True), grid, steps)


def _detection_output(layer: Layer) -> Op:
    if len(layer.inputs) == 4:
        raise OperandError("it has 4 inputs, but DetectionOutput takes 3 or 5")
    size = layer.integer("input_width", 1), layer.integer("input_height", 1)
    return heads.SsdDetections(
        background=layer.integer("background_label_id", 0),
        candidates=layer.integer("top_k", -1),
        kept=_first(layer, "keep_top_k"),
        min_score=layer.real("confidence_threshold", 0.0),
        max_overlap=layer.real("nms_threshold"),
        centred=layer.choice("code_type", _CODE_TYPES, "caffe.PriorBoxParameter.CORNER"),
        shares_boxes=layer.flag("share_location", True),
        has_variances=not layer.flag("variance_encoded_in_target", False),
        clips_before=layer.flag("clip_before_nms", False),
        clips_after=layer.flag("clip_after_nms", False),
        best_class_only=layer.flag("decrease_label_id", False),
        image_size=None if layer.flag("normalized", False) else size,
        min_objectness=layer.real("objectness_score", 0.0),
    )


def _rcnn_detections(layer: Layer) -> Op:
    return heads.RcnnDetections(
        classes=layer.integer("num_classes"),
        min_score=layer.real("score_threshold"),
        max_overlap=layer.real("nms_threshold"),
        per_class=layer.integer("post_nms_count"),
        kept=layer.integer("max_detections_per_image"),
        divisors=layer.reals("deltas_weights"),
        max_log_growth=layer.real("max_delta_log_wh"),
    )


def _region_yolo(layer: Layer) -> Op:
    sizes = layer.integer("coords"), layer.integer("classes")
    if layer.flag("do_softmax", True):
        return heads.YoloRegions(layer.integer("num"), *sizes, (layer.integer("axis"), layer.integer("end_axis")))
    return heads.YoloRegions(len(layer.integers("mask")), *sizes, None)


def _proposal(layer: Layer) -> Op:
    shift, growth = layer.real("box_coordinate_scale", 1.0), layer.real("box_size_scale", 1.0)
    return proposals.FasterRcnnProposals(
        candidates=layer.integer("pre_nms_topn"),
        kept=layer.integer("post_nms_topn"),
        max_overlap=layer.real("nms_thresh"),
        min_size=layer.integer("min_size"),
        extra=layer.choice("framework", {"": 1, "tensorflow": 0}, ""),
        base_size=layer.integer("base_size"),
        stride=layer.integer("feat_stride"),
        ratios=_positive(layer, "ratio"),
        scales=_positive(layer, "scale"),
        divisors=(shift, shift, growth, growth),
        clips_before=layer.flag("clip_before_nms", True),
        clips_after=layer.flag("clip_after_nms", False),
        normalises=layer.flag("normalize", False),
    )


def _proposal_settings(layer: Layer) -> tuple[int, int, float, float]:
    counts = layer.integer("pre_nms_count"), layer.integer("post_nms_count")
    return *counts, layer.real("nms_threshold"), layer.real("min_size")


def _generate_proposals(layer: Layer) -> Op:
    decay, dtype = layer.real("nms_eta", 1.0), layer.dtype("roi_num_type", INT64)
    return proposals.BatchProposals(*_proposal_settings(layer), _extra_pixel(layer), decay, dtype)


def _suppression(layer: Layer) -> Op:
    if layer.op_type.lower() == "nmsrotated":
        encoding = "clockwise" if layer.flag("clockwise", True) else "anticlockwise"
    else:
        encoding = layer.one_of("box_encoding", "corner", "center")
    sorts, dtype = layer.flag("sort_result_descending", True), layer.dtype("output_type", INT64)
    return suppression.ScoredSuppression(encoding, sorts, dtype)  # type: ignore[arg-type]


def _class_settings(layer: Layer) -> dict[str, Any]:
    return {
        "min_score": layer.real("score_threshold", 0.0),
        "candidates": layer.integer("nms_top_k", -1),
        "kept": layer.integer("keep_top_k", -1),
        "background": layer.integer("background_class", -1),
        "extra": _extra_pixel(layer),
        "sort_by": layer.one_of("sort_result_type", "none", "classid", "score"),
        "across_images": layer.flag("sort_result_across_batch", False),
        "index_dtype": layer.dtype("output_type", INT64),
    }


def _multiclass(layer: Layer) -> Op:
    overlap, decay = layer.real("iou_threshold", 0.0), layer.real("nms_eta", 1.0)
    return suppression.MulticlassSuppression(**_class_settings(layer), max_overlap=overlap, decay=decay)


def _matrix(layer: Layer) -> Op:
    sigma = layer.choice("decay_function", {"linear": None, "gaussian": layer.real("gaussian_sigma", 2.0)}, "linear")
    settings, threshold = _class_settings(layer), layer.real("post_threshold", 0.0)
    if not settings["across_images"]:  # OpenVINO then ignores `sort_result_type`
        settings["sort_by"] = "score"
    return suppression.MatrixSuppression(**settings, min_final_score=threshold, sigma=sigma)


_SIZES = "output_size:int(1) image_size:int(1)"
_SCORED = "boxes:float(3) scores:float(3)"
_LIMITS = "max_output_boxes_per_class:real(0-1!)? iou_threshold:float(0-1!)? score_threshold:float(0-1!)?"
_SELECTED = "selected_indices:any selected_scores:any valid_outputs:any"
_BY_CLASS = "selected_outputs:any selected_indices:any selected_num:any"
_PREDICTIONS = "class_probs:F(4) bbox_deltas:F(4) image_shape:F(1-2)"

TABLE: Entries = {
    "DetectionOutput-1 DetectionOutput-8": OpSchema(
        "box_logits:F(2) class_preds:F(2) proposals:F(3) aux_class_preds:F(2)? aux_box_preds:F(2)?", _detection_output
    ),
    "ExperimentalDetectronDetectionOutput-6": OpSchema(
        "rois:F(2) deltas:F(2) scores:F(2) im_info:F(2) -> boxes:any classes:any scores:any", _rcnn_detections
    ),
    "ExperimentalDetectronGenerateProposalsSingleImage-6": OpSchema(
        "im_info:F(1) anchors:F(2) deltas:F(3) scores:F(3) -> rois:any scores:any",
        lambda layer: proposals.ImageProposals(*_proposal_settings(layer), extra=1),
    ),
    "ExperimentalDetectronPriorGridGenerator-6": OpSchema("priors:F(2) feature_map:F(4) im_data:F(4)", _prior_grid),
    "ExperimentalDetectronTopKROIs-6": OpSchema(
        "rois:F(2) probs:F(1)", lambda layer: proposals.BestProposals(layer.integer("max_rois"))
    ),
    "GenerateProposals-9": OpSchema(
        "im_info:F(2) anchors:F(4) deltas:F(4) scores:F(4) -> rois:any scores:any rois_num:any", _generate_proposals
    ),
    "MatrixNms-8": OpSchema(f"{_SCORED} -> {_BY_CLASS}", _matrix),
    "MulticlassNms-8": OpSchema(f"{_SCORED} -> {_BY_CLASS}", _multiclass),
    "MulticlassNms-9": OpSchema(f"boxes:float(3) scores:float(2-3) roisnum:int(1)? -> {_BY_CLASS}", _multiclass),
    "NMSRotated-13": OpSchema(f"{_SCORED} {_LIMITS} -> {_SELECTED}", _suppression),
    "NonMaxSuppression-1": OpSchema(f"{_SCORED} {_LIMITS}", _suppression),
    "NonMaxSuppression-5": OpSchema(f"{_SCORED} {_LIMITS} soft_nms_sigma:float(0-1!)? -> {_SELECTED}", _suppression),
    "PriorBox-1 PriorBox-8": OpSchema(_SIZES, _prior_box),
    "PriorBoxClustered-1": OpSchema(_SIZES, _clustered_priors),
    "Proposal-1": OpSchema(_PREDICTIONS, _proposal),
    "Proposal-4": OpSchema(f"{_PREDICTIONS} -> rois:any scores:any", _proposal),
    "RegionYolo-1": OpSchema("data:F(4)", _region_yolo),
    "ReorgYolo-1": OpSchema("data:any(4)", lambda layer: heads.YoloReorg(_first(layer, "stride"))),
}
