"""Which value stands for which."""

import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from tests.analysis.compare import planting
from tests.analysis.compare.test_models import X, counting, graph
from tests.support.corpus import case


def partners(found):
    return {name: (value.other_name, value.matched_by) for name, value in found.values.items()}


def ir_of_relu(folder, shape):
    dims = "".join(f"<dim>{size}</dim>" for size in shape)
    (folder / "relu.xml").write_text(f"""<net name="relu" version="11"><layers>
        <layer id="0" name="x" type="Parameter" version="opset1"><data shape="{",".join(map(str, shape))}" element_type="f32"/>
            <output><port id="0" precision="FP32" names="x">{dims}</port></output></layer>
        <layer id="1" name="act" type="ReLU" version="opset1"><input><port id="0">{dims}</port></input>
            <output><port id="1" precision="FP32" names="act,y">{dims}</port></output></layer>
        <layer id="2" name="out" type="Result" version="opset1"><input><port id="0">{dims}</port></input></layer>
        </layers><edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
        <edge from-layer="1" from-port="1" to-layer="2" to-port="0"/></edges></net>""")
    return folder / "relu.xml"


def test_another_format_in_another_layout(tmp_path):
    image = {"x": np.random.default_rng(0).normal(size=(1, 4, 5, 3)).astype(np.float32)}
    other = ir_of_relu(tmp_path, (1, 3, 4, 5))
    found = explorer.compare(graph("y = Relu(x)", x="float[1, 4, 5, 3] x"), other, image)
    assert (found.agrees, partners(found)) == (True, {"y": ("act", "name")})
    assert found.values["y"].remark == "the other's is transposed by (0, 2, 3, 1)"
    assert explorer.compare(graph("[abs] y = Abs(x)", x="float[1, 4, 5, 3] x"), other, image).first.node == "abs"


def test_a_fused_node_answers_for_the_nodes_that_it_replaces():
    model = graph("a = Tanh(x) s = Sigmoid(a) [gate] b = Mul(a, s) y = Neg(b)")
    found = explorer.compare(model, graph("a = Tanh(x) b = HardSwish(a) y = Neg(b)"), X)
    assert (found.first.node, found.first.own, found.unmatched) == ("gate", found.first.relative, ["s"])
    assert "in the 1 node before it with no match, back to Sigmoid#1." in str(found)
    assert "The model makes it with Sigmoid and Mul, and the other with HardSwish." in str(found)


def test_renamed_values_are_paired_by_content_and_a_changed_one_by_its_place():
    model = graph("a = Tanh(x) t = Neg(a) b = Abs(t) [bend] c = Sin(b) y = Exp(c)")
    found = explorer.compare(model, graph("p = Tanh(x) q = Abs(p) r = Cos(q) out = Exp(r)", outputs="out"), X)
    assert partners(found) == {
        "a": ("p", "content"),
        "b": ("q", "content"),
        "c": ("r", "wiring"),
        "y": ("out", "position"),
    }
    assert (found.first.node, found.unmatched) == ("bend", ["t"])


def test_a_guess_that_differs_is_dropped_if_all_that_follows_agrees():
    model = graph("a = Neg(x) y = Abs(a)")
    found = explorer.compare(model, graph("p = Abs(x) q = Abs(p) y = Identity(q)"), X)
    assert (found.agrees, found.unmatched) == (True, ["a"])
    assert found.notes[0].endswith("left unmatched: 'a'.")


def test_values_that_are_alike_by_chance_are_not_paired():
    model = graph("z = Sub(x, x) m = Greater(x, z) s = Shape(x) y = Neg(x)")
    saved = {
        "zeros": np.zeros((4, 8), np.float32),
        "sizes": np.array([4, 8]),
        "noise": np.random.default_rng(1).normal(size=(4, 8)),
    }
    with pytest.warns(UserWarning, match="no value was matched"):
        found = explorer.compare(model, saved, X)
    assert (found.first, found.verdict, found.agrees, found.values) == (None, "inconclusive", False, {})
    assert (found.unmatched, found.other_unmatched) == (["z", "m", "s", "y"], list(saved))
    assert "agree" not in str(found)


