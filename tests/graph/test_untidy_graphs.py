"""Graphs that onnx's checker would frown on, but that exporters and editors write."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import explorer
from explorer.errors import ExplorerError
from tests.formats.openvino.nets import Net
from tests.formats.tensorflow.writing import graph
from tests.formats.test_loading import assert_opens_as
from tests.support.corpus import case
from tests.support.models import from_text, proto_from_text

CLEAN = case("script_greedy_decode")


def graphs_of(graph):
    yield graph
    for attribute in (attribute for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
        yield from graphs_of(attribute.g)


def reverse_nodes(model):
    for each in list(graphs_of(model.graph))[::-1]:
        each.node.reverse()


def named(name):
    def rename(model):
        for node in (node for each in graphs_of(model.graph) for node in each.node):
            node.name = name

    return rename


def list_initializers_as_inputs(model):
    model.graph.input.extend(
        helper.make_tensor_value_info(w.name, w.data_type, w.dims) for w in model.graph.initializer
    )


def use_typed_fields(model):
    for weight in model.graph.initializer:
        weight.CopyFrom(
            helper.make_tensor(weight.name, weight.data_type, weight.dims, numpy_helper.to_array(weight).ravel())
        )
        assert not weight.raw_data


def sparse(coordinates):
    def thin(model):
        for weight in model.graph.initializer:
            array = numpy_helper.to_array(weight)
            indices = np.argwhere(array) if coordinates else np.flatnonzero(array)
            parts = numpy_helper.from_array(array[array != 0], weight.name), numpy_helper.from_array(indices)
            model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, array.shape))
        del model.graph.initializer[:]

    return thin


@pytest.mark.parametrize(
    "untidy",
    [
        reverse_nodes,
        named(""),
        named("same"),
        list_initializers_as_inputs,
        use_typed_fields,
        sparse(False),
        sparse(True),
    ],
)
def test_an_untidy_graph_runs_as_the_clean_one(untidy):
    proto = onnx.load(CLEAN.path)
    assert proto.graph.initializer
    untidy(proto)
    model, clean = explorer.load(proto.SerializeToString()), explorer.load(CLEAN.path)
    assert_opens_as(model, CLEAN)
    assert len({node.name for node in model.nodes}) == len(clean.nodes)
    assert not model.infer().conflicts and model.sample_inputs().keys() == CLEAN.inputs.keys()


def test_an_initializer_that_is_an_input_may_be_given_or_left_out():
    model = from_text("g (float x, float w) => (y) <float w = {2}> { y = Mul(x, w) }")
    assert [model.run(given)["y"] for given in ({"x": 3}, {"x": 3, "w": 5}, 3, [3], [3, 5])] == [6, 15, 6, 6, 15]


def test_a_newer_ir_version_and_opset_are_read_as_the_newest_known():
    proto = proto_from_text("g (float[n] x) => (y) { r = Relu(x) y = Softmax(r) }", opset=99)
    proto.ir_version = 99
    model = explorer.load(proto.SerializeToString() + b"\xf8\x06\x01")  # with a field that is not known yet
    assert model.run([-1, 0])["y"].tolist() == [0.5, 0.5] and str(model.infer()["y"]) == "float32[n]"
    assert "ai.onnx 99 (read as" in model.network.about["opsets"]


def with_dims(**dims):
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in dims.items()]
    proto = proto_from_text(f"g () => (y) {{ y = Concat<axis = 0>({', '.join(dims)}) }}")
    proto.graph.input.extend(inputs)
    return explorer.load(proto.SerializeToString())


@pytest.mark.parametrize("unknown", [-1, "?", "None", "-1", "", None])
def test_dims_that_say_unknown_are_not_taken_for_one_size(unknown):
    model = with_dims(a=[unknown], b=[unknown])
    assert str(model.infer()["y"]) == "float32[a_dim0 + b_dim0]"
    assert model.run([[1], [2, 3]])["y"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("a", "b", "total"),
    [
        ("4", 1, "5"),
        ("batch size", "batch size", "2 * batch_size"),
        ("input.1", "input 1", "input_1 + input_1_2"),
        ("batch-size", "größe", "batch_size + gr_e"),
        ("past_sequence_length", "past_sequence_length + 1", "2 * past_sequence_length + 1"),
        ("n", "floor(n/2)", "n + n // 2"),
    ],
)
def test_dim_names_become_expressions(a, b, total):
    model = with_dims(a=[a], b=[b])
    assert str(model.infer()["y"]) == f"float32[{total}]"
    inputs = model.sample_inputs()
    assert len(model.run(inputs)["y"]) == eval(total, model.sizes(inputs))


def test_two_names_for_one_size():
    model = with_dims(a=[1, "width"], b=[1, "columns"])
    assert not model.infer().conflicts and [str(each) for each in model.infer().requirements] in (
        ["columns == width"],
        ["width == columns"],
    )
    assert model.run(model.sample_inputs(sizes={"width": 3}))["y"].shape == (2, 3)


def _ir(folder, old, new):
    net = Net()
    first = net.layer("Add-1", x := net.parameter("x", "f32", [2]), x, name="bad")
    path = net.save(folder, net.layer("Relu-1", first, name="after"))
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
    return explorer.load(path)


ONNX = "g (float[2] x) => (y) {{ [bad] a = Add(x, {}) [next] b = Relu(a) [after] y = Neg(b) }}"
TENSORFLOW = "x = Placeholder() f[2] \n bad = AddV2(x, {}) \n next = Relu(bad) \n after = Neg(next)"
EDGE = '<edge from-layer="0" from-port="0" to-layer="1" to-port="1" />'


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda folder: from_text(ONNX.format("nowhere")), "it reads 'nowhere', which no node"),
        (lambda folder: from_text(ONNX.format("b")), "cycle 'bad' → 'next' → 'bad'"),
        (lambda folder: from_text(ONNX.format("a")), "cycle 'bad' → 'bad'"),
        (lambda folder: graph(TENSORFLOW.format("nowhere")), "it reads 'nowhere:0', which no node"),
        (lambda folder: graph(TENSORFLOW.format("x, ^nowhere")), "it waits for 'nowhere', and there is no such node"),
        (lambda folder: graph(TENSORFLOW.format("next")), "cycle 'bad' → 'next' → 'bad'"),
        (lambda folder: _ir(folder, EDGE, ""), "it reads 'input 1 of bad', which no node"),
        (
            lambda folder: _ir(folder, EDGE, EDGE.replace('from-layer="0"', 'from-layer="9"')),
            "it reads 'port 0 of layer 9'",
        ),
        (
            lambda folder: _ir(folder, EDGE, EDGE.replace('"0" from-port="0"', '"2" from-port="1"')),
            "cycle 'bad' → 'after' → 'bad'",
        ),
    ],
)
def test_a_dangling_input_or_a_cycle_is_reported_on_a_graph_that_is_still_drawn(make, words, tmp_path):
    model = make(tmp_path)
    assert words in model.network.defects["bad"]
    (conflict,) = model.infer().conflicts
    assert conflict.node == "bad" and words in conflict.message and list(model.network.defects) == ["bad"]
    assert all(word in model.draw().svg for word in ("Add", "Relu"))
    with pytest.raises(ExplorerError, match=f"'bad' failed: .*{words}"):
        model.run(model.sample_inputs())


def test_a_run_says_so_if_every_end_of_the_graph_may_be_dead():
    model = graph(
        """x = Placeholder() dtype=DT_FLOAT
        p = Placeholder() dtype=DT_BOOL
        s = Switch(x, p) T=DT_FLOAT
        y = Neg(s:1) T=DT_FLOAT"""
    )
    for run in (model.run, model.session().run):
        with pytest.warns(UserWarning, match="names no outputs.* may be dead.* 'y:0'"):
            assert not run([2, True])
    assert model.run([2, True], ["y:0"])["y:0"] == -2
