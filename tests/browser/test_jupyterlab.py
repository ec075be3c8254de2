"""A new user's first minutes, in real JupyterLab."""

import re
import urllib.error
import urllib.request

import onnx
import pytest
from playwright.sync_api import expect

from tests.browser.gestures import box, literal, press
from tests.support.corpus import case
from tests.views.markup_model import marked_up_model


def view_box(widget):
    return [float(number) for number in widget.locator(".viewport svg").get_attribute("viewBox").split()]


def test_lab_asks_for_a_token(lab):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        opener.open(re.match(r"http://[^/]+", lab.address)[0] + "/api/contents")


def test_lab_opens_on_the_start_notebook_which_runs(lab):
    expect(lab.page.locator(".lm-TabBar-tab").filter(has_text="start.ipynb")).to_be_visible()
    lab.command("docmanager:open", path="tgx-notebooks/start.ipynb")
    widget = lab.run_all()
    press(widget, "Step")
    expect(widget.locator(".tgx-status")).to_contain_text("Unsqueeze")
    expect(lab.notebook.locator(".tgx-report")).to_contain_text("oscillator")  # the gallery
    expect(lab.page.get_by_text("Jupyter news")).to_have_count(0)
    expect(lab.notebook.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)


def test_exploring_a_transformer(lab):
    widget = lab.explore(literal("bert_legacy"))
    inspector, mouse = widget.locator(".tgx-inspector"), lab.page.mouse
    expect(widget.locator(".tgx-drawer")).to_contain_text("sample inputs")
    expect(widget.locator('[data-value="hidden"]')).to_contain_text("float32[batch, seq, 32]")
    expect(inspector).to_contain_text("seq <= 64")

    left, _, width, _ = view_box(widget)
    widget.locator(".viewport").hover(position={"x": 20, "y": 200})
    corner = widget.locator(".viewport").bounding_box()
    mouse.down()
    mouse.move(corner["x"] + 80, corner["y"] + 200, steps=3)
    mouse.up()
    assert view_box(widget)[0] < left
    widget.get_by_title("Zoom in").click()
    assert view_box(widget)[2] < width
    widget.get_by_title("Show everything").click()

    for scope in ("", "/attention", "/attention/self"):
        box(widget, f"bert/encoder/layer.0{scope}").click()
    softmax = box(widget, "/bert/encoder/layer.0/attention/self/Softmax")
    expect(softmax).to_be_attached()
    expect(box(widget, "bert/encoder/layer.1")).to_be_attached()
    widget.get_by_title("Show everything").click()
    softmax.click()
    for text in ("Attributes", "Inputs", "mean", "seq, seq]"):
        expect(inspector).to_contain_text(text)
    inspector.locator("canvas").hover(position={"x": 1, "y": 1})
    name = softmax.get_attribute("data-node") + "_output_0"
    shown = float(inspector.locator(".readout").inner_text().split("[0, 0, 0, 0] = ")[1])
    assert shown == pytest.approx(float(lab.python(f"print(view.debugger.value({name!r}).flat[0])")), rel=1e-3)
    inspector.get_by_role("button", name="histogram").click()
    expect(inspector.locator(".chart rect").first).to_be_visible()
    inspector.locator(".dim").last.click()
    expect(inspector.locator(".why")).to_contain_text("is seq")
    expect(widget.locator(".box.lit").first).to_be_attached()

    widget.locator('[data-scope="bert/encoder/layer.0"] .toggle').click()
    expect(softmax).to_have_count(0)


def test_stepping_through_a_loop(lab):
    decode = case("script_greedy_decode")
    batch, length = decode.inputs["prompt"].shape
    given = ", ".join(f"{name!r}: {array.tolist()}" for name, array in decode.inputs.items())
    widget = lab.explore(f"{literal('script_greedy_decode')}, {{{given}}}")
    status, inspector = widget.locator(".tgx-status"), widget.locator(".tgx-inspector")
    expect(widget.locator(".frame.control").first).to_be_attached()
    expect(widget.locator(".arrow.back")).to_have_count(3)

    for button, node in (
        ("Step", "/Greater"),
        ("Step", "/embed/Gather"),
        ("Back", "/Greater"),
        ("Over", "/Loop"),
        ("Back", "/And"),
        ("Out", "/Loop"),
    ):
        press(widget, button)
        expect(widget.locator(".box.current")).to_have_attribute("data-node", node)
        assert lab.python("print(view.debugger.position.node.name)") == node

    lab.python("view.debugger.goto('/Concat', iteration=0)")
    expect(status).to_contain_text("'/Concat', iteration 0")
    expect(box(widget, "/Concat")).to_be_in_viewport()
    for iteration in (1, 2):
        expect(inspector.locator("td")).to_have_count(batch * (length + iteration))
        widget.locator(".tgx-loop .track").press("ArrowRight")
        expect(inspector).to_contain_text(f"int64[{batch}, {length + iteration + 1}] in iteration {iteration}")
        assert lab.python("print(view.debugger.position.iterations)") == f"({iteration},)"
    lab.python("view.debugger.goto('/Concat', iteration=1)")
    expect(widget.locator(".tgx-loop .count")).to_contain_text("1 of 0–")


def test_errors_show_in_place(lab):
    widget = lab.explore(f"{literal('wrong_transpose')}, {{'x': numpy.zeros(3, 'float32')}}")
    expect(widget.locator(".tgx-banner")).to_contain_text("Input 'x' is float32[3]")
    widget.get_by_role("button", name="Run on sample inputs").click()
    expect(widget.locator(".tgx-inspector .error")).to_contain_text("MatMul 'project' failed")
    expect(widget.locator(".box.failed")).to_have_attribute("data-node", "project")
    press(widget, "Back")
    expect(widget.locator(".box.failed")).to_have_count(0)


def test_markup_in_names_is_shown_as_text(lab):
    onnx.save(marked_up_model(), lab.folder / "names.onnx")
    widget = lab.explore("'names.onnx'")
    widget.locator(".box.node").first.click()
    expect(widget.locator(".tgx-inspector header")).to_contain_text("add<img src=x onerror=alert(1)>")
    expect(widget.locator("img")).to_have_count(0)


def test_stepping_through_a_tensorflow_frame(lab):
    widget = lab.explore(f"{literal('v1_cond_in_loop')}, {{'n:0': 6}}")
    status, current = widget.locator(".tgx-status"), widget.locator(".box.current")
    expect(widget.locator(".frame.control")).to_have_count(1)
    expect(widget.locator(".arrow.back")).to_have_count(3)

    lab.python("view.debugger.goto('while/NextIteration_2', iteration=0)")
    expect(current).to_have_attribute("data-node", "while/NextIteration_2")
    press(widget, "Step")
    expect(status).to_contain_text("iteration 1")
    press(widget, "Back")
    expect(status).to_contain_text("iteration 0")

    # 6 is even and 3 is odd, so the two sides of the cond are dead in turn.
    lab.python("view.debugger.goto('while/cond/Merge', iteration=0)")
    expect(box(widget, "while/cond/mul")).to_have_class(re.compile("dimmed"))
    widget.locator(".tgx-loop .track").press("ArrowRight")
    expect(status).to_contain_text("'while/cond/Merge', iteration 1")
    expect(box(widget, "while/cond/floordiv")).to_have_class(re.compile("dimmed"))
    expect(box(widget, "while/cond/mul")).not_to_have_class(re.compile("dimmed"))
    press(widget, "Out")
    expect(widget.locator(".badge").filter(has_text="ran 8 times")).to_have_count(1)
