"""A comparison, a forecast and a cost as colours on the graph and a table, in real JupyterLab."""

from playwright.sync_api import expect

from tests.browser.gestures import box, tab, written
from tests.support import loops
from tests.support.models import proto_from_text


def test_findings_and_the_selection_follow_each_other(lab):
    changed = proto_from_text(loops.DOUBLING.replace("Neg(d)", "Abs(d)"))
    (lab.folder / "other.onnx").write_bytes(changed.SerializeToString())
    widget = lab.explore(f"{written(lab, loops.DOUBLING)}, {{'x': [1, 3], 'n': 20}}")
    page, legend, current = tab(widget, "Analyse"), widget.locator(".legend"), widget.locator("tr[aria-current]")
    page.get_by_label("Compare with").press_sequentially("other.onnx\n")
    expect(legend).to_contain_text("first")
    expect(widget.locator(".box.selected")).to_have_attribute("data-node", "negate")
    expect(page.get_by_alt_text("Both sides of seen")).to_be_visible()
    box(widget, "double").click()
    expect(current.locator("button")).to_have_text("d, iteration 0")

    page.get_by_role("button", name="Forecast float16").click()
    expect(legend).to_contain_text("overflows")
    page.locator("tbody button").first.click()
    expect(widget.locator(".tgx-status")).to_contain_text("'double', iteration 14")
    page.get_by_role("button", name="Cost").click()
    expect(widget.get_by_label("Colour by")).to_contain_text("Share of")


def test_a_result_opens_on_its_main_finding_and_an_error_stands_beside_its_control(lab):
    chain = " ".join(f"[n{at}] v{at + 1} = Neg(v{at})" for at in range(30))
    model = written(lab, f"g (float[64, 64] v0) => (y) {{ {chain} [last] y = MatMul(v30, v30) }}")
    widget = lab.explore(model)
    page = tab(widget, "Analyse")
    page.get_by_role("button", name="Cost").click()
    page.locator("tbody button").last.click()
    expect(page.locator("tbody tr").last).to_have_attribute("aria-current", "true")
    assert page.locator(".table").evaluate("table => table.scrollTop") > 0
    page.get_by_role("button", name="Cost").click()
    expect(page.locator(".table")).to_have_js_property("scrollTop", 0)

    page.get_by_label("Compare with").press_sequentially("absent.onnx\n")
    error = page.locator(".tools + .reply").get_by_role("alert")
    expect(error).to_contain_text("absent.onnx")
    expect(error).to_be_in_viewport()
    expect(page.locator(".table")).to_have_count(0)
    expect(page.get_by_label("Compare with")).to_have_value("absent.onnx")

    page = tab(widget, "Debug")
    expect(error).to_have_count(0)
    page.get_by_label("A value to watch").press_sequentially("nothing\n")
    expect(page.locator("form[data-action='watch'] + .reply")).to_contain_text("nothing")


def test_a_diff_and_a_target_colour_the_graph(lab):
    text = "g (float[2] x) => (y) { [double] d = Add(x, x) [negate] y = Neg(d) }"
    changed = proto_from_text(text.replace("Neg(d)", "Abs(d)"))
    (lab.folder / "changed.onnx").write_bytes(changed.SerializeToString())
    (lab.folder / "ops.txt").write_text("Add\n")
    widget = lab.explore(f"{written(lab, text)}, {{'x': [1, 3]}}")
    page, legend = tab(widget, "Analyse"), widget.locator(".legend")
    page.get_by_label("Diff against").press_sequentially("changed.onnx\n")
    expect(legend).to_contain_text("changed")
    page.locator("tbody button").first.click()
    expect(widget.locator(".box.selected")).to_have_attribute("data-node", "negate")
    page.get_by_label("Target file").press_sequentially("ops.txt\n")
    expect(legend).to_contain_text("op not listed")
    page.get_by_role("button", name="Check optimisations").click()
    expect(page.locator(".headline")).to_contain_text("with all optimisations")
