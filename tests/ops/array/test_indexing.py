import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from onnx import TensorProto

import explorer
from tests.support.layers import assert_refused, ours
from tests.support.models import from_text, one_node
from tests.support.oracle import assert_facts_hold, assert_op_matches
from tests.support.tensors import (
    ANY,
    INTEGERS,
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


def indices_into(random, size, shape, dtype=np.int64):
    return np.asarray(random.integers(-size, size, shape), dtype)


# Of a slice of strings, onnxruntime's Gather copies only the first.
@given(st.data(), tensors((*NUMBERS, "bool"), min_rank=1), shapes(max_rank=2), randoms, one_of(*INTEGERS), flags)
def test_gather(data, x, shape, random, dtype, constant):
    axis = data.draw(axes_of(x.ndim))
    assume(x.shape[axis])
    indices = indices_into(random, x.shape[axis], shape, dtype)
    assert_op_matches("Gather", [x, indices], axis=axis, constants=[1] * constant)


@st.composite
def element_indices(draw, dtypes):
    x = draw(tensors(dtypes, min_rank=1, smallest=1))
    axis = draw(axes_of(x.ndim))
    shape = [draw(st.integers(0, size)) for size in x.shape]
    return x, indices_into(draw(randoms), x.shape[axis], shape, draw(one_of(*INTEGERS))), axis


@given(element_indices(ANY))
def test_gather_elements(operands):
    x, indices, axis = operands
    assert_op_matches("GatherElements", [x, indices], axis=axis)


@given(element_indices(NUMBERS), one_of("none", "add", "mul", "max", "min"), randoms)
def test_scatter_elements(operands, reduction, random):
    x, indices, axis = operands
    updates = filled(random, indices.shape, x.dtype)
    assert_op_matches("ScatterElements", [x, indices, updates], axis=axis, reduction=reduction)
    if reduction == "none":
        assert_op_matches("Scatter", [x, indices, updates], axis=axis, opset=9)


@st.composite
def tuple_indices(draw, dtypes, batched):
    x, random = draw(tensors(dtypes, min_rank=1, smallest=1)), draw(randoms)
    batch_axes = draw(st.integers(0, x.ndim - 1)) if batched else 0
    depth = draw(st.integers(1, x.ndim - batch_axes))
    shape = x.shape[:batch_axes] + draw(shapes(max_rank=2))
    coordinates = [indices_into(random, size, shape) for size in x.shape[batch_axes : batch_axes + depth]]
    return x, np.stack(coordinates, -1), batch_axes


@given(tuple_indices(ANY, batched=True))
def test_gather_nd(operands):
    x, indices, batch_axes = operands
    assert_op_matches("GatherND", [x, indices], batch_dims=batch_axes)


@given(tuple_indices(NUMBERS, batched=False), one_of("none", "add", "mul", "max", "min"), randoms)
def test_scatter_nd(operands, reduction, random):
    x, indices, _ = operands
    updates = filled(random, indices.shape[:-1] + x.shape[indices.shape[-1] :], x.dtype)
    assert_op_matches("ScatterND", [x, indices, updates], reduction=reduction)


def test_an_integer_mean_rounds_down_and_does_not_overflow():
    x, updates = np.array([127, -1], np.int8), np.array([127, -2], np.int8)
    assert ours("ScatterND", [x, int64s([[0], [1]]), updates], reduction="mean", opset=29)[0].tolist() == [127, -2]


@pytest.mark.parametrize(("op_type", "indices"), [("Gather", [3]), ("GatherElements", [-4]), ("GatherND", [[3]])])
def test_an_index_out_of_range_is_named(op_type, indices):
    proto, inputs = one_node(op_type, [np.ones(3), int64s(indices)])
    with pytest.raises(explorer.ExplorerError, match="is outside axis 0, which has size 3"):
        explorer.load(proto).run(inputs)


def test_updates_must_match_the_indices():
    assert_refused("ScatterND", [np.ones((3, 2)), int64s([[0]]), np.ones((1, 3))], "its updates must have shape")


def test_a_size_can_be_scattered_into_a_shape():
    model = from_text("""g (float[n, m] x, float[k] other) => (y) {
        shape = Shape(x)
        size = Shape(other)
        at = Constant<value = int64[1, 1] {1}>()
        changed = ScatterND(shape, at, size)
        y = ConstantOfShape(changed)
    }""")
    inputs = {"x": np.ones((2, 3), np.float32), "other": np.ones(4, np.float32)}
    assert str(assert_facts_hold(model, inputs).fact("y")) == "float32[n, k]"


@given(st.data(), tensors(["int64"], low=-6, high=6, min_rank=1, smallest=1), st.integers(1, 5))
def test_one_hot(data, indices, depth):
    values = data.draw(tensors(["float32", "int64", "object"], (2,)))
    axis = data.draw(axes_of(indices.ndim + 1))
    assert_op_matches("OneHot", [indices, int64s(depth), values], axis=axis, constants=[1])


def test_before_opset_11_a_negative_index_marks_nothing():
    assert ours("OneHot", [int64s([-1]), np.float32(2), int64s([0, 1])], opset=9)[0].tolist() == [[0, 0]]


@given(tensors(NUMBERS, min_rank=2, max_rank=2), st.integers(-5, 5), one_of({}, {"dtype": TensorProto.INT64}))
def test_eye_like(x, k, dtype):
    assert_op_matches("EyeLike", [x], k=k, **dtype)
