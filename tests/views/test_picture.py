import subprocess
import sys
from xml.etree import ElementTree

import pytest

import explorer
from explorer.views.picture import folding, graphviz_child, layout
from explorer.views.picture.folding import Folding
from explorer.views.picture.layout import to_dot
from explorer.views.picture.outline import Group, Outline
from explorer.views.picture.scene import Flow, compose, links
from explorer.views.picture.structure.parts import MAX_ITEMS
from tests.support.corpus import case, cases
from tests.support.graphviz import replace_graphviz
from tests.support.models import from_text
from tests.views.markup_model import MARKUP, assert_only_text, marked_up_model


def boxes(picture):
    """For each drawn node or folded scope, the text on it."""
    groups = ElementTree.fromstring(picture.svg).iter()
    return {g.get("data-node"): " ".join(list(g.itertext())[1:]) for g in groups if g.get("data-node")}


def chain(length, name=lambda at: f"n{at}"):
    nodes = "\n".join(f'["{name(at)}"] v{at + 1} = Relu(v{at})' for at in range(length))
    return from_text(f"g (float[n] v0) => (v{length}) {{ {nodes} }}")


@pytest.mark.parametrize("each", [*cases("onnx"), *cases("broken")], ids=str)
def test_every_node_is_drawn_or_written_into_its_readers(each):
    model = explorer.load(each.path)
    outline = Outline(model.network)
    assert set(outline.root.nodes) == {node for node in model.nodes if not outline.is_folded_constant(node)}
    scene = compose(Folding.overview(outline), links(outline), model.infer())
    placed = layout.lay_out(to_dot(scene))
    assert {part.key for part in scene.root.walk()} <= set(placed.places)
    assert len(placed.routes) == len(scene.arrows)


def test_the_first_view_shows_the_architecture():
    shown = boxes(explorer.load(case("bert_legacy").path).draw())
    assert {"bert/embeddings", "bert/encoder/layer.0", "bert/encoder/layer.1", "bert/pooler"} <= set(shown)
    assert len(shown) < 10
    assert "float32[batch, seq, 32]" in shown["bert/encoder/layer.0"]


def test_scopes_open_by_name_or_depth():
    model = explorer.load(case("bert_legacy").path)
    assert "bert/encoder/layer.0/attention" in boxes(model.draw(open="bert/encoder/layer.0"))
    assert list(boxes(model.draw(depth=0))) == ["bert"]
    with pytest.raises(explorer.ExplorerError, match=r"Did you mean 'bert/pooler'"):
        model.draw(open=["bert/poler"])
    with pytest.raises(explorer.ExplorerError, match="depth"):
        model.draw(depth=-1)


def test_constants_are_rows_of_their_readers():
    model = from_text("""g (float[n, 2] x) => (y, k) <float[2, 4] w = {1, 2, 3, 4, 5, 6, 7, 8}> {
        two = Constant <value = float {2}> ()
        ["result"] k = Constant <value = int64 {7}> ()
        ["dot"] h = MatMul(x, w)
        ["square"] y = Pow(h, two)
    }""")
    assert boxes(model.draw()) == {
        "result": "Constant int64[] = 7",
        "dot": "MatMul B float32[2, 4] float32[n, 4]",
        "square": "Pow Y = 2 float32[n, 4]",
    }


def test_a_loop_has_entries_back_edges_and_captures():
    outline = Outline(explorer.load(case("script_greedy_decode").path).network)
    flows = {(link.value, getattr(link.target, "name", None)): link.flow for link in links(outline)}
    assert flows["prompt", "tokens.15"] is Flow.DATA
    assert flows["/Concat_output_0", "tokens.15"] is Flow.BACK
    assert flows["/Concat_output_0", "/Loop"] is Flow.DATA
    assert flows["max_new", "/Less_1"] is Flow.CAPTURED


def test_a_node_without_a_scope_joins_that_of_its_readers():
    names = ["Identity_0", "/a/one", "/a/two", "/between", "/b/one", "/b/two"]
    groups = Outline(chain(6, names.__getitem__).network).groups
    assert {group.name: [node.name for node in group.nodes] for group in groups} == {"a": names[:3], "b": names[4:]}