def test_two_near_rivals_leave_a_value_unmatched():
    model, x = graph("a = Mul(x, p) b = Mul(x, q) y = Sub(a, b)", "float p = {1.1}, float q = {1.12}"), X["x"]
    found = explorer.compare(model, {"u": x * 1.09, "v": x * 1.111, "y": x * np.float32(1.1) - x * np.float32(1.12)}, X)
    assert found.agrees
    assert found.other_unmatched == ["u", "v"]


def test_an_output_with_no_match_leaves_the_question_open():
    model = graph("a = Tanh(x) y = Exp(a)")
    assert explorer.compare(model, {"a": np.tanh(X["x"])}, X).agrees
    with pytest.warns(UserWarning, match="the output 'y' has no match"):
        assert explorer.compare(model, {"a": np.tanh(X["x"]), "result": X["x"]}, X).verdict == "inconclusive"


def test_outputs_that_are_paired_only_with_inner_values_leave_it_open_too():
    model, longer = graph("y = Tanh(x)"), "y = Tanh(x) z = Softmax(y)"
    for one, other in ((model, graph(longer, outputs="z")), (graph(longer, outputs="z"), model)):
        with pytest.warns(UserWarning, match="no match among the other's outputs"):
            assert explorer.compare(one, other, X).verdict == "inconclusive"
    assert explorer.compare(model, graph(longer, outputs="z"), X, mapping={"y": "y"}).agrees
    assert explorer.compare(model, graph(longer, outputs="y, z"), X).agrees
    assert explorer.compare(model, graph("y = Tanh(x) z = Identity(y)", outputs="z"), X).agrees


def test_an_output_that_comes_out_transposed_diverges():
    x = np.random.default_rng(0).normal(size=(1, 5, 5)).astype(np.float32)
    model = graph("y = Exp(x)", x="float[1, 5, 5] x")
    other = graph("e = Exp(x) z = Transpose<perm = [0, 2, 1]>(e)", outputs="z", x="float[1, 5, 5] x")
    for side in (other, other.run({"x": x})):
        assert explorer.compare(model, side, {"x": x}).first.name == "y"


def test_what_a_module_returns_may_be_a_tuple_or_a_dict():
    model, x = graph('["/rnn/Tanh"] a = Tanh(x) ["/head/Exp"] y = Exp(a)'), X["x"]
    found = explorer.compare(model, {"rnn": (x, (x[0], None)), "head": {"logits": np.exp(x), "cache": object()}}, X)
    assert partners(found) == {"a": ("rnn", "module"), "y": ("head", "module")}
    assert (found.first.name, found.other_unmatched) == ("a", ["rnn[1][0]"])


def test_saved_iterations_that_the_model_does_not_make_are_noted():
    saved = {"more": np.float32([0, 1, 3, 6])}
    assert explorer.compare(counting(), saved, {"n": 4}).notes == []
    assert "More iterations" in explorer.compare(counting(), saved, {"n": 3}).notes[0]


def test_a_mapping_wins_and_match_limits_the_means():
    model, other = graph("[one] a = Tanh(x) b = Exp(a) y = Neg(b)"), graph("b = Tanh(x) a = Exp(b) y = Neg(a)")
    assert 'match="content"' in explorer.compare(model, other, X).notes[0]
    assert explorer.compare(model, other, X, match="content").agrees
    found = explorer.compare(model, other, X, mapping={"a": "b", "b": "a"})
    assert (found.agrees, partners(found)["a"]) == (True, ("b", "mapping"))
    assert explorer.compare(model, graph("p = Tanh(x) q = Exp(p) y = Neg(q)"), X, match="name").unmatched == ["a", "b"]


