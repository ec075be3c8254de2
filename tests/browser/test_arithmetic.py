"""Following an element by clicks, in real JupyterLab."""

import re

from playwright.sync_api import expect

from tests.browser.gestures import box, written

DOUBLING = """m (float[2] x) => (float[2] y) <int64 trips = {2}, float two = {2}> {
    [loop] y = Loop(trips, "", x) <body = b (int64 i, bool go, float[2] h) => (bool go, float[2] doubled) {
        [double] doubled = Mul(h, two)
    }>
}"""
SLIDING = "m (float[1, 1, 12, 12] x) => (y) { [pool] y = MaxPool<kernel_shape = [3, 3]>(x) }"


def test_clicks_alone_lead_from_the_output_of_a_loop_to_its_input(lab):
    widget = lab.explore(f"{written(lab, DOUBLING)}, {{'x': [3, 5]}}")
    panel = widget.locator(".tgx-element")
    here = panel.locator("nav b")
    box(widget, "loop").last.click()
    widget.locator(".tgx-tensor td").get_by_text("20", exact=True).click()
    expect(here).to_have_text("y[1]")
    for name, when in [("doubled", 1), ("h", 1), ("doubled", 0), ("h", 0), ("x", None)]:
        panel.get_by_title(f"How {name}[1] was made").last.click()
        expect(here).to_have_text(f"{name}[1]" if when is None else f"{name}[1], iteration {when}")
    expect(panel).to_contain_text("x[1] = 5")
    expect(panel).to_contain_text("It is an input of the model.")
    panel.get_by_role("button", name="y[1]", exact=True).click()
    expect(here).to_have_text("y[1]")


def test_arrow_keys_slide_the_window(lab):
    widget = lab.explore(written(lab, SLIDING))
    panel, canvas = widget.locator(".tgx-element"), widget.locator(".tgx-tensor canvas")
    here, outline = panel.locator("nav b"), panel.locator(".field path")

    def top_edge(row, column):
        cell = float(panel.locator(".field svg").get_attribute("width")) / 12
        return re.compile(f"^M{column * cell:.1f},{row * cell:.1f}L{(column + 3) * cell:.1f},{row * cell:.1f}")

    box(widget, "pool").click()
    expect(canvas).to_have_attribute("width", "10")
    canvas.click(position={"x": 2, "y": 2})
    expect(here).to_have_text("y[0, 0, 0, 0]")
    expect(outline).to_have_attribute("d", top_edge(0, 0))
    for key in ("ArrowRight", "ArrowRight", "ArrowDown"):
        lab.page.keyboard.press(key)
    expect(here).to_have_text("y[0, 0, 1, 2]")
    expect(outline).to_have_attribute("d", top_edge(1, 2))
    here.click()
    lab.page.keyboard.press("ArrowDown")
    expect(widget.locator(".tgx-tensor .readout")).to_contain_text("[0, 0, 2, 2]")

    lab.python("view.layout.width = '380px'")
    expect(widget).to_have_css("width", "380px")
    plot, working, tabs = (widget.locator(f".tgx-{part}").bounding_box() for part in ("inspector", "element", "drawer"))
    assert plot["y"] < working["y"] < tabs["y"] and working["width"] > 370
    assert panel.evaluate("panel => panel.scrollHeight <= panel.clientHeight")
