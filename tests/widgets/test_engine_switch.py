"""The widget shows its engine, and moves the run to another one."""

import re

import numpy as np
import pytest

import explorer
from explorer.errors import InputError
from tests.engines.models import LOOP, X, parse, whole_graph
from tests.widgets.driving import explore, inspected, replies, send

INPUTS = {"x": X, "n": np.array(6)}


def chosen(view):
    return re.findall(r'data-key="(\w+)"[^>]*aria-pressed="true"', view._controls.engines)


def test_switching_keeps_the_inputs_breakpoints_and_position():
    view = explore(explorer.load(LOOP), INPUTS)
    ours, (expected, _) = view.debugger.value("y"), whole_graph(LOOP).run(None, INPUTS)
    view.debugger.break_at("squash")
    position = view.debugger.goto("squash", 3)
    assert chosen(view) == ["default"] and not np.array_equal(ours, expected)
    send(view, view._controls, "engine", key="onnxruntime")
    assert chosen(view) == [view.engine] == [view.model.engine] == ["onnxruntime"]
    assert "whole-graph run" in replies(view)
    assert view.debugger.position == position and len(view.debugger.breakpoints) == 1
    np.testing.assert_array_equal(view.debugger.value("y"), expected)
    assert "It runs on onnxruntime (CPUExecutionProvider)." in inspected(view)
    assert "model = model.with_engine('onnxruntime')" in view.as_python()
    view.engine = "default"
    np.testing.assert_array_equal(view.debugger.value("y"), ours)


def test_switching_keeps_the_state_and_leaves_the_users_session_alone():
    session = explorer.examples.load("tally_tract").session()
    session.run({"x": 2})
    view = explore(session, {"x": 3})
    view.engine = "onnxruntime"
    assert view.debugger.value("y") == 5 and "a copy of your session" in replies(view)
    assert session.model.engine == "default" and session.calls == 1


def test_another_format_has_no_switch():
    view = explore(explorer.examples.load("doubling_openvino"))
    debugger = view.debugger
    with pytest.raises(InputError, match="runs only ONNX"):
        view.engine = "onnxruntime"
    assert not view._controls.engines and view.debugger is debugger


def test_switching_keeps_the_edits():
    view = explore(explorer.load(LOOP), INPUTS)
    view.debugger.goto("squash", 0)
    view.debugger.set("h2", np.ones_like(X))
    view.debugger.goto("squash", 1)
    view.debugger.set("h2", X)
    position = view.debugger.goto("squash", 3)
    view.engine = "onnxruntime"
    assert view.debugger.edits == ["h2", "h2"] and view.debugger.position == position
    assert "Left behind" not in replies(view)
    expected, _ = whole_graph(LOOP).run(None, {"x": X, "n": np.array(INPUTS["n"] - 2)})
    np.testing.assert_array_equal(view.debugger.value("y"), expected)


def test_an_edit_that_the_other_engine_does_not_reach_is_named():
    """onnxruntime has no kernel for Relu in bfloat16, so its run stops before the edit."""
    proto = parse("g (float[2] x) => (bfloat16[2] y) { h = Cast<to = 16>(x)  r = Relu(h)  [last] y = Identity(r) }")
    view = explore(explorer.load(proto), {"x": [1, 2]})
    view.debugger.goto("last")
    view.debugger.set("y", [3, 4])
    view.engine = "onnxruntime"
    assert "Left behind with the old run: the edit of 'y'" in replies(view) and view.debugger.error
