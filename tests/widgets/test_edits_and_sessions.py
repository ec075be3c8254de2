"""The widget shows which values were edited, which state a call runs on, and why a run could not be made."""

import threading

import numpy as np
import onnx
import pytest

import explorer
from explorer.errors import FileChangedError
from tests.io.test_changing_files import X, onnx_files, rewrite
from tests.support import loops
from tests.support.corpus import case
from tests.support.models import from_text, proto_from_text
from tests.widgets.driving import click, explore, inspected, key, press, replies, send, words

DOUBLE = "g (float[n] x) => (y) { [add] y = Add(x, x) }"


def debug_tab(*arguments):
    view = explore(*arguments)
    send(view, view._drawer, "tab", key="Debug")
    return view


def test_an_edit_is_marked_after_restart_too_until_it_is_undone():
    view = explore(loops.doubling())
    view.debugger.goto("double", 1)
    view.debugger.set("d", [0, 0])
    press(view, "Restart")
    view.select("double")
    assert view._graph.marks["edited"] == [key(view, "double")] and "Edited" in view._controls.status
    for text in (replies(view), inspected(view)):
        assert "'d' was set at Add 'double', iteration 1." in text and "No later node" not in text
    click(view, view._banner, "Undo")
    assert view.debugger["d"].tolist() == [4, 12] and not view._graph.marks["edited"]
    assert not replies(view) and "Edited" not in view._controls.status and "was set" not in inspected(view)


@pytest.mark.parametrize(("name", "box"), [("x", "x"), ("w", "add")])
def test_an_edit_that_nothing_will_read_is_called_so(name, box):
    view = explore(from_text("g (float x) => (y) <float w = {2}> { [add] y = Add(x, w) }"))
    press(view, "Continue")
    with pytest.warns(UserWarning, match="No later node reads it"):
        view.debugger.set(name, 5)
    assert "No later node reads it" in replies(view) and view._graph.marks["edited"] == [key(view, box)]


def test_next_call_keeps_edited_state():
    view = debug_tab(from_text(DOUBLE).session(feedback={"y": "x"}), {"x": [1]})
    view.debugger.goto("add")
    view.debugger.set("y", [7])
    click(view, view._drawer, "Next call")
    assert view.debugger.inputs["x"] == view.debugger.state["x"] == 7
    assert "the state that the edited call left" in replies(view) and "Left behind" not in replies(view)


def test_samples_and_reset_run_on_the_state_that_the_tab_shows():
    session = from_text(DOUBLE).session(feedback={"y": "x"})
    session.run({"x": [1]})
    session.run()
    view = debug_tab(session)
    assert view.debugger.inputs["x"] == 4 and "State in call 2" in words(view._drawer)
    assert "xfloat32[1] [4]" in words(view._drawer)
    click(view, view._drawer, "Reset")
    assert view.debugger.inputs["x"] == 1 and "xfloat32[1] [1]" in words(view._drawer) and session.calls == 0
    assert "xfloat32[1] [9]" in words(debug_tab(session, {"x": [9]})._drawer)


def test_after_reset_the_first_inputs_can_be_changed_again():
    view = debug_tab(from_text(DOUBLE).session(feedback={"y": "x"}), {"x": [1]})
    for button in ("Next call", "Next call", "Reset"):
        click(view, view._drawer, button)
    view.inputs = {"x": [3, 4]}
    assert view.debugger.inputs["x"].tolist() == [3, 4]


def test_data_for_an_input_that_is_fed_back_is_not_ignored_in_silence():
    view = debug_tab(from_text(DOUBLE).session(feedback={"y": "x"}), {"x": [1]})
    click(view, view._drawer, "Next call")
    view.inputs = {"x": [5]}
    assert view.debugger.inputs["x"] == 2 and "'x' is fed back" in replies(view)


