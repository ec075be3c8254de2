"""The Inputs tab is one form, and the Python tab gives code that brings its run back."""

import numpy as np
from playwright.sync_api import expect

from tests.browser.gestures import literal, press, tab, written

ADDING = "g (float[n, m] a, float[n, m] b) => (y) { [add] y = Add(a, b) }"


def test_the_form_is_applied_whole_and_says_which_inputs_are_samples(lab):
    widget = lab.explore(written(lab, ADDING))
    page, running = tab(widget, "Inputs"), widget.locator(".tab-bar small")
    np.save(lab.folder / "b.npy", np.ones((3, 5), np.float32))
    page.get_by_label("Upload a file for b").set_input_files(lab.folder / "b.npy")
    expect(running).to_contain_text("sample inputs: a float32[3, 5]; and on your inputs: b float32[3, 5]")

    page.get_by_label("assume").fill("m <= 4")
    page.get_by_role("button", name="Apply").click()
    expect(widget.get_by_role("alert")).to_contain_text("you assumed m <= 4 and the data for 'b' is float32[3, 5]")
    page.get_by_label("Data for b").fill("")
    page.get_by_label("n", exact=True).fill("2")
    lab.page.keyboard.press("Enter")
    expect(running).to_have_text("Running on sample inputs: a float32[2, 4], b float32[2, 4]")

    page.get_by_label("m", exact=True).fill("3")  # typed, but never applied
    page.get_by_role("button", name="Reset").click()
    expect(page.get_by_label("m", exact=True)).to_have_value("")


def test_a_baked_batch_leads_to_its_culprit(lab):
    widget = lab.explore(literal("baked_batch_minus_one"))
    tab(widget, "Inputs").get_by_label("batch", exact=True).fill("2")
    lab.page.keyboard.press("Enter")
    widget.locator(".tgx-inspector .error").get_by_role("button", name="flatten").click()
    expect(widget.locator(".tgx-inspector header")).to_contain_text("flatten")


def test_the_code_that_is_copied_brings_the_position_back(lab):
    widget = lab.explore(written(lab, ADDING) + ", explorer.InputSpec(sizes={'n': 2})")
    page = tab(widget, "Python")
    press(widget, "Step")
    expect(page.locator("pre")).to_contain_text("seek(1)")
    lab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    again = lab.show(lab.page.evaluate("navigator.clipboard.readText()"))
    expect(again.locator(".tgx-controls")).to_contain_text("At Add 'add'")
    expect(again.locator(".tab-bar small")).to_contain_text("a float32[2, 8]")
