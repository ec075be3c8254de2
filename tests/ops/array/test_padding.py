import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.layers import assert_refused, ours
from tests.support.models import from_text
from tests.support.oracle import assert_facts_hold, assert_op_matches
from tests.support.tensors import (
    FLOATS,
    NUMBERS,
    distinct_axes,
    flags,
    int64s,
    one_of,
    tensors,
)


@given(st.data(), one_of("constant", "edge", "reflect", "wrap"), one_of(7, 11, 13, 18, 19, 21))
def test_pad(data, mode, opset):
    assume(mode != "wrap" or opset >= 19)
    x = data.draw(tensors(NUMBERS if opset >= 11 else ["float32"], min_rank=1, smallest=int(mode != "constant")))
    axes = data.draw(distinct_axes(x.ndim)) if opset >= 18 and data.draw(flags) else None
    sizes = [x.shape[axis] for axis in axes or range(x.ndim)]
    margins = []
    for size in sizes:
        cuts = [data.draw(st.integers(0, max(size - 1, 0) // 2)) for _ in "ab"]
        most = size - sum(cuts) - 1 if mode == "reflect" else 3  # onnxruntime reflects only once
        margins.append([-cut or data.draw(st.integers(0, most)) for cut in cuts])
    pads = int64s(margins).T.ravel()
    if opset < 11:
        assert_op_matches("Pad", [x], opset=opset, mode=mode, pads=pads.tolist(), value=1.5)
    else:
        value = np.array(3, x.dtype) if data.draw(flags) else None
        operands = [x, pads, value, *([int64s(axes)] if axes else [])]
        assert_op_matches("Pad", operands, opset=opset, mode=mode, constants=[1, 3])


def test_reflection_repeats_as_in_the_specification():
    (y,) = ours("Pad", [int64s([1, 2]), int64s([2, 3])], mode="reflect")
    assert y.tolist() == [1, 2, 1, 2, 1, 2, 1]


def test_strings_are_padded_with_empty_ones():
    assert ours("Pad", [np.array(["a"], object), int64s([1, 0])])[0].tolist() == ["", "a"]


def test_sizes_flow_through_pad_and_into_it():
    model = from_text("""g (float[n, m] x) => (y) {
        shape = Shape(x)
        two = Constant<value = int64[2] {2, 0}>()
        pads = Pad(shape, two)
        y = Pad(x, pads)
    }""")
    assert str(assert_facts_hold(model, {"x": np.ones((2, 3), np.float32)}).fact("y")) == "float32[2 * n, 2 * m]"


def test_pad_cannot_remove_more_than_there_is():
    assert_refused("Pad", [np.ones(2), int64s([-2, -1])], "removes 3 elements", constants=[1])


@given(tensors((*FLOATS, "int64"), min_rank=2), st.none() | st.integers(-5, 5), flags)
def test_trilu(x, k, upper):
    assert_op_matches("Trilu", [x] if k is None else [x, int64s(k)], upper=upper)
