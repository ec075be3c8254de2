"""Clipping at the edges: infinities, NaN, and limits that are left out."""

import ml_dtypes
import numpy as np
import pytest

import explorer
from tests.formats.tensorflow.writing import floats, graph
from tests.support.models import one_node
from tests.support.oracle import assert_op_matches, assert_same

EDGES = [np.inf, -np.inf, np.nan, 1]


@pytest.mark.parametrize("limits", [(), (0,), (None, 0), (np.nan, 2), (0, np.nan), (3, 2), (-np.inf, np.inf)])
@pytest.mark.parametrize(("dtype", "opset"), [("float32", 11), ("float16", 12), ("float32", 13), ("float64", 21)])
def test_limits_as_inputs(limits, dtype, opset):
    operands = [None if each is None else np.array(each, dtype) for each in (EDGES, *limits)]
    assert_op_matches("Clip", operands, opset=opset)


@pytest.mark.parametrize("limits", [{}, {"min": 0.0}, {"max": 0.0}])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_limits_as_attributes(limits, dtype):
    assert_op_matches("Clip", [np.array(EDGES, dtype)], opset=10, **limits)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "uint64"])
def test_integers_keep_their_extremes(dtype):
    assert_op_matches("Clip", [np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)])


def test_bfloat16_is_limited_to_its_own_range():
    proto, inputs = one_node("Clip", [np.array(EDGES, ml_dtypes.bfloat16)])
    largest = (2 - 2**-7) * 2.0**127
    assert_same(explorer.load(proto).run(inputs)["out0"], np.array([largest, -largest, np.nan, 1], ml_dtypes.bfloat16))


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(3, 2, [3, 3, np.nan, 3]), (np.nan, 2, [2, -np.inf, np.nan, 1]), (0, np.nan, [np.inf, 0, np.nan, 1])],
)
def test_clip_by_value_gives_what_tensorflow_does(low, high, expected):
    model = graph(
        "x = Placeholder() f[4] \n a = Placeholder() f[] \n b = Placeholder() f[] \n y = ClipByValue(x, a, b)"
    )
    assert_same(model.run({"x:0": floats(*EDGES), "a:0": low, "b:0": high})["y:0"], floats(*expected))
