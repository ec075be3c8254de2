"""From a baked batch to a saved model, by clicks in real JupyterLab."""

import shutil

from playwright.sync_api import expect

from tests.browser.gestures import tab
from tests.support.baked import assert_runs_at_another_batch_size
from tests.support.corpus import case


def test_a_baked_batch_is_repaired_and_saved(lab):
    shutil.copy(case("baked_batch_minus_one").path, lab.folder / "baked.onnx")
    widget = lab.explore("'baked.onnx'")
    page = tab(widget, "Checks")
    expect(page).to_contain_text("where it should be batch")
    page.get_by_role("button", name="Look for a repair").click()
    expect(page).to_contain_text("each sample")
    page.get_by_role("button", name="Save repaired model").click()
    expect(widget.get_by_role("status").filter(has_text="Saved")).to_be_visible()
    assert_runs_at_another_batch_size("baked_batch_minus_one", lab.folder / "baked.repaired.onnx")
