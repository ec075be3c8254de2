"""The widget's Python side, driven by the messages that its scripts send."""

import ipywidgets
import numpy as np
import pytest

import explorer
from tests.support.corpus import case, cases
from tests.support.graphviz import replace_graphviz
from tests.support.models import from_text
from tests.views.markup_model import assert_only_text, marked_up_model
from tests.widgets.driving import explore, inspected, is_enabled, key, press, send, slide, words

DECODE = case("script_greedy_decode")


@pytest.fixture
def view():
    return explore(DECODE.path, DECODE.inputs)


def test_it_says_when_it_runs_on_sample_inputs(view):
    assert "your inputs" in words(view._drawer)
    assert "sample inputs: prompt int64[" in words(explore(DECODE.path)._drawer)


def test_a_click_shows_a_value_that_is_yet_to_be_computed(view):
    send(view, view._graph, "select", key=key(view, "/Softmax"))
    assert view.selected == "/Softmax" and view.debugger.position.step == 0
    assert "in iteration 0, looking ahead" in inspected(view) and "axis-1" in inspected(view)
    assert "mean" in str(view._inspector.tensor._view["statistics"])


def test_steps_pass_over_constants(view):
    visited = []
    for _ in range(4):
        press(view, "Step")
        visited.append(view.debugger.position.node.name)
    assert visited == ["/Greater", "/embed/Gather", "/Shape", "/Gather"]
    press(view, "Back")
    assert view.selected == "/Shape" and view._graph.marks["current"] == [key(view, "/Shape")]
    press(view, "Back", "Back", "Back")
    assert view.debugger.position.step == 0 and not is_enabled(view, "Back")


def test_over_and_out(view):
    press(view, "Step", "Over")
    assert view.debugger.position.node.name == "/Loop"
    press(view, "Restart", "Step", "Step", "Out")
    assert view.debugger.position.node.name == "/Loop" and not is_enabled(view, "Step")


def test_the_widget_follows_python(view):
    view.debugger.goto("/Concat", iteration=2)
    assert view.selected == "/Concat" and view._timeline.rows[0]["iteration"] == 2
    assert "iteration 2" in view._controls.status and "iteration 2" in view._graph.badges.values()
    view.debugger.set("/Concat_output_0", np.full((1, 2), 7))
    assert "int64[1, 2] in iteration 2" in inspected(view)


@pytest.mark.parametrize("selected", [None, "/Concat", "tokens.15"])
def test_the_slider_shows_the_tokens_grow(view, selected):
    if selected:
        view.select(selected)
    batch, length = DECODE.inputs["prompt"].shape
    for iteration in (1, 2):
        slide(view, 0, iteration)
        assert view.debugger.position.iterations == (iteration,)
        grown = length + iteration + (selected != "tokens.15")
        assert f"int64[{batch}, {grown}] in iteration {iteration}" in inspected(view)


def test_nested_loops_have_a_slider_each():
    view = explore(case("script_nested_loops").path)
    view.select("state.19")
    slide(view, 0, 1)
    slide(view, 1, 1)
    assert view.debugger.position.iterations == (1, 1)


def test_the_branch_that_was_not_taken_is_dimmed(view):
    view.debugger.goto("/If", iteration=0)
    dimmed = [key(view, name) in view._graph.marks["dimmed"] for name in ("/Identity", "/Identity_1")]
    assert dimmed == [body != view.debugger.ending("/If").body for body in (0, 1)]


def test_scopes_open_in_place_and_a_dim_says_why():
    view = explore(case("bert_legacy").path)
    layer = key(view, "bert/encoder/layer.0")
    send(view, view._graph, "toggle", key=layer)
    assert 'data-node="bert/encoder/layer.0/attention"' in view._graph.svg
    send(view, view._inspector.top, "why", key="1")
    assert "'input_ids'" in inspected(view) and view._graph.marks["lit"]
    send(view, view._graph, "toggle", key=layer)
    assert 'data-node="bert/encoder/layer.0"' in view._graph.svg


