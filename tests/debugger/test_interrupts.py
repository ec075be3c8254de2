"""A KeyboardInterrupt reaches the caller and leaves the debugger or the session right, wherever it lands."""

import contextlib
import gc
import itertools
import sys

import numpy as np
import pytest

from tests.support.models import from_text

MODEL = """g (float[1] x, int64 k) => (y, all) <float[1] zero = {0}> {
    before = tract.Load<id = "sum">(zero)
    [loop] last, all = Loop<body = b (i, c, h) => (c, r, r) { [negate] m = Neg(h) [double] r = Sub(h, m) }>(k, "", x)
    after = Add(before, last)
    y = tract.Store<id = "sum">(after, after)
}"""
INPUTS = {"x": np.ones(1, np.float32), "k": np.array(4)}
PLACES = 60


@contextlib.contextmanager
def interrupt_at(place):
    """Interrupts as the function call of that number begins, which is where Python handles signals."""
    calls = itertools.count()

    def trace(frame, event, _):
        is_generator = frame.f_code.co_flags & 0x20  # Python ignores what one raises while it is being closed
        if "explorer" in frame.f_code.co_filename and not is_generator and next(calls) == place:
            raise KeyboardInterrupt

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield calls
    finally:
        sys.settrace(before)


def interrupted(prepare, act):
    """Gives what `prepare` makes, after `act` on it was interrupted: once for each of many places."""
    act(prepare())
    subject = prepare()
    with interrupt_at(-1) as calls:
        act(subject)
    total = next(calls)
    for place in range(0, total, total // PLACES + 1):
        subject, was_raised = prepare(), False
        with interrupt_at(place) as calls:
            try:
                act(subject)
            except KeyboardInterrupt:
                was_raised = True
        assert was_raised == (next(calls) > place)
        yield subject


@pytest.fixture(scope="module")
def model():
    return from_text(MODEL, tract=1)


ACTIONS = {
    "resume": lambda d: d.resume(),
    "step": lambda d: d.step(),
    "step_back": lambda d: d.step_back(),
    "step_over": lambda d: d.step_over(),
    "step_out": lambda d: d.step_out(),
    "seek": lambda d: d.seek(11),
    "goto": lambda d: d.goto("double", 3),
    "reverse": lambda d: d.reverse(),
    "history": lambda d: d.history("r"),
    "origin": lambda d: d.origin("y", 0),
    "trips": lambda d: d.trips("loop"),
    "set and undo": lambda d: (d.set("m", d["m"]), d.undo()),
}


@pytest.mark.parametrize("action", ACTIONS)
def test_the_debugger_goes_on_rightly(model, action):
    def prepare():
        debugger = model.debug(INPUTS)
        debugger.goto("negate", 1)
        debugger.break_at("negate", when=lambda d: d["m"] == -1)
        return debugger

    plain = model.debug(INPUTS)
    for debugger in interrupted(prepare, ACTIONS[action]):
        assert debugger.position == plain.seek(debugger.position.step)
        debugger.clear_breakpoints()
        debugger.resume()
        assert debugger["y"] == 16 and debugger["all"].ravel().tolist() == [2, 4, 8, 16]
        assert list(debugger.history("m")) == [-1, -2, -4, -8]


def test_no_breakpoint_is_missed(model):
    def prepare():
        debugger = model.debug(INPUTS)
        debugger.break_at("double", iteration=2)
        return debugger

    for debugger in interrupted(prepare, lambda d: d.resume()):
        if "breakpoint" not in debugger.status:
            debugger.resume()
        assert debugger.position.iterations == (2,)


def test_a_sessions_call_counts_whole_or_not_at_all(model):
    def prepare():
        session = model.session()
        session.run(INPUTS)
        return session

    for session in interrupted(prepare, lambda session: session.run(INPUTS)):
        assert session.calls == 1
        assert session.run(INPUTS)["y"] == 32 and list(session.history("sum")) == [16, 32]


def test_an_interrupted_move_leaves_no_stale_progress_line(model, capsys, monkeypatch):
    for _ in interrupted(lambda: model.debug(INPUTS), lambda debugger: debugger.step()):
        pass
    gc.collect()
    monkeypatch.setattr("explorer.evaluator.runner.QUIET_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    model.run(INPUTS)
    assert "Running node" in capsys.readouterr().err
