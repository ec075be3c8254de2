"""The widget among other things: themes, narrow cells, other widgets and saved notebooks."""

import nbformat
from playwright.sync_api import expect

from tests.browser.gestures import box, literal, press, tab, written
from tests.support import loops

# For each text that is on show, WCAG's contrast between its colour and the theme's paper.
LEAST_CONTRAST = """root => {
    const channels = colour => colour.match(/[\\d.]+/g).map(Number);
    const paper = channels(getComputedStyle(root).backgroundColor);
    const luminance = ([r, g, b, alpha = 1]) => [r, g, b]
        .map((part, at) => (alpha * part + (1 - alpha) * paper[at]) / 255)
        .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
    const texts = root.querySelectorAll("svg .ink, svg .quiet, small, .link, .tab, .tgx-status, nav button, .fact");
    return Math.min(...[...texts].map(text => {
        const ratio = luminance(channels(getComputedStyle(text)[text.closest("svg") ? "fill" : "color"])) / luminance(paper);
        return Math.max(ratio, 1 / ratio);
    }));
}"""


def test_text_can_be_read_in_both_themes_and_nothing_spills_out_of_a_narrow_cell(lab):
    widget = lab.explore(literal("script_greedy_decode"))
    lab.python("view.debugger.goto('/Softmax', iteration=1)")
    tab(widget, "Inputs")
    assert widget.evaluate(LEAST_CONTRAST) >= 4.5
    with lab.dark():
        assert widget.evaluate(LEAST_CONTRAST) >= 4.5

    lab.python("view.layout.width = '380px'")
    expect(widget).to_have_css("width", "380px")
    frame, stage, inspector = (
        each.bounding_box() for each in (widget, *map(widget.locator, (".tgx-graph .stage", ".tgx-inspector")))
    )
    assert inspector["y"] >= stage["y"] + stage["height"] and stage["width"] > 370
    edges = widget.evaluate(
        "root => [...root.querySelectorAll('button, input, select, .track')].map(each => each.getBoundingClientRect().right)"
    )
    assert max(edges) <= frame["x"] + frame["width"]


def test_several_widgets_keep_to_themselves_and_close_leaves_nothing(lab):
    first = lab.show(
        f"import explorer, ipywidgets\nbefore = len(ipywidgets.widgets.widget._instances)\n"
        f"one = explorer.explore({written(lab, loops.DOUBLING)})\none",
        f"two = explorer.explore({literal('loop_trip_count')})\ntwo",
    )
    second = lab.notebook.locator(".tgx-explorer").last
    expect(lab.notebook.locator("[data-ready]")).to_have_count(2)
    lab.python("one._worker.wait(); two._worker.wait()")
    press(second, "Step")
    lab.page.keyboard.press("s")
    lab.python("two._worker.wait()")
    expect(second.locator(".box.current")).to_have_count(1)
    expect(first.locator(".tgx-status")).to_contain_text("Before the first node")
    left = lab.python(
        "import gc, weakref\nalive = weakref.ref(one.debugger)\none.close(); two.close(); gc.collect()\n"
        "print(len(ipywidgets.widgets.widget._instances) - before, alive())"
    )
    assert left == "0 None"
    expect(lab.notebook.locator(".tgx-explorer")).to_have_count(0)


def test_the_parts_work_alone_in_a_layout_of_ones_own(lab):
    lab.show(f"""
import explorer, ipywidgets
model = explorer.load({written(lab, loops.DOUBLING)})
debugger = model.debug({{"x": [1, 3], "n": 5}})
debugger.goto("double", 0)
graph, timeline, tensor = explorer.GraphView(model), explorer.Timeline(debugger, "d"), explorer.TensorView(debugger["d"])
label = ipywidgets.Label()
ipywidgets.dlink((graph, "selected"), (label, "value"), str)
debugger.observe(lambda: tensor.show(debugger["d"]))
ipywidgets.VBox([ipywidgets.HBox([graph, tensor]), timeline, label])""")
    notebook = lab.notebook
    box(notebook, "negate").click()
    expect(notebook.locator(".widget-label").last).to_have_text("negate")
    notebook.locator(".tgx-loop .track").press("End")
    expect(notebook.locator(".tgx-tensor")).to_contain_text("96")


def test_a_saved_notebook_still_shows_the_picture(lab):
    lab.explore(literal("script_greedy_decode"))
    expect(lab.notebook.locator(".jp-OutputArea img")).to_be_hidden()
    lab.command("docmanager:save")
    saved = nbformat.read(lab.folder / "scratch.ipynb", 4)
    saved.metadata.title = "A copy"  # so that it is not trusted either
    nbformat.write(saved, lab.folder / "reopened.ipynb")
    lab.command("docmanager:open", path="reopened.ipynb")
    picture = lab.notebook.locator(".jp-OutputArea img")
    expect(picture).to_be_visible()
    assert picture.evaluate("image => image.naturalHeight") > 500


def test_it_fills_the_screen_keeps_the_focus_and_lets_the_notebook_be_saved_and_run(lab):
    widget, keyboard = lab.explore(written(lab, loops.DOUBLING)), lab.page.keyboard
    lab.python("view.selected = 'finish'")
    widget.locator(".operand", has_text="last").click()
    widget.locator(".maker .link").press("Enter")  # which takes that link away
    expect(widget.locator(".box.selected")).to_have_attribute("data-node", "loop")
    keyboard.press("g")
    expect(widget.locator(".tgx-status")).to_contain_text("At Loop 'loop'")

    stage = widget.locator(".tgx-graph .stage")
    height = stage.bounding_box()["height"]
    keyboard.press("z")
    expect(widget).to_have_css("width", f"{lab.page.viewport_size['width']}px")
    assert stage.bounding_box()["height"] > height
    keyboard.press("z")
    lab.page.wait_for_function("!document.fullscreenElement")

    assert lab.page.evaluate("jupyterapp.shell.currentWidget.context.model.dirty")
    stage.locator(".viewport").press("Control+s")
    lab.page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")
    prompt = lab.notebook.locator(".jp-InputPrompt").first
    before = prompt.inner_text()
    stage.locator(".viewport").press("Control+Enter")
    expect(prompt).not_to_have_text(before)
    lab.python("view._worker.wait()")
