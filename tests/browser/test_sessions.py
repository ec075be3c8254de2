"""Edits and a session's calls, in real JupyterLab."""

from playwright.sync_api import expect

from tests.browser.gestures import literal, press, tab, written
from tests.support import loops


def test_an_edit_stays_marked_until_it_is_undone(lab):
    widget = lab.explore(f"{written(lab, loops.DOUBLING)}, {{'x': [1, 3], 'n': 5}}")
    lab.python("view.debugger.goto('double', 1); view.debugger.set('d', [0, 0])")
    press(widget, "Restart")
    expect(widget.locator(".tgx-status")).to_contain_text("Edited. Before the first node")
    expect(widget.locator("[data-node='double'] .edit-label")).to_be_visible()
    widget.get_by_role("button", name="Undo").click()
    expect(widget.locator(".edit-label")).to_have_count(0)
    expect(widget.locator(".tgx-status")).not_to_contain_text("Edited")


def test_a_session_is_initialised_followed_and_reset(lab):
    widget = lab.explore(f"(session := explorer.load({literal('v1_ref_variables')}).session())")
    page = tab(widget, "Debug")
    page.get_by_role("button", name="Run initialiser").click()
    calls = page.locator(".state .entry", has_text="calls").locator("code")
    expect(calls).to_contain_text("[] 0")
    lab.python("for _ in range(2): session.run(view.debugger.inputs)")
    expect(page).to_contain_text("State in call 2")
    expect(calls).to_contain_text("[] 2")
    page.get_by_role("button", name="Reset").click()
    expect(calls).to_contain_text("[] 0")
