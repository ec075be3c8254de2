import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from tests.support.models import from_text, proto_from_text
from tests.support.oracle import assert_facts_hold, assert_op_matches, assert_same, onnxruntime_run
from tests.support.tensors import (
    axes_of,
    flags,
    int64s,
    one_of,
    tensors,
)

X, Y = np.arange(6, dtype=np.float32).reshape(2, 3), np.ones((4, 3), np.float32)


def solved(body, **inputs):
    """The facts of a graph over `x` and `y`, once its results are seen to be onnxruntime's."""
    extra = "".join(f", int64 {name}" for name in inputs)
    proto = proto_from_text(f"g (float[n, 3] x, float[m, 3] y{extra}) => (out) {{ {body} }}")
    inputs = {"x": X, "y": Y} | {name: int64s(value) for name, value in inputs.items()}
    model = explorer.load(proto)
    assert_same(model.run(inputs), onnxruntime_run(proto, inputs))
    return assert_facts_hold(model, inputs).fact


@given(st.data(), tensors(["float32", "int64", "object"], min_rank=1), flags, flags)
def test_split_to_sequence(data, x, keep, constant):
    axis = data.draw(axes_of(x.ndim))
    cut = data.draw(st.integers(0, x.shape[axis]))
    split = data.draw(one_of([], [int64s(cut + 1)], [int64s([cut, x.shape[axis] - cut])]))
    options = {"axis": axis, "keepdims": keep or len(split), "constants": [1] * constant}
    assert_op_matches("SplitToSequence", [x, *split], resolved=False, **options)


@given(st.integers(-2, 2), st.integers(-3, 2), flags)
def test_insert_erase_and_read(insert, position, constant):
    body = "pair = SequenceConstruct(x, y)  z = Concat<axis = 0>(x, y)  three = SequenceInsert(pair, z, i)"
    places = {"i": insert, "j": position}
    if constant:
        body, places = " ".join([*(f"{name} = Constant<value_int = {at}>()" for name, at in places.items()), body]), {}
    solved(f"{body}  out = SequenceErase(three, j)", **places)
    fact = solved(f"{body}  out = SequenceAt(three, j)", **places)("out")
    assert fact.shape[1] == 3
    assert not constant or str(fact.shape[0]) in ("n", "m", "m + n")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("s = SequenceConstruct(x, y)  out = ConcatFromSequence<axis = 0>(s)", "float32[m + n, 3]"),
        ("s = SequenceConstruct(x, x)  out = ConcatFromSequence<axis = -1, new_axis = 1>(s)", "float32[n, 3, 2]"),
        ("s = SplitToSequence<keepdims = 0>(x)  out = ConcatFromSequence<axis = 0>(s)", "float32[3 * n]"),
        ("e = SequenceEmpty()  out = SequenceInsert(e, x)", "sequence<float32[n, 3]> of 1"),
        ("s = SplitToSequence(y)  out = SequenceLength(s)", "int64[] = m"),
        ("o = Optional(x)  out = OptionalGetElement(o)", "float32[n, 3]"),
        ("s = SplitToSequence(x)  o = Optional(s)  out = OptionalGetElement(o)", "sequence<float32[1, 3]> of n"),
        ("out = OptionalHasElement(x)", "bool[] = True"),
    ],
)
def test_facts(body, expected):
    assert repr(solved(body)("out")) == expected


def test_a_sequence_is_not_changed_in_place():
    solved("s = SequenceConstruct(x)  t = SequenceInsert(s, y)  u = SequenceErase(s)  out = SequenceLength(s)")


def test_an_empty_optional():
    model = from_text(
        "g () => (has, y) { o = Optional<type = float[2]>()  has = OptionalHasElement(o)  y = OptionalGetElement(o) }"
    )
    assert not model.run({}, ["has"])["has"]
    with pytest.raises(explorer.ExplorerError, match="the optional is empty"):
        model.run({})


@pytest.mark.parametrize("flag", [False, True])
def test_an_optional_that_depends_on_a_branch(flag):
    model = from_text("""g (bool flag) => (has) {
        o = If(flag) <
            then_branch = yes () => (full) { c = Constant<value_int = 3>()  full = Optional(c) },
            else_branch = no () => (empty) { empty = Optional<type = int64>() }
        >
        has = OptionalHasElement(o)
    }""")
    assert_facts_hold(model, {"flag": np.array(flag)})
    assert model.run({"flag": flag})["has"] == flag


def test_a_position_outside_the_sequence_is_a_conflict():
    model = from_text(
        "g (float[2] x) => (y) { s = SequenceConstruct(x)  i = Constant<value_int = 1>()  y = SequenceAt(s, i) }"
    )
    assert model.infer().conflicts
    with pytest.raises(explorer.ExplorerError, match="position 1 is outside a sequence of 1"):
        model.run({"x": np.ones(2, np.float32)})


def test_a_named_size_may_differ_among_the_elements_of_an_input():
    assert_facts_hold(from_text("g (seq(float[n, 3]) s) => (y) { y = ConcatFromSequence<axis = 0>(s) }"), {"s": [X, Y]})
