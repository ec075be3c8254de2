"""The debugger's keys, breakpoints, timeline and tabs, in real JupyterLab."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.browser.gestures import box, literal, press, tab, written
from tests.support import loops
from tests.support.corpus import case


def test_every_move_has_a_key_and_breakpoints_are_set_by_click(lab):
    widget = lab.explore(f"{written(lab, loops.DOUBLING)}, {{'x': [1, 3], 'n': 5}}")
    status = widget.locator(".tgx-status")
    box(widget, "negate").hover()
    box(widget, "negate").locator(".stop").click()
    expect(box(widget, "negate")).to_have_class(re.compile("breakpoint"))
    for key, where in (
        ("s", "'start'"),
        ("c", "'negate', iteration 0: it hit"),
        ("c", "'negate', iteration 1"),
        ("S", "'copy', iteration 1"),
        ("]", "'copy', iteration 2"),
        ("[", "'copy', iteration 1"),
        ("C", "'negate', iteration 0"),
        ("b", "'negate', iteration 0"),
        ("o", "At Loop 'loop'"),
        ("r", "Before the first node"),
        ("n", "'start'"),
        ("n", "At Loop 'loop'"),
    ):
        lab.page.keyboard.press(key)
        lab.python("view._worker.wait()")
        expect(status).to_contain_text(where)
    assert lab.python("print(view.debugger.breakpoints)") == "[]"

    press(widget, "Restart")
    press(widget, "Play")
    expect(status).to_contain_text("iteration")
    press(widget, "Pause")
    expect(widget.get_by_role("button", name="Play", exact=True)).to_be_visible()
    assert lab.python("print(view._controls.play_step)") == "0"

    widget.get_by_label("Play the iterations").click()
    expect(status).to_contain_text("iteration 4")
    expect(widget.get_by_label("Play the iterations")).to_have_attribute("aria-pressed", "false")


def test_the_first_nan_is_found_and_marked_on_the_timeline(lab):
    given = {name: array.tolist() for name, array in case("nan_at_iteration_37").inputs.items()}
    widget = lab.explore(f"{literal('nan_at_iteration_37')}, {given}")
    press(widget, "First NaN")
    expect(widget.locator(".tgx-banner")).to_contain_text("first to make a NaN")
    expect(widget.locator(".tgx-loop .count")).to_contain_text("37 of")
    track, marks, cursor = (widget.locator(f".tgx-loop {part}") for part in (".track", ".nan", ".cursor"))
    assert abs(marks.bounding_box()["x"] - cursor.bounding_box()["x"]) < 4
    track.click(position={"x": 2, "y": 10})
    expect(widget.locator(".tgx-status")).to_contain_text("iteration 0")


def test_nested_loops_stack_and_watches(lab):
    widget = lab.explore(f"{written(lab, loops.NESTED, local=1)}, {{'x': 1, 'n': 3}}")
    lab.python("view.debugger.goto('pick', (1, 0))")
    expect(widget.locator(".tgx-loop .figures")).to_have_text(["1 of 0–22 … 22", "0 of 0–14 … 5"])
    widget.get_by_role("button", name="watch", exact=True).click()
    page = widget.locator(".tgx-drawer .page")
    expect(page.locator(".stack .row")).to_have_text([re.compile(each) for each in ("outer.*1", "inner.*0", "pick")])
    expect(page.locator(".watches")).to_contain_text("float32[] 4")
    widget.locator(".tgx-loop .track").last.press("End")
    expect(page.locator(".watches")).to_contain_text("float32[] 5")


def test_state_and_inputs(lab):
    text = """g (float[n] x) => (y) <float zero = {0}> {
        before = tract.Load<id = "acc">(zero)  sum = ReduceSum<keepdims = 0>(x)
        after = Add(before, sum)  y = tract.Store<id = "acc">(after, after)
    }"""
    widget = lab.explore(written(lab, text, tract=1))
    page, bar = tab(widget, "Inputs"), widget.locator(".tab-bar")
    page.get_by_label("n", exact=True).fill("7")
    page.get_by_label("seed").fill("3")
    page.get_by_role("button", name="Apply").click()
    expect(bar).to_contain_text("sample inputs: x float32[7]")

    np.savez(lab.folder / "picked.npz", x=np.array([1, 2], np.float32))
    page.get_by_label("n", exact=True).fill("")  # the file has another size
    page.locator("[type=file]").set_input_files(lab.folder / "picked.npz")
    expect(bar).to_contain_text("your inputs: x float32[2]")
    tab(widget, "Debug").get_by_role("button", name="Next call").click()
    expect(page.locator(".state")).to_contain_text("accfloat32[] 3")


def test_long_work_shows_progress_and_can_be_cancelled(lab):
    given = {name: array.tolist() for name, array in case("endless_loop").inputs.items()}
    debugger = f"explorer.load({literal('endless_loop')}).debug({given}, max_steps=10**12)"
    widget = lab.show(f"import explorer\nview = explorer.explore({debugger})\nview")
    for verb in ("Looking ahead", "Running"):
        expect(widget.locator(".activity")).to_contain_text(re.compile(f"{verb}.*iteration"))
        press(widget, "Cancel")
        expect(widget.locator(".activity")).to_be_hidden()
        expect(widget.locator(".tgx-banner")).to_contain_text("Cancelled")
        if verb != "Running":
            press(widget, "Continue")
    expect(widget.locator(".tgx-status")).to_contain_text("interrupted")


def test_clearing_the_output_stops_the_work_and_the_widget_can_be_shown_again(lab):
    given = {name: array.tolist() for name, array in case("endless_loop").inputs.items()}
    debugger = f"explorer.load({literal('endless_loop')}).debug({given}, max_steps=10**12)"
    widget = lab.show(f"import explorer\nview = globals().pop('kept', None) or explorer.explore({debugger})\nview")
    expect(widget.locator(".activity")).to_contain_text("Looking ahead")
    lab.command("notebook:clear-all-cell-outputs")
    stopped = (lab.python("print(view._worker._idle.wait(0.5))") == "True" for _ in range(120))
    assert any(stopped)
    lab.python("kept = view")
    widget = lab.run_all()
    expect(widget.locator(".activity")).to_contain_text("Looking ahead")
    press(widget, "Cancel")
    press(widget, "Step")
    expect(widget.locator(".tgx-status")).to_contain_text("At ")


def test_a_step_of_the_timeline_enters_the_loop_at_its_nearest_end(lab):
    widget = lab.explore(f"{written(lab, loops.DOUBLING)}, {{'x': [1, 3], 'n': 5}}")
    count = widget.locator(".tgx-loop .count")
    widget.get_by_label("Next iteration").click()
    expect(count).to_have_text("0 of 0–4")
    press(widget, "Continue")
    expect(count).to_have_text("5 iterations")
    lab.page.keyboard.press("[")
    expect(count).to_have_text("4 of 0–4")


def test_a_double_click_removes_one_breakpoint(lab):
    widget = lab.explore(f"{written(lab, loops.DOUBLING)}, {{'x': [1, 3], 'n': 5}}")
    lab.python("for name in ('double', 'copy', 'negate', 'keep'): view.debugger.break_at(name)")
    removers, mouse = tab(widget, "Debug").locator(".breakpoints .remove"), lab.page.mouse
    removers.first.dblclick()
    expect(removers).to_have_count(3)

    removers.first.click()  # as a slower double click goes: the next row moves up between its clicks
    expect(removers).to_have_count(2)
    mouse.down(click_count=2)
    mouse.up(click_count=2)
    press(widget, "Step")
    expect(widget.locator(".tgx-status")).to_contain_text("'start'")
    expect(removers).to_have_count(2)
