"""The solver's replay in real JupyterLab."""

from playwright.sync_api import expect

GRAPH = """<ir_version: 10, opset_import: ["": 21]>
g (float[n, 3] x, b, float[4, 8] w) => (y) { [relu] r = Relu(b)  [cat] c = Concat<axis = 0>(x, r)  [mm] y = MatMul(c, w) }"""


def test_the_solver_is_replayed_by_buttons_keys_slider_and_playing(lab):
    lab.open("replay.ipynb", f"import explorer, onnx\nview = explorer.replay(onnx.parser.parse_model({GRAPH!r}))\nview")
    lab.run_all()
    view = lab.notebook.locator(".tgx-replay")
    relu, chip = view.locator("[data-node=relu]"), view.locator(".chip")
    fact, place = relu.locator("[data-fact]"), relu.get_attribute("transform")
    expect(view.locator("[data-fact]")).to_have_text(["?"] * 7)

    view.get_by_label("One step on").click()
    expect(chip).to_have_text("Given")
    lab.page.keyboard.press("Shift+ArrowRight")
    expect(chip).to_contain_text("backwards")
    expect(fact).to_have_text("float32[...]")
    expect(view.locator(".arrow[data-source=n0][data-target=n1]")).to_have_css("animation-name", "tgx-backward")
    lab.page.keyboard.press("ArrowLeft")
    expect(fact).to_have_text("?")

    relu.click()  # the keys go on working after a click in the graph
    expect(view.locator(".box.selected")).to_have_attribute("data-node", "relu")
    lab.page.keyboard.press("ArrowRight")
    expect(fact).to_have_text("float32[...]")
    lab.page.keyboard.press("Home")
    expect(view.locator("output")).to_contain_text("0 /")
    view.get_by_label("Search").press_sequentially("a b")
    expect(view.get_by_label("Search")).to_have_value("a b")

    view.get_by_label("Speed").select_option("16")
    view.get_by_label("Play").click()
    expect(chip).to_have_text("Conflict")
    expect(view.get_by_label("Play")).to_be_visible()  # it rests there
    expect(view.locator(".box.conflict")).to_have_attribute("data-node", "mm")

    view.get_by_role("slider").fill("1")
    expect(view.locator(".box.conflict")).to_have_count(0)
    assert lab.python("print(view.step); view.step = -1") == "1"
    expect(chip).to_have_text("Fixed point")
    expect(fact).to_have_text("float32[b_dim0, 3]")
    assert relu.get_attribute("transform") == place
