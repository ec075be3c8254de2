"""What `tgx report` writes, opened from disk."""

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

import explorer
from explorer.cli import main
from explorer.views.picture.outline import Outline
from explorer.views.picture.search import Index
from tests.support.corpus import case
from tests.support.models import proto_from_text
from tests.views.markup_model import MARKUP, marked_up_model
from tests.views.test_structure import residual_stack


@pytest.fixture
def report(shared_lab, tmp_path):
    """Opens a model's report. It must ask for nothing but itself, and log no error."""
    file, problems = tmp_path / "report.html", []
    page = shared_lab.page.context.browser.new_page(viewport={"width": 1200, "height": 800})
    page.route("http*://**", lambda route: route.abort())
    page.on("request", lambda request: request.url != file.as_uri() and problems.append(request.url))
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))

    def open_report(model, *options):
        main(["report", str(model), "-o", str(file), *map(str, options)])
        page.goto(file.as_uri())
        page.wait_for_selector("[data-ready]")
        return page

    yield open_report
    page.close()
    assert not [problem for problem in problems if not problem.startswith("data:")]


def box(page, name):
    return page.locator(f"#viewport [data-node='{name}']")


def test_a_transformer_can_be_opened_searched_and_panned(report):
    page, softmax = report(case("bert_legacy").path), "/bert/encoder/layer.1/attention/self/Softmax"
    expect(box(page, softmax)).to_have_count(0)
    page.get_by_title("Show everything").click()
    box(page, "bert/encoder/layer.0").click()
    expect(page.locator("#viewport [data-scope='bert/encoder/layer.0']")).to_be_in_viewport()
    page.get_by_role("button", name="Overview").click()

    page.get_by_label("Search").fill("softmax layer.1 seq, seq]")
    expect(page.locator("#viewport .found")).to_have_attribute("data-node", "bert/encoder/layer.1")
    page.get_by_label("Search").fill(softmax)
    page.keyboard.press("Enter")
    expect(box(page, softmax)).to_be_in_viewport()
    entry = page.locator("details[open]")
    expect(entry).to_contain_text("seq, seq]")
    entry.get_by_role("link").first.click()
    expect(entry.locator("li:last-child a").last).to_have_text(softmax)  # its input's producer is read by it

    before, stage = box(page, softmax).bounding_box(), page.locator("#viewport").bounding_box()
    page.mouse.move(stage["x"] + 10, stage["y"] + 100)
    page.mouse.down()
    page.mouse.move(stage["x"] + 70, stage["y"] + 100)
    page.mouse.up()
    page.keyboard.press("ArrowDown")
    after = box(page, softmax).bounding_box()
    assert (after["x"] - before["x"], after["y"] - before["y"]) == pytest.approx((60, -80), abs=1)
    page.keyboard.press("+")
    assert box(page, softmax).bounding_box()["width"] > 1.2 * after["width"]


QUERIES = [
    *("add", "ADD", "op:add", "name:add", "op:a", "op:input", "op:", "x", "name:x", "layer.1 op:MatMul", "no such thing"),
    *("int", "dtype:int", "dtype:int8", "dtype:int64", "dtype:bool op:less", "dtype:?", "float32[3,n", "op:cast [n, 3]"),
    *("shape:[3, n]", "shape:[batch, seq", "shape:[]", "shape:32]", "[", "/bert/encoder/layer.0/output/Add", "while :0"),
    *("layer 1 softmax", "layer 0 matmul", "op: Softmax", "32", "3", "shape: 32", "name:1 add", "query", "(", "a+b 1"),
]  # fmt: skip
CASTS = """g (float[n, 3] x) => (small, wide, list) {
    [address] wide = Cast<to = 2>(x)   [flip] t = Transpose(x)   [narrow] small = Cast<to = 3>(t)
    [add] y = Add(x, x)   [gather] list = SequenceConstruct(x, y)
}"""


@pytest.mark.parametrize("name", [None, "bert_legacy", "v1_nested_loops", "if_branches"])
def test_search_gives_the_same_answers_as_in_the_widget(report, tmp_path, name):
    path = case(name).path if name else tmp_path / "casts.onnx"
    if not name:
        onnx.save(proto_from_text(CASTS), path)
    page, model = report(path), explorer.load(path)
    index, outline = Index(model.network, model.infer()), Outline(model.network)
    assert any(map(index.find, QUERIES))
    for query in QUERIES:
        expected = [outline.key(item) for item in index.find(query)]
        page.get_by_label("Search").fill(query)
        listed = page.locator("#entries details").evaluate_all("entries => entries.map((entry) => entry.id)")
        assert page.locator("#tally").inner_text() == f"{len(expected):,} found", query
        assert listed == expected[:200], query


def test_a_long_list_grows_in_both_directions_as_it_is_scrolled(report, tmp_path):
    nodes = " ".join(f"[n{at}] v{at + 1} = Relu(v{at})" for at in range(700))
    onnx.save(proto_from_text(f"g (float[n] v0) => (v700) {{ {nodes} }}"), tmp_path / "chain.onnx")
    page = report(tmp_path / "chain.onnx")
    page.get_by_label("Search").fill("n350")
    page.keyboard.press("Enter")
    page.get_by_label("Search").fill("")
    box(page, "n351").click()
    expect(page.locator("details[open]")).to_be_in_viewport()
    for top, name in ((0, "input v0"), (10**6, "Relu n699")):
        page.locator("#entries").evaluate("(list, top) => list.scrollTo({ top })", top)
        expect(page.locator("summary", has_text=name)).to_be_attached()
    expect(page.locator("#entries details")).to_have_count(701)


def test_the_first_nan_is_told_plotted_and_selected_in_either_theme(report):
    path = case("nan_at_iteration_37").path
    page = report(path, "--inputs", path.with_name("run0.npz"))
    story = page.locator("section.alarm")
    expect(story).to_contain_text("Log 'utility', iteration 37")
    expect(story.locator("figure")).to_have_count(2)
    expect(page.locator("#viewport .box.selected")).to_have_attribute("data-node", "utility")
    inked = [story.locator("figure text").first, box(page, "utility").locator(".ink").first]
    light, dark = "rgb(31, 38, 48)", "rgb(228, 231, 236)"
    for change, ink in (
        (lambda: None, light),
        (lambda: page.emulate_media(color_scheme="dark"), dark),
        (page.get_by_title("Light or dark").click, light),
    ):
        change()
        for text in inked:
            expect(text).to_have_css("fill", ink)
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_markup_in_a_model_is_shown_as_text(report, tmp_path):
    model = marked_up_model()
    model.graph.node[2].name = "</script></style></svg></template><img src=x>"
    onnx.save(model, tmp_path / "<img src=x>.onnx")
    np.savez(tmp_path / "inputs.npz", **{f"x{MARKUP}": np.full((4, 3), np.nan, np.float32)})
    page = report(tmp_path / "<img src=x>.onnx", "--inputs", tmp_path / "inputs.npz")
    for place in ("h1", "#viewport", "#entries", "figure >> nth=0"):
        expect(page.locator(place)).to_contain_text("<img src=x")
    expect(page.locator("img")).to_have_count(0)


def test_an_instance_of_a_repeat_is_chosen(report, tmp_path):
    residual_stack(12).save(tmp_path / "stack.onnx")
    page = report(tmp_path / "stack.onnx")
    page.locator("#viewport .chip", has_text="Show block 7").click()
    expect(page.locator("#viewport [data-scope='block 7']")).to_be_in_viewport()
    page.locator("#viewport [data-scope='block 7'] .toggle").click()
    expect(box(page, "block × 12")).to_be_in_viewport()
