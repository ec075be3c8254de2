"""After any sequence of moves, every value equals that of a straight run."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer.debugger import recording
from explorer.notes import collected_notes
from tests.support.models import from_text
from tests.support.oracle import assert_same

MODEL = """g (float[3] x, int64 n) => (y, all) <int64 two = {2}, float zero = {0}> {
    [loop] y, all = Loop<body = b (i, go, h) => (again, h3, noise) {
        [load] total = tract.Load<id = "total">(x)
        [draw] noise = RandomNormalLike(h)
        [mix] h1 = Add(h, noise)
        [inner] h2 = Loop<body = c (j, on, u) => (on2, u2) {
            [sum] s = ReduceSum<keepdims = 0>(u)
            [test] positive = Greater(s, zero)
            [pick] u2 = If<then_branch = t () => (p) { [down] p = Sub(u, total) },
                           else_branch = e () => (q) { [jitter] q = RandomUniformLike<seed = 3.0>(u) }>(positive)
            [stay] on2 = Identity(on)
        }>(two, , h1)
        [add] more = Add(total, noise)
        [store] h3 = tract.Store<id = "total">(h2, more)
        [keep] again = Identity(go)
    }>(n, , x)
}"""
INPUTS = {"x": np.array([1, -2, 0.5], np.float32), "n": np.array(6)}


@functools.cache
def straight_run():
    """For each step: the position, the node's operands and results, and the state."""
    model = from_text(MODEL, tract=1)
    debugger, steps = model.debug(INPUTS), {}
    while not debugger.finished:
        position = debugger.step()
        names = filter(None, (*position.node.inputs, *position.node.outputs))
        steps[position.step] = position, {name: debugger[name].copy() for name in names}, debugger.state
    assert_same(dict(model.run(INPUTS)), {name: debugger[name] for name in model.outputs}, 0, 0)
    return model, steps


MOVES = st.sampled_from(
    ["step", "step_back", "step_over", "step_out", "resume", "reverse", "seek", "goto", "peek", "edit"]
)


@given(st.lists(st.tuples(MOVES, st.integers(1, 10**6)), max_size=25), st.sampled_from([1, 40_000, 2**28]))
def test_after_any_moves_every_value_is_that_of_a_straight_run(moves, memory):
    model, steps = straight_run()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recording, "_FIRST_SPACING_SECONDS", 1e-6)  # so that this short run has checkpoints to thin
        debugger = model.debug(INPUTS, memory=memory)
    debugger.break_at("store", when=lambda d: d["noise"][0] > 0)
    for move, number in moves:
        (node, iterations, step), values, _ = steps[number % len(steps) + 1]
        if move == "seek":
            assert debugger.seek(step).step == step
        elif move == "goto":
            assert debugger.goto(node, iteration=iterations).step == step
        elif move == "peek":
            assert_same(debugger.value(node.outputs[0], iteration=iterations), values[node.outputs[0]], 0, 0)
        elif move == "edit":
            with collected_notes():  # that nothing may be left to read it
                debugger.set("x", np.zeros(3, np.float32))
            debugger.resume()
            debugger.undo()
        else:
            getattr(debugger, move)()
        if debugger.position.step:
            position, values, state = steps[debugger.position.step]
            assert debugger.position == position
            assert_same({name: debugger[name] for name in values}, values, 0, 0)
            assert_same(debugger.state, state, 0, 0)


def test_checkpoints_are_thinned_to_fit_the_budget(monkeypatch):
    monkeypatch.setattr(recording, "_FIRST_SPACING_SECONDS", 1e-6)
    model = from_text(
        "g (float[k] x, int64 n) => (y) { y = Loop<body = b (i, go, h) => (go, h2) { h2 = Neg(h) }>(n, , x) }"
    )
    debugger = model.debug({"x": np.ones(25_000, np.float32), "n": np.array(5001)}, memory=2_000_000)
    debugger.resume()
    kept = debugger._cursor.recording.checkpoints
    held = {id(value): value.nbytes for machine in kept for value in machine.slots if isinstance(value, np.ndarray)}
    assert len(kept) > 2 and sum(held.values()) <= 2_000_000
    assert debugger.value("h2", iteration=2500)[0] == -1
