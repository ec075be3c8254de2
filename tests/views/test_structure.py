"""Repeats and patterns are found from the graph alone, and are never claimed falsely."""

import random
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import explorer
from explorer.views.picture.folding import Folding
from explorer.views.picture.groups import Kind
from explorer.views.picture.outline import Outline
from tests.support.corpus import case, cases
from tests.support.models import from_text
from tests.views.test_picture import boxes, chain


def without_names(name):
    """A model of the corpus with no names on its nodes, which are in another valid order."""
    proto = onnx.load(case(name).path)
    waiting, order = list(proto.graph.node), []
    random.Random(0).shuffle(waiting)
    unmade = {output for node in waiting for output in node.output}
    while waiting:
        node = next(node for node in waiting if unmade.isdisjoint(node.input))
        waiting = [each for each in waiting if each is not node]
        unmade -= set(node.output)
        order.append(helper.make_node(node.op_type, node.input, node.output, domain=node.domain))
        order[-1].attribute.extend(node.attribute)
    del proto.graph.node[:]
    proto.graph.node.extend(order)
    return explorer.load(proto)


def residual_stack(count, *, odd=None, name=lambda at, part: "", cache=False):
    """Blocks of x + relu(x W) V scaled. `odd` changes the third block in one respect."""
    nodes, weights, ports = [], {}, (["x0"], [f"x{count}"])
    for at in range(count):
        change = odd if at == 2 else None
        hidden = 12 if change == "weight shape" else 8
        weights |= {f"w{at}": np.full((4, hidden), at), f"v{at}": np.ones((hidden, 4))}
        weights[f"k{at}"] = np.array(3 if change == "scalar" else 2)
        steps = [
            ("MatMul", [f"x{at}", f"w{at}"], f"a{at}", {}),
            ("Elu" if change == "op" else "LeakyRelu", [f"a{at}"], f"b{at}", {"alpha": 1.0 + (change == "attribute")}),
            ("MatMul", [f"b{at}", f"v{at}"], f"c{at}", {}),
            ("Pow", [f"c{at}", f"k{at}"], f"d{at}", {}),
            ("Sub", [f"d{at}", f"x{at}"][:: -1 if change == "operand order" else 1], f"e{at}", {}),
            (
                "Mul",
                [f"e{at}", f"past{at}" if cache else f"d{at}" if change == "wiring" else f"c{at}"],
                f"x{at + 1}",
                {},
            ),
        ]
        nodes += [helper.make_node(op, reads, [made], name(at, made[0]), **more) for op, reads, made, more in steps]
        if cache:
            ports[0].append(f"past{at}")
            ports[1].append(f"e{at}")
    ends = ([helper.make_tensor_value_info(each, onnx.TensorProto.FLOAT, ["n", 4]) for each in side] for side in ports)
    stored = [numpy_helper.from_array(array.astype(np.float32), key) for key, array in weights.items()]
    return explorer.load(helper.make_model(helper.make_graph(nodes, "stack", *ends, stored)))


def repeats(model):
    return [len(group.children) for group in Outline(model.network).groups if group.kind is Kind.REPEAT]


def patterns(model):
    outline = Outline(model.network)
    return dict(outline.architecture.patterns_in(outline.root))


def test_equal_blocks_are_one_box():
    shown = boxes(residual_stack(12).draw())
    assert list(shown) == ["block × 12"]
    assert "× 12" in shown["block × 12"] and "feed-forward" in shown["block × 12"]


@pytest.mark.parametrize("odd", ["op", "attribute", "weight shape", "scalar", "operand order", "wiring"])
@pytest.mark.parametrize("is_named", [False, True])
def test_a_block_that_differs_is_not_counted(odd, is_named):
    model = residual_stack(8, odd=odd, name=lambda at, part: f"/layer.{at}/{part}" if is_named else "")
    assert repeats(model) == [2, 5]


def test_scopes_keep_their_names_in_a_repeat():
    model = residual_stack(12, name=lambda at, part: f"/layer.{at}/{part}")
    assert list(boxes(model.draw())) == ["layer.0 … layer.11 × 12"]
    assert list(boxes(model.draw(depth=0))) == [f"layer.{at}" for at in range(12)]
    opened = list(boxes(model.draw(open="layer.3")))
    assert opened == [
        "layer.0 … layer.2",
        "layer.3/feed-forward",
        *(f"/layer.3/{part}" for part in "dex"),
        "layer.4 … layer.11",
    ]


def test_scopes_with_different_names_are_no_repeat():
    names = ["encoder", "bridge", "decoder", "head"]
    assert repeats(residual_stack(4, name=lambda at, part: f"/{names[at]}/{part}")) == []


