"""`explorer.diff` finds planted edits, whatever the names and the order of the nodes, and onnxruntime's fusions."""

import json
import random

import numpy as np
import onnx
import pytest

import explorer
from explorer.cli import main
from explorer.views import palette
from tests.support.models import proto_from_text
from tests.support.optimised import CNN, TRANSFORMER, optimised, with_random_weights

MODEL = """g (float[n, 2] x, int64 trips) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}, float[2, 2] v = {4, 3, 2, 1}> {
    [left] a = MatMul(x, w)
    [right] b = MatMul(x, v)
    [act] c = LeakyRelu<alpha = 0.1>(a)
    [gate] d = Sigmoid(b)
    [join] e = Sub(c, d)
    [loop] f = Loop<body = step (int64 i, bool go, float[n, 2] s) => (go, u) <float[2] k = {1, 2}> {
        [half] h = Constant<value = float {0.5}>()
        [scale] r = Mul(s, h)
        [shift] t = Add(r, k)
        [bend] u = Tanh(t)
    }>(trips, "", e)
    [last] y = Relu(f)
}"""


def edited(*edits):
    text = MODEL
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return proto_from_text(text)


def scrambled(proto):
    """The model with its nodes unnamed and shuffled, and its inner values renamed."""
    names = {each.name: each.name for each in (*proto.graph.input, *proto.graph.output)} | {"": ""}

    def renamed(name):
        return names.setdefault(name, f"v{len(names)}")

    def scramble(graph):
        nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in graph.node]
        random.Random(1).shuffle(nodes)
        del graph.node[:]
        graph.node.extend(nodes)
        for each in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            each.name = renamed(each.name)
        for node in graph.node:
            node.name, node.input[:], node.output[:] = (
                "",
                list(map(renamed, node.input)),
                list(map(renamed, node.output)),
            )
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    scramble(attribute.g)

    scramble(proto.graph)
    return proto


EDITS = {
    "nothing": ([], {}),
    "an op": ([("Sigmoid", "Softplus")], {"changed": ["gate"]}),
    "two ops in a row": ([("Sigmoid", "Softplus"), ("Sub", "Add")], {"changed": ["gate", "join"]}),
    "an op in a body": ([("Tanh", "Erf")], {"changed": ["bend"]}),
    "an attribute": ([("0.1", "0.2")], {"changed": ["act"]}),
    "swapped operands": ([("Sub(c, d)", "Sub(d, c)")], {"changed": ["join"]}),
    "a weight": ([("{1, 2, 3, 4}", "{1, 2, 3, 4.001}")], {"changed": ["left"], "weights": ["w"]}),
    "a weight's shape": ([("float[2] k", "float[1, 2] k")], {"changed": ["shift"], "weights": ["k"]}),
    "a constant in a body": ([("0.5", "0.25")], {"changed": ["half"], "weights": ["h"]}),
    "an insertion": ([("[join] e = Sub(c, d)", "[new] m = Neg(d) [join] e = Sub(c, m)")], {"added": ["Neg"]}),
    "an insertion at the end": ([("[last] y = Relu(f)", "[last] m = Relu(f) [new] y = Neg(m)")], {"added": ["Neg"]}),
    "a removal": ([("[gate] d = Sigmoid(b)", ""), ("Sub(c, d)", "Sub(c, b)")], {"removed": ["gate"]}),
    "a removal at the end": ([("[last] y = Relu(f)", ""), ("f = Loop", "y = Loop")], {"removed": ["last"]}),
    "a removal in a body": ([("[bend] u = Tanh(t)", ""), ("t = Add", "u = Add")], {"removed": ["bend"]}),
}


