"""Cancel, Kernel > Interrupt and running a cell again, in the notebook that `tgx lab MODEL` writes."""

import json
import re

import pytest
from playwright.sync_api import expect

from explorer.cli.commands.lab import write_notebook
from tests.browser.gestures import press, written

SLOW_AND_ENDLESS = """g (float[512, 512] x) => (y) <bool yes = {1}> {
    [spin] y = Loop<body = b (i, go, h) => (again, h2) {
        [mix] m = MatMul(h, x)  [damp] h2 = Tanh(m)  [keep] again = Identity(go)
    }>("", yes, x)
}"""


@pytest.fixture
def cells(lab):
    written(lab, SLOW_AND_ENDLESS)
    notebook = json.loads(write_notebook(lab.folder, lab.folder / "model.onnx").read_text())
    return [cell["source"] for cell in notebook["cells"]]


def expect_running(widget):
    expect(widget.locator(".activity")).to_contain_text(re.compile(r"iteration [\d,]{2}"))


def expect_resting(widget):
    expect(widget.locator(".tgx-status")).to_contain_text("interrupted")
    expect(widget.locator(".activity")).to_be_hidden()


def test_cancel_is_heard_while_a_cell_waits_and_interrupt_while_none_runs(lab, cells):
    widget = lab.show(*cells, waits=False)
    expect_running(widget)
    press(widget, "Cancel")
    expect_resting(widget)
    expect(lab.notebook.locator(".jp-Cell").last).to_contain_text("Debugger of")

    count = widget.locator(".tgx-loop .count")
    iteration = int(count.inner_text().split()[0].replace(",", ""))
    for key, expected in (("[", iteration - 1), ("]", iteration)):
        lab.page.keyboard.press(key)
        expect(widget.locator(".tgx-status")).to_contain_text(f"iteration {expected}.")

    press(widget, "Continue")
    expect_running(widget)
    lab.command("kernelmenu:interrupt")
    expect_resting(widget)


def test_running_all_again_stops_the_old_run_and_interrupt_stops_the_new(lab, cells):
    widget = lab.show(cells[0], "views = [view]")
    expect_running(widget)
    waiting = "old = views[0]\nprint('stopped' if old._worker._idle.wait(60) else 'running', flush=True)\nview.debugger"
    lab.page.evaluate(
        "source => jupyterapp.shell.currentWidget.content.model.sharedModel.getCell(1).setSource(source)", waiting
    )
    widget = lab.run_all(waits=False)
    expect(lab.notebook.locator(".jp-OutputArea").last).to_have_text(re.compile(r"^\s*stopped\s*$"))
    expect_running(widget)
    lab.command("kernelmenu:interrupt")
    expect_resting(widget)
    press(widget, "Back")
    expect(widget.locator(".tgx-status")).not_to_contain_text("interrupted")
