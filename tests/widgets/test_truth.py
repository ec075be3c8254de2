"""What is on show is true of the run on show, wherever the debugger is and whatever has gone before."""

import signal
import threading

import pytest

from explorer.cancellation import check_cancelled
from explorer.widgets.worker import Worker
from tests.support import loops
from tests.support.corpus import case
from tests.support.models import from_text
from tests.widgets.driving import click, explore, inspected, post, press, send, slide, words

MAGNITUDE = "Magnitude and NaN"


def test_an_inner_loop_is_counted_in_the_outer_iteration_that_the_timeline_shows():
    view = explore(loops.nested())
    view.debugger.resume()
    view.select("pick")
    assert [(row["iteration"], row["number"]) for row in view._timeline.rows] == [(2, 3), (0, 3)]
    assert [each["range"] for each in view._timeline.bands.values()] == ["2 … 22", "10 … 22"]
    assert "in iteration 2, 0, looking back" in inspected(view)
    slide(view, 1, 2)
    assert loops.where(view.debugger) == ("pick", 2, 2)
    slide(view, 0, 1)  # where the inner loop is shorter
    assert loops.where(view.debugger) == ("pick", 1, 0)


def test_a_frame_has_a_band_and_a_merge_does_not_misdate_what_it_read():
    counter = case("v1_counter_loop")
    view = explore(counter.path, counter.inputs)
    assert "NextIteration" in next(iter(view._timeline.bands.values()))["name"]
    view.debugger.goto("while/Merge_1", 2)
    click(view, view._inspector.bottom, "#1 while/NextIteration_1")
    assert "as the current node read it" in inspected(view)


def test_a_key_acts_on_the_selection_even_before_that_is_on_show():
    view = explore(loops.doubling())
    with view._worker.lock:
        post(view._controls, "press", key="Step")
        post(view._inspector.top, "breakpoint")
    view._worker.wait()
    assert [point.description for point in view.debugger.breakpoints] == ["at 'start'"]


def test_a_condition_is_not_written_as_arithmetic():
    view = explore(from_text("g (int64 n) => (y) <int64 k = {3}> { [less] y = Less(n, k) }"))
    view.select("less")
    assert "bool[]" in inspected(view) and "bool[] =" not in inspected(view)


def test_magnitudes_go_with_their_run_and_the_choice_outlasts_a_cancel():
    view = explore(loops.doubling())
    send(view, view._graph, "colour", name=MAGNITUDE)
    view._after_cancel()
    view.debugger.set("x", [1e6, 0])
    assert view._graph.coloured_by == MAGNITUDE and not view._graph._colours["tints"]
    click(view, view._banner, "Look ahead again")
    assert "more" in view._graph._colours["legend"]
    view.close()
    assert view.comm is None


def test_new_inputs_say_what_they_leave_behind():
    view = explore(loops.doubling())
    view.debugger.break_at("copy")
    view.debugger.break_at("negate", when=lambda _: True)
    view.debugger.set("x", [0, 0])
    send(view, view._drawer, "apply", fields={"seed": "1"})
    assert "Left behind with the old run: the breakpoint at 'negate', your edits." in view._drawer.reply
    assert [point.description for point in view.debugger.breakpoints] == ["at 'copy'"]
    assert view.debugger.inputs["n"] > 1  # or there would be little of a loop to see


def test_the_state_is_that_of_the_call_being_debugged():
    session = from_text("g (float x) => (y) { y = Add(x, x) }").session(feedback={"y": "x"})
    view = explore(session, {"x": 1})
    session.run({"x": 1})
    assert view.debugger.inputs == {"x": 2}
    send(view, view._drawer, "tab", key="Debug")
    assert "State in call 1" in words(view._drawer)


def test_a_stream_of_moves_from_python_is_not_drawn_one_by_one(monkeypatch):
    monkeypatch.setattr("explorer.widgets.worker._STREAM_GAP_SECONDS", 60)
    view, shown = explore(loops.doubling(100)), []
    view._controls.observe(shown.append, "status")
    while not view.debugger.finished:
        view.debugger.step()
    assert len(shown) < view.debugger.position.step / 4
    assert view.selected == "finish" and "the run is over" in view._controls.status


def test_interrupting_the_kernel_during_a_look_ahead_cancels_it(monkeypatch):
    def interrupt(*_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while True:
            check_cancelled()

    view = explore(loops.doubling())
    monkeypatch.setattr("explorer.debugger.ranges.RangeSeries.extents", interrupt)
    with pytest.raises(KeyboardInterrupt):
        view.debugger.goto("double", 2)
    view._worker.wait()
    assert "Cancelled" in words(view._banner) and not view._timeline.bands
    press(view, "Step")


def test_a_run_on_samples_that_is_cancelled_at_once_can_go_on(monkeypatch):
    view = explore(from_text(loops.DOUBLING), {"x": "wrong"})

    def cancel_at_once(worker, machine):
        worker.cancel()
        check_cancelled()

    with monkeypatch.context() as patch:
        patch.setattr(Worker, "_listen", cancel_at_once)
        click(view, view._banner, "Run on sample inputs")
    assert "Cancelled" in words(view._banner) and view.debugger.inputs
    click(view, view._banner, "Look ahead again")
    press(view, "Continue")
    assert view.debugger.finished and not words(view._banner)