def test_a_graph_without_scopes_is_cut_into_parts_and_never_shows_too_many():
    outline = Outline(chain(6000).network)
    assert all(len(group.children) <= MAX_ITEMS for group in (outline.root, *outline.groups))
    state = Folding.overview(outline)
    for group in outline.groups[:30]:
        state.open(group)
        assert state.representative(group.children[0]) is group.children[0]
        assert state.count() <= folding.MAX_VISIBLE


def test_a_value_that_is_read_all_along_is_named_in_its_readers():
    nodes = " ".join(f"[n{at}] v{at + 1} = Mul(v{at}, mask) [side{at}] s{at} = Neg(v0)" for at in range(20))
    picture = from_text(f"g (float[n] v0, float[n] mask) => (v20) {{ {nodes} }}").draw()
    assert [name for name, text in boxes(picture).items() if "←" in text] == [f"n{at}" for at in range(1, 20)]
    assert picture.svg.count("<title>mask</title>") == 2  # its box, and the arrow to its first reader


def test_a_visit_leaves_no_scope_open():
    outline = Outline(explorer.load(case("bert_legacy").path).network)
    state, node = Folding.overview(outline), outline.root.nodes[-20]
    before = state.state
    assert isinstance(state.representative(node), Group)
    state.visit(node)
    assert state.representative(node) is node
    state.visit(None)
    assert state.state == before


@pytest.mark.parametrize(
    "text",
    [
        "g (float[n] x) => (x) { }",
        "g (float[n] x) => (y) { y = Add(x, nowhere) }",
        "g (float[n] x) => (y) { y = Add(x, z)  z = Relu(y) }",
        "g (bool c, float x) => (y) { y = If(c) <then_branch = a () => (x) { }, else_branch = b () => (x) { }> }",
    ],
    ids=["no nodes", "undefined value", "cycle", "empty branches"],
)
def test_odd_graphs_are_drawn(text):
    ElementTree.fromstring(from_text(text).draw().svg)


def test_names_stay_text_and_never_reach_graphviz():
    model = explorer.load(marked_up_model())
    assert_only_text(model.draw().svg)
    assert any("<img src=x onerror" in name for name in boxes(model.draw()))
    outline = Outline(model.network)
    assert MARKUP[1:4] not in to_dot(compose(Folding.overview(outline), links(outline), model.infer()))


def test_saving(tmp_path):
    picture = chain(2).draw()
    picture.save(tmp_path / "graph.svg")
    assert ElementTree.parse(tmp_path / "graph.svg").getroot().tag.endswith("svg")
    with pytest.raises(explorer.ExplorerError, match=r"graph\.svg"):
        picture.save(tmp_path / "graph.jpg")
    with pytest.raises(explorer.ExplorerError, match="folder"):
        picture.save(tmp_path / "absent" / "graph.svg")


def test_without_graphviz_the_display_says_what_to_install(monkeypatch):
    replace_graphviz(monkeypatch, "raise ImportError('libX11.so.6: cannot open shared object')")
    html = chain(3)._repr_html_()
    assert "libX11" in html and "apt-get install graphviz" in html and "float32[n]" in html


def test_a_layout_that_takes_too_long_is_stopped(monkeypatch):
    replace_graphviz(monkeypatch, "import threading; threading.Event().wait()")
    with pytest.raises(explorer.ExplorerError, match="Open fewer scopes"):
        layout.lay_out("digraph {}", time_limit=0.1)


def test_graphviz_is_started_again_if_it_has_died(monkeypatch):
    replace_graphviz(monkeypatch, graphviz_child._BUNDLED_GRAPHVIZ)
    before = chain(4).draw().svg
    graphviz_child._bundled._child.kill()
    graphviz_child._bundled._child.wait()
    layout.lay_out.cache_clear()
    assert chain(4).draw().svg == before


def test_importing_and_drawing_need_neither_widgets_nor_matplotlib():
    code = (
        "import sys, explorer; explorer.load(sys.argv[1])._repr_html_();"
        "assert not {'ipywidgets', 'matplotlib', 'pygraphviz', 'onnxruntime'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, case("cond_dynamo").path], check=True)
