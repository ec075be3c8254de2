import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from tests.support.corpus import case
from tests.support.loops import doubling, nested, where
from tests.support.models import from_text


def hits(debugger):
    """Where `resume` stops, having checked that `reverse` stops at the same places."""
    forwards = []
    while debugger.resume() and not debugger.finished:
        forwards.append(where(debugger))
    backwards = []
    while debugger.reverse().step:
        backwards.append(where(debugger))
    assert backwards == forwards[::-1]
    return forwards


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"node": "bump"}, [("bump", 1, 1), ("bump", 2, 1)]),
        ({"op_type": "Mod", "iteration": 1}, [("parity", 1, 1), ("parity", 2, 1)]),
        ({"node": "pick", "iteration": (2, 1)}, [("pick", 2, 1)]),
        ({"node": "outer", "iteration": 2}, [("next", 2)]),
        ({"iteration": 2}, [("next", 2), ("parity", 2, 2)]),
        ({"node": "pick", "when": lambda d: d["b2"] > 9}, [("pick", 2, 0), ("pick", 2, 1), ("pick", 2, 2)]),
        ({"when": lambda d: d.position.step == 1}, [("next", 0)]),
    ],
)
def test_breakpoints_stop_both_directions_at_the_same_places(options, expected):
    debugger = nested()
    debugger.break_at(**options)
    assert hits(debugger) == expected


def test_a_watchpoint_stops_only_on_a_change():
    debugger = nested()
    debugger.watch("r")
    assert hits(debugger) == [("parity", 0, 0), ("parity", 1, 1), ("parity", 2, 0), ("parity", 2, 1), ("parity", 2, 2)]


def test_breakpoints_are_listed_and_removed():
    debugger = doubling()
    first, second = debugger.break_at("double"), debugger.break_at("negate")
    assert debugger.breakpoints == [first, second] and "'double'" in repr(first)
    debugger.remove_breakpoint(first)
    assert debugger.resume().node.name == "negate"
    debugger.clear_breakpoints()
    assert debugger.resume().node.name == "finish"
    with pytest.raises(ExplorerError):
        debugger.remove_breakpoint(first)


def test_a_condition_may_not_move_the_debugger():
    debugger = doubling()
    debugger.break_at("copy", when=lambda d: d.step())
    with pytest.raises(ExplorerError, match="not move"):
        debugger.resume()
    assert where(debugger) == ("copy", 0)


def test_the_first_nan_is_found_at_its_node_and_iteration():
    broken = case("nan_at_iteration_37")
    debugger = explorer.load(broken.path).debug(broken.inputs)
    debugger.break_on_nan()
    debugger.resume()
    assert where(debugger) == ("utility", 37)
    assert np.isnan(debugger["u"]).tolist().index(True) == 2 and "NaN" in debugger.status


MASKED = """g (float[2, 3] scores, bool[2, 3] keep) => (y) {
    [zero] nothing = Constant<value_float = 0.0>()
    [minus] low = Constant<value_float = -inf>()
    [mask] bias = Where(keep, nothing, low)
    [add] masked = Add(scores, bias)
    [double] doubled = Add(masked, masked)
    [softmax] p = Softmax(doubled)
    [end] y = Identity(p)
}"""


@pytest.mark.parametrize(
    ("score", "second_row", "expected"),
    [(1, [True, True, False], []), (1, [False] * 3, ["softmax"]), (3e38, [True, True, False], ["double", "softmax"])],
)
def test_a_deliberate_mask_does_not_drown_a_real_nan_or_overflow(score, second_row, expected):
    inputs = {"scores": np.full((2, 3), score, np.float32), "keep": np.array([[True, False, True], second_row])}
    debugger = from_text(MASKED).debug(inputs)
    debugger.break_on_nan()
    assert [name for (name,) in hits(debugger)] == expected


def test_a_value_that_contradicts_its_fact_stops_the_run():
    debugger = doubling()
    debugger.break_on_contradiction()
    assert hits(debugger) == []
    debugger.goto("double", iteration=2)
    debugger.set("d", np.ones(3, np.float32))
    debugger.resume()
    assert where(debugger) == ("copy", 2) and "float32[3]" in debugger.status and "k = 2" in debugger.status
