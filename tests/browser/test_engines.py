"""The engine switch, in real JupyterLab."""

from playwright.sync_api import expect


def test_the_engine_is_switched_and_the_position_stays(lab):
    widget = lab.explore("explorer.examples.load('oscillator')")
    lab.python("view.debugger.goto('/cell/squash', 3)")
    switch = widget.get_by_role("group", name="Engine").get_by_role("button", name="onnxruntime")
    switch.click()
    expect(switch).to_have_attribute("aria-pressed", "true")
    expect(widget).to_contain_text("It runs on onnxruntime (CPUExecutionProvider).")
    expect(widget.locator(".tgx-status")).to_contain_text("iteration 3")
