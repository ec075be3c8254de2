import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.layers import assert_dtypes_agree, assert_refused, normal, ours, randoms, sizes, symbolic_shape
from tests.support.oracle import assert_op_matches

RANDOM = np.random.default_rng(0)


@given(st.data(), randoms, st.integers(1, 3), st.sampled_from([7, 11, 22]), st.booleans())
def test_conv(data, random, rank, opset, biased):
    groups, depth, filters = data.draw(sizes(3, 1, 3))
    taps, strides, dilations = (data.draw(sizes(rank, 1, 3)) for _ in range(3))
    padding = {"auto_pad": data.draw(st.sampled_from(["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))}
    if padding["auto_pad"] == "NOTSET":
        padding["pads"] = data.draw(sizes(2 * rank, 0, 2))
    if "SAME" in padding["auto_pad"]:
        dilations = [1] * rank  # onnxruntime refuses others
    lengths = [(k - 1) * d + data.draw(st.integers(1, 5)) for k, d in zip(taps, dilations, strict=True)]
    x = normal(random, data.draw(st.integers(0, 2)), groups * depth, *lengths)
    operands = [x, normal(random, groups * filters, depth, *taps)] + [normal(random, groups * filters)] * biased
    assert_op_matches("Conv", operands, opset=opset, group=groups, strides=strides, dilations=dilations, **padding)


@pytest.mark.parametrize(
    ("x", "w", "options"),
    [
        ((1, 32, 9000), (8, 32, 7), {"pads": [9, 9], "dilations": [3]}),
        ((2, 32, 90, 70), (8, 16, 3, 3), {"pads": [1, 0, 1, 2], "group": 2}),
        ((1, 8, 150, 150), (4, 8, 5, 5), {"strides": [2, 2]}),
        ((2, 24, 60, 50), (24, 1, 3, 3), {"pads": [1, 1, 1, 1], "group": 24}),
    ],
)
def test_conv_too_large_for_one_block(x, w, options):
    assert_op_matches("Conv", [normal(RANDOM, *x), normal(RANDOM, *w)], atol=1e-4, **options)


@given(st.data(), randoms, st.integers(1, 3), st.sampled_from([7, 11, 22]), st.booleans())
def test_conv_transpose(data, random, rank, opset, biased):
    groups, depth, filters = data.draw(sizes(3, 1, 3))
    taps, strides, dilations, counts = (np.array(data.draw(sizes(rank, 1, 3))) for _ in range(4))
    extra = [data.draw(st.integers(0, stride - 1)) for stride in strides]
    full = (counts - 1) * strides + (taps - 1) * dilations + 1 + extra
    options = {"auto_pad": data.draw(st.sampled_from(["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))}
    trim = np.array(data.draw(sizes(2 * rank, 0, 1)))
    assume((full > trim[:rank] + trim[rank:]).all())
    if "SAME" in options["auto_pad"]:
        assume((full >= counts * strides).all())
    elif options["auto_pad"] == "NOTSET" and data.draw(st.booleans()):
        options["output_shape"] = (full - trim[:rank]).tolist()
    elif options["auto_pad"] == "NOTSET":
        options["pads"] = trim.tolist()
    options |= {"strides": strides.tolist(), "dilations": dilations.tolist(), "output_padding": extra}
    x = normal(random, data.draw(st.integers(1, 2)), groups * depth, *counts)
    operands = [x, normal(random, groups * depth, filters, *taps)] + [normal(random, groups * filters)] * biased
    assert_op_matches("ConvTranspose", operands, opset=opset, group=groups, **options)


def test_same_padding_multiplies_the_size_even_if_the_stride_exceeds_the_window():
    ones = np.ones((1, 1, 2), np.float32)
    (y,) = ours("ConvTranspose", [ones, ones[..., :1]], strides=[3], auto_pad="SAME_UPPER")
    assert y.tolist() == [[[1, 0, 0, 1, 0, 0]]]


def test_same_padding_allows_for_dilation():
    x, w = np.float32([[[1, 2, 3, 4]]]), np.ones((1, 1, 2), np.float32)
    assert ours("Conv", [x, w], dilations=[2], auto_pad="SAME_UPPER")[0].tolist() == [[[2, 4, 6, 3]]]


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("x", [(0, 2, 4), (1, 2, 0)])
def test_empty_input(op_type, x):
    (y,) = ours(op_type, [normal(RANDOM, *x), normal(RANDOM, 2, 2, 3)], auto_pad="SAME_UPPER")
    assert y.shape == x


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
def test_other_floats(op_type):
    assert_dtypes_agree(op_type, [normal(RANDOM, 1, 2, 5), normal(RANDOM, 2, 2, 3), normal(RANDOM, 2)], opset=22)


def test_sizes_are_readable():
    operands, options = [normal(RANDOM, 1, 2, 5), normal(RANDOM, 2, 2, 3)], {"strides": [2], "pads": [1, 1]}
    assert symbolic_shape("Conv", operands, constants=[1], **options) == ["in0_0", "2", "(in0_2 + 1) // 2"]
    assert symbolic_shape("ConvTranspose", operands, constants=[1], output_padding=[1], **options)[2] == "2 * in0_2"


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ([(1, 3, 5), (4, 2, 3)], {}, "it has 3 and they expect 2"),
        ([(1, 2, 2), (4, 2, 3)], {}, "window must fit"),
        ([(1, 4, 5), (3, 2, 3)], {"group": 2}, "divide evenly"),
        ([(1, 2, 5), (4, 2, 3), (1,)], {}, "bias must have shape"),
        ([(1, 2, 5), (4, 2, 3)], {"kernel_shape": [2]}, "weight must have shape"),
        ([(1, 2, 5), (4, 2, 3)], {"strides": [0]}, "at least 1"),
        ([(1, 2, 5), (4, 2, 3)], {"strides": [1, 1]}, "strides for 2 axes"),
    ],
)
def test_misfits(shapes, options, message):
    assert_refused("Conv", [normal(RANDOM, *shape) for shape in shapes], message, **options)
