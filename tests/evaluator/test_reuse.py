"""A run writes results over dead operands. No value that can still be reached may change for it."""

import numpy as np
import pytest

import explorer
from tests.support.models import proto_from_text
from tests.support.oracle import assert_same, onnxruntime_run


@pytest.mark.parametrize(
    "body",
    [
        "a = Neg(x)  b = Add(a, x)  c = Erf(b)  d = Softmax(c)  e = Relu(d)  y = Div(x, e)  z = Identity(x)",
        "a = Neg(x)  z = Identity(a)  y = Relu(a)",
        "a = Neg(x)  z = Transpose(a)  y = Relu(a)",
        "a = Neg(x)  b = Flatten(a)  z = Transpose(a)  y = Relu(b)",
        "a = Neg(x)  b = Transpose(a)  y = Erf(b)  z = Relu(x)",
        "a = Neg(x)  s = SequenceConstruct(a)  y = Relu(a)  z = ConcatFromSequence<axis = 0>(s)",
        "a = Neg(x)  y = Mul(a, a)  b = Neg(x)  c = Abs(x)  z = Sum(c, x, b)",
        "a = Neg(x)  b = Unsqueeze(x, at)  y = Add(a, b)  z = Identity(x)",
        """y, z = Loop<body = b (int64 i, bool go, float[?, ?] h) => (bool go2, float[?, ?] h2, float[?, ?] seen) {
            go2 = Identity(go)  h2 = Add(h, x)  seen = Identity(h2) }>(three, "", x)""",
    ],
)
def test_overwriting_spares_whatever_is_still_reachable(body):
    proto = proto_from_text(f"g (float[128, 128] x) => (y, z) <int64[1] at = {{0}}, int64 three = {{3}}> {{ {body} }}")
    x = np.random.default_rng(0).standard_normal((128, 128), np.float32)
    expected, model = onnxruntime_run(proto, {"x": x}), explorer.load(proto)
    for _ in range(2):  # the first run only chooses the instructions
        assert_same(model.run({"x": x}), expected)


def test_a_normalisation_written_in_place_follows_parameters_that_change_between_runs():
    proto = proto_from_text("""g (float[1, 4, 64, 64] x, float[4] scale, float[4] rest) => (y) {
        a = Neg(x)  y = BatchNormalization(a, scale, rest, rest, rest) }""")
    random, model = np.random.default_rng(0), explorer.load(proto)
    inputs = {
        name: random.random(shape, np.float32) for name, shape in {"x": (1, 4, 64, 64), "scale": 4, "rest": 4}.items()
    }
    for _ in range(3):
        inputs["scale"] += 1
        assert_same(model.run(inputs), onnxruntime_run(proto, inputs))
