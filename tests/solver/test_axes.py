"""Where `trace_axis` says that an axis goes."""

import numpy as np
import pytest

import explorer
from tests.formats.tensorflow.writing import graph, loop
from tests.support.corpus import case
from tests.support.models import from_text

AXES = from_text("""g (float[B, S, 12] x, float[3, 5] w) => (y) <int64[4] heads = {0, 0, 4, 3}, int64[1] one = {1}> {
    [split] a = Reshape(x, heads)  [turn] b = Transpose<perm = [0, 2, 1, 3]>(a)  [project] c = MatMul(b, w)
    [fold] d = Flatten<axis = 2>(c)  [twice] e = Concat<axis = 1>(d, d)  [sum] y = ReduceSum<keepdims = 0>(e, one) }""")


@pytest.mark.parametrize(
    ("axis", "events", "outputs"),
    [
        (0, [("fold", "merged")], [("y", 0)]),
        (1, [("fold", "merged"), ("twice", "resized"), ("sum", "reduced")], []),
        (2, [("split", "split"), ("project", "contracted"), ("fold", "merged")], [("y", 0)]),
    ],
)
def test_an_axis_is_traced(axis, events, outputs):
    trace = AXES.infer().trace_axis("x", axis)
    assert [(event.node, event.what) for event in trace.events] == events and list(trace.outputs) == outputs


def test_an_axis_is_traced_through_a_scan():
    facts = explorer.load(case("scan_reverse_axes").path).infer()
    assert [event.what for event in facts.trace_axis("x", 1).events] == ["scanned"]
    assert {("h", 0), ("states", 0)} <= set(facts.trace_axis("x", 0).outputs)


def traced(model, name, axis):
    trace = model.infer().trace_axis(name, axis)
    return [event.what for event in trace.events], set(trace.outputs)


def carrying(step, trips):
    return from_text(f"""g (float[a, a] x, float[a, a] other, int64 n) => (y) <int64 zero = {{0}}, int64 one = {{1}}, int64 three = {{3}}> {{
        y = Loop<body = b (i, go, have) => (go, more) {{ more = {step} }}>({trips}, "", x) }}""")


@pytest.mark.parametrize(
    ("step", "trips", "of_x", "of_other"),
    [
        ("Neg(other)", "three", (["replaced"], set()), {("y", 0)}),
        ("Neg(other)", "n", (["replaced"], set()), {("y", 0)}),
        ("Neg(other)", "zero", ([], {("y", 0)}), set()),
        ("Add(have, other)", "n", ([], {("y", 0)}), {("y", 0)}),
        ("Transpose(have)", "one", (["replaced"], {("y", 1)}), set()),
        ("Transpose(have)", "n", ([], {("y", 0), ("y", 1)}), set()),
    ],
)
def test_a_carried_axis_gets_out_only_through_the_body(step, trips, of_x, of_other):
    model = carrying(step, trips)
    assert traced(model, "x", 0) == of_x and traced(model, "other", 0)[1] == of_other


def test_zero_trips_are_allowed_for_only_where_they_can_happen():
    assert "is replaced, unless the loop makes no trip" in str(carrying("Neg(other)", "n").infer().trace_axis("x", 0))
    assert "unless" not in str(carrying("Neg(other)", "three").infer().trace_axis("x", 0))


@pytest.mark.parametrize(
    ("step", "expected"), [("Neg(y)", ([], {("out:0", 0)})), ("Const(^i) [1.0,2.0]", (["replaced"], set()))]
)
def test_so_it_is_in_a_tensorflow_frame(step, expected):
    assert traced(graph("x = Placeholder() f[2]" + loop(step)), "x:0", 0) == expected


def test_a_branch_that_is_never_taken_is_not_entered():
    model = from_text("""g (float[n] x, float[n] z) => (y) <bool yes = {1}> {
        y = If<then_branch = t () => (p) { p = Neg(x) }, else_branch = e () => (q) { q = Neg(z) }>(yes) }""")
    assert traced(model, "x", 0)[1] == {("y", 0)} and traced(model, "z", 0)[1] == set()


def test_the_elements_of_a_sequence_are_told_apart_as_in_a_run():
    model = from_text("""g (float[n] a, float[n] b, float[n] c) => (first, last, left) <int64 zero = {0}, int64 end = {-1}> {
        two = SequenceConstruct(a, b)  three = SequenceInsert(two, c, zero)  same = Identity(three)
        first = SequenceAt(same, zero)  last = SequenceAt(same, end)
        rest = SequenceErase(same, zero)  left = SequenceAt(rest, zero) }""")
    results = model.run({name: np.float32([at]) for at, name in enumerate("abc")})
    for at, name in enumerate("abc"):
        assert traced(model, name, 0)[1] == {(output, 0) for output, data in results.items() if data[0] == at}


@pytest.mark.parametrize(("axis", "events", "end"), [(0, [], 0), (1, ["unstacked", "gathered"], 2), (2, [], 1)])
def test_axes_go_through_a_split_a_map_and_a_stack(axis, events, end):
    model = from_text("""g (float[a, b, c] x) => (y) {
        rows = SplitToSequence<axis = 1, keepdims = 0>(x)
        mapped = SequenceMap<body = f (row) => (out) { out = Relu(row) }>(rows)
        y = ConcatFromSequence<axis = -1, new_axis = 1>(mapped) }""")
    found, outputs = traced(model, "x", axis)
    assert [what for what in found if what != "scanned"] == events and outputs == {("y", end)}


@pytest.mark.parametrize(
    ("name", "axis", "outputs"),
    [
        ("v1_dynamic_rnn_lstm", 0, {("out_y:0", 0), ("out_h:0", 0), ("out_c:0", 0)}),
        ("v1_dynamic_rnn_lstm", 1, {("out_y:0", 1)}),
        ("v1_dynamic_rnn_lstm", 2, set()),
        ("v2_while_tensor_list", 0, {("out_mapped:0", 0), ("out_scanned:0", 0)}),
        ("v2_while_tensor_list", 1, {("out_mapped:0", 1), ("out_scanned:0", 1)}),
    ],
)
def test_axes_go_through_tensor_arrays_and_lists(name, axis, outputs):
    assert traced(explorer.load(case(name).path), "x:0", axis)[1] == outputs


def test_only_a_reduction_is_said_to_reduce_and_an_axis_that_may_live_on_is_lost():
    assert traced(graph("x = Placeholder() f[-1]\n y = ZerosLike(x)"), "x:0", 0)[0] == ["lost"]
    assert traced(from_text("g (int64[2] x) => (y) { y = ConstantOfShape(x) }"), "x", 0)[0] == ["consumed"]
