"""The work of each query grows in step with a loop's trips. It is counted in calls, which no load changes."""

import cProfile
import itertools
import pstats
import time
import tracemalloc

import numpy as np
import pytest

from explorer.report.diagnosis import diagnose
from tests.formats.tensorflow.writing import floats, graph, loop
from tests.support.models import from_text

F, E = "dtype=DT_FLOAT", "element_dtype=DT_FLOAT"
START = "x = Placeholder() f[2] \n log = Log(x) \n any = Const() -1 \n first = Const() 0 \n"
ENTER = "Enter({}) frame_name=loop is_constant=true"
ITEM = f"inside = {ENTER.format('log')} \n item = Neg(inside, ^i) \n"


def sequence(position):
    model = from_text(f"""g (float[2] x, int64 n) => (y) <int64 zero = {{0}}> {{
        [log] l = Log(x)
        e = SequenceConstruct(l)
        s = Loop<body = b (i, c, a) => (c, step) {{ o = Neg(l)  step = SequenceInsert(a, o{position}) }}>(n, "", e)
        y = ConcatFromSequence<axis = 0>(s) }}""")
    return model, "step", "y"


def tensorflow(before, step, start, more, after):
    return graph(f"{START} {before} \n {loop(step, start, ITEM + more)} \n {after}"), "step:0", "result:0"


LOOPS = {
    "appended sequence": lambda: sequence(""),
    "prepended sequence": lambda: sequence(", zero"),
    "pushed list": lambda: tensorflow(
        f"l = EmptyTensorList(any, any) {E}",
        f"TensorListPushBack(y, item) {E}",
        "l",
        "",
        f"result = TensorListStack(out, any) {E}",
    ),
    "reserved list": lambda: tensorflow(
        f"l = TensorListReserve(any, n) {E}",
        f"TensorListSetItem(y, i, item) {E}",
        "l",
        "",
        f"result = TensorListStack(out, any) {E}",
    ),
    "array": lambda: tensorflow(
        f"a = TensorArrayV3(n) {F}",
        "TensorArrayWriteV3(array, i, item, y)",
        "a:1",
        f"array = {ENTER.format('a')}",
        f"result = TensorArrayReadV3(a, first, out) {F}",
    ),
    "stack": lambda: tensorflow(
        "s = StackV2(any) elem_type=DT_FLOAT",
        "StackPushV2(stack, y)",
        "log",
        f"stack = {ENTER.format('s')}",
        "result = StackPopV2(s, ^out) elem_type=DT_FLOAT",
    ),
    "variable": lambda: tensorflow(
        "v = VarHandleOp() f[2] \n init = AssignVariableOp(v, log) \n ready = Identity(x, ^init)",
        "Identity(y, ^add)",
        "ready",
        f"variable = {ENTER.format('v')} \n add = AssignAddVariableOp(variable, y)",
        f"result = ReadVariableOp(v, ^out) {F}",
    ),
}


def to_the_end(debugger):
    while not debugger.finished:
        debugger.resume()
        assert debugger.error is None


def origin(debugger, step, result):
    assert debugger.origin(result).node == "log"


JOBS = {
    "run": lambda d, step, result: d.model.run(d.inputs, [result]),
    "resume": lambda d, step, result: to_the_end(d),
    "step": lambda d, step, result: [d.step() for _ in iter(lambda: d.finished, True)],
    "break_on_nan": lambda d, step, result: (d.break_on_nan(), to_the_end(d)),
    "break_on_contradiction": lambda d, step, result: (d.break_on_contradiction(), to_the_end(d)),
    "watch": lambda d, step, result: (d.watch(step), to_the_end(d)),
    "history": lambda d, step, result: d.history(step),
    "origin": origin,
    "first NaN": lambda d, step, result: d.model.debug(finite(d.inputs)).first_nonfinite(),
    "magnitudes": lambda d, step, result: d.magnitudes(),
    "course": lambda d, step, result: d.ranges(step),
    "report": lambda d, step, result: diagnose(d.model, finite(d.inputs)),
}


def finite(inputs):
    return {name: np.abs(data) for name, data in inputs.items()}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("kind", LOOPS)
def test_calls_grow_in_step_with_the_trips(kind, job, monkeypatch):
    # Batches and checkpoints are spaced by time, so the clock must not depend on the machine's load.
    monkeypatch.setattr(time, "perf_counter", itertools.count(step=1e-6).__next__)
    model, step, result = LOOPS[kind]()

    def calls(trips):
        debugger = model.debug({"x": floats(-1, 2), "n": trips})
        with cProfile.Profile() as profile:
            JOBS[job](debugger, step, result)
        return pstats.Stats(profile).total_calls

    calls(2)  # imports and caches
    assert calls(96) <= 12 * calls(12)


@pytest.mark.parametrize("kind", ["appended sequence", "prepended sequence", "pushed list", "reserved list"])
def test_the_versions_of_a_long_list_share_their_memory(kind):
    model, step, _ = LOOPS[kind]()
    trips = 2400
    debugger = model.debug({"x": floats(1, 2), "n": trips})
    tracemalloc.start()
    try:
        history = debugger.history(step)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    whole_copies = sum(8 * length for length in range(trips))
    assert len(history) == trips and held < whole_copies / 2


@pytest.mark.parametrize("kind", ["appended sequence", "pushed list"])
def test_users_get_plain_lists(kind):
    model, step, _ = LOOPS[kind]()
    debugger = model.debug({"x": floats(1, 2), "n": 3})
    assert type(debugger.value(step, iteration=1)) is list
    assert type(debugger.history(step)[2]) is list


def test_a_sequence_that_something_else_holds_is_not_changed():
    model = from_text("""g (float[1] x, int64 n, seq(float[1]) given) => (s, behind, lengths) {
        s, behind, lengths = Loop<body = b (i, c, a, old) => (c, r, kept, length) {
            kept = Identity(a)  r = SequenceInsert(a, x)  length = SequenceLength(old) }>(n, "", given, given) }""")
    given = [floats(1)] * 40
    results = model.run({"x": [2], "n": 3, "given": given})
    assert type(results["s"]) is list
    assert [len(given), len(results["behind"]), len(results["s"])] == [40, 42, 43]
    assert results["lengths"].tolist() == [40, 40, 41]