@pytest.mark.parametrize("disguise", [lambda proto: proto, scrambled], ids=["named", "scrambled"])
@pytest.mark.parametrize("edit", EDITS)
def test_it_finds_the_edit_and_nothing_else(edit, disguise):
    edits, expected = EDITS[edit]
    found = explorer.diff(edited(), disguise(edited(*edits)))
    lists = {
        "added": [found.other.network.node(name).op_type for name in found.added],
        "removed": found.removed,
        "changed": found.changed,
        "weights": [each.name for each in found.weights],
        "fused": found.fused,
        "interface": found.interface,
    }
    assert {key: names for key, names in lists.items() if names} == expected
    assert found.same == (not expected)


def test_names_that_an_insertion_has_shifted_do_not_mislead():
    def chain(*ops):
        nodes = " ".join(f"[n{at}] v{at + 1} = {op}(v{at})" for at, op in enumerate(ops))
        return proto_from_text(f"g (float[2] v0) => (y) {{ {nodes} y = Identity(v{len(ops)}) }}")

    found = explorer.diff(chain("Exp", "Neg", "Abs", "Sin"), chain("Exp", "Cos", "Neg", "Abs", "Sin"))
    assert (found.added, found.removed, found.changed) == (["n1"], [], [])


def test_an_attribute_that_is_left_out_counts_as_its_default():
    plain, stated = edited(("<alpha = 0.1>", "")), edited(("0.1", "0.01"))
    assert explorer.diff(plain, stated).same
    assert "'alpha' is 0.01, and the other's is 0.1" in str(explorer.diff(plain, edited()))


def test_one_element_of_a_large_weight_is_enough():
    one, other = edited(), edited()
    weight = np.zeros((2, 5000), np.float32)
    one.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(weight, "w"))
    weight[1, 1234] = 1e-9
    other.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(weight, "w"))
    assert explorer.diff(one, other).weights[0].how == "differs in 1 of 10,000 elements, by up to 1e-09"


def test_changes_to_inputs_and_outputs_are_listed():
    found = explorer.diff(edited(), edited(("float[n, 2] x", "float[1, 2] x"), ("float[n, 2] y)", "float[n, 2] y, e)")))
    assert found.interface == [
        "The input 'x' is declared as float32[n, 2], and the other's as float32[1, 2].",
        "The output 'e' is added.",
    ]
    assert (
        explorer.diff(edited(), edited(("float[n, 2] y)", "float[n, 2] e)"))).interface[-1].endswith("another source.")
    )


@pytest.mark.parametrize("name", ["doubling_tensorflow", "doubling_openvino", "tally_tensorflow", "tally_openvino"])
def test_a_model_of_any_format_equals_itself(name):
    assert explorer.diff(explorer.examples.load(name), explorer.examples.load(name)).same


def test_it_finds_an_edit_in_a_tensorflow_frame():
    text = explorer.examples.text("doubling_tensorflow")
    found = explorer.diff(text.encode(), text.replace('"AddV2"', '"Mul"').encode())
    assert (found.added, found.removed, found.changed) == ([], [], ["double"])


@pytest.mark.parametrize("disguise", [lambda proto: proto, scrambled], ids=["named", "scrambled"])
def test_it_names_the_fusions_of_a_transformer(disguise, tmp_path):
    found = explorer.diff(TRANSFORMER, disguise(optimised(TRANSFORMER, tmp_path)))
    assert {each.op_type: each.nodes for each in found.fused} == {
        "LayerNormalization": ("mean", "centre", "square", "variance", "pad", "root", "divide", "gain", "offset"),
        "FusedMatMul": ("scores", "temper"),
        "BiasGelu": ("bias", "narrow", "erf", "lift", "gate", "halve"),
    }
    assert not found.added and not found.changed and not found.weights
    assert "1 × com.microsoft.FusedMatMul" in str(found)


def test_it_names_the_fusions_of_a_cnn_in_any_layout(tmp_path):
    groups = {each.nodes for each in explorer.diff(CNN, optimised(CNN, tmp_path)).fused}
    assert ("conv1", "norm", "relu1") in groups
    assert groups <= {("conv1", "norm", "relu1"), ("conv2", "skip", "relu2"), ("conv2", "skip")}


