"""Cases of the detection, sampling, Fourier and random layers. Importing this adds them to `CASES`."""

import numpy as np

from tests.formats.openvino.cases import Fixed, case, each, weights
from tests.formats.openvino.nets import numbers


def fractions(*shape, phase=0.0):
    """Distinct numbers between 0 and 1, in an irregular order."""
    order = np.argsort(numbers(*shape, phase=phase), axis=None, stable=True)
    return ((order + 0.37) / order.size).astype(np.float32).reshape(shape)


def boxes(*shape, size=1.0):
    """Boxes of which many overlap."""
    corners = fractions(*shape, 2, phase=2) * 0.5
    return np.concatenate([corners, corners + 0.2 + fractions(*shape, 2, phase=3) * 0.3], -1) * np.float32(size)


def regions(size):
    return np.hstack([np.float32([[0], [1], [1], [0], [1]]), boxes(5, size=size)])


# Suppression
SCORES = fractions(2, 3, 12)
for version in (1, 3, 4, 5, 9):
    for how in each(box_encoding=["corner", "center"], sort_result_descending=[True, False]):
        typed = {"output_type": "i64"} if version > 1 else {}
        operands = boxes(2, 12), SCORES, 4, 0.4, 0.3
        case(f"NonMaxSuppression-{version}", *operands, outputs=3 if version > 4 else 1, **how, **typed)
for version in (5, 9):
    how = {"outputs": 3, "box_encoding": "corner", "sort_result_descending": True, "output_type": "i32"}
    for settings in ([3], [3, 0.5], [20, 0.5, 0.2, 0.5], [20, 0.5, 2.0]):
        case(f"NonMaxSuppression-{version}", boxes(2, 12)[..., [2, 1, 0, 3]], SCORES, *settings, **how)
    half = np.float32([[[0, 0, 1, 2], [0, 0, 1, 1], [0, 0, 0, 0]]])  # the overlap and a score equal their thresholds
    case(f"NonMaxSuppression-{version}", half, np.float32([[[1, 0.75, 0.5]]]), 5, 0.5, 0.5, **how)
TURNED = np.concatenate([boxes(2, 12, size=8), numbers(2, 12, 1)], -1)
for how in each(clockwise=[True, False], sort_result_descending=[True, False]):
    case("NMSRotated-13", TURNED, SCORES, 6, 0.4, 0.1, outputs=3, output_type="i64", **how)
BY_CLASS = {"outputs": 3, "output_type": "i32", "score_threshold": 0.2}
for order in each(sort_result_type=["score", "classid"], sort_result_across_batch=[True, False]):
    for limits in (
        {"nms_top_k": -1, "keep_top_k": -1, "background_class": -1, "normalized": True},
        {"nms_top_k": 6, "keep_top_k": 5, "background_class": 1, "normalized": False},
    ):
        how = {**BY_CLASS, **order, **limits}
        case("MulticlassNms-8", boxes(2, 12, size=9), SCORES, iou_threshold=0.4, nms_eta=1, **how)
        operands = boxes(3, 12, size=9), SCORES[0], np.int32([5, 7])
        case("MulticlassNms-9", *operands, iou_threshold=0.4, nms_eta=1, **how)
        for decay in ("linear", "gaussian"):
            how |= {"decay_function": decay, "gaussian_sigma": 1.5, "post_threshold": 0.3}
            case("MatrixNms-8", boxes(2, 12, size=9), SCORES, **how)

# Priors
for version, how in [
    (1, {}),
    (1, {"flip": False, "clip": True, "step": 0, "variance": [0.3]}),
    (8, {"min_max_aspect_ratios_order": False, "variance": []}),
    (8, {"scale_all_sizes": False, "min_size": [0.2, 0.4], "max_size": [], "step": -1}),
    (8, {"scale_all_sizes": False, "min_size": [0.2, 0.4], "max_size": [], "step": 0.25}),
    (8, {"min_size": [], "max_size": [], "fixed_size": [9, 16], "density": [2, 1]}),
    (
        8,
        {
            "min_size": [],
            "max_size": [],
            "fixed_size": [8, 16],
            "density": [3, 2],
            "fixed_ratio": [2],
            "aspect_ratio": [],
        },
    ),
]:
    usual = {"min_size": [8, 12], "max_size": [14, 20], "aspect_ratio": [1, 2, 3], "flip": True, "clip": False}
    usual |= {"step": 9, "offset": 0.4, "variance": [0.1, 0.1, 0.2, 0.2], "scale_all_sizes": True}
    usual |= {"fixed_size": [], "fixed_ratio": [], "density": []}
    case(f"PriorBox-{version}", [2, 3], [24, 32], **usual | how)
