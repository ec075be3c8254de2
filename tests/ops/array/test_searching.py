import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.layers import ours
from tests.support.models import from_text
from tests.support.oracle import assert_facts_hold, assert_op_matches
from tests.support.tensors import (
    NUMBERS,
    axes_of,
    filled,
    flags,
    int64s,
    one_of,
    randoms,
    shapes,
    tensors,
)


@given(st.data(), tensors(NUMBERS, min_rank=1, max_rank=3, smallest=1, largest=14), flags, one_of(9, 10, 21))
def test_top_k(data, x, largest, opset):
    axis = data.draw(axes_of(x.ndim))
    k = data.draw(st.integers(int(opset == 9), x.shape[axis]))
    options = {"axis": axis, "outputs": 2, "opset": opset}
    if opset == 9:
        assert_op_matches("TopK", [x.astype(np.float32)], k=k, **options)
    elif opset == 10:
        assert_op_matches("TopK", [x.astype(np.float32), int64s([k])], resolved=False, **options)
    else:
        assert_op_matches("TopK", [x, int64s([k])], largest=largest, constants=[1], **options)


def test_k_may_be_another_size():
    model = from_text("g (float[n, m] x, float[k] other) => (y) { size = Shape(other)  y, at = TopK(x, size) }")
    inputs = {"x": np.ones((2, 3), np.float32), "other": np.ones(2, np.float32)}
    assert str(assert_facts_hold(model, inputs).fact("at")) == "int64[n, k]"


@given(tensors(["bool", "float32", "int64", "uint8"], min_rank=1), flags)
def test_non_zero(x, constant):
    assert_op_matches("NonZero", [x], resolved=False, constants=[0] * constant)


def test_a_scalar_has_no_coordinates():
    assert ours("NonZero", [np.float32(2)])[0].shape == (0, 1)


@given(st.data(), tensors(min_rank=1), tensors(["bool"], min_rank=1, max_rank=1, largest=6), flags)
def test_compress(data, x, condition, flat):
    axis = {} if flat else {"axis": data.draw(axes_of(x.ndim))}
    assert_op_matches("Compress", [x, condition], resolved=False, **axis)


@given(st.data(), tensors(["int64", "int8", "object"], low=0, high=1, min_rank=1, smallest=1), flags, flags)
def test_unique(data, x, flat, ascending):
    axis = {} if flat else {"axis": data.draw(axes_of(x.ndim))}
    assert_op_matches("Unique", [x], outputs=4, sorted=ascending, resolved=False, **axis)


@pytest.mark.parametrize("axis", [{}, {"axis": 0}])
def test_nothing_has_no_unique_elements(axis):
    assert [len(y) for y in ours("Unique", [np.ones((0, 2))], outputs=4, **axis)] == [0] * 4


@given(shapes(3, 3, largest=7), randoms, flags, st.integers(-1, 8), st.integers(2, 5))
def test_non_max_suppression(shape, random, centred, limit, count):
    batch, _, boxes = shape
    operands = [
        filled(random, (batch, boxes, 4), "float32", 0.1, 2),
        filled(random, shape, "float32", 0, 1),
        int64s([limit]),
        np.float32([0.2]),
        np.float32([0.3]),
    ]
    assert_op_matches("NonMaxSuppression", operands[:count], center_point_box=centred, resolved=False, constants=[2])
