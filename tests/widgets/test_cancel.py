"""Cancel and the kernel's interrupt stop any work, and leave the widget usable."""

import signal
import threading
import types

import numpy as np
import pytest
from IPython.core.events import EventManager, available_events

import explorer
from explorer.cancellation import check_cancelled
from explorer.widgets import kernel
from explorer.widgets.worker import Worker
from tests.support import loops
from tests.support.corpus import case
from tests.support.graphviz import replace_graphviz
from tests.support.models import from_text
from tests.widgets.driving import explore, key, post, press, send, slide, words

ENDLESS = case("endless_loop")


@pytest.fixture
def endless(monkeypatch):
    """Opens a widget on an endless loop, and returns once that has made some iterations."""
    monkeypatch.setattr("explorer.widgets.workspace.MAX_STEPS", 10**12)
    monkeypatch.setattr("explorer.inputs.sampling.sampler._MAX_STEPS", 10**12)
    listen, is_far, views = Worker._listen, threading.Event(), []

    def listen_and_tell(worker, machine):
        listen(worker, machine)
        if machine.step > 1000:
            is_far.set()

    def open_widget(inputs=ENDLESS.inputs):
        views.append(explorer.explore(ENDLESS.path, inputs))
        assert is_far.wait(60)
        return views[-1]

    monkeypatch.setattr(Worker, "_listen", listen_and_tell)
    yield open_widget
    for view in views:
        view.close()


@pytest.fixture
def shell(monkeypatch):
    """Stands in for IPython in a kernel that is running the cell "first"."""
    fake = types.SimpleNamespace(
        events=EventManager(None, available_events),
        kernel=types.SimpleNamespace(
            control_handlers={},
            saved_sigint_handler=signal.SIG_IGN,
            get_parent=lambda: {"metadata": {"cellId": "first"}},
        ),
    )
    monkeypatch.setattr(kernel, "get_ipython", lambda: fake)
    kernel.listen_for_cancel.cache_clear()
    yield fake
    kernel.listen_for_cancel.cache_clear()


def cancel_when_offered(view):
    is_offered = threading.Event()
    view._controls.observe(lambda change: "Cancel" in change.new and is_offered.set(), "activity")
    assert "Cancel" in view._controls.activity or is_offered.wait(60)
    send(view, view._controls, "cancel", key=view._worker._job)


@pytest.mark.parametrize("inputs", [ENDLESS.inputs, None], ids=["given", "samples"])
def test_a_cancelled_first_run_rests_where_it_was(endless, inputs):
    view = endless(inputs)
    send(view, view._controls, "cancel")
    node, (iteration,), step = view.debugger.position
    assert step > 500 and view.selected == node.name and "interrupted" in view._controls.status
    (row,) = view._timeline.rows
    assert row["inside"] and row["iteration"] == iteration < row["number"] and not row["is_final"]


def test_after_a_cancel_the_timeline_ranges_over_all_that_has_run(endless):
    view = endless()
    send(view, view._controls, "cancel")
    number, furthest = view._timeline.rows[0]["number"], view.debugger.furthest_step
    slide(view, 0, 3)
    assert view._timeline.rows[0]["number"] == number
    press(view, "Restart")
    assert view._timeline.rows[0]["number"] == number and view.debugger.furthest_step == furthest
    slide(view, 0, number + 1)
    assert view._timeline.rows[0]["number"] == number + 2


def test_the_timeline_keeps_what_has_run_beyond_the_look_ahead(monkeypatch):
    monkeypatch.setattr("explorer.widgets.workspace.MAX_STEPS", 40)
    view = explore(from_text(loops.DOUBLING), {"x": [0], "n": 1000})
    press(view, "Continue", "Continue", "Restart")
    assert view._timeline.rows[0]["number"] == 20  # after 'start', 79 steps with four to an iteration
    assert len(view.debugger.ranges("d")) == 20


def test_a_late_click_on_cancel_does_not_stop_later_work(endless):
    view = endless()
    job = view._worker._job
    send(view, view._controls, "cancel", key=job)
    post(view._controls, "press", key="Continue")
    post(view._controls, "cancel", key=job)
    assert not view._worker._token.is_cancelled and not view._worker._user_cancelled


def test_cancel_comes_by_the_control_channel_too(shell, endless):
    view = endless()
    shell.kernel.control_handlers[kernel.CANCEL_MESSAGE](None, None, {"content": {"key": view._worker._job}})
    assert view.debugger.stop_reason == "it was interrupted"


def test_interrupting_an_idle_kernel_stops_the_work(shell, endless):
    view = endless()
    shell.kernel.saved_sigint_handler(signal.SIGINT, None)
    assert view.debugger.stop_reason == "it was interrupted"


def test_interrupting_any_cell_stops_the_work(shell, endless):
    view = endless()
    shell.events.trigger("post_run_cell", types.SimpleNamespace(error_in_exec=ValueError()))
    assert not view._worker._token.is_cancelled
    shell.events.trigger("post_run_cell", types.SimpleNamespace(error_in_exec=KeyboardInterrupt()))
    assert view.debugger.stop_reason == "it was interrupted"


def test_an_interrupted_move_from_python_starts_no_look_ahead(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    def endless_survey(_):
        while True:
            check_cancelled()

    view = explore(loops.doubling())
    view.debugger.break_at("keep", when=interrupt)
    monkeypatch.setattr("explorer.debugger.ranges.RangeSeries.extents", endless_survey)
    with pytest.raises(KeyboardInterrupt):
        view.debugger.resume()
    assert "interrupted" in view._controls.status and "Cancelled" in words(view._banner)


def test_running_the_cell_again_stops_the_old_widget(shell, endless, monkeypatch):
    monkeypatch.setattr("explorer.widgets.visibility._GRACE_SECONDS", 0)
    view = endless()
    view._ipython_display_()
    shell.events.trigger("pre_run_cell", types.SimpleNamespace(cell_id="second"))
    assert view._visibility._timer is None
    shell.events.trigger("pre_run_cell", types.SimpleNamespace(cell_id="first"))
    assert view._worker._idle.wait(60)
    view.close()
    assert not shell.events.callbacks["pre_run_cell"]


def test_a_cancelled_solve_changes_nothing(monkeypatch):
    view = explore(from_text("g (float[n] x) => (z) { y = Neg(x)  z = Abs(y) }"), {"x": np.float32([1, 2])})
    facts, debugger = view.facts, view.debugger
    monkeypatch.setattr("explorer.solver.engine.propagation.check_ranks", lambda *_: view._worker.cancel() or True)
    view._worker.submit(lambda: view._workspace.apply(view._workspace.spec.replace(assume=["n <= 9"])))
    view._worker.wait()
    assert view.facts is facts and view.debugger is debugger and "Cancelled" in words(view._banner)


def test_a_cancelled_layout_keeps_the_old_picture(monkeypatch):
    monkeypatch.setattr("explorer.widgets.worker.QUIET_SECONDS", 0.01)
    view = explore(loops.doubling())
    picture, loop = view._graph.svg, key(view, "loop")
    with monkeypatch.context() as patch:
        replace_graphviz(patch, "import threading; threading.Event().wait()")
        post(view._graph, "toggle", key=loop)
        cancel_when_offered(view)
    assert view._graph.svg == picture and "cancelled" in view._graph.problem
    send(view, view._graph, "toggle", key=loop)
    assert not view._graph.problem
