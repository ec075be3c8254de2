"""Any call of a session can be debugged again, and any value followed over the calls."""

import numpy as np
import pytest

import explorer
from explorer.analysis.calls import log
from explorer.errors import InputError
from tests.support import loops
from tests.support.corpus import case
from tests.support.models import from_text

BRANCHING = """g (float[n] total, float x) => (next) <float zero = {0}> {
    positive = Greater(x, zero)
    step = If(positive) <then_branch = t () => (twice) { [double] twice = Add(x, x) },
                         else_branch = e () => (same) { same = Identity(x) }>
    [add] next = Add(total, step)
}"""
NOISY = "g (float[1000] x) => (y) { r = RandomUniformLike(x)  y = Add(x, r) }"


def branching_session():
    session = from_text(BRANCHING).session(feedback={"next": "total"})
    session.state["total"] = [0]
    for x in (1, -1, -2, 3):
        session.run({"x": x})
    return session


def test_an_earlier_call_is_stepped_and_the_session_stays():
    session = branching_session()
    later, earlier = session.debug(call=-1), session.debug(call=1)
    later.goto("double")
    assert (later.call, later["twice"], later.value("next")) == (3, 6, 5)
    assert earlier.inputs == {"total": 2, "x": -1} and earlier.value("next") == 1
    assert session.calls == 4 and session.state["total"] == 5 and session.is_past_call(earlier)
    session.rewind()
    assert not session.is_past_call(earlier)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"call": 4}, "made 4 calls"),
        ({"call": -5}, "no call -5"),
        ({"call": "1"}, "whole number"),
        ({"call": 1, "inputs": {"x": 1}}, "alone"),
    ],
)
def test_a_call_that_cannot_be_shown_is_refused(options, text):
    with pytest.raises(InputError, match=text):
        branching_session().debug(**options)


def test_a_value_in_a_branch_has_the_calls_that_took_it():
    session = branching_session()
    history = session.history("twice")
    assert list(history) == [2, 6] and history.iterations == ((0,), (3,))
    assert {where: extent.high for where, extent in session.ranges("same").items()} == {(1,): -1, (2,): -2}
    axes = history.plot().axes[0]
    assert axes.get_xlabel() == "call" and axes.lines[0].get_ydata().tolist() == [2, None, None, 6]


def test_a_value_in_a_loop_has_the_call_as_its_outermost_iteration():
    session = loops.doubling().model.session()
    for trips in (2, 0, 1):
        session.run({"x": [1, 3], "n": trips})
    history = session.history("d")
    assert history.iterations == ((0, 0), (0, 1), (2, 0)) and [each[0] for each in history] == [2, 4, 2]


def test_calls_come_back_bit_for_bit_after_most_checkpoints_are_dropped(monkeypatch):
    monkeypatch.setattr(log, "CHECKPOINT_BYTES", 15_000)
    monkeypatch.setattr("explorer.analysis.calls.values.DEFAULT_MEMORY", 20_000)
    session = from_text(NOISY).session(feedback={"y": "x"})
    results = [session.run({"x": [0] * 1000})["y"]]
    for call in range(1, 40):
        if call == 20:
            session.state["x"] = [1] * 1000
        debugger = session.debug()
        if call == 9:
            debugger.step()
            debugger.set("r", [7] * 1000)
        results.append(session.finish(debugger)["y"])
    history = session.history("y")
    assert len(session._log._checkpoints) <= 3 and history._values._kept is None
    np.testing.assert_array_equal(list(history), results)
    for call in (31, 2, 10, 9, 21):
        np.testing.assert_array_equal([session.debug(call=call).value("y"), history[call]], [results[call]] * 2)


def test_the_oldest_calls_are_forgotten_when_their_inputs_fill_the_log(monkeypatch):
    monkeypatch.setattr(log, "INPUT_BYTES", 4000)
    session = branching_session()
    for _ in range(40):
        session.run({"x": -1})
    history = session.history("next")
    assert 1 < len(history) < 20 and [each[0] for each in history] == [8 - call for (call,) in history.iterations]
    with pytest.raises(InputError, match=f"Call 2 is forgotten.* is {history.iterations[0][0]}"):
        session.debug(call=2)


@pytest.mark.parametrize("name", ["v1_ref_variables", "v1_resource_variables", "v2_stateful_functions"])
def test_calls_of_tensorflow_variables_come_back(name):
    recorded = case(name)
    session = explorer.load(recorded.path).session()
    session.initialise("init")
    for inputs, expected in recorded.runs:
        session.run(inputs, list(expected))
    for call, (_, expected) in reversed(list(enumerate(recorded.runs))):
        for output, data in expected.items():
            np.testing.assert_allclose(session.debug(call=call).value(output), data, 1e-4, 1e-5)