for how in [*each(clip=[True, False], step=[0, 7]), {"clip": False, "step": 0, "step_w": 5, "step_h": 6}]:
    usual = {"width": [6, 20], "height": [9, 4], "offset": 0.3, "variance": [0.1, 0.1, 0.2, 0.2]}
    case("PriorBoxClustered-1", [2, 3], [24, 32], **usual | {"step_w": 0, "step_h": 0} | how)
for how in each(flatten=[True, False], stride_x=[0, 4]):
    operands = boxes(2, size=5), numbers(1, 1, 2, 3), numbers(1, 1, 8, 9)
    case("ExperimentalDetectronPriorGridGenerator-6", *operands, h=0, w=0, stride_y=how["stride_x"] * 2, **how)

# The last layers
SSD = {"background_label_id": 0, "top_k": 8, "keep_top_k": 10, "nms_threshold": 0.4, "confidence_threshold": 0.3}
SSD |= {"code_type": "caffe.PriorBoxParameter.CENTER_SIZE", "share_location": True, "normalized": True}
SSD |= {"variance_encoded_in_target": False, "clip_before_nms": False, "clip_after_nms": False}
SSD |= {"decrease_label_id": False, "input_height": 1, "input_width": 1, "objectness_score": 0}
for how in (
    {},
    {"keep_top_k": 3, "clip_after_nms": True},
    {"keep_top_k": -1, "background_label_id": 1, "clip_before_nms": True},
    {"keep_top_k": -1, "top_k": -1, "background_label_id": -1},
    {"code_type": "caffe.PriorBoxParameter.CORNER"},
    {"share_location": False},
    {"variance_encoded_in_target": True},
    {"decrease_label_id": True},
    {"normalized": False, "variance_encoded_in_target": True, "input_height": 20, "input_width": 30},
    {"objectness_score": 0.3},
    {"confidence_threshold": 2},
):
    how = SSD | how
    priors = boxes(12) if how["normalized"] else np.hstack([np.zeros((12, 1), np.float32), boxes(12, size=20)])
    rows = [priors] if how["variance_encoded_in_target"] else [priors, fractions(12, 4) / 2]
    offsets = numbers(2, 48 if how["share_location"] else 144) / 2
    refinement = (fractions(2, 24), numbers(2, 48, phase=1) / 3) if how["objectness_score"] else ()
    priors = np.tile(np.reshape(rows, (1, len(rows), -1)), (2 if refinement else 1, 1, 1))
    case("DetectionOutput-8", offsets, fractions(2, 36), priors, *refinement, **how)
case("DetectionOutput-1", numbers(1, 48), fractions(1, 36), boxes(2, 12).reshape(1, 2, 48), num_classes=3, **SSD)
for kept in (4, 30):
    how = {"score_threshold": 0.3, "nms_threshold": 0.4, "max_delta_log_wh": 0.2, "num_classes": 3, "post_nms_count": 5}
    how |= {"max_detections_per_image": kept, "class_agnostic_box_regression": False, "deltas_weights": [9, 8, 5, 4]}
    operands = boxes(12, size=30), numbers(12, 12), fractions(12, 3), np.float32([[24, 24, 1]])
    case("ExperimentalDetectronDetectionOutput-6", *operands, outputs=3, **how)
