import _thread

import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from tests.support.corpus import case
from tests.support.loops import doubling, nested, where
from tests.support.models import from_text


def test_steps_go_through_every_node_of_every_iteration_and_back():
    debugger = doubling(n=2)
    body = ["double", "copy", "negate", "keep"]
    expected = [(None,), ("start",), *((name, i) for i in range(2) for name in body), ("loop",), ("finish",)]
    visited = [where(debugger)]
    while not debugger.finished:
        assert debugger.step().step == len(visited)
        visited.append(where(debugger))
    assert visited == expected
    assert debugger.step().step == len(expected) - 1
    for place in reversed(expected[:-1]):
        debugger.step_back()
        assert where(debugger) == place
    assert debugger.step_back().step == 0


def test_step_over_runs_a_body_whole_and_step_out_finishes_one():
    debugger = nested()
    debugger.goto("next", iteration=2)
    debugger.step_over()
    assert where(debugger) == ("inner", 2) and debugger["a2"] == 22
    debugger.goto("add", iteration=(2, 0))
    for place in [("call", 2, 0), ("pick", 2, 0), ("inner", 2), ("outer",)]:
        debugger.step_out()
        assert where(debugger) == place


def test_goto_reaches_nested_iterations_in_both_directions():
    debugger = nested()
    for iteration, expected in [((2, 2), 22), ((0, 0), 2), ((2, 1), 11), ((1, 1), 5)]:
        assert debugger.goto("pick", iteration=iteration).iterations == iteration
        assert debugger["b2"] == expected
    assert debugger.goto("pick", iteration=0).iterations == (1, 0)


def test_the_stack_names_each_frame_with_its_iteration_and_limit():
    debugger = nested()
    debugger.goto("add", iteration=(1, 0))
    assert debugger.stack == [
        ("outer", "body", 1, 3),
        ("inner", "body", 0, 2),
        ("pick", "then", None, None),
        ("call", "Twice", None, None),
    ]
    assert (debugger.trips("outer"), debugger.trips("inner")) == (3, 2)
    assert debugger.ending("inner") is None
    ending = debugger.ending("inner", iteration=2)
    assert (ending.reason, ending.trips) == ("it reached its trip count", 3)
    assert where(debugger) == ("add", 1, 0)


@pytest.mark.parametrize(
    ("limit", "x", "reason", "trips"),
    [
        (2, 9, "trip count", 2),
        (9, 3, "became false", 3),
        (0, 3, "trip count is 0", 0),
        (9, 0, "false from the start", 0),
    ],
)
def test_each_way_for_a_loop_to_end_is_told(limit, x, reason, trips):
    model = from_text("""g (int64 limit, int64 x) => (y) <int64 zero = {0}, int64 one = {1}> {
        some = Greater(x, zero)
        [loop] y = Loop<body = b (i, go, h) => (more, less) { less = Sub(h, one) more = Greater(less, zero) }>(limit, some, x) }""")
    debugger = model.debug({"limit": limit, "x": x})
    debugger.resume()
    assert reason in debugger.ending("loop").reason and debugger.ending("loop").trips == trips


@pytest.mark.parametrize(
    ("node", "iteration", "message"),
    [
        ("pick", (1, 2), "'inner' makes 2 iterations"),
        ("pick", (7, 0), "'outer' makes 3 iterations"),
        ("bump", (1, 0), "took the then branch"),
        ("outer", 1, "inside no loop"),
        ("pick", -1, "count from 0"),
        ("pik", 0, "Did you mean 'pick'"),
        ("b2", 0, "the node that makes it is 'pick'"),
    ],
)
def test_a_place_that_the_run_never_reaches_is_explained(node, iteration, message):
    debugger = nested()
    debugger.seek(4)
    with pytest.raises(ExplorerError, match=message):
        debugger.goto(node, iteration=iteration)
    assert debugger.position.step == 4


def test_goto_without_an_iteration_finds_a_node_that_runs_only_sometimes():
    assert nested().goto("bump").iterations == (1, 1)


def test_an_endless_loop_stops_and_can_be_inspected_and_continued():
    endless = case("endless_loop")
    model = explorer.load(endless.path)
    debugger = model.debug(endless.inputs, max_steps=3000)
    assert debugger.resume().step == 3000
    assert "max_steps" in debugger.status and not debugger.finished
    assert debugger.stack[0].node == "march" and debugger.stack[0].limit is None
    assert not any(debugger.history(model.network.node("arrived").outputs[0]))
    assert debugger.resume().step == 6000
    with pytest.raises(ExplorerError, match="'march' never ends"):
        model.run(endless.inputs, max_steps=3000)


def test_an_interrupt_stops_a_run_where_it_can_be_inspected_and_continued():
    debugger = doubling(n=40)
    once = debugger.break_at("negate", iteration=20, when=lambda d: _thread.interrupt_main())
    with pytest.raises(KeyboardInterrupt):
        debugger.resume()
    assert "interrupted" in debugger.status and debugger.position.iterations[0] in (20, 21)
    assert debugger["h"][0] == 2.0 ** debugger.position.iterations[0]
    debugger.remove_breakpoint(once)
    debugger.resume()
    assert debugger["y"][0] == 2.0**40


def test_a_loop_with_an_empty_body_can_be_stopped():
    model = from_text(
        "g (float x) => (y) { y = Loop<body = b (i, go, h) => (go, h) {}>(, , x) }".replace("(, ,", '("", "",')
    )
    assert model.debug({"x": np.float32(1)}, max_steps=50).resume().iterations == (50,)


def test_it_rests_on_a_failed_node_with_its_inputs_and_the_solvers_explanation():
    broken = case("wrong_transpose")
    debugger = explorer.load(broken.path).debug(broken.inputs)
    assert debugger.resume().node.name == "project"
    assert debugger["j"].shape[1:] == (16, 20)
    assert "to_channels_last" in debugger.error.explanation and debugger.error.node == "project"
    with pytest.raises(ExplorerError, match="failed"):
        debugger["k"]
    assert debugger.step().node.name == "project"
    assert debugger.step_back().node.name == "swish" and debugger.error is None


def test_observers_hear_of_each_move_until_they_leave():
    debugger, heard = doubling(), []
    debugger.observe(listen := lambda: heard.append(debugger.position.step))
    debugger.step()
    debugger.seek(7)
    debugger.unobserve(listen)
    debugger.step()
    assert heard == [1, 7]
