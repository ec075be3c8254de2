"""A button that removes something does so once, even if both clicks arrive before the page has changed."""

import types

from tests.support import loops
from tests.widgets.driving import click, explore, send


def double_click(view, panel, text):
    as_drawn = types.SimpleNamespace(html=panel.html, _handle_custom_msg=panel._handle_custom_msg)
    click(view, as_drawn, text)
    click(view, as_drawn, text)


def test_one_breakpoint_is_removed():
    view = explore(loops.doubling())
    _, second = view.debugger.break_at("copy"), view.debugger.break_at("copy")
    send(view, view._drawer, "tab", key="Debug")
    double_click(view, view._drawer, "×")
    assert view.debugger.breakpoints == [second]


def test_one_edit_is_undone():
    view = explore(loops.doubling())
    view.debugger.set("x", [1, 1])
    view.debugger.set("x", [2, 2])
    double_click(view, view._banner, "Undo")
    assert view.debugger["x"].tolist() == [1, 1]