@pytest.mark.parametrize("name", ["bert_legacy", "resnet_legacy", "script_nested_loops"])
def test_a_model_agrees_with_its_optimised_copy_under_any_names(name, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "fused.onnx"), 4
    onnxruntime.InferenceSession(case(name).path, options)
    model, fused, inputs = explorer.load(case(name).path), onnx.load(tmp_path / "fused.onnx"), case(name).inputs
    named = explorer.compare(model, fused, inputs)
    blind = explorer.compare(model, planting.renamed(fused), inputs)
    assert named.agrees
    assert blind.agrees
    assert len(blind.values) >= len(named.values) // 2


def test_saved_tensors_by_node_module_and_iteration():
    model = graph(
        '["/net/net.0/Tanh"] a = Tanh(x) ["/net/net.1/Exp"] b = Exp(a) ["/net/net.1/Neg"] c = Neg(b) [last] y = Abs(c)'
    )
    found = explorer.compare(model, {"net.0": np.tanh(X["x"]), "net.1": X["x"], "last": np.abs(X["x"])}, X)
    assert partners(found) == {"a": ("net.0", "module"), "c": ("net.1", "module"), "y": ("last", "name")}
    assert (found.first.name, found.values["y"].own) == ("c", 0)
    first = explorer.compare(counting(), {"more": [0.0, 1.0, 3.0, 7.0]}, {"n": 5}).first
    assert (first.node, first.iterations) == ("add", (3,))


def test_weights_that_differ_are_listed_even_if_no_value_does():
    one, other = (graph("y = Max(x, floor)", f"float floor = {{{floor}}}") for floor in (-50, -60))
    found = explorer.compare(one, other, X)
    assert found.agrees
    assert "Weights that differ:\n  floor  absolute 10, relative 0.2" in str(found)


def test_only_live_values_are_held_even_if_the_orders_differ():
    def chains(order, last):
        steps = [f"{c}{at + 1} = Sin({f'{c}{at}' if at else 'x'})" for c in order for at in range(40)]
        return graph(f"{' '.join(steps)} y = {last}(a40, b40)", x="float[n] x")

    model, other, x = chains("ab", "Add"), chains("ba", "Sub"), np.ones(100_000, np.float32)
    tracemalloc.start()
    found = explorer.compare(model, other, {"x": x})
    found.tensors("b20")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.first.name, len(found.values)) == ("y", 81)
    assert peak < 20 * x.nbytes


def test_a_saved_tensor_of_the_same_name_must_have_the_same_shape():
    model, saved = graph("y = Neg(x)"), -X["x"][None]
    assert explorer.compare(model, {"y": saved}, X).first.remark == "float32[4, 8] against float32[1, 4, 8]"
    assert explorer.compare(model, {"out": saved}, X, mapping={"y": "out"}).agrees


def test_a_name_that_a_converter_gave_to_another_form_is_no_divergence(tmp_path):
    x = {"x": X["x"]}
    found = explorer.compare(graph("act = Shape(x) a = Reshape(x, act) y = Relu(a)"), ir_of_relu(tmp_path, (4, 8)), x)
    assert (found.agrees, found.unmatched) == (True, ["act", "a"])


def test_a_value_that_is_quantised_and_restored_is_taken_after_that():
    """As onnxruntime's quantiser writes it: the Relu is left to the clipping, and its name moves up."""
    model = graph("t = Tanh(x) a = Relu(t) y = Neg(a)")
    quantised = graph("a = Tanh(x) q = QuantizeLinear(a, k) d = DequantizeLinear(q, k) y = Neg(d)", "float k = {0.004}")
    for found, pair in (
        (explorer.compare(model, quantised, X), ("a", "d")),
        (explorer.compare(quantised, model, X), ("d", "a")),
    ):
        assert (found.first.name, found.first.other_name) == pair
        assert found.first.absolute <= 0.002
