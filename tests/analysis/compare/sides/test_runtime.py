"""A model against onnxruntime."""

import sys

import numpy as np
import onnx
import pytest

import explorer
from explorer.analysis.compare.sides.onnxruntime_side import Sessions
from explorer.ops.base import custom
from tests.analysis.compare.test_models import X, counting, graph
from tests.support.corpus import cases
from tests.support.models import from_text


@pytest.mark.parametrize("case", cases("onnx"), ids=str)
def test_every_value_agrees_in_bodies_too(case):
    found = explorer.compare(case.path, "onnxruntime", case.inputs)
    assert (found.first, found.verdict, found.unmatched, found.notes) == (None, "agree", [], [])


def test_a_wrong_kernel_is_found_in_its_iteration(monkeypatch):
    monkeypatch.setattr(custom, "_registry", {})
    explorer.register_op("", "Mul", kernel=lambda a, b: np.minimum(a * b, np.float32(2)))
    found = explorer.compare(counting(), "onnxruntime", {"n": 5})
    assert (found.first.node, found.first.iterations) == ("scale", (3,))
    assert found.tensors("gain", 4) == (2, 4)
    assert found.values["more"].own == 0


def test_a_loop_s_results_are_those_of_the_whole_run():
    """With no condition as input, the specification ignores the body's, and onnxruntime obeys it."""
    model = from_text("""g (int64 n, float x) => (y) { [loop] y = Loop<body = b (int64 i, bool go, float a) => (bool on, float c) {
        on = Constant<value = bool {0}>() c = Add(a, a) }>(n, "", x) }""")
    found = explorer.compare(model, "onnxruntime", {"n": 3, "x": 1})
    assert (found.first.node, found.tensors("y")) == ("loop", (8, 2))


def test_the_model_takes_onnxruntime_s_random_values():
    found = explorer.compare(graph("r = RandomNormalLike(x) y = Add(r, x)"), "onnxruntime", X)
    assert (found.agrees, list(found.values)) == (True, ["y"])
    model = graph(
        """a = Loop<body = b (int64 i, bool go, float[4, 8] s) => (bool on, float[4, 8] t) {
        on = Identity(go) r = RandomNormalLike(s) t = Add(s, r) }>(n, "", x) y = Neg(a)""",
        "int64 n = {2}",
    )
    found = explorer.compare(model, "onnxruntime", X)
    assert (found.agrees, list(found.values)) == (True, ["i", "go", "s", "on", "t", "y"])


def test_inherited_rounding_agrees_until_it_is_large(monkeypatch):
    monkeypatch.setattr(custom, "_registry", {})
    explorer.register_op("", "Abs", kernel=lambda x: np.abs(x) * np.float32(1 + 1e-4))
    model = graph("a = Abs(x) [cancel] y = Sub(a, c)", "float c = {1}", x="float[n] x")
    found = explorer.compare(model, "onnxruntime", {"x": [1, 5]})
    assert (found.agrees, found.values["y"].beyond, len(found.notes)) == (True, 1, 1)
    assert explorer.compare(model, "onnxruntime", {"x": [1, 1.001]}).first.node == "cancel"


def test_the_rounding_of_large_sums_is_excused_and_listed_but_one_wrong_element_is_not(monkeypatch):
    monkeypatch.setattr(custom, "_registry", {})
    inputs = {"x": [*range(20, 60), 0]}
    explorer.register_op("", "Abs", kernel=lambda x: x + np.float32(5e-5))
    found = explorer.compare(graph("y = Abs(x)", x="float[n] x"), "onnxruntime", inputs)
    assert (found.agrees, found.values["y"].beyond) == (True, 1) and "rounding explains it: 'y'" in found.notes[0]
    explorer.register_op("", "Abs", kernel=lambda x: x + np.float32(5e-5) * (x == 0))
    assert explorer.compare(graph("y = Abs(x)", x="float[n] x"), "onnxruntime", inputs).first.index == (40,)


def test_an_input_that_nothing_reads_may_be_left_out():
    assert explorer.compare(graph("y = Neg(x)", x="float[4, 8] x, float unused"), "onnxruntime", X).agrees


def test_weights_of_a_body_that_lie_in_another_file(tmp_path):
    proto = counting().network.source.model
    for tensor in (*proto.graph.initializer, *proto.graph.node[0].attribute[0].g.initializer):
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name))
    onnx.save(proto, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    assert explorer.compare(tmp_path / "model.onnx", "onnxruntime", {"n": 3}).values["gain"].agrees


def test_a_node_that_only_onnxruntime_fails_at():
    found = explorer.compare(
        graph('[pad] y = Pad<mode = "reflect">(x, p)', "int64[4] p = {9, 0, 0, 0}"), "onnxruntime", X
    )
    assert (found.first.node, found.first.remark) == ("pad", "the other fails here")


def test_what_onnxruntime_cannot_load_or_is_not_there_for(monkeypatch):
    with pytest.raises(explorer.ExplorerError, match="onnxruntime cannot run this model"):
        explorer.compare(from_text("g (float[4, 8] x) => (y) { y = my.Thing(x) }", my=1), "onnxruntime", X)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(explorer.ExplorerError, match="pip install"):
        explorer.compare(graph("y = Neg(x)"), "onnxruntime", X)


def test_a_loop_that_never_ends_is_not_handed_to_onnxruntime():
    with pytest.raises(explorer.ExplorerError, match="made 500 steps without finishing"):
        explorer.compare(counting(step=0), "onnxruntime", {"n": 2**63 - 1}, max_steps=500)


def test_onnxruntime_s_run_can_be_cancelled():
    def cancel():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Sessions(counting(step=0).network).run_whole({"n": np.array(2**63 - 1)}, cancel)


def test_a_value_that_onnxruntime_cannot_hand_over_is_listed():
    found = explorer.compare(graph("low = Cast<to = 16>(x) y = Cast<to = 1>(low)"), "onnxruntime", X)
    assert (found.agrees, found.unmatched) == (True, ["low"])
