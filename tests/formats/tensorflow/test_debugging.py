"""Frames and functional loops under the debugger, and in pictures."""

import random

import numpy as np
import pytest

import explorer
from explorer.graph import DEAD
from tests.formats.tensorflow.test_corpus import started
from tests.formats.tensorflow.writing import floats, graph, loop
from tests.support.corpus import case, cases

HALVING = "x = Placeholder() f[2]\n" + loop("Log(y)")


@pytest.fixture
def debugger():
    return graph(HALVING).debug({"x:0": floats(100, 2), "n:0": 4})


def test_the_body_has_an_entry_for_each_trip_and_the_condition_one_more(debugger):
    lengths = {name: len(debugger.history(f"{name}:0")) for name in ("merge_y", "less", "step", "next_y", "out")}
    assert lengths == {"merge_y": 5, "less": 5, "step": 4, "next_y": 4, "out": 1}
    assert (len(debugger.history("switch_y:1")), debugger.trips("loop")) == (4, 4)


def test_going_to_an_iteration(debugger):
    assert debugger.goto("plus", iteration=2).iterations == (2,)
    assert (debugger["plus:0"], debugger.value("plus:0", iteration=0)) == (3, 1)
    assert [(entry.node, entry.iteration) for entry in debugger.stack] == [("loop", 2)]
    assert debugger.step_out().node.name == "loop"
    assert debugger.ending("loop").reason == "its condition became false"
    with pytest.raises(explorer.ExplorerError, match="in iteration 4: it is dead there"):
        debugger.goto("plus", iteration=4)
    with pytest.raises(explorer.ExplorerError, match="makes 4 iterations"):
        debugger.goto("less", iteration=5)


def test_a_dead_node_is_no_step_and_hits_no_breakpoint(debugger):
    debugger.break_at("step")
    assert [debugger.resume().iterations for _ in range(4)] == [(0,), (1,), (2,), (3,)]
    debugger.resume()
    assert debugger.finished
    assert debugger.reverse().iterations == (3,)


def test_what_is_dead_reads_as_dead():
    choosing = case("v1_loop_in_cond")
    inputs = choosing.inputs | {"go:0": False}
    debugger = explorer.load(choosing.path).debug(inputs)
    debugger.resume()
    assert {"cond/while/Enter", "cond/while/while_context", "cond/while/Exit"} <= set(debugger.dead)
    assert debugger["cond/while/Exit:0"] is DEAD
    assert len(debugger.history("cond/while/Merge:0")) == 0


def test_a_nan_is_traced_across_the_back_edge_and_the_exit(debugger):
    debugger.break_on_nan()
    assert (debugger.resume().node.name, debugger.position.iterations) == ("step", (2,))
    origin = debugger.origin("out:0", 1)
    assert (origin.node, origin.iterations) == ("step", (2,))
    assert {"out", "merge_y", "next_y"} <= set(origin.path)


def test_an_edit_changes_the_course_of_a_frame(debugger):
    debugger.goto("cond", iteration=1)
    debugger.set("cond:0", False)
    np.testing.assert_allclose(debugger.value("out:0"), np.log(floats(100, 2)))
    debugger.undo()
    assert debugger.trips("loop") == 4


def test_an_endless_frame_stops_and_can_be_inspected():
    debugger = graph(HALVING.replace("AddV2(i, one)", "Mul(i, one)")).debug(
        {"x:0": floats(1, 2), "n:0": 1}, max_steps=500
    )
    assert debugger.resume().iterations[0] > 30
    assert "max_steps" in debugger.status


def test_a_while_tests_once_more_than_it_runs():
    debugger = explorer.load(case("saved_model_variables").path).debug({"x": np.ones((1, 4), "float32"), "steps": 3})
    (node,) = (node for node in debugger.model.nodes if node.op_type.endswith("While"))
    assert [len(debugger.history(body.outputs[0])) for body in node.bodies] == [4, 3]
    assert debugger.origin("hidden", (0, 0)).iterations == (2,)


def sights(debugger):
    node = debugger.position.node
    return repr([debugger.position, debugger.state, *(debugger[name] for name in (*node.inputs, *node.outputs))])


@pytest.mark.parametrize("name", ["v1_while_gradient", "v1_tensor_array", "v1_ref_variables", "v2_stateful_functions"])
def test_any_step_is_the_same_however_it_is_reached(name, monkeypatch):
    monkeypatch.setattr("explorer.debugger.recording._FIRST_SPACING_SECONDS", 1e-5)  # many checkpoints
    debugger, seen = started(case(name)).debug(case(name).inputs), {}
    while not debugger.finished:
        step = debugger.step().step
        seen[step] = sights(debugger)
    for step in random.Random(0).choices(list(seen), k=60):
        debugger.seek(step)
        assert sights(debugger) == seen[step]


def test_a_frame_is_drawn_as_a_region_with_its_back_edges():
    svg = graph(HALVING).draw().svg
    assert (svg.count('class="frame control'), svg.count('class="arrow back"')) == (1, 2)
    assert 'class="arrow control"' in explorer.load(case("v1_control_dependencies").path).draw().svg


@pytest.mark.parametrize("case", [case for case in cases("tensorflow") if "keras" not in str(case)][::3], ids=str)
def test_the_widget_follows_a_run(case):
    view = explorer.explore(case.path, case.inputs)
    for _ in range(4):
        view.debugger.seek(view.debugger.position.step + 13)
    view.debugger.resume()
    assert "alert" not in view._banner.html
    view.close()
