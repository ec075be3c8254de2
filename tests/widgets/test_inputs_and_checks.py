"""The tabs that choose inputs, edit facts and list what the solver found."""

import io

import numpy as np
import pytest

import explorer
from tests.support.corpus import case
from tests.support.models import from_text
from tests.widgets.driving import click, explore, inspected, key, replies, send, words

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
    send(view, view._drawer, "apply", fields={"size n": "3", "size width": "", "seed": "5"})
    np.testing.assert_array_equal(view.debugger.inputs["x"], view.model.sample_inputs(seed=5, sizes={"n": 3})["x"])
    assert view.debugger.resume().node.name == "pair" and len(view.debugger.breakpoints) == 1


def apply(view, **fields):
    send(view, view._drawer, "apply", fields={name.replace("_", " ", 1): text for name, text in fields.items()})


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"size_n": "three"}, "n must be a whole number"),
        ({"size_n": "-2"}, "from 0 up"),
        ({"seed": "-1"}, "0 or more"),
        ({"data_all": "absent.npz", "assume": "n == 2"}, "absent.npz"),
        ({"fact_0": "float32["}, "float32["),
        ({"assume": "height > 2"}, "height"),
        ({"size_n": "9", "assume": "width >= 2; n <= 4"}, "together: you set n to 9 and you assumed n <= 4."),
        ({"assume": "n > 4; width > 1; n < 3"}, "together: you assumed n > 4 and you assumed n < 3."),
        ({"assume": "n * n == 4 * width + 2"}, "you assumed n * n == 4 * width + 2"),
        ({"size_n": "2", "fact_0": "float32[batch, 4]"}, "no symbol 'n'"),
        ({"fact_1": "float32[2]"}, "'k' is float32[2], but the model expects float32[1]"),
        ({"assume": "n == 1000000000000"}, "Cannot make up the input 'x'"),
    ],
)
def test_a_refused_request_changes_nothing(view, fields, problem):
    debugger, facts, inputs, svg = view.debugger, view.facts, view.inputs, view._graph.svg
    apply(view, **fields)
    assert problem in replies(view)
    assert view.debugger is debugger and view.facts is facts and view.inputs is inputs and view._graph.svg == svg


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"fact_0": "float32[3, width]"}, "stated as float32[3, width]"),
        ({"fact_0": "float32[m, m]"}, "stated as float32[m, m]"),
        ({"fact_0": "float32[n, 4 * quarter]"}, "stated as float32[n, 4 * quarter]"),
        ({"fact_0": "float32[n]"}, "stated as float32[n]"),
        ({"fact_0": "float64[n, width]"}, "stated as float64[n, width]"),
        ({"assume": "width % 4 == 0"}, "you assumed width % 4 == 0"),
        ({"size_n": "5"}, "you set n to 5"),
    ],
)
def test_what_the_loaded_data_breaks_is_refused(fields, problem):
    view = explore(from_text(HALVING), {"x": np.ones((2, 6), np.float32), "k": [1]})
    facts = view.facts
    apply(view, **fields)
    assert problem in replies(view) and "'x' is float32[2, 6]" in replies(view) and view.facts is facts


def test_data_that_breaks_an_assumption_is_refused(view, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((5, 2), np.float32))
    apply(view, assume="n <= 4")
    apply(view, data_0=str(tmp_path / "x.npy"))
    assert "you assumed n <= 4" in replies(view) and not view.inputs.given


def test_sizes_survive_an_assumption_and_so_does_the_run(view):
    apply(view, size_n="2", size_width="20")
    debugger, position = view.debugger, view.debugger.goto("pair")
    apply(view, assume="width <= 128")
    assert view.debugger is debugger and debugger.position == position and debugger.inputs["x"].shape == (2, 20)
    assert str(view.facts["y"]) == "float32[2, 10, 2]" and view.inputs.assume == ("width <= 128",)


def test_samples_fit_the_loaded_input_and_are_named(tmp_path):
    view = explore(from_text("g (float[n, m] a, float[n, m] b) => (y) { y = Add(a, b) }"))
    np.save(tmp_path / "b.npy", np.ones((3, 5), np.float32))
    apply(view, data_1=str(tmp_path / "b.npy"))
    assert "on sample inputs: a float32[3, 5]; and on your inputs: b float32[3, 5]" in words(view._drawer)
    apply(view, seed="3", data_1=str(tmp_path / "b.npy"))
    assert view.debugger.inputs["b"].all() and view.inputs.file_of("b") == tmp_path / "b.npy"
    apply(view, data_1="")
    assert "your inputs" not in words(view._drawer)


