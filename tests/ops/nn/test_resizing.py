import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.layers import assert_dtypes_agree, assert_refused, normal, ours, randoms, sizes, symbolic_shape
from tests.support.oracle import assert_op_matches

RANDOM = np.random.default_rng(0)
NOTHING = np.zeros(0, np.float32)
COORDINATES = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
factors = st.lists(st.sampled_from([0.5, 0.6, 0.7, 0.75, 1, 1.5, 1.7, 2, 3]), min_size=2, max_size=2)


@st.composite
def images(draw):
    return normal(draw(randoms), *draw(sizes(2, 1, 2)), *draw(sizes(2, 2, 9)))


def changes_every_scaled_axis(x, scales):
    """onnxruntime skips the work where a scale other than 1 leaves the size as it was."""
    return all(scale == 1 or int(np.float32(scale) * n) != n for n, scale in zip(x.shape[2:], scales, strict=True))


@given(images(), st.data(), st.sampled_from(["nearest", "linear", "cubic"]), st.sampled_from([11, 13, 18, 19]))
def test_resize(x, data, mode, opset):
    coordinates = COORDINATES + ["half_pixel_symmetric"] * (opset >= 19 and mode != "nearest")
    options = {"mode": mode, "coordinate_transformation_mode": data.draw(st.sampled_from(coordinates))}
    if mode == "nearest":
        options["nearest_mode"] = data.draw(st.sampled_from(ROUNDINGS))
    if mode == "cubic":
        options["exclude_outside"] = data.draw(st.integers(0, 1))
        options["cubic_coeff_a"] = data.draw(st.sampled_from([-0.5, -0.75]))
    if data.draw(st.booleans()):
        scales = data.draw(factors)
        assume(changes_every_scaled_axis(x, scales))
        target = [np.float32([1, 1, *scales])]
    else:
        target = [NOTHING, np.array([*x.shape[:2], *data.draw(sizes(2, 1, 12))])]
    assert_op_matches("Resize", [x, NOTHING, *target], opset=opset, constants=[1, 2, 3], **options)


@given(images(), sizes(2, 1, 12), st.sampled_from(["linear", "cubic"]), st.integers(0, 1))
def test_antialias(x, target, mode, exclude):
    options = {"mode": mode, "antialias": 1, "exclude_outside": exclude, "axes": [2, 3]}
    assert_op_matches("Resize", [x, None, None, np.array(target)], opset=18, constants=[3], **options)


@given(images(), sizes(2, 5, 12), st.sampled_from(["not_larger", "not_smaller"]), st.permutations([2, 3]))
def test_keeping_the_aspect_ratio(x, target, policy, axes):
    options = {"mode": "linear", "keep_aspect_ratio_policy": policy, "axes": axes}
    scale = (min if policy == "not_larger" else max)(n / x.shape[axis] for n, axis in zip(target, axes, strict=True))
    assume(all(abs(scale * n % 1 - 0.5) > 1e-6 for n in x.shape[2:]))  # onnxruntime's float32 may round either way
    assert_op_matches("Resize", [x, None, None, np.array(target)], opset=18, constants=[3], **options)


def test_negative_axes_keep_the_aspect_ratio_too():
    operands = [normal(RANDOM, 3, 2, 4), None, None, np.array([6, 6])]
    assert ours("Resize", operands, keep_aspect_ratio_policy="not_larger", axes=[-2, -1])[0].shape == (3, 3, 6)


@given(images(), sizes(2, 1, 12), sizes(4, -2, 10), st.sampled_from(["linear", "cubic"]))
def test_cropping(x, target, eighths, mode):
    assume(all(new != old for new, old in zip(target, x.shape[2:], strict=True)))
    region = np.float32([0, 0, *eighths[:2], 8, 8, *eighths[2:]]) / 8
    options = {"mode": mode, "coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    assert_op_matches("Resize", [x, region, None, np.array([*x.shape[:2], *target])], constants=[1, 3], **options)


@given(images(), factors, st.sampled_from(["nearest", "linear"]), st.sampled_from([7, 9, 10]))
def test_old_versions(x, scales, mode, opset):
    assume(changes_every_scaled_axis(x, scales) and (opset == 10 or min(scales) >= 1))
    scales = np.float32([1, 1, *scales])
    if opset == 7:
        assert_op_matches("Upsample", [x], opset=7, mode=mode, scales=scales.tolist())
    else:
        assert_op_matches("Resize" if opset == 10 else "Upsample", [x, scales], opset=opset, constants=[1], mode=mode)


def test_empty_batch_and_integers():
    scales = np.float32([1, 1, 2, 2])
    assert_op_matches("Resize", [normal(RANDOM, 0, 1, 2, 2), None, scales], constants=[2])
    assert_op_matches("Resize", [np.arange(4, dtype=np.uint8).reshape(1, 1, 2, 2), None, scales], constants=[2])
    assert ours("Resize", [np.uint8([0, 255]), None, scales[3:]], mode="cubic")[0].tolist() == [0, 58, 197, 255]


def test_other_floats():
    assert_dtypes_agree("Resize", [normal(RANDOM, 3, 4), None, None, np.array([5, 3])], mode="cubic")


def test_a_scale_gives_integer_arithmetic_only_if_it_is_exact():
    shape = symbolic_shape("Resize", [normal(RANDOM, 4, 4, 4), None, np.float32([2, 0.5, 0.7])], constants=[2])
    assert shape[:3] == ["2 * in0_0", "in0_1 // 2", "floor(float32(float32(0.7) * in0_2))"]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ([np.float32([2])], "1 scales or sizes for 2 axes"),
        ([np.float32([2, 2]), np.array([2, 2])], "not both"),
        ([np.float32([2, -1])], "must be positive"),
    ],
)
def test_misfits(target, message):
    assert_refused("Resize", [normal(RANDOM, 2, 2), None, *target], message, constants=[2, 3])
