"""A sensitivity study, in real JupyterLab."""

from playwright.sync_api import expect

from tests.browser.gestures import tab
from tests.support.quantised import write_study_files


def test_a_study_starts_from_the_fields_of_a_comparison(lab):
    write_study_files(lab.folder)
    widget = lab.explore("'float.onnx'")
    page = tab(widget, "Analyse")
    page.get_by_label("Compare with").fill("quantised.onnx")
    page.get_by_label("Data set").fill("samples")
    page.get_by_role("button", name="Sensitivity").click()
    expect(widget.locator(".legend")).to_contain_text("error >")
    expect(page.locator(".headline")).to_contain_text("on 2 samples")
    page.get_by_label("How many nodes").press_sequentially("2\n")
    expect(page.locator(".excluded")).to_contain_text("nodes_to_exclude=['make_")
    expect(page.get_by_alt_text("The most harmful nodes")).to_be_visible()
