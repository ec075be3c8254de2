"""Results, inputs and histories are independent of each other, and of what the user changes afterwards."""

import itertools

import numpy as np
import pytest

import explorer
from explorer.ops.base import custom
from tests.support.models import from_text


@pytest.fixture(autouse=True)
def _fresh_settings(monkeypatch):
    monkeypatch.setattr(custom, "_registry", {})
    yield
    explorer.limits.reset()


def arrays_in(data):
    if isinstance(data, np.ndarray):
        return [data]
    items = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return [array for item in items for array in arrays_in(item)]


VIEWS = """g (float[4] x) => (a, b, c, d, e, f, s, t) <int64[2] shape = {2, 2}, float[2] w = {1, 2}> {
    a = Neg(x)
    b = Reshape(a, shape)
    c = Identity(x)
    d = Identity(w)
    e = Constant<value_floats = [1.0, 2.0]>()
    f = tract.Store<id = "kept">(a, a)
    s = SequenceConstruct(a, a, x)
    t = SplitToSequence(a)
}"""


@pytest.mark.parametrize("in_session", [False, True])
def test_results_share_memory_with_nothing(in_session):
    model, x = from_text(VIEWS, tract=1), np.ones(4, np.float32)
    runner = model.session() if in_session else model
    results = arrays_in([runner.run(x), runner.run(x)])
    others = [x, model.network.values["w"].weight.array, *(runner.state.values() if in_session else ())]
    assert all(array.flags.writeable for array in [*results, x])
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations([*results, *others], 2))


def test_the_value_of_a_fact_cannot_be_changed_from_outside():
    model = from_text("g (float[2, 3] x) => (y, z) { y = Shape(x) z = Add(y, y) }")
    for name in "yz":
        value = model.infer()[name].value
        if value.flags.writeable:
            value[:] = 0
    assert [model.infer()[name].value.tolist() for name in "yz"] == [[2, 3], [4, 6]]


def test_sample_inputs_are_the_callers_own():
    model = from_text("g (float[2] x, float[2] y, int64[2] mask, seq(float[2]) s) => (z) { z = Add(x, y) }")
    samples = arrays_in([model.sample_inputs(), model.sample_inputs()])
    assert all(array.flags.writeable for array in samples)
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(samples, 2))


def test_changing_the_callers_arrays_changes_nothing_that_was_recorded():
    model = from_text(
        "g (float[2] x, seq(float[2]) s) => (y) { a = ConcatFromSequence<axis = 0>(s) y = Concat<axis = 0>(x, a) }"
    )
    x, item, edit = (np.ones(2, np.float32) for _ in range(3))
    inputs = {"x": x, "s": [item]}
    session, debugger = model.session(), model.debug(inputs)
    session.run(inputs)
    debugger.step()
    debugger.set("a", edit)
    assert len(arrays_in([debugger.inputs, debugger["a"], session.history("x")[0]])) == 4
    for array in (x, item, edit):
        array[:] = 9
    inputs["s"].append(x)
    assert debugger.value("y").tolist() == session.history("y")[0].tolist() == [1] * 4


LOOP = """g (float x, int64 k) => (y) { y = Loop<body = b (i, c, a) => (c, r) { [f] r = my.F<by = [1.0]>(a) }>(k, "", x) }"""


def test_steps_keep_the_kernel_that_they_ran_with():
    model, inputs = from_text(LOOP, my=1), {"x": 1, "k": 4}
    explorer.register_op("my", "F", lambda x: x * 2)
    session, debugger = model.session(), model.debug(inputs)
    session.run(inputs)
    debugger.goto("f", 1)
    explorer.register_op("my", "F", lambda x: x * 3)
    session.run(inputs)
    assert list(debugger.history("r")) == [2, 4, 12, 36]
    explorer.register_op("my", "F", lambda x: x * 5)
    assert list(session.history("y")) == [16, 81] and list(debugger.history("r")) == [2, 4, 12, 36]
    debugger.set("r", 1)
    assert list(debugger.history("r")) == [2, 1, 5, 25]
    debugger.undo()
    assert list(debugger.history("r")) == [2, 4, 12, 36]


def test_a_kernel_may_change_what_it_is_given_and_reuse_what_it_gives():
    buffer = np.zeros((), np.float32)

    def kernel(x, by):
        x += by.pop() if isinstance(by, list) else by[0]
        buffer[...] = x
        return buffer

    explorer.register_op("my", "F", kernel)
    debugger = from_text(LOOP, my=1).debug({"x": 0, "k": 3})
    assert list(debugger.history("r")) == [1, 2, 3] and list(debugger.history("a")) == [0, 1, 2]


EXPAND = "g (float x, int64[1] n) => (y) { [grow] big = Expand(x, n) twice = Tile(big, n) y = ReduceSum(twice) }"


def test_a_lower_limit_does_not_rewrite_history():
    model, inputs = from_text(EXPAND), {"x": 1, "n": [100]}
    session, debugger = model.session(), model.debug(inputs)
    session.run(inputs)
    debugger.resume()
    explorer.limits.tensor_bytes = 100
    debugger.seek(0)
    debugger.resume()
    assert debugger["y"] == 10_000 and session.history("twice")[0].size == 10_000
    with pytest.raises(explorer.ExplorerError, match="tensor_bytes"):
        session.run(inputs)


def test_a_higher_limit_lets_a_failed_run_go_on():
    debugger = from_text(EXPAND).debug({"x": 1, "n": [100]})
    explorer.limits.tensor_bytes = 1000
    debugger.resume()
    assert "tensor_bytes" in str(debugger.error)
    explorer.limits.reset()
    debugger.resume()
    assert debugger["y"] == 10_000
