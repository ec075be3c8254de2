"""The note that no later node reads an edited value."""

import numpy as np
import pytest

import explorer
from explorer.notes import collected_notes
from tests.support import loops
from tests.support.corpus import case


@pytest.mark.parametrize(
    ("node", "name", "is_read"),
    [(None, "x", True), ("double", "d", True), ("double", "x", False), ("finish", "x", False)],
)
def test_an_edit_that_comes_too_late_gets_a_note(node, name, is_read):
    debugger = loops.doubling()
    if node:
        debugger.goto(node)
    with collected_notes() as notes:
        debugger.set(name, [0, 0])
    assert debugger.edit_records[0].may_be_read == is_read == (not notes)


@pytest.mark.parametrize(
    "name",
    [
        *("script_nested_loops", "scan_reverse_axes", "cond_dynamo", "loop_nested", "iterator_reverse"),
        *("v1_cond_in_loop", "v1_loop_invariant", "v2_if_case_call", "v2_while_tensor_list"),
    ],
)
def test_an_edit_that_is_said_to_be_unread_changes_no_output(name):
    recorded, random = case(name), np.random.default_rng(0)
    model = explorer.load(recorded.path)
    debugger = model.debug(recorded.inputs)
    steps, expected, unread = debugger.resume().step, debugger.available(model.outputs), 0
    for step in random.integers(steps, size=12):
        debugger.seek(step)
        for value, data in debugger.available(model.network.values).items():
            if not isinstance(data, np.ndarray) or data.dtype.kind not in "fib":
                continue
            with collected_notes() as notes:
                debugger.set(value, data == 0 if data.dtype == bool else data + 1)
            if notes:
                unread += 1
                debugger.resume()
                np.testing.assert_equal(debugger.available(model.outputs), expected, err_msg=notes[0])
            debugger.undo()
    assert unread
