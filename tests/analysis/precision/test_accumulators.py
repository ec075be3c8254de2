"""Sums that overflow only on hardware that accumulates in float16."""

import numpy as np
import onnx
import pytest

import explorer
from tests.formats.tensorflow.writing import graph
from tests.support.models import from_text, one_node


def full(shape, number):
    return np.full(shape, number, np.float32)


SIGNS = np.float32([[1, 1, -1, -1]])


@pytest.mark.parametrize(
    ("op_type", "operands", "attributes", "expected"),
    [
        ("ReduceMean", [full(100, 1000)], {}, 100_000),
        ("ReduceSum", [SIGNS * 40_000], {}, 80_000),
        ("ReduceL2", [full(4, 200)], {}, 160_000),
        ("ReduceLogSum", [full(4, 20_000)], {}, 80_000),
        ("GlobalAveragePool", [full((1, 2, 10, 10), 1000)], {}, 100_000),
        ("AveragePool", [full((1, 1, 2, 2), 20_000)], {"kernel_shape": [3, 3], "pads": [1] * 4}, 80_000),
        ("LpPool", [full((1, 1, 4), 200)], {"kernel_shape": [2]}, 80_000),
        ("MatMul", [SIGNS * 200, full((4, 1), 200)], {}, 80_000),
        ("Gemm", [full((1, 4), 200), full((1, 4), 200)], {"alpha": 0.125, "transB": 1}, 160_000),
        ("Einsum", [SIGNS * 200, full((1, 4), 200)], {"equation": "ij,kj->ik"}, 80_000),
        ("Conv", [SIGNS[None] * 200, full((1, 1, 4), 200)], {}, 80_000),
        ("LayerNormalization", [SIGNS * 200 + 8, full(4, 1)], {}, 160_000),
        ("InstanceNormalization", [SIGNS[None] * 200, full(1, 1), full(1, 0)], {}, 160_000),
        ("MeanVarianceNormalization", [SIGNS * 200], {"axes": [1]}, 160_000),
        ("LpNormalization", [SIGNS * 200], {}, 160_000),
        ("Softmax", [full(70_000, 3)], {}, 70_000),
    ],
)
def test_the_largest_partial_sum(op_type, operands, attributes, expected):
    proto, inputs = one_node(op_type, operands, **attributes)
    forecast = explorer.load(proto).forecast(inputs)
    (found,) = forecast.accumulator_overflows
    assert (found.node, found.amount) == ("node", pytest.approx(expected, rel=1e-4)) and not forecast.overflows


@pytest.mark.parametrize(
    "text",
    [
        "g (float[1, 1, 1, 4] x) => (y) { [node] y = Attention(x, x, x) }",
        """g (float[1, 1, 4] x) => (y) <float[1, 1, 4] w = {200, 200, 200, 200}, float[1, 1, 1] r = {0}> {
            [node] y = RNN<hidden_size = 1, layout = 1>(x, w, r) }""",
        """g (float[1, 1, 4] h) => (y) <float[1, 1, 1] x = {1}, float[1, 4, 1] w = {0, 0, 0, 0}, int64[3] s = {1, 4, 4}> {
            r = Expand(h, s) [node] y = RNN<hidden_size = 4>(x, w, r, "", "", h) }""",
    ],
)
def test_products_inside_fused_ops(text):
    model = explorer.load(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 23]> {text}'))
    (name,) = model.inputs
    (found,) = model.forecast({name: full(model.infer()[name].shape, 200)}).accumulator_overflows
    assert (found.node, found.amount) == ("node", 4 * 200 * 200)


def test_it_is_reported_but_does_not_make_the_forecast_unsafe():
    model, x = from_text("g (float[n] x) => (y) { [mean] y = ReduceMean(x) }"), full(100, 1000)
    with np.errstate(over="ignore"):
        assert np.isinf(np.cumsum(x, dtype=np.float16)[-1])
    forecast = model.forecast({"x": x})
    assert forecast.safe and "its sum of elements reaches 1e+05" in repr(forecast)
    assert forecast.to_dict()["accumulator_overflows"][0]["node"] == forecast.overlay().rows[0].node == "mean"
    for other in (
        model.forecast({"x": x[:65]}),
        model.forecast({"x": x}, "bfloat16"),
        model.forecast({"x": x}, keep="mean"),
    ):
        assert not other.accumulator_overflows


def test_in_tensorflow():
    model = graph("x = Placeholder() f[100]\n axes = Const() 0\n mean = Mean(x, axes)")
    (found,) = model.forecast({"x:0": full(100, 1000)}).accumulator_overflows
    assert (found.node, found.amount) == ("mean", 100_000)
