"""The slices that an iteration reads and writes, from the debugger and in the inspector."""

import html
import re

import numpy as np
import pytest

import explorer
from tests.formats.openvino.test_loops import TEN, along, copier, growing
from tests.support.corpus import case


def port_map(view):
    section = re.search(r'<section class="ports">.*?</section>', view._inspector.bottom.html)
    return section and " ".join(html.unescape(re.sub("<[^>]*>", " ", section[0])).split())


def loop_of(model):
    return next(node for node in model.nodes if node.bodies)


@pytest.mark.parametrize(
    "name",
    [
        *("iterator_part_size", "iterator_partial_backward", "iterator_partial_forward", "iterator_reverse"),
        *("loop_count_and_condition", "loop_sliced_concat", "scan_reverse_axes"),
    ],
)
def test_each_slice_is_what_the_body_sees(name):
    model = explorer.load(case(name).path)
    debugger, loop = model.debug(model.sample_inputs()), loop_of(model)
    assert debugger.trips(loop) > 0
    for iteration in range(debugger.trips(loop)):
        slices = debugger.slices(loop, iteration)
        assert any(each.is_written for each in slices)
        for each in slices:
            part = debugger.value(each.outer).take(range(each.start, each.stop), each.axis)
            np.testing.assert_array_equal(part.ravel(), debugger.value(each.inner, iteration).ravel())
    with pytest.raises(explorer.ExplorerError, match="counted from 0"):
        debugger.slices(loop, debugger.trips(loop))


def test_parts_of_changing_size_have_their_own_places(tmp_path):
    debugger = growing(tmp_path).debug({"n": 3})
    assert [str(*debugger.slices("loop", at)) for at in range(3)] == ["loop[0:2]", "loop[2:5]", "loop[5:9]"]


def test_a_loop_that_fails_still_shows_what_it_reads(tmp_path):
    debugger = copier(tmp_path, along(0), limits=(4, True)).debug({"x": TEN[:3]})
    assert list(map(str, debugger.slices("loop", 1))) == ["x[1:2]"]


def test_the_inspector_follows_an_iterator():
    backward = case("iterator_partial_backward")
    view = explorer.explore(backward.path, backward.inputs)
    view.debugger.goto(loop_of(view.debugger.model).bodies[0].nodes[0], iteration=1)
    shown = port_map(view)
    for text in (
        "Port map, iteration 1",
        "sliced on axis 1 from 3 to -1, last first",
        "reads x[:, 5:6] of 7",
        "back edge",
    ):
        assert text in shown


def test_the_inspector_follows_an_onnx_scan():
    scan = case("scan_reverse_axes")
    view = explorer.explore(scan.path, scan.inputs)
    loop = loop_of(view.debugger.model)
    view.debugger.goto(loop.bodies[0].nodes[0], iteration=1)
    assert f"reads x[:, {scan.inputs['x'].shape[1] - 2}] of" in port_map(view)
    assert "stacked on axis" in port_map(view)


@pytest.mark.parametrize(
    ("name", "text"), [("if_branches", "y → Parameter_5 else"), ("loop_trip_count", "n trip count")]
)
def test_a_selected_node_shows_its_own_port_map(name, text):
    view = explorer.explore(case(name).path, case(name).inputs)
    view.debugger.goto(loop_of(view.debugger.model))
    assert text in port_map(view)
