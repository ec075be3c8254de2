"""A run that fails on its data is explained with its own numbers, back to the input or state behind them."""

import numpy as np
import pytest

from explorer.errors import NodeError
from tests.formats.openvino.nets import Net
from tests.formats.tensorflow.writing import graph, loop
from tests.support.models import from_text


def failure(model, inputs):
    with pytest.raises(NodeError) as failed:
        model.run(inputs)
    debugger = model.debug(inputs)
    debugger.resume()
    assert str(debugger.error) == str(failed.value)
    return failed.value


def ones(*shape):
    return np.ones(shape, np.float32)


def test_a_bad_index_leads_to_its_input_first():
    model = from_text("""g (float[5, 2] table, int64[n] ids) => (y) {
        one = Constant<value = int64 {1}>() [shift] next = Add(ids, one) y = Gather(table, next) }""")
    error = failure(model, {"table": ones(5, 2), "ids": np.int64([1] * 9 + [6, 0])})
    assert (error.sources, error.suspects) == (("ids", "table"), ("shift",))
    assert "index 7" in error.message
    assert "from 0 at [10] to 6 at [9]" in str(error)


def test_sizes_that_depend_on_data_are_given_as_numbers():
    model = from_text("""g (float[n] x, bool[n] keep, float[m] other, float[1] scale) => (y) {
        scaled = Mul(other, scale) [pick] kept = Compress(x, keep) [add] y = Add(kept, scaled) }""")
    error = failure(model, {"x": ones(4), "keep": [True, True, False, False], "other": ones(3), "scale": ones(1)})
    assert "axis 0 of 'kept' is 2 and axis 0 of 'scaled' is 3" in error.message
    assert "operands could not" not in error.message
    assert error.sources == ("keep", "other", "x")


def test_a_count_that_depends_on_floats_leads_to_them():
    model = from_text("""g (float[n] x) => (y) {
        two = Constant<value = int64[1] {2}>() at = NonZero(x) y = Reshape(at, two) }""")
    error = failure(model, {"x": [1, 0, 3, 4]})
    assert "'x' is float32[4] = [1.0, 0.0, 3.0, 4.0]" in error.explanation


def test_a_target_shape_from_an_input_leads_to_that_input():
    model = from_text("g (float[n] x, int64[2] shape) => (y) { y = Reshape(x, shape) }")
    error = failure(model, {"x": ones(6), "shape": [4, 5]})
    assert error.sources[0] == "shape"
    assert "[4, 5]" in error.explanation


def test_a_loop_that_runs_too_long_leads_to_its_trip_count():
    model = from_text("""g (float[t] x, int64 steps, float start) => (y) {
        y = Loop(steps, "", start) <body = b (int64 i, bool go, float sum) => (bool on, float more) {
            on = Identity(go) item = Gather(x, i) more = Add(sum, item) }> }""")
    error = failure(model, {"x": ones(3), "steps": 5, "start": 0})
    assert (error.iterations, error.sources) == ((3,), ("steps", "x"))
    assert "'steps' is int64[] = 5" in str(error)


def test_results_that_a_loop_cannot_stack_lead_to_its_inputs():
    model = from_text("""g (int64 steps) => (y) {
        y = Loop(steps, "") <body = b (int64 i, bool go) => (bool on, row) {
            on = Identity(go) one = Constant<value = int64 {1}>() row = Range(one, i, one) }> }""")
    error = failure(model, {"steps": 4})
    assert error.sources == ("steps",)
    assert "all input arrays" not in error.message


def test_a_tensorflow_frame_leads_to_its_limit():
    model = graph(
        "x = Placeholder() f[]\n row = Placeholder() f[3]"
        + loop(
            "AddV2(y, item)",
            more="""inner = Enter(row) frame_name=loop is_constant=true
            axis = Const(^i) 0
            item = GatherV2(inner, i, axis)""",
        )
    )
    assert failure(model, {"x:0": 0, "row:0": ones(3), "n:0": 5}).sources == ("n:0", "row:0")


def test_a_value_that_was_fed_back_is_called_so():
    model = from_text("""g (float[2] table, int64 at) => (y, next) {
        one = Constant<value = int64 {1}>() next = Add(at, one) y = Gather(table, at) }""")
    session = model.session(feedback={"next": "at"})
    session.run({"table": ones(2), "at": 1})
    with pytest.raises(NodeError, match=r"'at' \(fed back by the previous call\)\. 'at' is int64\[\] = 2"):
        session.run({"table": ones(2)})


def test_an_openvino_state_is_named_with_what_it_holds(tmp_path):
    net = Net()
    size = net.layer("ReadValue-6", [2], variable_id="size", variable_type="i64", variable_shape="1")
    net.layer("Assign-6", net.layer("Add-1", size, [1]), variable_id="size")
    session = net.load(
        tmp_path, net.layer("Reshape-1", net.parameter("x", shape=(2,)), size, special_zero=False)
    ).session()
    session.run({"x": ones(2)})
    with pytest.raises(NodeError, match="the state 'size'") as failed:
        session.run({"x": ones(2)})
    assert "'size' is int64[1] = [3]" in str(failed.value)
