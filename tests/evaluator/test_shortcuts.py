"""An instruction that is specialised on a node's first run gives what the general one gives."""

import itertools

import numpy as np
import pytest

import explorer
from tests.support.models import one_node, proto_from_text
from tests.support.oracle import assert_same, onnxruntime_run, onnxruntime_session

NUMBERS = {"float32": [0.1, -3e38, np.inf, np.nan], "int32": [0, -7, 2**31 - 1], "uint8": [0, 3, 255]}


@pytest.mark.parametrize("op_type", ["Add", "Sub", "Mul", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"])
@pytest.mark.parametrize("dtype", NUMBERS)
def test_arithmetic_on_single_numbers(op_type, dtype):
    proto, _ = one_node(op_type, [np.zeros((), dtype)] * 2)
    model, session = explorer.load(proto), onnxruntime_session(proto)
    for a, b in itertools.product(NUMBERS[dtype], repeat=2):
        inputs = {"in0": np.array(a, dtype), "in1": np.array(b, dtype)}
        assert_same(model.run(inputs)["out0"], session.run(None, inputs)[0], rtol=0, atol=0)


def test_a_number_may_be_edited_into_a_vector():
    debugger = explorer.load(proto_from_text("g (float x) => (y) { a = Neg(x)  y = Add(a, x) }")).debug(1)
    debugger.resume()
    debugger.goto("Neg#0")
    debugger.set("a", [1, 2])
    debugger.resume()
    assert debugger["y"].tolist() == [2, 3]


def test_indices_of_maxima_are_computed_whenever_they_can_be_read():
    x = np.random.default_rng(0).random((1, 2, 6, 6), np.float32)
    proto, inputs = one_node("MaxPool", [x], outputs=2, kernel_shape=[2, 2])
    expected = onnxruntime_run(proto, inputs)
    del proto.graph.output[1]
    model = explorer.load(proto)
    assert_same(model.run(inputs)["out0"], expected["out0"])
    assert_same(model.run(inputs, ["out1"])["out1"], expected["out1"])
    debugger = model.debug(inputs)
    debugger.resume()
    assert_same(debugger["out1"], expected["out1"])
