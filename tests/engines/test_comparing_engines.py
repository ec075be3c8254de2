"""An engine on either side of a comparison."""

import numpy as np
import onnx
import pytest

import explorer
from explorer.notes import collected_notes
from explorer.ops.base import custom
from tests.engines.models import CODES, LOOP, X, four_bit_layer, parse, whole_graph

INPUTS = {"x": X, "n": np.array(40)}  # each iteration multiplies an error several times over


def on_runtime(proto):
    return explorer.load(proto).with_engine("onnxruntime")


def kinds(comparison):
    return {note.kind for note in comparison.notes}


def test_each_side_shows_its_own_engines_bits():
    expected = whole_graph(LOOP).run(None, INPUTS)[0]
    ours, theirs = explorer.compare(LOOP, on_runtime(LOOP), INPUTS).tensors("y")
    assert np.array_equal(theirs, expected) and not np.array_equal(ours, expected)
    assert np.array_equal(explorer.compare(on_runtime(LOOP), LOOP, INPUTS).tensors("y")[0], expected)
    assert explorer.compare(on_runtime(LOOP), "onnxruntime", INPUTS, rtol=0, atol=0).agrees


def test_a_side_keeps_its_engine_when_its_nodes_are_reordered():
    head = "g (float[3, 64] x) => (float[3, 64] a, float[3, 64] b)"
    one, other = parse(f"{head} {{ a = Tanh(x)  b = Erf(x) }}"), parse(f"{head} {{ b = Erf(x)  a = Tanh(x) }}")
    assert explorer.compare(on_runtime(one), on_runtime(other), X, rtol=0, atol=0).agrees


@pytest.mark.parametrize("other", ["onnxruntime", on_runtime(LOOP)], ids=["whole graph", "engine"])
def test_amplified_rounding_is_named_and_no_node_is_blamed(other):
    comparison = explorer.compare(LOOP, other, INPUTS)
    assert comparison.verdict == "diverge" and not comparison.culprits and not comparison.first.is_own
    assert "amplified_rounding" in kinds(comparison)
    assert "amplifies rounding errors. No node is at fault." in str(comparison)
    assert "They part at" not in str(comparison) and "goes back to" not in str(comparison)


@pytest.mark.parametrize("error", [1e-4, 1e-2])
def test_a_kernel_that_is_wrong_by_more_than_rounding_is_still_blamed(error):
    explorer.register_op("", "Tanh", lambda x: np.tanh(x) * np.float32(1 + error))
    try:
        comparison = explorer.compare(LOOP, "onnxruntime", INPUTS)
    finally:
        custom._registry.pop(("", "Tanh"))
    assert "amplified_rounding" not in kinds(comparison) and comparison.culprits


def test_another_weight_is_not_taken_for_rounding():
    changed = onnx.ModelProto.FromString(LOOP.SerializeToString())
    weight = onnx.numpy_helper.to_array(LOOP.graph.initializer[0])
    changed.graph.initializer[0].raw_data = np.nextafter(weight, np.float32(9)).tobytes()
    assert "amplified_rounding" not in kinds(explorer.compare(LOOP, on_runtime(changed), INPUTS))


def test_engines_that_draw_other_random_numbers_agree():
    proto = parse("g (float[3, 64] x) => (float[3, 64] y) { [draw] r = RandomNormalLike(x)  y = Add(x, r) }")
    comparison = explorer.compare(proto, on_runtime(proto), X)
    assert comparison.agrees and {"random_values_taken", "engine"} <= kinds(comparison)


def test_a_comparison_shows_where_a_whole_graph_run_skips_float16_casts():
    proto = parse("g (float16[1] x) => (float16[1] y) { big = Exp(x)  [log] y = Log(big) }")
    with collected_notes():
        comparison = explorer.compare(on_runtime(proto), "onnxruntime", np.float16([12]))
    assert comparison.first.node == "log" and "whole_graph_float16" in kinds(comparison)


def test_no_node_is_blamed_for_the_last_digit_of_float16():
    proto = parse("g (float16[3, 64] x) => (float16[3, 64] y) { h = Sin(x)  y = Sub(x, h) }")
    comparison = explorer.compare(proto, "onnxruntime", X.astype(np.float16))
    assert comparison.values["y"].beyond and not comparison.culprits


def test_an_accuracy_level_that_only_one_side_uses_is_named():
    proto = four_bit_layer(CODES[0])
    assert "accuracy_level" in kinds(explorer.compare(proto, "onnxruntime", X))
    assert "accuracy_level" not in kinds(explorer.compare(on_runtime(proto), "onnxruntime", X))


def test_a_borrowed_kernel_is_named():
    proto = parse("g (float[2, 2] x) => (float[2, 2] y) { y = com.microsoft.Inverse(x) }")
    assert "runs_on_onnxruntime" in kinds(explorer.compare(proto, "onnxruntime", X[:2, :2]))
