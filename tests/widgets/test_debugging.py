"""Breakpoints, playing, NaNs, bands, watches, state, and work that is cancelled."""

import re
import threading

import ipywidgets
import numpy as np
import pytest

import explorer
from explorer.debugger.ranges import Extent
from explorer.report.diagnosis import diagnose
from explorer.views import palette
from explorer.views.panels import band
from tests.support import loops
from tests.support.corpus import case
from tests.support.models import from_text
from tests.widgets.driving import click, explore, inspected, key, post, press, send, slide, words

NAN = case("nan_at_iteration_37")


def test_a_breakpoint_by_click_stops_both_ways():
    view = explore(loops.doubling())
    send(view, view._graph, "breakpoint", key=key(view, "negate"))
    assert view._graph.marks["breakpoint"] == [key(view, "negate")]
    press(view, "Continue", "Continue")
    assert loops.where(view.debugger) == ("negate", 1)
    press(view, "Reverse")
    assert loops.where(view.debugger) == ("negate", 0)
    click(view, view._inspector.top, "Break")
    assert not view.debugger.breakpoints and not view._graph.marks["breakpoint"]
    view.debugger.break_at("copy")
    assert view._graph.marks["breakpoint"] == [key(view, "copy")]


def test_playing_steps_on_each_beat_up_to_a_breakpoint_or_a_pause():
    view = explore(loops.doubling())
    view.debugger.break_at("negate")
    press(view, "Play")
    while view._controls.play_step:
        play_step = view._controls.play_step
        send(view, view._controls, "play_step", play_step=play_step)
        send(view, view._controls, "play_step", play_step=play_step)  # from a second view of the same widget
        assert view.debugger.position.step == play_step + 1
    assert loops.where(view.debugger) == ("negate", 0)
    press(view, "Play", "Pause")
    send(view, view._controls, "play_step", play_step=1)
    assert loops.where(view.debugger) == ("keep", 0) and not view._controls.play_step


@pytest.mark.parametrize(
    ("x", "node", "notice"),
    [
        ([1, -1], "log", "Log 'log' is the first to make a NaN"),
        ([1, 0], "log", "No NaN appears, but Log 'log' makes an infinity"),
        ([1, np.nan], "copy", "Identity 'copy' passes on a NaN from an input"),
        ([np.nan, -1], "log", "Before it, Identity 'copy' passes on"),
        ([1, 2], None, "No node makes a NaN or an infinity in this run"),
    ],
)
def test_finding_the_first_nan(x, node, notice):
    view = explore(from_text("g (float[2] x) => (z) { [copy] c = Identity(x) [log] y = Log(c) z = Neg(y) }"), {"x": x})
    press(view, "First NaN")
    assert view.selected == node and notice in words(view._banner)
    press(view, "Step")
    assert not words(view._banner)


@pytest.mark.parametrize(("last", "then"), [("Sub(e, e)", "last"), ("Reciprocal(e)", "exp")])
def test_the_breakpoint_the_button_and_the_report_agree_on_the_first_nonfinite_value(last, then):
    model, inputs = from_text(f"g (float[2] x) => (y) {{ [exp] e = Exp(x)  [last] y = {last} }}"), {"x": [1, 200]}
    debugger = model.debug(inputs)
    debugger.break_on_nan()
    assert debugger.resume() == debugger.first_nonfinite().position and debugger.position.node.name == "exp"
    view = explore(model, inputs)
    press(view, "First NaN")
    assert view.selected == "exp"
    press(view, "First NaN")  # goes on to the NaN, if there is one
    assert view.selected == then
    incidents = diagnose(model, inputs).incidents
    assert (incidents[0].node, incidents[-1].node) == ("exp", then)


def test_the_band_and_the_colours_show_where_nans_begin():
    view = explore(NAN.path, NAN.inputs)
    press(view, "First NaN")
    assert view.debugger.position.iterations == (37,)
    (drawn,) = view._timeline.bands.values()
    assert re.search(r'class="nan" d="M(\d+),', drawn["svg"])[1] == "37" and "NaN" in drawn["range"]
    send(view, view._graph, "colour", name="Magnitude and NaN")
    colours = view._graph._colours
    assert colours["palette"][colours["tints"][key(view, view.selected)]["place"]] == palette.NAN


def test_bands_of_nested_loops_and_after_an_edit():
    view = explore(loops.nested())
    view.debugger.goto("pick", (1, 0))
    assert [(row["iteration"], row["number"]) for row in view._timeline.rows] == [(1, 3), (0, 2)]
    assert [each["range"] for each in view._timeline.bands.values()] == ["2 … 22", "4 … 5"]
    view.debugger.set("b2", 100)
    assert [each["range"] for each in view._timeline.bands.values()] == ["2 … 406", "100 … 101"]


def test_a_long_band_keeps_a_single_outlier_and_nan():
    extents = {(at,): Extent(0, 1) for at in range(100_000)} | {(777,): Extent(0, 9), (50_001,): Extent(has_nan=True)}
    columns = band.columns(extents, (), 100_000)
    assert len(columns) < 1000 and band.caption(columns) == "0 … 9, NaN"


def test_a_complex_infinity_does_not_hide_its_nan():
    assert Extent.of(np.array([1, complex(np.inf, np.nan)])) == (1, 1, True, True)


