import numpy as np
import pytest
from hypothesis import given
from onnx import TensorProto

from tests.support.layers import ours
from tests.support.oracle import assert_op_matches, assert_same
from tests.support.tensors import (
    FLOATS,
    one_of,
    tensors,
)

MANY = np.zeros(20_000, np.float32)


@pytest.mark.parametrize(
    ("op_type", "operands", "shape"), [("RandomNormal", [], [20_000]), ("RandomNormalLike", [MANY], None)]
)
def test_normal(op_type, operands, shape):
    (y,) = ours(op_type, operands, shape=shape, mean=3.0, scale=2.0)
    assert (y.dtype, y.shape) == (np.float32, MANY.shape)
    assert (y.mean(), y.std()) == pytest.approx((3, 2), abs=0.06)


def test_uniform_stays_below_its_limit_in_low_precision():
    (y,) = ours("RandomUniformLike", [MANY], low=1.0, high=2.0, dtype=TensorProto.FLOAT16)
    assert y.dtype == np.float16 and y.min() >= 1 and y.max() < 2
    assert y.astype(float).mean() == pytest.approx(1.5, abs=0.01)


def test_a_seed_fixes_the_draw():
    first, again, other = (ours("RandomUniform", [], shape=[8], seed=seed)[0].tolist() for seed in (0.25, 0.25, 0.5))
    assert first == again != other


def test_bernoulli():
    (y,) = ours("Bernoulli", [MANY[:, None] + np.float32([0, 0.3, 1])], dtype=TensorProto.BOOL)
    assert y.mean(0) == pytest.approx([0, 0.3, 1], abs=0.015)


def test_multinomial():
    logits = np.float32([[0, np.log(3), -np.inf], [-np.inf, -np.inf, 100]])
    (y,) = ours("Multinomial", [logits], sample_size=20_000)
    assert y.dtype == np.int32 and set(y[0]) == {0, 1} and set(y[1]) == {2}
    assert y[0].mean() == pytest.approx(0.75, abs=0.015)


@given(tensors(FLOATS), one_of([], [np.float32(0.3)], [np.float32(0.3), np.False_], [np.float32(0), np.True_]))
def test_dropout_that_drops_nothing(x, settings):
    assert_op_matches("Dropout", [x, *settings], outputs=2)


def test_dropout_in_training():
    y, mask = ours("Dropout", [MANY + 3, np.float32(0.25), np.True_], outputs=2, constants=[1, 2])
    assert mask.mean() == pytest.approx(0.75, abs=0.015)
    assert_same(y, np.where(mask, np.float32(4), np.float32(0)))


def test_the_mask_of_opset_7_has_the_dtype_of_the_input():
    assert_same(ours("Dropout", [MANY], outputs=2, opset=7)[1], MANY + 1)
