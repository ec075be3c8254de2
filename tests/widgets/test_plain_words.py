"""Plain requirements and facts, renamed symbols and assumed values in the widget."""

from tests.inputs.test_assumed_values import BY_FLAG
from tests.solver.test_plain_words import DECODING, PYRAMID
from tests.support.models import from_text
from tests.widgets.driving import explore, inspected, replies, send, words


def apply(view, **fields):
    send(view, view._drawer, "tab", key="Inputs")
    send(view, view._drawer, "apply", fields={name.replace("_", " ", 1): text for name, text in fields.items()})
    assert not replies(view)


def test_not_empty_leaves_the_badge_and_the_graph():
    view = explore(from_text(PYRAMID))
    send(view, view._drawer, "tab", key="Checks")
    shown = words(view._drawer)
    assert len(view.facts.requirements) == 2 and "Checks1" in shown.replace(" ", "")
    assert (
        "multiples of 32 work" in shown and "Not empty: W >= 1" in shown and "Requires W &gt;= 1" not in view._graph.svg
    )


def test_the_inspector_shows_the_plain_form_and_folds_the_exact_one():
    view = explore(from_text(DECODING))
    view.select("grow")
    plain, exact = view._inspector.top.html.split("<details")
    assert "seq + i + 1" in plain and "min(" not in plain and "min(seq, 1)" in exact
    assert "for non-empty inputs" in inspected(view)


def test_renaming_keeps_the_run_and_the_sizes_that_are_set():
    view = explore(from_text(PYRAMID))
    apply(view, size_W="64", assume="W >= 40")
    debugger = view.debugger
    apply(view, size_W="64", assume="W >= 40", rename="W = width")
    assert view.debugger is debugger and view.inputs.conditions == ["width >= 40", "width == 64"]
    apply(view, size_width="", assume="")
    assert "float32[1, 1, width]" in view._graph.svg and "rename={'W': 'width'}" in view.as_python().replace('"', "'")
    apply(view, size_width="32", rename="")
    assert view.inputs.conditions == ["W == 32"]


def test_an_assumed_flag_chooses_the_facts_and_the_run():
    view = explore(from_text(BY_FLAG))
    apply(view, assume="flag == 0")
    assert str(view.facts["present"]) == "float32[n, 9]" and view.debugger.inputs["flag"].tolist() == [False]
    assert "size flag" not in view._drawer.html
