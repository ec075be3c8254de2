"""The widgets in Notebook 7, Voila and marimo."""

import contextlib
import re
import socket
import textwrap

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.gestures import box, press
from tests.browser.lab import PATIENCE_SECONDS, serve

EXPLORE = 'import explorer\nmodel = explorer.examples.load("oscillator")\nview = explorer.explore(model)\nview'
PARTS = """debugger = model.debug({"start": [[0.5, 0.0]]})
debugger.goto("/append", iteration=0)
graph, timeline = explorer.GraphView(model, layout={"height": "300px"}), explorer.Timeline(debugger, "longer")
tensor = explorer.TensorView(debugger["longer"], "table")
debugger.observe(lambda: tensor.show(debugger["longer"]))
marimo.vstack([graph, timeline, tensor, explorer.replay(model)])"""
BUTTON = 'import marimo, time\nviews, again = [], marimo.ui.button(label="Again")\nagain'
COUNT_CLOSED = """views.append(view)
while any(old.comm for old in views[:-1]):
    time.sleep(0.05)
marimo.md(f"Closed: {len(views) - 1}")"""


@contextlib.contextmanager
def visit(lab, folder, *arguments):
    """A tab on the server that these arguments start. Requests to other hosts are refused."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with serve(folder, [*arguments, f"--port={port}"]) as address, lab.page.context.browser.new_page() as page:
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.route(re.compile(rf"^https?://(?!127\.0\.0\.1:{port}/)"), lambda route: route.abort())
        page.goto(address)
        yield page


@pytest.fixture
def folder(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(EXPLORE)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(notebook, tmp_path / "model.ipynb")
    return tmp_path


def step_by_button_and_key(page):
    widget = page.locator(".tgx-explorer")
    expect(widget).to_have_css("display", "grid")
    expect(widget.locator(".tgx-drawer")).to_contain_text("sample inputs")
    press(widget, "Step")
    expect(widget.locator(".tgx-status")).to_contain_text("Unsqueeze")
    expect(widget.locator(".tgx-inspector .tgx-tensor")).to_contain_text("mean")
    page.keyboard.press("r")
    expect(widget.locator(".box.current")).to_have_count(0)
    expect(page.locator(".tgx-still")).to_be_hidden()
    return widget


def test_notebook_7(lab, folder):
    settings = "--ip=127.0.0.1", "--allow-root", "--no-browser", "--expose-app-in-browser"
    with visit(lab, folder, "notebook", *settings, "--JupyterNotebookApp.default_url=/notebooks/model.ipynb") as page:
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        step_by_button_and_key(page)


def test_voila(lab, folder):
    with visit(lab, folder, "voila", "model.ipynb", "--Voila.ip=127.0.0.1", "--no-browser", "--token") as page:
        step_by_button_and_key(page)


def test_marimo(lab, folder):
    sources = BUTTON, f"again.value\n{EXPLORE}", PARTS, COUNT_CLOSED
    cells = "".join(f"@app.cell\ndef _():\n{textwrap.indent(source, '    ')}\n" for source in sources)
    (folder / "app.py").write_text(f"import marimo\napp = marimo.App(width='full')\n{cells}")
    with visit(lab, folder, "marimo", "run", "app.py", "--host=127.0.0.1", "--headless", "--token") as page:
        widget = step_by_button_and_key(page)
        page.keyboard.press("/")
        page.keyboard.type("squash")
        expect(widget.locator(".results")).to_be_visible()
        page.keyboard.press("Enter")
        expect(widget.locator(".box.selected")).to_have_attribute("data-node", "/cell/squash")

        graph = page.locator(".tgx-holder:has(.tgx-graph)")
        expect(graph).to_have_css("height", "300px")
        box(graph, "/append").dispatch_event("click")
        expect(graph.locator(".box.selected")).to_have_attribute("data-node", "/append")

        tensor = page.locator(".tgx-tensor:not(.tgx-part)")
        expect(tensor.locator("td")).to_have_count(4)
        page.locator(".tgx-holder .tgx-loop .track").press("ArrowRight")
        expect(tensor.locator("td")).to_have_count(6)

        replay = page.locator(".tgx-replay")
        replay.get_by_label("To the fixed point").click()
        expect(replay.locator(".chip")).to_have_text("Fixed point")

        page.get_by_role("button", name="Again").click()  # which runs the widget's cell again
        expect(page.get_by_text("Closed: 1")).to_be_visible()