def test_choosing_an_instance_keeps_what_is_open_in_it():
    outline = Outline(residual_stack(12).network)
    state = Folding.overview(outline)
    before = state.state
    state.open(outline.find("block 1/feed-forward"))
    state.choose(outline.find("block 7"))
    assert {group.name for group in state.state} == {"block × 12", "block 7", "block 7/feed-forward"}
    assert state.representative(outline.root.nodes[0]).label == "block 1 … block 6"
    state.close(outline.find("block 7"))
    assert state.count() == 3 and state.state - before == {outline.find("block 7/feed-forward")}


def test_a_visit_shows_the_instance_that_holds_the_item():
    outline = Outline(residual_stack(12).network)
    state = Folding.overview(outline)
    state.open(outline.find("block 1"))
    for item in (outline.find("b8"), outline.find("block 5")):
        state.visit(item)
        assert state.representative(item) is item


def test_numbered_inputs_and_outputs_are_folded():
    picture = residual_stack(12, cache=True).draw()
    assert list(boxes(picture)) == ["past0 … past11", "block × 12", "e0 … e11"]


@pytest.mark.parametrize("name", ["bert_legacy", "gpt2_kv_legacy", "llama_kv_dynamo", "vit_legacy"])
def test_a_transformer_without_names_shows_its_layers(name):
    model = without_names(name)
    assert repeats(model) == [2]
    outline = Outline(model.network)
    for block in ("block 1", "block 2"):
        found = outline.architecture.patterns_in(outline.find(block))
        assert found["attention"] == found["feed-forward"] == 1
    assert len(boxes(model.draw())) <= 16


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("keras_transformer_frozen", {"attention": 1, "normalisation": 2, "feed-forward": 1}),
        ("torch_tiny_bert", {"attention": 2, "feed-forward": 2}),
        ("llama_kv_dynamo", {"attention": 2, "normalisation": 5, "feed-forward": 2}),
        ("quantised_qdq_cnn", {"quantise–dequantise": 5}),
        ("resnet_legacy", {"residual block": 6}),
        ("unet_legacy", {}),
    ],
)
def test_patterns_are_found_in_every_format(name, expected):
    assert patterns(explorer.load(case(name).path)) == expected


NORM = """m = ReduceMean(x)  c = Sub(x, m)  two = Constant <value = float {2}> ()  p = Pow(c, two)
    v = ReduceMean(p)  s = Sqrt(v)  y = Div(c, s)"""
ATTENTION = "s = MatMul(x, z)  p = Softmax(s)  y = MatMul(p, z)"


@pytest.mark.parametrize(
    ("label", "text", "right", "wrong"),
    [
        ("normalisation", NORM, "float {2}", "float {3}"),
        ("normalisation", NORM, "Div(c, s)", "Mul(c, s)"),
        ("normalisation", NORM, "Div(c, s)", "Div(s, c)"),
        ("normalisation", NORM, "Div(c, s)", "Div(z, s)"),
        ("normalisation", NORM, "ReduceMean(p)", "ReduceMax(p)"),
        ("attention", ATTENTION, "Softmax", "LogSoftmax"),
        ("attention", ATTENTION, "Softmax", "Softmax <axis = 0>"),
        ("attention", ATTENTION, "MatMul(x, z)", "MatMul(x, w)"),
        ("attention", ATTENTION, "MatMul(p, z)", "MatMul(p, w)"),
        ("residual block", "h = MatMul(x, w)  y = Add(h, x)", "Add(h, x)", "Add(h, z)"),
        ("residual block", "h = MatMul(x, w)  g = Neg(x)  y = Add(h, g)", "Neg(x)", "MatMul(x, w)"),
    ],
)
def test_a_near_miss_is_not_named(label, text, right, wrong):
    def found(nodes):
        head = "g (float[2, 2] x, float[2, 2] z) => (y) <float[2, 2] w = {1, 2, 3, 4}>"
        return patterns(from_text(f"{head} {{ {nodes} }}"))

    assert found(text) == {label: 1}
    assert found(text.replace(right, wrong)) == {}


@pytest.mark.parametrize("each", [*cases("onnx"), *cases("tensorflow"), *cases("openvino")], ids=str)
def test_every_node_is_in_one_place_and_every_group_has_its_own_name(each):
    outline = Outline(explorer.load(each.path).network)
    drawn = [node for node in outline.network.nodes if not (outline.is_folded_constant(node) or node.is_placeholder)]
    assert sorted(node.index for node in outline.root.nodes) == [node.index for node in drawn if not node.is_frame]
    found = [group.name for group in outline.groups if group.kind is not Kind.SCOPE and group.node is None]
    assert len(set(found)) == len(found)


def test_a_long_graph_without_structure_is_shown_whole():
    picture = chain(3000).draw()
    assert 2 <= len(boxes(picture)) <= 8
    assert float(ElementTree.fromstring(picture.svg).get("height")) < 800
