"""A model with a tokenizer runs on the text in the Inputs tab."""

from playwright.sync_api import expect

from tests.browser.gestures import tab
from tests.support import decoders


def test_typed_text_becomes_the_inputs(lab):
    decoders.write_export(lab.folder / "export", model=decoders.cached())
    widget = lab.explore("'export/model.onnx'")
    page = tab(widget, "Inputs")
    page.get_by_label("text", exact=True).fill("the cat sat on a mat")
    lab.page.keyboard.press("Enter")
    expect(widget.locator(".tab-bar small")).to_contain_text("input_ids int64[1, 6]")
    expect(page.get_by_label("Data for attention_mask")).to_have_attribute("placeholder", "from the text")
