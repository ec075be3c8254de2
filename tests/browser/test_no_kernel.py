"""A widget whose kernel is gone shows a still picture, and never looks live."""

import shutil

import pytest
from playwright.sync_api import expect

CELLS = [
    'import explorer, ipywidgets\nmodel = explorer.examples.load("oscillator")\nexplorer.explore(model)',
    "explorer.replay(model)",
    "explorer.GraphView(model)",
    'explorer.Timeline(model.debug({"start": [[0.5, 0.0]]}))',
    "explorer.TensorView([[1.0, 2.0]])",
    "ipywidgets.HBox([explorer.GraphView(model), explorer.TensorView([3.0])])",
]
ALONE, IN_THE_BOX = 5, 2


def expect_only_still_pictures(notebook):
    expect(notebook.locator(".tgx-still:visible")).to_contain_text(["Run the cell"] * ALONE)
    expect(notebook.locator(".tgx-still img:visible")).to_have_count(ALONE - 1)  # the timeline has only words
    expect(notebook.locator("[data-still]")).to_have_count(0)


@pytest.mark.parametrize("ending", ["restart", "shutdown"])
def test_without_its_kernel_each_widget_says_to_run_the_cell(lab, ending):
    lab.open(f"{ending}.ipynb", *CELLS)
    lab.run_all()
    notebook = lab.notebook
    expect(notebook.locator("[data-still]")).to_have_count(ALONE + IN_THE_BOX)
    expect(notebook.locator(".tgx-still:visible, .tgx-dead")).to_have_count(0)

    session = "jupyterapp.shell.currentWidget.sessionContext"
    lab.page.evaluate(f"{session}.session.kernel.restart()" if ending == "restart" else f"{session}.shutdown()")
    expect_only_still_pictures(notebook)
    expect(notebook.locator(".tgx-dead[inert]:visible")).to_have_count(IN_THE_BOX)
    if ending == "restart":
        return

    lab.command("docmanager:save")
    shutil.copy(lab.folder / "shutdown.ipynb", lab.folder / "trusted.ipynb")  # the signature is of the contents
    lab.command("docmanager:open", path="trusted.ipynb")
    missing = lab.notebook.get_by_text("model not found")
    expect(missing).to_have_count(ALONE + 1)
    expect(missing.filter(visible=True)).to_have_count(1)  # for the user's own box
    expect_only_still_pictures(lab.notebook)
    lab.problems[:] = [problem for problem in lab.problems if "model not found" not in problem]
