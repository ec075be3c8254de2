"""The experimental ops of early opsets, and broadcasting before opset 7."""

import numpy as np
import pytest

import explorer
from tests.support.layers import normal
from tests.support.models import one_node
from tests.support.oracle import assert_facts_hold, assert_op_matches, assert_same

IMAGE = normal(np.random.default_rng(0), 2, 3, 4, 5)


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("Affine", {}),
        ("Affine", {"alpha": 2.0, "beta": -1.0}),
        ("Crop", {"border": [1, 0, 2, 1]}),
        ("Crop", {"border": [1, 2, 0, 0], "scale": [2, 3]}),
        ("ImageScaler", {"scale": 2.0, "bias": [1.0, -1.0, 3.0]}),
        ("MeanVarianceNormalization", {}),
        ("MeanVarianceNormalization", {"across_channels": 1}),
        ("MeanVarianceNormalization", {"normalize_variance": 0}),
        ("ParametricSoftplus", {"alpha": 2.0, "beta": 0.5}),
        ("Scale", {"scale": 3.0}),
        ("ScaledTanh", {"alpha": 2.0, "beta": 0.5}),
        ("ThresholdedRelu", {}),
        ("ThresholdedRelu", {"alpha": 0.2}),
    ],
)
def test_experimental_ops(op_type, attributes):
    assert_op_matches(op_type, [IMAGE], opset=8, **attributes)


def test_dynamic_slice():
    operands = [IMAGE, np.int64([1, -3]), np.int64([9, -1]), np.int64([1, 3])]
    assert_op_matches("DynamicSlice", operands, opset=9, constants=(1, 2, 3))


def test_max_roi_pool():
    regions = np.float32([[0, 0, 0, 7, 5], [1, 3, 1, 12, 9], [1, -3, 2, 2, 2], [0, 30, 30, 40, 40]])
    assert_op_matches("MaxRoiPool", [IMAGE, regions], pooled_shape=[2, 3], spatial_scale=0.5)


@pytest.mark.parametrize(
    ("op_type", "options", "message"),
    [
        ("Crop", {"opset": 8, "border": [0, 3, 0, 2]}, "at least 5 high"),
        ("ImageScaler", {"opset": 8, "bias": [1.0, 2.0]}, "3"),
        ("ImageScaler", {"opset": 10, "bias": [1.0, 2.0, 3.0]}, "opset 10 removed the experimental op ImageScaler"),
    ],
)
def test_an_experimental_op_that_does_not_fit(op_type, options, message):
    proto, inputs = one_node(op_type, [IMAGE], **options)
    model = explorer.load(proto)
    assert model.infer().conflicts
    with pytest.raises(explorer.ExplorerError, match=message):
        model.run(inputs)


@pytest.mark.parametrize(("op_type", "function"), [("Sub", np.subtract), ("Mul", np.multiply), ("Less", np.less)])
@pytest.mark.parametrize(
    ("shape", "axis", "aligned"),
    [((3,), 1, (3, 1, 1)), ((3, 4), 1, (3, 4, 1)), ((2,), 0, (2, 1, 1, 1)), ((4, 5), None, (4, 5)), ((), 1, ())],
)
def test_broadcasting_from_an_axis(op_type, function, shape, axis, aligned):
    other = np.float32(np.random.default_rng(1).normal(size=shape))
    for symbolic in (False, True):
        proto, inputs = one_node(op_type, [IMAGE, other], opset=6, broadcast=1, axis=axis, symbolic=symbolic)
        model = explorer.load(proto)
        assert_same(model.run(inputs)["out0"], function(IMAGE, other.reshape(aligned)))
        assert_facts_hold(model, inputs)


def test_an_old_prelu_has_a_slope_for_each_channel():
    x, slopes = IMAGE[..., :3], np.float32([1, 2, 3])
    proto, inputs = one_node("PRelu", [x, slopes], opset=6)
    assert_same(explorer.load(proto).run(inputs)["out0"], np.where(x < 0, x * slopes[:, None, None], x))


@pytest.mark.parametrize(
    ("op_type", "attributes", "message"),
    [
        ("QuickGelu", {}, "belongs to the domain com.microsoft"),
        ("RandomUniformLike", {"dtype": 6}, "must be a float type, not int32"),
    ],
)
def test_a_refusal_names_its_cause(op_type, attributes, message):
    proto, inputs = one_node(op_type, [IMAGE], **attributes)
    with pytest.raises(explorer.ExplorerError, match=message):
        explorer.load(proto).run(inputs)
