"""The dependence and the formulas of products, reductions and scans, and of the ops that wrap them."""

import itertools

import numpy as np
import pytest

from explorer.ops.base.wrappers import BoundOperands, Reordered, with_axis
from explorer.ops.math import reductions
from explorer.ops.math.matrices import Gemm, MatMul
from explorer.ops.nn.activations import RELU
from explorer.ops.nn.channels_last import ChannelsLast
from explorer.ops.nn.fusions import activated, scaled_matmul
from tests.support.elements import assert_elements_hold

BOTH = (False, True)


def floats(*shape):
    return np.random.default_rng(shape).uniform(0.5, 2, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("a", "b"), [((3,), (3,)), ((2, 3), (3,)), ((3,), (2, 3, 4)), ((2, 1, 2, 3), (4, 3, 2)), ((2, 1), (1, 2))]
)
def test_matmul(a, b):
    assert_elements_hold(MatMul(), floats(*a), floats(*b), linear=(0, 1))


@pytest.mark.parametrize(("left", "right"), list(itertools.product(BOTH, BOTH)))
def test_gemm(left, right):
    a, b = floats(*(2, 3)[:: -1 if left else 1]), floats(*(3, 4)[:: -1 if right else 1])
    assert_elements_hold(Gemm(left, right, 0.5, 2.0 * left), a, b, floats(4), linear=(0, 1, 2))


@pytest.mark.parametrize("name", [name for name in vars(reductions) if name.startswith("reduce_")])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_reductions(name, dtype):
    for axes, keep in itertools.product(([0, -1], [1], []), BOTH):
        x = (floats(2, 3, 2) * 2).astype(dtype)
        assert_elements_hold(getattr(reductions, name)(keep), x, np.array(axes, np.int64), samples=2)


@pytest.mark.parametrize(("exclusive", "reverse"), list(itertools.product(BOTH, BOTH)))
def test_scans(exclusive, reverse):
    for scan in (reductions.cumulative_sum, reductions.cumulative_product, reductions.cumulative_log_sum_exp):
        assert_elements_hold(scan(exclusive, reverse), floats(2, 4), np.array(-1), linear=(0,))


def test_wrappers_and_fused_ops_state_nothing_themselves():
    summed = BoundOperands(reductions.reduce_sum(), (np.array([1]),))
    assert_elements_hold(ChannelsLast(summed), floats(2, 3, 4), linear=(0,))
    assert_elements_hold(Reordered(MatMul(), (1, 0)), floats(3, 4), floats(2, 3), linear=(0, 1))
    assert_elements_hold(with_axis(lambda axis: reductions.ArgExtreme(True, axis), 1), floats(3, 4), np.array(1))
    assert_elements_hold(activated(Gemm(), RELU), floats(2, 3), floats(3, 4), floats(4), linear=(0, 1, 2))
    halves = [floats(3, 2, 4).astype(np.float16), floats(2, 4, 2).astype(np.float16)]
    assert_elements_hold(scaled_matmul(0.5, MatMul(), (True, False)), *halves, tolerance=2e-3)
