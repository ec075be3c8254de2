"""The tabs that choose inputs, edit facts and list what the solver found."""

import io

import numpy as np
import pytest

from tests.support.corpus import case
from tests.support.models import from_text
from tests.widgets.driving import click, explore, inspected, key, send, words

HALVING = """g (float[n, width] x, float[1] k) => (y) <int64[3] shape = {0, -1, 2}> {
    [scale] scaled = Mul(x, k)  [pair] y = Reshape(scaled, shape)
}"""


@pytest.fixture
def view():
    view = explore(from_text(HALVING))
    send(view, view._drawer, "tab", key="Inputs")
    return view


def test_sizes_and_seed_choose_the_samples(view):
    view.debugger.break_at("pair")
    send(view, view._drawer, "sample", fields={"size n": "3", "size width": "", "seed": "5"})
    np.testing.assert_array_equal(view.debugger.inputs["x"], view.model.sample_inputs(seed=5, sizes={"n": 3})["x"])
    assert view.debugger.resume().node.name == "pair" and len(view.debugger.breakpoints) == 1


@pytest.mark.parametrize(
    ("action", "fields", "problem"),
    [
        ("sample", {"size n": "three", "seed": "0"}, "n must be a whole number"),
        ("sample", {"size n": "-2", "seed": "0"}, "from 0 up"),
        ("sample", {"seed": "-1"}, "0 or more"),
        ("load", {"target": "", "path": "absent.npz"}, "absent.npz"),
        ("load", {"target": "", "path": " "}, "Type the path"),
        ("state", {"fact 0": "float32[", "assume": ""}, "float32["),
        ("state", {"assume": "height > 2"}, "height"),
    ],
)
def test_a_refused_request_loses_nothing(view, action, fields, problem):
    debugger, facts = view.debugger, view.facts
    send(view, view._drawer, action, fields=fields)
    assert problem in words(view._banner) and view.debugger is debugger and view.facts is facts


def test_a_file_gives_all_inputs_or_one(view, tmp_path):
    np.savez(tmp_path / "both.npz", x=np.ones((2, 4), np.float32), k=np.ones(1))
    send(view, view._drawer, "load", fields={"target": "", "path": str(tmp_path / "both.npz")})
    assert "your inputs: x float32[2, 4]" in words(view._drawer) and "float64" in words(view._banner)
    np.save(content := io.BytesIO(), np.array([7], np.float32))
    send(view, view._drawer, "upload", content.getbuffer(), fields={"target": "1", "path": ""}, name="k.npy")
    assert view.debugger.value("y").tolist() == [[[7, 7]] * 2] * 2


def test_shapes_and_samples_follow_edited_facts(view):
    fields = {"fact 0": "float32[batch, 2 * half]", "fact 1": "float32[1]", "assume": "batch == 5; half >= 9"}
    send(view, view._drawer, "state", fields=fields)
    assert str(view.facts["y"]) == "float32[5, half, 2]" and "float32[5, half, 2]" in view._graph.svg
    assert view.debugger.value("y").shape[0] == 5 and view.debugger.value("y").shape[1] >= 9
    assert "Inputsedited" in words(view._drawer)
    click(view, view._drawer, "Reset")
    assert "half" not in view._graph.svg


def test_an_edit_can_bring_a_conflict(view):
    send(view, view._drawer, "state", fields={"fact 0": "float32[1, 3]", "assume": ""})
    assert [conflict.node for conflict in view.facts.conflicts] == ["pair"] and "flag conflict" in view._graph.svg


def test_conflicts_are_listed_with_their_suspects():
    view = explore(case("wrong_transpose").path)
    send(view, view._drawer, "tab", key="Checks")
    (conflict,) = view.facts.conflicts
    assert "Checks1" in words(view._drawer) and conflict.message in words(view._drawer)
    click(view, view._drawer, conflict.suspects[0])
    assert view.selected == conflict.suspects[0]


@pytest.mark.parametrize("body", ["[a] y = Add(x, nowhere)", "[a] y = Add(x, z)  [b] z = Relu(y)"])
def test_a_malformed_graph_is_drawn_with_its_defect(body):
    view = explore(from_text(f"g (float[n] x) => (y) {{ {body} }}"))
    send(view, view._drawer, "tab", key="Checks")
    assert view.model.network.defects["a"] in words(view._drawer) and "flag conflict" in view._graph.svg


def test_an_axis_is_traced(view):
    view.select("x")
    click(view, view._inspector.top, "width")
    click(view, view._inspector.top, "Trace")
    assert "At 'pair', axis 1 of 'scaled' is regrouped" in inspected(view)
    assert view._graph.marks["lit"] == sorted([key(view, "scale"), key(view, "pair")])


def test_samples_that_fail_are_debugged_and_say_which_input_to_supply():
    text = (
        "g (float[4] t, int64 year) => (y) <int64 first = {2020}> { row = Sub(year, first) [pick] y = Gather(t, row) }"
    )
    view = explore(from_text(text))
    assert view.debugger.error.node == view.selected == "pick" and "Supply the input 'year'" in words(view._banner)
