"""Which thread does a widget's work, and what happens when nobody is looking."""

import gc
import threading
import warnings
import weakref

import numpy as np
import pytest

import explorer
from explorer.notes import collected_notes, note
from tests.support import loops
from tests.support.corpus import case
from tests.support.models import from_text
from tests.widgets.driving import explore, inspected, press, slide, words


def test_the_widget_is_refreshed_on_its_own_thread_whoever_moves_the_debugger():
    view, threads = explore(loops.doubling()), []
    view.observe(lambda _: threads.append(threading.current_thread().name), "selected")
    press(view, "Step")
    view.debugger.goto("negate", 1)
    assert threads == ["explorer widget"] * 2


def test_two_widgets_share_a_debugger_without_deadlock():
    debugger = loops.doubling()
    view, timeline = explore(debugger), explorer.Timeline(debugger, "seen")
    slide(timeline, 0, 3)
    assert view.selected == "negate" and "iteration 3" in view._controls.status
    press(view, "Restart")
    timeline._worker.wait()
    assert timeline._timeline.rows[0]["iteration"] == 0
    with debugger.lock:
        debugger.goto("copy", 2)
    assert view.selected == "copy"


def test_collecting_notes_leaves_other_threads_and_other_warnings_alone():
    with pytest.warns(UserWarning, match="theirs") as caught, collected_notes() as notes:
        note("ours")
        warnings.warn("theirs, from this thread", stacklevel=1)
        other = threading.Thread(target=note, args=["theirs, from a cell"])
        other.start()
        other.join()
    assert notes == ["ours"] and len(caught) == 2


def hide(view):
    view._view_count = 1
    view._view_count = 0
    view._suspend()
    view._worker.wait()


@pytest.fixture
def no_timer(monkeypatch):
    """`hide` suspends the widget at once, in place of the timer."""
    monkeypatch.setattr("threading.Timer.start", lambda self: None)


@pytest.mark.usefixtures("no_timer")
def test_a_widget_with_no_view_frees_its_values_and_can_be_shown_again():
    view = explore(from_text("g (float[n] x) => (z) { [neg] y = Neg(x)  z = Abs(y) }"), {"x": np.float32([1, 2])})
    debugger = view.debugger
    debugger.step()
    value = weakref.ref(debugger["y"].base)
    hide(view)
    gc.collect()
    assert value() is None
    view._view_count = 1
    view._worker.wait()
    assert view.selected == "neg" and view._inspector.tensor._view and "in this run" in inspected(view)
    assert debugger["y"].tolist() == [-1, -2]


@pytest.mark.usefixtures("no_timer")
def test_a_widget_with_no_view_stops_its_run_and_still_serves_python(monkeypatch):
    monkeypatch.setattr("explorer.widgets.workspace.MAX_STEPS", 10**12)
    endless = case("endless_loop")
    view = explorer.explore(endless.path, endless.inputs)
    hide(view)  # returns only if the run has stopped
    assert "Cancelled" not in words(view._banner)
    view._workspace.reader.looks_ahead = False
    assert view.debugger.step().node.name == view.selected
    view.close()
