"""Corners in which onnxruntime decides because the specification is silent, and those in which it departs from it."""

import numpy as np
import pytest

import explorer
from tests.support.models import one_node
from tests.support.oracle import assert_op_matches, assert_same

RANDOM = np.random.default_rng(0)


def run(op_type, operands, **options):
    proto, inputs = one_node(op_type, operands, **options)
    return explorer.load(proto).run(inputs)["out0"]


def signal(*samples):
    return np.float32([[samples]])


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("k", [1, 3, 20])
def test_top_k_takes_nan_as_the_largest(k, largest):
    x = RANDOM.normal(size=(2, 20)).astype(np.float32)
    x[0, [2, 5, 9, 11]] = np.inf, np.nan, -np.inf, np.nan
    assert_op_matches("TopK", [x, np.array([k])], outputs=2, constants=[1], largest=largest)


@pytest.mark.parametrize("mode", ["round_prefer_ceil", "round_prefer_floor"])
@pytest.mark.parametrize(("old", "new"), [(20, 6), (14, 6), (26, 22), (2, 7)])
def test_nearest_resize_on_a_tie(old, new, mode):
    operands = [np.arange(old, dtype=np.float32), None, None, np.array([new])]
    assert_op_matches("Resize", operands, constants=[3], nearest_mode=mode)


@pytest.mark.parametrize("counts_padding", [0, 1])
@pytest.mark.parametrize("pads", [[0, 0, 0, 0], [1, 0, 0, 0]])
def test_quantised_average_pool_with_an_overhang(counts_padding, pads):
    codes = RANDOM.integers(0, 20, (1, 1, 5, 5), np.uint8) * 12  # no mean lies halfway between two codes
    scale, zero = np.array(0.5, np.float32), np.array(120, np.uint8)
    window = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": pads, "ceil_mode": 1}
    options = {"domain": "com.microsoft", "opset": 1, "count_include_pad": counts_padding}
    assert_op_matches("QLinearAveragePool", [codes, scale, zero, scale, zero], **window, **options)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32"])
def test_linear_resize_of_integers_truncates(dtype):
    x = RANDOM.integers(0 if dtype == "uint8" else -100, 100, (1, 2, 3, 4)).astype(dtype)
    assert_op_matches("Resize", [x, None, np.float32([1, 1, 2, 2])], constants=[2], mode="linear")


def test_valid_padding_ignores_ceil_mode():
    y = run("MaxPool", [signal(1, 2, 3, 4, 5)], kernel_shape=[2], strides=[2], auto_pad="VALID", ceil_mode=1)
    assert_same(y, signal(2, 4))


def test_same_padding_allows_for_dilations():
    y = run("MaxPool", [signal(1, 2, 3, 4, 5, 6, 7)], kernel_shape=[3], dilations=[2], auto_pad="SAME_UPPER")
    assert_same(y, signal(3, 4, 5, 6, 7, 6, 7))


def test_same_padding_makes_a_transposed_convolution_a_whole_number_of_strides_long():
    y = run("ConvTranspose", [signal(1, 2), signal(1, 10)], strides=[3], auto_pad="SAME_UPPER")
    assert_same(y, signal(1, 10, 0, 2, 20, 0))


def test_same_padding_never_crops():
    assert_same(run("Conv", [signal(*range(8)), signal(1)], strides=[4], auto_pad="SAME_UPPER"), signal(0, 4))


def test_max_pool_passes_nan_on_as_max_does():
    assert_same(run("MaxPool", [signal(1, np.nan, 3, 2)], kernel_shape=[2]), signal(np.nan, np.nan, 3))


def test_a_fourier_transform_keeps_small_elements_beside_large_ones():
    """The transform of a ramp has a closed form: the sum, then -n / 2 + i * n / 2 * cot(pi * k / n)."""
    ramp = np.arange(90, 100, dtype=np.float32).reshape(1, 10, 1)
    expected = np.float32([[[945, 0], *([-5, 5 / np.tan(np.pi * k / 10)] for k in range(1, 10))]])
    assert_same(run("DFT", [ramp]), expected, rtol=1e-5, atol=1e-5)
