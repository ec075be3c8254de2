"""The code that the widget offers brings back the same run, at the same position."""

import ast
import html
import re

import numpy as np
import pytest

import explorer
from tests.support.corpus import case
from tests.support.models import from_text, proto_from_text
from tests.widgets.driving import click, explore, send, words

ADDING = "g (float[n, m] a, float[n, m] b) => (y) { [add] s = Add(a, b)  [negate] y = Neg(s) }"


def executed(code, **names):
    exec(code, names)
    return names["view"]


def assert_same_run(view, other, *names):
    one, two = view.debugger, other.debugger
    assert (str(one.position), one.position.step, one.edits) == (str(two.position), two.position.step, two.edits)
    for expected, found in [(one.inputs, two.inputs), (one.state, two.state)]:
        np.testing.assert_equal(found, expected)
    for name in names:
        np.testing.assert_array_equal(two.value(name), one.value(name), strict=True)
        assert other.facts[name] == view.facts[name]


def test_the_code_brings_back_edits_breakpoints_and_position():
    view = explore(explorer.examples.load("oscillator"), {"start": [[0.1, -0.0]]})
    debugger = view.debugger
    debugger.goto("/append", 2)
    debugger.set("longer", debugger["longer"] + np.float32(1 / 3))
    debugger.break_at("/append", iteration=9), debugger.break_at(op_type="Tanh"), debugger.watch("longer")
    debugger.break_on_nan(infinities=False), debugger.break_on_contradiction(), debugger.break_at(iteration=3)
    kept = [point.description for point in debugger.breakpoints]
    debugger.break_at("/append", when=lambda _: True)
    debugger.goto("/append", 5)
    other = executed(code := view.as_python())
    assert_same_run(view, other, "longer", *view.model.outputs)
    assert [point.description for point in other.debugger.breakpoints] == kept and "add its condition" in code


def test_the_tab_has_the_files_sizes_and_assumptions(tmp_path):
    (tmp_path / "model.onnx").write_bytes(proto_from_text(ADDING).SerializeToString())
    np.save(tmp_path / "a.npy", np.ones((3, 5), np.float32))
    view = explore(tmp_path / "model.onnx")
    fields = {"data 0": str(tmp_path / "a.npy"), "size n": "3", "assume": "m <= 9", "seed": "4"}
    send(view, view._drawer, "apply", fields=fields)
    click(view, view._drawer, "Python")
    view.debugger.step()
    code = html.unescape(re.search("<pre[^>]*>(.*)</pre>", view._drawer.html, re.DOTALL)[1])
    assert code == view.as_python() and "a.npy" in code
    assert_same_run(view, other := executed(code), "y")
    assert other.inputs.assume == ("m <= 9",)
    np.save(tmp_path / "a.npy", np.zeros((3, 5), np.float32))
    assert_same_run(view, executed(view.as_python()), "y")


def test_large_arrays_go_to_a_file(tmp_path):
    data = np.random.default_rng(0).random((100, 100), np.float32)
    view = explore(model := from_text(ADDING), {"a": data, "b": data})
    with pytest.raises(explorer.ExplorerError, match="too large"):
        view.as_python()
    assert_same_run(view, executed(view.as_python(tmp_path / "kept.npz"), model=model), "y")
    click(view, view._drawer, "Python")
    send(view, view._drawer, "save_arrays", fields={"path": str(tmp_path / "saved.npz")})
    assert "saved.npz" in words(view._drawer)
    view.debugger.set("a", data + 1)
    assert "saved.npz" not in words(view._drawer) and "Save them as" in words(view._drawer)


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("float[3]", [np.nan, -np.inf, 1.0000001]),
        ("bfloat16[1]", [1.5]),
        ("float[0, 2]", np.zeros((0, 2), np.float32)),
        ("uint64", 2**64 - 1),
        ("string[2]", ["it's", '"\n']),
        ("seq(float[n])", [np.ones(1, np.float32), np.ones(2, np.float32)]),
    ],
)
def test_every_kind_of_input_comes_back(kind, data):
    view = explore(model := from_text(f"g ({kind} x) => (y) {{ y = Identity(x) }}"), {"x": data})
    assert repr(executed(view.as_python(), model=model).debugger.inputs) == repr(view.debugger.inputs)


def test_text_from_the_model_stays_text():
    proto, name = proto_from_text(ADDING), "a'\"\\\r\nmarker() # </pre>"
    proto.graph.node[0].name = proto.graph.node[0].input[0] = proto.graph.input[0].name = name
    view = explore(model := explorer.load(proto), {name: [[1]], "b": [[2]]})
    view.debugger.break_at(name), view.debugger.break_at(name, when=bool), view.debugger.step()
    code = view.as_python()
    assert "marker" not in {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    assert_same_run(view, executed(code, model=model), "y")


def test_the_state_of_a_later_call_comes_back():
    model = from_text("g (float x, float k) => (y) { y = Add(x, k) }")
    view = explore(model.session(feedback={"y": "x"}), {"x": 1, "k": 2})
    click(view, view._drawer, "Debug"), click(view, view._drawer, "Next call")
    assert executed(view.as_python(), model=model).debugger.value("y") == 5


def test_an_initialised_session_comes_back():
    session = explorer.load(case("v1_ref_variables").path).session()
    session.initialise(session.initialisers)
    view = explore(session)
    view.debugger.resume()
    code = view.as_python()
    assert "session.initialise" in code and "state.update" not in code
    assert_same_run(view, executed(code), *view.model.outputs)


def test_a_debugger_of_your_own_comes_back_with_its_seed():
    model = from_text("g (float[2] x) => (y) { y = RandomNormalLike(x) }")
    view = explore(model.debug({"x": [0, 0]}, seed=7))
    assert_same_run(view, executed(view.as_python(), model=model), "y")


def test_a_failure_comes_back():
    baked = case("baked_batch_minus_one")
    other = executed(explore(baked.path, baked.inputs).as_python())
    assert other.debugger.error.suspects[0] == "flatten"


@pytest.mark.parametrize("inputs", [None, {"x": [3]}])
def test_the_inputs_of_a_first_call_do_not_come_back_as_fed_back(inputs):
    model = from_text("g (float[n] x) => (y) { y = Add(x, x) }")
    view = explore(model.session(feedback={"y": "x"}), inputs)
    other = executed(view.as_python(), model=model)
    assert_same_run(view, other, "y")
    assert "fed-back" not in words(other._drawer) and other._workspace.sources == view._workspace.sources
