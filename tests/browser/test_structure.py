"""Repeated blocks and the minimap, in real JupyterLab."""

from playwright.sync_api import expect

from tests.browser.gestures import box
from tests.views.test_structure import residual_stack


def test_an_instance_is_chosen_and_the_minimap_moves_the_view(lab):
    residual_stack(12).save(lab.folder / "stack.onnx")
    widget = lab.explore("'stack.onnx'")
    minimap, output = widget.locator(".minimap"), widget.locator('[data-value="x12"]')
    expect(box(widget, "block × 12")).to_be_in_viewport(ratio=1)
    expect(minimap).to_be_hidden()

    widget.locator(".chip", has_text="Show block 7").click()
    expect(widget.locator('[data-scope="block 7"]')).to_be_attached()
    expect(widget.locator(".chip.chosen text")).to_have_text("7")
    box(widget, "block 1 … block 6").click()
    expect(widget.locator(".chip.chosen text")).to_have_text("6")

    for _ in range(6):
        widget.get_by_title("Zoom in").click()
    minimap.click(position={"x": minimap.bounding_box()["width"] / 2, "y": 2})
    expect(output).not_to_be_in_viewport()
    minimap.click(position={"x": minimap.bounding_box()["width"] / 2, "y": minimap.bounding_box()["height"] - 4})
    expect(output).to_be_in_viewport()
    widget.get_by_title("Show everything").click()
    expect(minimap).to_be_hidden()
