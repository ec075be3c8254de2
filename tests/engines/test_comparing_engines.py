"""An engine on either side of a comparison."""

import contextlib
import math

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
    assert "They diverge at" not in str(comparison) and "goes back to" not in str(comparison)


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


@contextlib.contextmanager
def kernel_of(op_type, function):
    explorer.register_op("", op_type, function)
    try:
        yield
    finally:
        custom._registry.pop(("", op_type))


@pytest.mark.parametrize("large", [-6e4, 3e3], ids=["mask", "outlier"])
def test_large_elements_do_not_excuse_a_fault_in_the_other_float16_elements(large):
    added = np.triu(np.full((3, 64), large, np.float16), 63)
    proto = parse("g (float16[3, 64] x) => (float16[3, 64] y) { [wrong] y = Sum(x, k) }", k=added)
    with kernel_of("Sum", lambda x, k: x * np.float16(1.2) + k):
        comparison = explorer.compare(proto, "onnxruntime", X.astype(np.float16))
    assert comparison.culprits == ["wrong"] and "amplified_rounding" not in kinds(comparison)


WEIGHTS = np.random.default_rng(1).normal(size=(4096, 8))
CANCELLING = parse(
    "g (float[4, 4096] x) => (float[4, 8] y) { [product] y = MatMul(x, w) }",
    w=np.float32(WEIGHTS - WEIGHTS.mean(0)),
)
NORMALISING = parse(
    "g (float[4, 4096] x) => (float[4, 4096] y) { y = LayerNormalization(x, k) }", k=np.ones(4096, np.float32)
)
FAR_FROM_ZERO = np.float32(np.random.default_rng(2).normal(3000, size=(4, 4096)))


@pytest.mark.parametrize("proto", [CANCELLING, NORMALISING], ids=["product", "normalisation"])
def test_no_node_is_blamed_for_the_rounding_of_terms_that_cancel(proto):
    comparison = explorer.compare(proto, "onnxruntime", FAR_FROM_ZERO)
    assert comparison.values["y"].beyond and not comparison.culprits


def test_terms_that_cancel_do_not_excuse_a_missing_term():
    with kernel_of("MatMul", lambda a, b: a[:, 1:] @ b[1:]):
        assert explorer.compare(CANCELLING, "onnxruntime", FAR_FROM_ZERO).culprits == ["product"]


def test_a_slight_fault_after_the_first_divergence_is_not_denied():
    proto = parse(
        "g (float[3, 64] x) => (float[3, 64] y, float[3, 64] e) { t = Tanh(x)  u = Mul(t, k)  y = Sin(u)  e = Erf(y) }",
        k=np.float32(1e6),
    )
    exact = np.vectorize(math.erf, [np.float32])
    with kernel_of("Erf", lambda x: exact(x) * np.float32(1.0005)):
        comparison = explorer.compare(proto, "onnxruntime", X)
    assert ["e"] in [list(note.names) for note in comparison.notes if note.kind == "beyond_rounding"]
    assert "No node is at fault" not in str(comparison)


def test_a_loop_is_not_blamed_for_rounding_when_optimisations_are_judged():
    comparison = explorer.compare(LOOP, "onnxruntime", INPUTS, optimise="all")
    assert "amplified_rounding" in kinds(comparison) and not comparison.culprits and not comparison.fusions
    assert "agrees with its own numbers" in str(comparison)


def test_amplified_rounding_does_not_hide_a_fusion_that_changes_the_numbers():
    proto = parse(
        """g (float[3, 64] x, float[1, 2, 1, 1] ones) => (float[3, 64] y, float[1, 1, 1, 1] z) {
            t = Tanh(x)  scaled = Mul(t, large)  y = Sin(scaled)  [conv] a = Conv(ones, w)  [scale] b = Mul(a, k)  z = Neg(b) }""",
        large=np.float32(1e6),
        w=np.float32([16777215, -16777214]).reshape(1, 2, 1, 1),
        k=np.float32([[[0.7]]]),
    )
    comparison = explorer.compare(proto, "onnxruntime", {"x": X, "ones": np.ones((1, 2, 1, 1), "f")}, optimise="all")
    assert [each.nodes for each in comparison.fusions] == [("conv", "scale")]