@pytest.mark.parametrize("where", ["banner", "tab", "python"])
def test_variables_are_initialised_and_stay_so_after_reset(where):
    recorded = case("v1_ref_variables")
    inputs, expected = recorded.runs[0]
    view = debug_tab(session := explorer.load(recorded.path).session(), inputs)
    assert "not initialised" in str(view.debugger.error)
    if where == "banner":
        click(view, view._banner, "Run 'init'")
    elif where == "tab":
        send(view, view._drawer, "initialise", fields={"node": "inti"})
        assert "Did you mean 'init'" in view._drawer.reply
        send(view, view._drawer, "initialise", fields={"node": "init"})
    else:
        session.run(outputs=[], targets=["init"])
    for button in ("Next call", "Reset", None):
        if button != "Reset":
            for name, data in expected.items():
                np.testing.assert_allclose(view.debugger.value(name), data, 1e-4)
            assert "not initialised" not in replies(view) and "Run initialiser" not in words(view._drawer)
        if button:
            click(view, view._drawer, button)
    send(view, view._drawer, "forecast", key="float16")
    assert "runs from fresh state" in replies(view)


def test_the_tab_follows_calls_from_python_unasked():
    session, shown = from_text(DOUBLE).session(feedback={"y": "x"}), threading.Event()
    view = debug_tab(session, {"x": [1]})
    view._drawer.observe(lambda change: "State in call 3" in change.new and shown.set(), "html")
    for inputs in ({"x": [1]}, None, None):
        session.run(inputs)
    assert shown.wait(60) and "float32[1] [8]" in words(view._drawer)
    session.state["x"] = [5]
    assert view.debugger.inputs["x"] == 5
    view.close()
    assert not session._observers


@pytest.mark.parametrize(
    ("data", "text"),
    [([1.0000001, 1, 0.1], "[1.0000001, 1, 0.1]"), ([0] * 20 + [1.0000001], "max 1.0000001,")],
)
def test_a_watch_does_not_round_to_a_whole_number(data, text):
    view = debug_tab(from_text(DOUBLE), {"x": data})
    send(view, view._drawer, "watch", fields={"name": "x"})
    assert text in words(view._drawer)


@pytest.mark.parametrize("inputs", [None, {"x": X}])
def test_a_changed_weights_file_is_named_as_the_cause(tmp_path, monkeypatch, inputs):
    monkeypatch.setattr("explorer.io.weight_files._KEPT_BYTES", 0)
    for name, data in onnx_files(1).items():
        (tmp_path / name).write_bytes(data)
    model = explorer.load(tmp_path / "model")
    rewrite(tmp_path / "w", onnx_files(2)["w"] * 2)
    view = explore(model, inputs)
    assert "has changed since the model was loaded. Load the model again" in replies(view)
    assert "Run on sample inputs" not in replies(view) and not view._graph.marks.get("failed")
    with pytest.raises(FileChangedError):
        view.debugger.resume()
    send(view, view._drawer, "compare", fields={"other": ""})
    assert "has changed since" in view._drawer.reply


def test_a_file_that_has_changed_under_a_node_is_not_the_fault_of_that_node(tmp_path, monkeypatch):
    monkeypatch.setattr("explorer.io.weight_files._KEPT_BYTES", 0)
    proto = proto_from_text(
        f"g (float[{X.size}] x) => (y) {{ n = Neg(x)  w = Constant<value = float {{0}}>()  y = Add(n, w) }}"
    )
    proto.graph.node[1].attribute[0].t.CopyFrom(onnx.load_from_string(onnx_files(1)["model"]).graph.initializer[0])
    (tmp_path / "model").write_bytes(proto.SerializeToString())
    (tmp_path / "w").write_bytes(X.tobytes())
    model = explorer.load(tmp_path / "model")
    rewrite(tmp_path / "w", b"other")
    view = explore(model, {"x": X})
    assert "has changed since" in replies(view)
    press(view, "Continue")
    assert "has changed since" in replies(view) and not view._graph.marks["failed"]
    view.select("y")
    assert "has changed since" in inspected(view) and "failed" not in view._controls.status
