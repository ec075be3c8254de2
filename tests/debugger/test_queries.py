"""The public queries behind the widget."""

import numpy as np
import pytest

import explorer
from tests.support import loops
from tests.support.corpus import case
from tests.support.models import from_text


def test_lookup_says_where_it_found_the_value():
    debugger = loops.doubling()
    assert debugger.lookup("d")[1:] == ((0,), "later") and debugger.available(["d", "x"]).keys() == {"x"}
    debugger.goto("double", 2)
    assert debugger.lookup("d")[1:] == ((2,), "here") and debugger.nearest_iteration("loop") == 2
    debugger.resume()
    found = debugger.lookup("d")
    assert found[1:] == ((4,), "earlier") and found.data.tolist() == [32, 96]


def test_ranges_and_magnitudes_follow_edits():
    debugger = loops.doubling()
    assert debugger.ranges("d")[1,][:2] == (4, 12) and debugger.magnitudes()["d"][:2] == (2, 96)
    assert debugger.ranges("x") == {(): (1, 3, False, False)}
    revision = debugger.revision
    debugger.set("x", [1, np.nan])
    assert debugger.ranges("d")[1,] == (4, 4, True, False) and debugger.edits == ["x"]
    debugger.undo()
    assert not debugger.magnitudes()["d"].has_nan and not debugger.edits and debugger.revision == revision + 2


def test_a_breakpoint_can_be_taken_to_another_run_of_the_same_model():
    first = loops.doubling()
    second = first.model.debug(first.inputs)
    second.add_breakpoint(point := first.break_at("negate"))
    assert second.resume(steps=1).step == 1 and not second.stop_reason
    assert second.resume().node.name == "negate" and "breakpoint" in second.stop_reason
    with pytest.raises(explorer.ExplorerError, match="not a breakpoint of this model"):
        loops.nested().add_breakpoint(point)


@pytest.mark.parametrize("name", ["v1_counter_loop", "nan_at_iteration_37", "wrong_transpose"])
def test_releasing_memory_keeps_the_position(name):
    debugger = explorer.load(case(name).path).debug(case(name).inputs)
    for move in (debugger.step, debugger.resume):
        move()
        status = debugger.status
        debugger.release_memory()
        assert debugger.status == status


def test_the_first_nonfinite_value_is_a_record():
    model = from_text("g (float[3] x) => (y) { [copy] c = Identity(x)  [exp] e = Exp(c)  [sub] y = Sub(e, e) }")
    debugger = model.debug({"x": [np.nan, 1, 200]})
    found = debugger.first_nonfinite()
    assert [(each.kind, each.name, each.is_created) for each in (found.given_nan, found, found.later_nan)] == [
        ("NaN", "c", False),
        ("infinity", "e", True),
        ("NaN", "y", True),
    ]
    assert debugger.position.step == 0 and model.debug({"x": [0, 1, 2]}).first_nonfinite() is None
