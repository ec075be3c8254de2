import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.layers import assert_dtypes_agree, assert_refused, normal, ours, randoms
from tests.support.oracle import assert_op_matches, assert_same

RANDOM = np.random.default_rng(0)
PARAMETERS = {
    **dict.fromkeys(["Relu", "Sigmoid", "Tanh", "Erf", "Gelu", "HardSwish", "Mish", "Softplus", "Softsign"], ()),
    **dict.fromkeys(["LeakyRelu", "Elu", "Celu", "Swish", "ThresholdedRelu"], ("alpha",)),
    "Selu": ("alpha", "gamma"),
    "HardSigmoid": ("alpha", "beta"),
    "Shrink": ("lambd", "bias"),
}
shapes = st.lists(st.integers(0, 4), max_size=4)


@pytest.mark.parametrize("op_type", PARAMETERS)
def test_activation(op_type):
    for shape, parameter in [((), None), ((0, 2), None), ((5, 40), None), ((5, 40), 0.3), ((5, 40), 1.5), ((9,), -0.5)]:
        options = {} if parameter is None else dict.fromkeys(PARAMETERS[op_type], parameter)
        assert_op_matches(op_type, [np.asarray(normal(RANDOM, *shape) * 4)], opset=24, **options)


@pytest.mark.parametrize("op_type", sorted(PARAMETERS.keys() - {"Shrink"}))
def test_other_floats(op_type):
    assert_dtypes_agree(op_type, [normal(RANDOM, 20)], opset=28)


@pytest.mark.parametrize("op_type", sorted(PARAMETERS.keys() - {"Shrink", "ThresholdedRelu"}))
def test_large_inputs_stay_finite_and_nan_stays_nan(op_type):
    (y,) = ours(op_type, [np.float32([-1e30, -200, 200, 1e30, np.nan])], opset=24)
    assert np.isfinite(y[:4]).all() and np.isnan(y[4])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-7), (np.float64, 1e-15)])
def test_erf_is_accurate(dtype, tolerance):
    x = np.concatenate([np.linspace(-6, 6, 200_001), np.logspace(-30, 30, 500), [np.inf, -np.inf]]).astype(dtype)
    expected = np.array([math.erf(each) for each in x.tolist()])
    error = np.abs(ours("Erf", [x])[0] - expected)
    assert error.max() <= tolerance and (error <= 3 * tolerance * np.abs(expected)).all()


def test_tanh_gelu():
    assert_op_matches("Gelu", [normal(RANDOM, 50) * 3], approximate="tanh")


def test_integers():
    x = np.arange(-4, 5, dtype=np.int32)
    assert_op_matches("Relu", [x], opset=14)
    assert_op_matches("Shrink", [x], lambd=1.5, bias=1.0)
    assert_same(ours("PRelu", [x, np.int32([2])])[0], np.where(x < 0, 2 * x, x))


@given(randoms, shapes, st.data())
def test_prelu(random, shape, data):
    slope = [data.draw(st.sampled_from([1, size])) for size in shape[data.draw(st.integers(0, len(shape))) :]]
    assert_op_matches("PRelu", [normal(random, *shape), normal(random, *slope)])


@pytest.mark.parametrize(
    ("op_type", "activation", "options"),
    [("SwiGLU", "Swish", {"alpha": 0.5}), ("GeGLU", "Gelu", {}), ("GeGLU", "Gelu", {"approximate": "tanh"})],
)
def test_gated(op_type, activation, options):
    gate, value = normal(RANDOM, 2, 3, 4)
    expected = ours(activation, [gate], opset=29, **options)[0] * value
    assert_same(ours(op_type, [gate, value], opset=29, **options)[0], expected)
    assert_refused(op_type, [gate, value[:1]], "must have shape", opset=29)


@given(st.sampled_from(["Softmax", "LogSoftmax", "Hardmax"]), randoms, shapes.filter(len), st.data())
def test_softmax(op_type, random, shape, data):
    axis, opset = data.draw(st.integers(-len(shape), len(shape) - 1)), data.draw(st.sampled_from([7, 11, 13]))
    assert_op_matches(op_type, [np.round(normal(random, *shape) * 3) + 1000], opset=opset, axis=axis)


def test_log_softmax_keeps_the_digits_of_a_near_certainty():
    assert ours("LogSoftmax", [np.float32([0, -30])])[0][0] == pytest.approx(-math.exp(-30), rel=1e-5, abs=0)


def test_misfits():
    assert_refused("Softmax", [normal(RANDOM, 2)], "axis 1 does not exist", axis=1)
    assert_refused("PRelu", [normal(RANDOM, 1), normal(RANDOM, 3)], "does not broadcast")
    assert_refused("Gelu", [normal(RANDOM, 1)], "must be one of none, tanh", approximate="fast")
