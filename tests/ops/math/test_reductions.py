import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.layers import ours
from tests.support.models import from_text
from tests.support.oracle import assert_facts_hold, assert_op_matches
from tests.support.tensors import (
    FLOATS,
    INTEGERS,
    NUMBERS,
    axes_of,
    distinct_axes,
    flags,
    int64s,
    one_of,
    tensors,
)

ON_ANY_NUMBER = ["ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceL1", "ReduceSumSquare"]
ON_FLOATS = ["ReduceMean", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp"]


@pytest.mark.parametrize("op_type", ON_ANY_NUMBER + ON_FLOATS)
@given(data=st.data(), opset=one_of(7, 11, 13, 18, 21), keep=flags, noop=flags)
def test_reduce(op_type, data, opset, keep, noop):
    dtypes = ["float32"] if opset < 13 else FLOATS if op_type in ON_FLOATS else NUMBERS
    low = 0.5 if op_type == "ReduceLogSum" else -1
    x = data.draw(tensors(dtypes, low=low, high=1, smallest=1))
    axes = data.draw(distinct_axes(x.ndim, at_least=0, negative=opset >= 11))
    options = {"opset": opset, "keepdims": keep}
    if opset >= (13 if op_type == "ReduceSum" else 18):
        assert_op_matches(op_type, [x, int64s(axes)], constants=[1], noop_with_empty_axes=noop, **options)
    else:
        assert_op_matches(op_type, [x], **options, **({"axes": axes} if axes else {}))


@pytest.mark.parametrize(
    ("op_type", "neutral"),
    {"ReduceSum": 0, "ReduceProd": 1, "ReduceMax": -np.inf, "ReduceMin": np.inf, "ReduceLogSumExp": -np.inf}.items(),
)
def test_reducing_nothing_gives_the_neutral_element(op_type, neutral):
    (y,) = ours(op_type, [np.ones((2, 0), np.float32), int64s([-1])], constants=[1], keepdims=0)
    assert y.tolist() == [neutral] * 2


@given(tensors(INTEGERS, low=-99, high=99, min_rank=1, smallest=1))
def test_an_integer_mean_rounds_toward_zero(x):
    assert_op_matches("ReduceMean", [x, int64s([0])], constants=[1])


@given(st.data(), one_of("ArgMax", "ArgMin"), tensors(NUMBERS[:3], min_rank=1, smallest=1), flags, flags)
def test_arg_extremes(data, op_type, x, keep, last):
    assert_op_matches(op_type, [x], axis=data.draw(axes_of(x.ndim)), keepdims=keep, select_last_index=last)


@given(st.data(), one_of("CumSum", "CumProd"), tensors(NUMBERS, min_rank=1), flags, flags)
def test_cumulative(data, op_type, x, exclusive, reverse):
    operands = [x, int64s(data.draw(axes_of(x.ndim)))]
    assert_op_matches(op_type, operands, exclusive=exclusive, reverse=reverse, opset=26)


def test_sizes_can_be_summed_up():
    model = from_text("""g (float[n, m] x) => (y) {
        shape = Shape(x)
        axis = Constant<value_int = 0>()
        ends = CumSum(shape, axis)
        y = ConstantOfShape(ends)
    }""")
    assert str(assert_facts_hold(model, {"x": np.ones((2, 3), np.float32)}).fact("y")) == "float32[n, m + n]"