def test_python_sets_the_same_inputs(view):
    view.inputs = view.inputs.replace(sizes={"n": 3}, given={"k": [2]})
    assert view.debugger.inputs["x"].shape[0] == 3 and 'name="size n" spellcheck="false" value="3"' in view._drawer.html
    with pytest.raises(explorer.ExplorerError, match="you set n to 3 and you assumed n < 3"):
        view.inputs = view.inputs.replace(assume=["n < 3"])
    assert explore(view.model, view.inputs).debugger.value("y").tolist() == view.debugger.value("y").tolist()


def test_shapes_can_be_stated_for_a_model_that_cannot_run():
    view = explore(from_text("g (float[] a, float[] b) => (y, z) { y = Add(a, b) z = my.Both(a, b) }", my=1))
    apply(view, fact_0="float32[2, 3]")
    assert str(view.facts["a"]) == "float32[2, 3]" and "Supply the input 'b'" in replies(view)
    apply(view, fact_1="float32[3]")
    assert view.debugger.value("y").shape == (2, 3)


@pytest.mark.parametrize("panel", ["inspector", "checks"])
@pytest.mark.parametrize("way", ["data", "size", "assumption", "shape"])
def test_a_batch_that_fails_leads_to_the_culprit_in_one_click(way, panel):
    baked = case("baked_batch_minus_one")
    view = explore(baked.path, baked.inputs if way == "data" else None)
    fields = {"size": {"size_batch": "2"}, "assumption": {"assume": "batch > 1"}, "shape": {"fact_0": "[2, 3, 8, 8]"}}
    apply(view, **fields.get(way, {}))
    assert view.debugger.error.node == view.selected == "dense"
    if panel == "checks":
        view.debugger.seek(0)
        send(view, view._drawer, "tab", key="Checks")
    part = view._drawer if panel == "checks" else view._inspector.top
    assert "Look first at flatten" in words(part) and "None was found" not in words(part)
    click(view, part, "flatten")
    assert view.selected == "flatten"


def test_a_file_gives_all_inputs_or_one(view, tmp_path):
    np.savez(tmp_path / "both.npz", x=np.ones((2, 4), np.float32), k=np.ones(1))
    send(view, view._drawer, "apply", fields={"data all": str(tmp_path / "both.npz")})
    assert "your inputs: x float32[2, 4]" in words(view._drawer) and "float64" in replies(view)
    np.save(content := io.BytesIO(), np.array([7], np.float32))
    send(view, view._drawer, "upload", content.getbuffer(), fields={}, key="1", name="k.npy")
    assert view.debugger.value("y").tolist() == [[[7, 7]] * 2] * 2


def test_shapes_and_samples_follow_edited_facts(view):
    fields = {"fact 0": "float32[batch, 2 * half]", "fact 1": "float32[1]", "assume": "batch == 5; half >= 9"}
    send(view, view._drawer, "apply", fields=fields)
    assert str(view.facts["y"]) == "float32[5, half, 2]" and "float32[5, half, 2]" in view._graph.svg
    assert view.debugger.value("y").shape[0] == 5 and view.debugger.value("y").shape[1] >= 9
    assert "Inputsedited" in words(view._drawer)
    click(view, view._drawer, "Reset")
    assert "half" not in view._graph.svg


def test_an_edit_can_bring_a_conflict(view):
    send(view, view._drawer, "apply", fields={"fact 0": "float32[1, 3]", "assume": ""})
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
    assert view.debugger.error.node == view.selected == "pick" and "Supply the input 'year'" in replies(view)


def test_a_shape_that_removes_a_symbol_is_named_with_the_size_that_it_contradicts(view):
    send(view, view._drawer, "apply", fields={"size n": "2"})
    send(view, view._drawer, "apply", fields={"fact 0": "float32[3, 4]"})
    assert "You set n to 2, but with what you stated for 'x'" in replies(view) and not view.inputs.facts
