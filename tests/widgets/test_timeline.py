"""Where a slide of the timeline takes the debugger, and what stays selected."""

from tests.support import loops
from tests.widgets.driving import explore, inspected, slide


def test_the_outer_slider_keeps_a_node_that_some_iterations_do_not_run():
    view = explore(loops.nested())
    view.debugger.goto("bump", (2, 1))
    slide(view, 0, 0)  # its only inner iteration takes the other branch
    assert view.debugger.position.iterations[0] == 0 and view.selected == "bump"
    assert len(view._timeline.rows) == 2 and "does not run" in inspected(view)
    slide(view, 0, 1)
    assert loops.where(view.debugger) == ("bump", 1, 1) and view.selected == "bump"


def test_the_outer_slider_keeps_an_input_of_the_inner_body():
    view = explore(loops.nested())
    view.debugger.goto("pick", (1, 1))
    view.select("b")
    slide(view, 0, 2)
    assert view.debugger.position.iterations == (2, 1) and view.selected == "b"