def test_both_graphs_are_drawn_in_the_colours_of_the_diff():
    found = explorer.diff(
        edited(), edited(("[last] y = Relu(f)", "[last] m = Relu(f) [new] y = Neg(m)"), ("0.1", "0.2"))
    )
    legend, places = found.overlay().colouring[1:3]
    marked = {name: legend[place].label for name, place in places.items() if place}
    assert marked == {"act": "changed", "last": "next to an added node"}
    assert palette.ORANGE in found.draw().svg and palette.GREEN not in found.draw().svg
    assert palette.GREEN in found.on_other().draw().svg and ">added<" in found.on_other().draw().svg


def test_the_command_exits_with_1_for_a_difference(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(edited(), "a.onnx")
    onnx.save(edited(("Tanh", "Erf")), "b.onnx")
    assert main(["diff", "a.onnx", "b.onnx", "--json", "--picture", "diff.svg"]) == 1
    assert json.loads(capsys.readouterr().out)["changed"][0]["changes"] == ["Its op is Tanh, and the other's is Erf."]
    assert ">changed<" in (tmp_path / "diff.svg").read_text()
    assert main(["diff", "a.onnx", "a.onnx", "--all"]) == 0
    assert main(["diff", "a.onnx", "absent.onnx"]) == 2


def test_a_conversion_of_the_layout_replaces_no_node(tmp_path):
    text = "g (float[1, 3, 4, 4] x) => (float[1, 16, 4, 4] y) { [conv] a = Conv(x, w) [relu] y = Relu(a) }"
    proto = with_random_weights(text, w=[16, 3, 1, 1])
    found = explorer.diff(proto, optimised(proto, tmp_path))
    assert [each.nodes for each in found.fused] == [("conv", "relu")] and not found.changed


def test_it_names_quantised_fusions_in_any_layout(tmp_path):
    stages = " ".join(
        f"d{at} = DequantizeLinear(q{at}, s, z) k{at} = DequantizeLinear(w{at}, s, zero) "
        f"[conv{at}] c{at} = Conv(d{at}, k{at}) q{at + 1} = QuantizeLinear(c{at}, s, z)"
        for at in range(2)
    )
    proto = proto_from_text(
        "g (uint8[1, 2, 4, 4] q0) => (uint8[1, 2, 4, 4] q2) <float s = {0.1}, uint8 z = {128}, int8 zero = {0}, "
        f"int8[2, 2, 1, 1] w0 = {{1, 2, 3, 4}}, int8[2, 2, 1, 1] w1 = {{4, 3, 2, 1}}> {{ {stages} }}"
    )
    found = explorer.diff(proto, optimised(proto, tmp_path))
    assert [(each.op_type, each.nodes[1]) for each in found.fused] == [
        ("QLinearConv", "conv0"),
        ("QLinearConv", "conv1"),
    ]


def test_another_opset_is_a_difference_and_marks_the_ops_that_it_redefines():
    text = "g (float[2, 3, 4] x) => (y) { [act] a = Relu(x) [norm] y = Softmax<axis = 1>(a) }"
    found = explorer.diff(proto_from_text(text, 11), proto_from_text(text, 13))
    assert (found.same, found.opsets, found.changed) == (False, {"ai.onnx": (11, 13)}, ["norm"])
    found = explorer.diff(proto_from_text(text, 13), proto_from_text(text, 21))
    assert (found.same, found.changed) == (False, []) and "changed from 13 to 21" in str(found)
    assert explorer.diff(proto_from_text(text, com_example=1), proto_from_text(text, com_example=2)).same


def test_the_sign_of_a_zero_is_a_difference():
    text = "g (float[1] x) => (y) <float[1] w = {0.0}> { y = Div(x, w) }"
    assert not explorer.diff(proto_from_text(text), proto_from_text(text.replace("0.0", "-0.0"))).same