def test_a_failing_node_shows_in_place_and_the_widget_lives_on():
    broken = case("wrong_transpose")
    view = explore(broken.path, broken.inputs)
    assert view._graph.marks["failed"] == [key(view, "project")] and "flag conflict" in view._graph.svg
    assert "MatMul 'project' failed" in inspected(view) and "float32[16, 5]" in inspected(view)
    view.select("y")
    send(view, view._inspector.top, "goto")
    assert "the run fails before that" in view._inspector.top.reply
    press(view, "Back")
    assert "fails" not in view._inspector.top.reply and not view._graph.marks["failed"]


def test_wrong_inputs_show_in_place_and_the_facts_remain():
    view = explore(DECODE.path, DECODE.inputs | {"prompt": np.zeros(3, np.int64)})
    assert "Input 'prompt' is int64[3]" in words(view._banner)
    view.select("prompt")
    assert "int64[batch, seq]" in inspected(view)
    with pytest.raises(explorer.ExplorerError, match="'prompt'"):
        view.debugger.step()
    send(view, view._banner, "sample")
    assert "sample inputs" in words(view._drawer) and view.debugger.step().step == 1


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(explorer.ExplorerError, match=r"absent\.onnx"):
        explore(tmp_path / "absent.onnx")


def test_it_works_without_a_picture(monkeypatch):
    replace_graphviz(monkeypatch, "raise ImportError('no libX11')")
    view = explore(DECODE.path)
    press(view, "Step")
    assert "apt-get install graphviz" in view._graph.problem and "Greater" in inspected(view)


def test_it_joins_a_debugger_where_that_is_and_leaves_nothing_behind():
    debugger = explorer.load(DECODE.path).debug(DECODE.inputs)
    debugger.goto("/Concat", iteration=1)
    before = set(ipywidgets.widgets.widget._instances)
    view = explore(debugger)
    assert view.debugger is debugger and view.selected == "/Concat"
    view.close()
    debugger.step()
    assert view.selected == "/Concat" and set(ipywidgets.widgets.widget._instances) == before


@pytest.mark.parametrize("name", ["local_functions", "script_list_append", "sklearn_pipeline", "scan_reverse_axes"])
def test_everything_can_be_inspected(name):
    view = explore(case(name).path, case(name).inputs)
    for each in view._graph.outline.items:
        send(view, view._graph, "select", key=each)
        assert "alert" not in view._banner.html


@pytest.mark.parametrize("each", cases("broken"), ids=str)
def test_a_broken_model_opens(each, monkeypatch):
    monkeypatch.setattr("explorer.widgets.workspace.MAX_STEPS", 2000)
    view = explore(each.path, each.inputs)
    send(view, view._controls, "press", key="Continue")
    press(view, "Back")
    assert "alert" not in view._banner.html


def test_a_model_with_no_nodes_opens():
    view = explore(from_text("g (float[n] x) => (x) { }"))
    view.select("x")
    assert "float32[n]" in inspected(view)


def test_names_stay_text():
    view = explore(marked_up_model())
    for each in (None, *view._graph.outline.items):
        send(view, view._graph, "select", key=each)
        if 'data-action="why"' in view._inspector.top.html:
            send(view, view._inspector.top, "why", key="0")
        for panel in (view._banner, view._inspector.top, view._inspector.bottom):
            assert_only_text(panel.html)
        assert_only_text(view._graph._breadcrumb)
    press(view, "Restart", "Step", "Step")
    view.debugger.break_at(view.model.nodes[0])
    view.debugger.watch(view.model.outputs[0])
    send(view, view._graph, "search", query="img")
    assert "found" in view._graph._results["html"]
    assert_only_text(view._graph._results["html"])
    for tab in view._drawer._tabs:
        send(view, view._drawer, "tab", key=tab)
        assert_only_text(view._drawer.html)


def test_only_the_documented_members_are_public():
    view, plain_box = explore(DECODE.path), set(dir(ipywidgets.VBox()))
    for widget, members in (
        (
            view,
            {"analysis", "as_python", "call", "debugger", "engine", "facts", "inputs", "model", "select", "selected"}
            | {"trail"},
        ),
        (explorer.GraphView(view.model), {"selected"}),
        (explorer.Timeline(view.debugger), {"debugger", "value"}),
    ):
        assert {name for name in set(dir(widget)) - plain_box if not name.startswith("_")} == members
