import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.layers import assert_dtypes_agree, assert_refused, normal, ours, randoms, sizes, symbolic_shape
from tests.support.oracle import assert_op_matches

RANDOM = np.random.default_rng(0)


@st.composite
def pools(draw, opsets, dilates_since, rounds_since):
    rank, opset = draw(st.integers(1, 3)), draw(st.sampled_from(opsets))
    taps, dilations = draw(sizes(rank, 1, 3)), [1] * rank
    options = {"opset": opset, "kernel_shape": taps, "strides": draw(sizes(rank, 1, 3))}
    mode = draw(st.sampled_from(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))
    if mode == "NOTSET":
        options["pads"] = [draw(st.integers(0, k - 1)) for k in taps * 2]
        if opset >= dilates_since:
            dilations = options["dilations"] = draw(sizes(rank, 1, 2))
        if opset >= rounds_since:
            options["ceil_mode"] = draw(st.integers(0, 1))
    else:  # where the stride exceeds the window, onnxruntime pads by a negative amount
        options |= {"auto_pad": mode, "strides": list(map(min, options["strides"], taps))}
    lengths = [(k - 1) * d + draw(st.integers(1, 5)) for k, d in zip(taps, dilations, strict=True)]
    return normal(draw(randoms), draw(st.integers(0, 2)), draw(st.integers(1, 3)), *lengths), options


@given(pools([7, 8, 10, 12, 22], 10, 10), st.integers(1, 2), st.integers(0, 1), st.sampled_from("fdbB"))
def test_max_pool(pool, outputs, order, dtype):
    x, options = pool
    if options["opset"] >= 8:
        options |= {"outputs": outputs, "storage_order": order}
    if options["opset"] == 12:
        x = (np.abs(x) * 3 + 1).astype(dtype)  # with many ties
    assert_op_matches("MaxPool", [x], **options)


@given(pools([7, 10, 11, 19, 22], 19, 10), st.integers(0, 1))
def test_average_pool(pool, counts_padding):
    assert_op_matches("AveragePool", [pool[0]], count_include_pad=counts_padding, **pool[1])


@given(pools([7, 11, 18, 22], 18, 18), st.integers(1, 3))
def test_lp_pool(pool, p):
    assert_op_matches("LpPool", [pool[0]], p=p, **pool[1])


@given(st.sampled_from(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"]), randoms, st.data())
def test_global_pools(op_type, random, data):
    shape = data.draw(st.integers(0, 2)), *data.draw(sizes(data.draw(st.integers(2, 4))))
    assert_op_matches(op_type, [normal(random, *shape)])


@pytest.mark.parametrize("op_type", ["MaxPool", "AveragePool", "LpPool"])
def test_other_floats(op_type):
    assert_dtypes_agree(op_type, [normal(RANDOM, 1, 2, 6)], opset=22, kernel_shape=[3], pads=[1, 1])


def test_an_index_never_points_into_the_padding():
    x = np.full((1, 1, 3), -np.inf, np.float32)
    assert ours("MaxPool", [x], outputs=2, kernel_shape=[2], pads=[1, 0])[1].tolist() == [[[0, 0, 1]]]


@pytest.mark.parametrize(("ceil", "size"), [(0, "in0_2 // 2"), (1, "(in0_2 + 1) // 2")])
def test_sizes_are_readable(ceil, size):
    assert (
        symbolic_shape("MaxPool", [normal(RANDOM, 1, 1, 5)], kernel_shape=[2], strides=[2], ceil_mode=ceil)[2] == size
    )


def test_misfits():
    assert_refused("MaxPool", [normal(RANDOM, 1, 1, 2)], "spans 3 of 2", kernel_shape=[3])
    assert_refused("AveragePool", [normal(RANDOM, 1, 4, 4)], "rank 4, not 3", kernel_shape=[2, 2])