def test_the_stack_and_watches_follow_the_debugger():
    view = explore(loops.doubling())
    send(view, view._drawer, "tab", key="Debug")
    send(view, view._drawer, "watch", fields={"name": "d"})
    assert "has no value here" in words(view._drawer)
    click(view, view._drawer, "stop on change")
    press(view, "Continue", "Continue")
    assert "loop iteration 1 of at most 5" in words(view._drawer) and "float32[2] [4, 12]" in words(view._drawer)
    click(view, view._drawer, "×")
    assert not view.debugger.breakpoints
    send(view, view._drawer, "watch", fields={"name": "sean"})
    assert "Did you mean 'seen'" in view._drawer.reply


def test_state_is_carried_from_call_to_call():
    counter = from_text(
        """g (float x) => (y) <float zero = {0}> {
            before = tract.Load<id = "acc">(zero)  after = Add(before, x)  y = tract.Store<id = "acc">(after, after)
        }""",
        tract=1,
    )
    view = explore(session := counter.session(), {"x": 2})
    send(view, view._drawer, "tab", key="Debug")
    click(view, view._drawer, "Next call")
    click(view, view._drawer, "Next call")
    assert session.calls == 2 and "State in call 2" in words(view._drawer) and "float32[] 4" in words(view._drawer)
    press(view, "Continue")
    assert "float32[] 6" in words(view._drawer)
    click(view, view._drawer, "Reset")
    assert "Nothing is stored yet" in words(view._drawer)


def test_what_is_fed_back_is_the_input_of_the_next_call():
    session = from_text("g (float x) => (y) { y = Add(x, x) }").session(feedback={"y": "x"})
    view = explore(session, {"x": 1})
    for action, expected in (("next_call", 2), ("next_call", 4), ("reset_state", 1)):
        send(view, view._drawer, action)
        assert view.debugger.inputs == {"x": expected}


def test_endless_work_shows_progress_and_can_be_cancelled(monkeypatch):
    monkeypatch.setattr("explorer.widgets.worker.QUIET_SECONDS", 0.01)
    monkeypatch.setattr("explorer.widgets.workspace.MAX_STEPS", 10**12)
    endless = case("endless_loop")
    view = explorer.explore(endless.path, endless.inputs)

    def cancel_once_it_shows(clicked):
        showing = threading.Event()
        view._controls.observe(lambda change: "Cancel" in change.new and showing.set(), "activity")
        assert showing.wait(60) and "iteration" in view._controls.activity
        answered = threading.Event()
        view._inspector.top.observe(lambda change: "A run is under way" in change.new and answered.set(), "html")
        post(view._graph, "select", key=key(view, clicked))
        assert answered.wait(60)  # the graph can be browsed meanwhile
        send(view, view._controls, "cancel")
        assert not view._controls.activity and "Cancelled" in words(view._banner)

    cancel_once_it_shows(view.model.nodes[0].name)  # the first run
    assert view.debugger.position.step > 0
    post(view._controls, "press", key="Continue")
    cancel_once_it_shows(view.model.nodes[-1].name)
    assert "interrupted" in view._controls.status and not view._timeline.rows[0]["is_final"]
    step = view.debugger.position.step
    press(view, "Back")
    assert 0 < view.debugger.position.step < step and "in iteration" in inspected(view)


def test_a_loop_that_outlasts_the_look_ahead_is_not_given_an_end(monkeypatch):
    monkeypatch.setattr("explorer.widgets.workspace.MAX_STEPS", 100)
    view = explore(from_text(loops.DOUBLING), {"x": [0], "n": 1000})
    assert 20 < view._timeline.rows[0]["number"] < 30 and not view._timeline.rows[0]["is_final"]


def test_the_selection_is_shared_both_ways():
    view, heard = explore(loops.doubling()), []
    view.observe(lambda change: heard.append(change.new), "selected")
    send(view, view._graph, "select", key=key(view, "negate"))
    view.selected = "h2"
    assert heard == ["negate", "copy"] and view._graph.marks["selected"] == [key(view, "copy")]
    view.observe(lambda change: view.debugger.goto(change.new, 3), "selected")
    send(view, view._graph, "select", key=key(view, "double"))
    assert "'double', iteration 3" in view._controls.status


def test_a_value_is_followed_to_its_producer_and_consumers():
    view = explore(loops.doubling())
    view.select("copy")
    click(view, view._inspector.bottom, "input d")
    assert "Made byAdddouble" in inspected(view) and "Read byNegnegate" in inspected(view)
    click(view, view._inspector.bottom, "double")
    assert view.selected == "double"


def test_a_timeline_alone_moves_and_follows_its_debugger():
    before, debugger = set(ipywidgets.widgets.widget._instances), loops.doubling()
    timeline = explorer.Timeline(debugger, "seen")
    assert [each["range"] for each in timeline._timeline.bands.values()] == ["-96 … -2"]
    slide(timeline, 0, 3)
    assert loops.where(debugger) == ("negate", 3)
    debugger.goto("copy", 1)
    timeline.value = "d"
    assert timeline._timeline.rows[0]["iteration"] == 1
    assert [each["range"] for each in timeline._timeline.bands.values()] == ["2 … 96"]
    timeline.close()
    assert not debugger._observers and set(ipywidgets.widgets.widget._instances) == before
    with pytest.raises(explorer.ExplorerError, match=r"model\.debug"):
        explorer.Timeline(debugger.model)
