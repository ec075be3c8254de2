"""Clicking a cell of the inspector's plot, and going on from there."""

import re

import numpy as np
import pytest

import explorer
from tests.support import attending
from tests.support.models import proto_from_text
from tests.widgets.driving import click, explore, plain, send, slide

START = {"start": [[0.5, 0.0]]}


def pick(view, *spans):
    send(view, view._inspector.tensor, "pick", spans=[list(span) for span in spans])


def point(view, name, *index):
    view.select(name)
    send(view, view._inspector.tensor, "point", index=list(index))
    return view._inspector.arithmetic


def follow(view, term):
    panel = view._inspector.arithmetic
    key = re.search(rf'data-key="([^"]*)" title="How {re.escape(term)} was made"', panel.html)[1]
    send(view, panel, "follow", key=key)
    return key


def places(view):
    return [(told.name, told.index, told.iterations) for told in view.trail]


@pytest.fixture
def ring():
    view = explore(explorer.examples.load("oscillator"), START)
    yield view
    view.close()


def test_the_trail_crosses_the_back_edge_and_leads_back(ring):
    ring.debugger.goto("/cell/turn", iteration=3)
    panel = point(ring, "turned", 0, 1)
    assert "state[0, 0]·turn[0, 1] + state[0, 1]·turn[1, 1]" in plain(panel.html)
    follow(ring, "state[0, 1]")
    follow(ring, "next_state[0, 1]")
    assert places(ring) == [("turned", (0, 1), (3,)), ("state", (0, 1), (3,)), ("next_state", (0, 1), (2,))]
    assert ring.debugger.position.iterations == (3,)
    click(ring, panel, "turned[0, 1]")
    assert places(ring) == [("turned", (0, 1), (3,))]
    click(ring, panel, "×")
    assert (ring.trail, panel.html, ring._inspector.tensor.pointed) == ([], "", None)


def test_one_click_passes_all_the_copies_of_an_element(ring):
    panel = point(ring, "trace", 0, 5, 1)  # row 0 is the start
    click(ring, panel, "Go to where it was made")
    assert places(ring)[1:] == [("next_state", (0, 1), (4,))]
    assert "Go to where it was made" not in panel.html


def test_the_second_click_of_a_double_click_follows_nothing(ring):
    panel = point(ring, "shifted", 0, 1)
    send(ring, panel, "follow", key=follow(ring, "turned[0, 1]"))
    assert [told.name for told in ring.trail] == ["shifted", "turned"]


def test_the_element_follows_the_timeline_and_an_edit(ring):
    ring.debugger.goto("/cell/shift", iteration=1)
    point(ring, "shifted", 0, 1)
    slide(ring, 0, 5)
    assert places(ring) == [("shifted", (0, 1), (5,))]
    ring.debugger.set("shifted", [[3, 4]])
    assert ring.trail[0].value == 4
    assert "set by hand" in plain(ring._inspector.arithmetic.html)


def test_a_trail_outlives_the_selection_but_not_the_run(ring):
    panel = point(ring, "turned", 0, 1)
    ring.select("/first")
    assert places(ring) == [("turned", (0, 1), (0,))]
    ring.inputs = {"start": [[1.0, 1.0]]}
    assert (ring.trail, panel.html) == ([], "")


def test_arrows_in_the_panel_move_the_mark_in_the_plot_and_stop_at_the_edge(ring):
    panel = point(ring, "similarity", 0, 2, 3)
    send(ring, panel, "move", right=1, down=-10)
    assert ring.trail[0].index == ring._inspector.tensor.pointed == (0, 0, 4)


def test_a_cell_of_a_reduced_plot_explains_the_element_that_it_shows():
    x = np.zeros((900, 900), np.float32)
    x[703, 401] = 7
    view = explore(proto_from_text("m (float[900, 900] x) => (y) { y = Neg(x) }"), {"x": x})
    view.select("y")
    pick(view, (700, 708), (400, 408))
    assert places(view) == [("y", (703, 401), ())]
    assert "receptive field: 1 of 810,000" in plain(view._inspector.arithmetic.html)
    view.close()


def test_an_element_of_a_sequence_and_its_operands_picture():
    text = "m (float[2] a, float[3] b) => (s) { s = SequenceConstruct(a, b) }"
    view = explore(proto_from_text(text), {"a": [1, 2], "b": [3, 4, 5]})
    view.select("s")
    send(view, view._inspector.tensor, "slide", key=-1, index=1)
    panel = view._inspector.arithmetic
    send(view, view._inspector.tensor, "point", index=[2])
    click(view, panel, "b")
    assert [(told.name, told.index, told.value) for told in view.trail] == [("s", (1, 2), 5), ("b", (2,), 5)]
    view.close()


def test_a_cache_leads_into_the_call_that_filled_it_and_to_its_token(tmp_path):
    view = explore(attending.session(attending.write(tmp_path)))
    panel = point(view, "present_key", 0, 1, 0)
    for call in (1, 0):
        follow(view, "past_key[0, 1, 0]")
        click(view, panel, f"Go on in call {call}")
    assert (view.trail[-1].name, view.trail[-1].call, view.call) == ("present_key", 0, 2)
    assert "<span>cat</span><mark>sat</mark><span>on</span>" in panel.html
    view.close()


def test_a_previous_state_leads_to_the_step_before():
    text = "m (float[3, 1, 2] x, float[1, 6, 2] w, float[1, 6, 2] r) => (y) { y = GRU<hidden_size = 2>(x, w, r) }"
    view = explore(explorer.load(proto_from_text(text)))
    panel = point(view, "y", 2, 0, 0, 1)
    follow(view, "hidden_states[1, 0, 0, 1]")
    assert view.trail[-1].value == view.debugger.value("y")[1, 0, 0, 1]
    assert "The previous state is the one after step 0." in plain(panel.html)
    view.close()
