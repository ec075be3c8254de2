"""Finding one's way in the graph, and asking about facts, in real JupyterLab."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.gestures import box, literal, press, tab, written

SOFTMAX = "/bert/encoder/layer.1/attention/self/Softmax"


def tint(element):
    return element.locator(".tint").evaluate("tint => getComputedStyle(tint).fill")


def test_search_breadcrumb_shape_arithmetic_and_colourings(lab):
    widget = lab.explore(literal("bert_legacy"))
    keyboard, results, legend = lab.page.keyboard, widget.locator(".results"), widget.locator(".legend")
    widget.locator(".viewport").focus()
    keyboard.press("/")
    for query, first in (("dtype:bool", "bool["), ("shape:[batch, 32]", "[batch, 32]"), ("op:softmax", "Softmax")):
        widget.get_by_label("Search").fill(query)
        expect(results.get_by_role("option").first).to_contain_text(first)
    expect(results).to_contain_text("2 found")
    expect(widget.locator(".box.found")).to_have_count(2)
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        keyboard.press(key)
    expect(box(widget, SOFTMAX)).to_be_in_viewport()
    expect(results).to_be_hidden()
    expect(widget.locator("nav")).to_contain_text("layer.1›attention›self")
    expect(widget.locator(".tgx-inspector header")).to_contain_text("Softmax")

    shapes = widget.locator(".box.node").filter(has=lab.page.locator("tspan", has_text=re.compile("^Shape$")))
    expect(shapes).to_have_count(0)
    widget.get_by_label("Shape arithmetic").check()
    expect(shapes.first).to_be_attached()

    expect(legend).to_contain_text("activation")
    seen = {tint(box(widget, SOFTMAX))}
    for colouring, label in (("Dtype", "int64"), ("Unknown facts", "known from"), ("Magnitude and NaN", "≤ 100")):
        widget.get_by_label("Colour by").select_option(colouring)
        expect(legend).to_contain_text(label)
        seen.add(tint(box(widget, SOFTMAX)))
    assert len(seen) >= 3
    expect(box(widget, "bert/encoder/layer.0").locator(".mix").first).to_be_attached()

    widget.locator("nav button").first.click()
    expect(box(widget, "bert/encoder/layer.1")).to_be_attached()


def test_the_graph_is_walked_by_keyboard_and_by_links(lab):
    widget = lab.explore(literal("bert_legacy"))
    keyboard, selected = lab.page.keyboard, widget.locator(".box.selected")
    widget.locator('[data-value="input_ids"]').click()
    expect(selected).to_have_attribute("data-value", "input_ids")
    keyboard.press("ArrowDown")
    expect(selected).to_have_attribute("data-node", "bert/embeddings")
    keyboard.press("Enter")
    expect(widget.locator('[data-scope="bert/embeddings"]')).to_be_attached()

    lab.python(f"view.selected = {SOFTMAX!r}")
    expect(selected).to_have_attribute("data-node", SOFTMAX)
    reader = lab.python(f"print(*(n.name for n in view.model.nodes if '{SOFTMAX}_output_0' in n.inputs))")
    widget.locator(".readers .link").click()
    expect(selected).to_have_attribute("data-node", reader)
    widget.locator(".operand").first.click()
    widget.locator(".maker .link").click()
    expect(selected).to_have_attribute("data-node", SOFTMAX)
    assert lab.python("print(view.selected)") == SOFTMAX
    assert lab.page.evaluate("jupyterapp.shell.currentWidget.content.widgets.length") <= 2  # no key reached Lab


def test_facts_are_edited_traced_and_checked(lab):
    text = """g (float[n, width] x) => (y) <int64[3] shape = {0, -1, 2}> {
        [relu] r = Relu(x)  [pair] y = Reshape(r, shape)
    }"""
    widget = lab.explore(written(lab, text))
    inspector = widget.locator(".tgx-inspector")
    expect(box(widget, "pair").locator(".flag.requirement")).to_be_visible()
    expect(tab(widget, "Checks")).to_contain_text("% 2 == 0")

    widget.locator('[data-value="x"]').click()
    inspector.get_by_role("button", name="width", exact=True).click()
    inspector.get_by_role("button", name="Trace where this axis goes").click()
    expect(inspector.locator(".why")).to_contain_text("At 'pair'")
    expect(widget.locator(".box.lit")).to_have_count(2)

    page = tab(widget, "Inputs")
    page.get_by_label("x", exact=True).fill("float32[batch, 2 * half]")
    page.get_by_label("assume").fill("batch == 4")
    lab.page.keyboard.press("Enter")
    expect(box(widget, "pair")).to_contain_text("float32[4, half, 2]")

    page.get_by_label("assume").fill("")
    page.get_by_label("x", exact=True).fill("float32[1, 3]")
    page.get_by_role("button", name="Apply").click()
    expect(box(widget, "pair").locator(".flag.conflict")).to_be_attached()
    expect(tab(widget, "Checks").locator(".error")).to_contain_text("Reshape 'pair'")
    tab(widget, "Inputs").get_by_role("button", name="Reset").click()
    expect(page.get_by_label("x", exact=True)).to_have_value("float32[n, width]")


def test_loops_show_their_links_and_the_untaken_branch_is_dimmed(lab):
    widget = lab.explore(literal("script_greedy_decode"))
    expect(widget.locator(".arrow.captured").first).to_be_attached()
    expect(widget.locator('[data-value="tokens.15"]')).to_contain_text("carried")
    lab.python("view.debugger.goto('/If', iteration=0)")
    expect(widget.locator(".box.dimmed")).to_have_count(1)
    expect(widget.locator("nav")).to_contain_text("Loop iteration 0")


def test_a_graph_without_scopes_is_cut_into_parts_and_can_be_searched(lab):
    nodes = " ".join(f"[n{at}] v{at + 1} = {'Erf' if at == 2345 else 'Relu'}(v{at})" for at in range(3000))
    widget = lab.explore(written(lab, f"g (float[n] v0) => (v3000) {{ {nodes} }}"))
    assert widget.locator(".box").count() < 150
    widget.get_by_label("Search").fill("erf")
    lab.page.keyboard.press("Enter")
    expect(box(widget, "n2345")).to_be_in_viewport()


@pytest.mark.parametrize(("name", "op"), [("v2_if_case_call", "Relu"), ("if_branches", "Multiply")])
def test_branches_of_the_other_formats_are_searched_coloured_and_dimmed(lab, name, op):
    widget = lab.explore(literal(name))
    widget.get_by_label("Search").press_sequentially(f"op:{op}\n")
    expect(widget.locator(".box.selected")).to_contain_text(op)
    widget.get_by_label("Colour by").select_option("Magnitude and NaN")
    expect(widget.locator(".legend")).to_contain_text("≤")
    expect(widget.locator(".box.dimmed")).to_have_count(0)
    press(widget, "Continue")
    expect(widget.locator(".box.dimmed").first).to_be_attached()


def test_a_wide_frame_keeps_its_heading_in_sight_and_its_last_test_is_no_iteration(lab):
    widget = lab.explore(f"{literal('v1_nested_loops')}, {{'x:0': [1], 'n:0': 4}}")
    lab.python("view.debugger.goto('outer/LoopCond', 4)")
    expect(widget.locator(".tgx-loop .count")).to_have_text("leaving after 4")
    heading = widget.locator('[data-scope="outer/while_context"]')
    frame, view, badge = (each.bounding_box() for each in (heading.locator(".grip"), widget, heading.locator(".badge")))
    assert frame["x"] + 300 < view["x"] < badge["x"]