YOLO = {"coords": 4, "classes": 3, "axis": 1, "end_axis": 3, "anchors": [1, 2, 3, 4]}
case("RegionYolo-1", numbers(2, 16, 2, 3), num=2, do_softmax=True, mask=[], **YOLO)
case("RegionYolo-1", numbers(2, 16, 2, 3), num=6, do_softmax=False, mask=[1, 2], **YOLO)
case("ReorgYolo-2", numbers(2, 8, 4, 6), stride=2)

# Proposals
for version, how in [
    (1, {}),
    (4, {"post_nms_topn": 5, "normalize": True, "clip_before_nms": False, "clip_after_nms": True}),
    (4, {"post_nms_topn": 5, "framework": "tensorflow", "box_size_scale": 5, "box_coordinate_scale": 10}),
]:
    usual = {"base_size": 8, "pre_nms_topn": 20, "post_nms_topn": 25, "nms_thresh": 0.5, "feat_stride": 8}
    usual |= {"min_size": 4, "ratio": [0.5, 2], "scale": [1, 2], "clip_before_nms": True, "clip_after_nms": False}
    usual |= {"normalize": False, "box_size_scale": 1, "box_coordinate_scale": 1, "framework": ""}
    operands = fractions(2, 8, 3, 4), numbers(2, 16, 3, 4) / 4, np.float32([24, 32, 1.5])
    case(f"Proposal-{version}", *operands, outputs=1 + (version == 4), **usual | how)
PROPOSING = {"min_size": 4, "nms_threshold": 0.5, "pre_nms_count": 16}
for how in each(normalized=[True, False], post_nms_count=[4, 20]):
    operands = boxes(3, 4, 2, size=30), numbers(2, 8, 3, 4) / 3, fractions(2, 2, 3, 4)
    images = np.float32([[24, 32, 1.5], [30, 20, 2]])
    case("GenerateProposals-9", images, *operands, outputs=3, nms_eta=1, roi_num_type="i32", **PROPOSING, **how)
for kept in (4, 20):
    operands = np.float32([24, 32, 1]), boxes(24, size=30), numbers(8, 3, 4) / 3, fractions(2, 3, 4)
    case("ExperimentalDetectronGenerateProposalsSingleImage-6", *operands, outputs=2, post_nms_count=kept, **PROPOSING)
case("ExperimentalDetectronTopKROIs-6", boxes(6), fractions(6), max_rois=4)

# Regions and grids
FEATURES, IMAGES = numbers(2, 2, 6, 7), np.int32([0, 1, 1, 0, 1])
POOLED = {"pooled_h": 2, "pooled_w": 3, "spatial_scale": 0.5}
for how in each(mode=["avg", "max"], sampling_ratio=[0, 2]):
    features = np.abs(FEATURES) if how["mode"] == "max" else FEATURES  # OpenVINO's maximum is never below 0
    case("ROIAlign-3", features, boxes(5, size=18) - 3, IMAGES, **POOLED, **how)
    for aligned in ("half_pixel", "half_pixel_for_nn"):
        case("ROIAlign-9", features, boxes(5, size=18) - 3, IMAGES, aligned_mode=aligned, **POOLED, **how)
for how in each(clockwise_mode=[True, False], sampling_ratio=[0, 2]):
    case("ROIAlignRotated-15", FEATURES, np.hstack([boxes(5, size=12), numbers(5, 1)]), IMAGES, **POOLED, **how)
for how in each(aligned=[True, False], sampling_ratio=[0, 2]):
    operands = boxes(8, size=500) * fractions(8, 1), numbers(1, 2, 8, 8), numbers(1, 2, 4, 4), numbers(1, 2, 2, 2)
    how |= {"output_size": 2, "pyramid_scales": [32, 64, 128]}
    case("ExperimentalDetectronROIFeatureExtractor-6", *operands, outputs=2, **how)
case("ROIPooling-2", FEATURES, regions(18), output_size=[2, 3], method="max", **POOLED)
case("ROIPooling-2", FEATURES, regions(1.3), output_size=[2, 3], method="bilinear", **POOLED)
SENSITIVE = {"output_dim": 2, "group_size": 2, "spatial_scale": 0.5, "spatial_bins_x": 3, "spatial_bins_y": 2}
case("PSROIPooling-1", numbers(2, 8, 6, 7), regions(16), mode="average", **SENSITIVE)
case("PSROIPooling-1", numbers(2, 12, 6, 7), regions(2.4), mode="bilinear", **SENSITIVE)
for offsets in ([], [numbers(5, 2, 2, 2)], [numbers(5, 4, 2, 2)]):
    how = {"mode": "bilinear_deformable", "trans_std": 0.2, "part_size": 2}
    case("DeformablePSROIPooling-1", numbers(2, 8, 6, 7), regions(16), *offsets, **SENSITIVE, **how)
for how in each(
    mode=["bilinear", "bicubic", "nearest"], padding_mode=["zeros", "border", "reflection"], align_corners=[True, False]
):
    case("GridSample-9", FEATURES, numbers(2, 3, 4, 2) * 0.8, **how)
WINDOW = {"strides": [1, 2], "dilations": [2, 1], "pads_begin": [1, 0], "pads_end": [1, 1], "auto_pad": "explicit"}
for version, groups, how in [
    (1, 1, {}),
    (1, 2, {"auto_pad": "same_lower"}),
    (8, 2, {"bilinear_interpolation_pad": False}),
    (8, 2, {"bilinear_interpolation_pad": True}),
]:
    operands = [numbers(2, 4, 5, 6), numbers(2, 12 * groups, 5, 3, phase=1), weights(4, 4 // groups, 2, 3)]
    mask = [fractions(2, 6 * groups, 5, 3)] if version == 8 else []
    case(f"DeformableConvolution-{version}", *operands, *mask, group=groups, deformable_group=groups, **WINDOW | how)
for batch in ((), (2,)):
    case("Col2Im-15", numbers(*batch, 12, 15), [5, 6], [2, 3], **WINDOW)
case("Eye-9", 3, 4, 1, output_type="f32")
case("Eye-9", np.int32([3]), [2], np.int32([-1]), np.int32([2, 1]), output_type="i32")

# Fourier transforms
for kind, shape in (
    ("DFT-7", (3, 4, 5, 2)),
    ("IDFT-7", (3, 4, 5, 2)),
    ("RDFT-9", (3, 4, 5)),
    ("IRDFT-9", (3, 4, 5, 2)),
):
    resized = [[[1, 2], [6, 3]], [[2, 0, 1], [-1, 2, 7]], [[0, 2], np.int64([4, -1])]]
    if "R" in kind:  # OpenVINO crashes if it has to pad a real transform, so test_layers.py checks that
        resized = [[[1, 2], [4, 4]], [[2], [4]]]
    for settings in ([[1]], [[-1, 0]], *resized):
        case(kind, numbers(*shape), *settings)
for batch in ((), (2,)):
    for length, flag in ((8, True), (5, False)):
        window = fractions(length) + 0.5
        case("STFT-15", numbers(*batch, 20), window, 8, 3, transpose_frames=flag)
        for wanted in ([], [[12]], [[30]]):
            case("ISTFT-16", numbers(*batch, 5, 4, 2), window, 8, 3, *wanted, center=flag, normalized=bool(batch))
case("ISTFT-16", numbers(4, 4, 2), fractions(7) + 0.5, 7, 3, center=True, normalized=False)

# Random numbers: the specification fixes the generators, and only one class can be drawn here
for alignment in ("tensorflow", "pytorch"):
    for name, dtype in (("f32", np.float32), ("i32", np.int32)):
        limits = Fixed(np.array(-3, dtype)), Fixed(np.array(50, dtype))
        case("RandomUniform-8", [3, 7], *limits, output_type=name, global_seed=150, op_seed=10, alignment=alignment)
for replaces in (True, False):
    how = {"convert_type": "i32", "with_replacement": replaces, "global_seed": 1, "op_seed": 2}
    case("Multinomial-13", np.float32([[0, 3, 0], [0, 0, 1]]), [1 + 3 * replaces], log_probs=False, **how)
    case("Multinomial-13", np.float32([[-60, 3, -60], [-60, -60, 1]]), [1 + 3 * replaces], log_probs=True, **how)
