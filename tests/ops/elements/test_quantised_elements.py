"""The dependence and the formulas of quantised ops. A formula must give the very code that the kernel does."""

import ml_dtypes
import numpy as np
import pytest

from explorer.ops.math.arithmetic import ADD
from explorer.ops.nn.activations import SIGMOID, TANH
from explorer.ops.nn.convolution import Conv
from explorer.ops.nn.recurrent import BACKWARDS, Direction
from explorer.ops.nn.windows import Window
from explorer.ops.quantised import fusions, layers
from explorer.ops.quantised.fake import NudgedFakeQuantize, fake_quantize
from explorer.ops.quantised.fusions import QuantisedLstm
from explorer.ops.quantised.packed import PackedMatMul
from explorer.ops.quantised.quantise import Dequantize, DynamicQuantize, Quantize
from tests.support.draws import Draws
from tests.support.elements import assert_elements_hold

SEEDS = pytest.mark.parametrize("seed", range(4))


def codes(draw, *shape):
    return draw.rng.integers(0, 256, shape, np.uint8)


def scales(draw, *shape):
    return np.asarray(draw.rng.uniform(0.005, 0.02, shape), np.float32)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, ml_dtypes.int4, ml_dtypes.float8_e4m3fn])
@pytest.mark.parametrize(("shape", "block"), [((), 0), ((1,), 0), ((5,), 0), ((2, 3), 2)])
def test_quantize_and_dequantize(dtype, shape, block):
    draw = Draws(len(shape))
    x, scale, zero = draw.floats(2, 5) * 2, scales(draw, *shape), np.asarray(codes(draw, *shape) % 5).astype(dtype)
    assert_elements_hold(Quantize(1, block), x, scale, zero, samples=3)
    assert_elements_hold(Dequantize(1, block), Quantize(1, block).run(x, scale, zero), scale, zero, samples=2)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_ties_that_exist_only_in_the_precision_of_the_kernel(dtype):
    scale = np.array(0.1, dtype)
    x = (np.arange(12, dtype=dtype) + dtype(0.5)) * scale
    assert_elements_hold(Quantize(precision=None), x, scale, samples=12)


@SEEDS
def test_dynamic_and_fake_quantisation(seed):
    draw = Draws(seed)
    x, low, high = draw.floats(2, 3) + seed % 3, np.float32([-0.7, 0, 0.2]), np.float32([0.4, 1.1, 2])
    assert_elements_hold(DynamicQuantize(), x * (seed > 0))
    assert_elements_hold(fake_quantize(draw.choice(2, 16, 256)), x, low, high, np.float32([[-1]]), np.float32([3]))
    assert_elements_hold(NudgedFakeQuantize(4, seed % 2 == 0), x, low, high)
    assert_elements_hold(NudgedFakeQuantize(ends=(-0.3, 1)), x)


@SEEDS
def test_products(seed):
    draw = Draws(seed)
    a, b, rows, columns = (
        codes(draw, 2, 3, 4),
        codes(draw, 4, 2),
        draw.choice((), (3,), (2, 3, 1)),
        draw.choice((), (2,)),
    )
    left, right = (a, scales(draw, *rows), codes(draw, *rows)), (b, scales(draw, *columns), codes(draw, *columns))
    assert_elements_hold(layers.IntegerMatMul(), a, b, draw.maybe(left[2]), right[2], samples=2)
    result = draw.choice([scales(draw), codes(draw)], [None, None])
    op = layers.QuantisedMatMul(draw.choice(1, 0.3))
    assert_elements_hold(op, *left, *right, *result, draw.maybe(np.int32([900, -70])), samples=2)
    assert_elements_hold(fusions.DYNAMIC_MATMUL, draw.floats(3, 4), *right, draw.floats(2), samples=1)
    addends = [each for _ in "ab" for each in (codes(draw, 3), scales(draw), codes(draw))]
    assert_elements_hold(fusions.on_codes(ADD, 2), *addends, scales(draw), codes(draw), samples=1)


@SEEDS
def test_convolutions(seed):
    draw = Draws(seed)
    conv, each = Conv(Window([1, 2], [2, 1], [(1, 2), (1, 0)]), 2), draw.choice((), (4,))
    x, w, x_zero, w_zero = codes(draw, 1, 4, 4, 4), codes(draw, 4, 2, 2, 3), codes(draw), codes(draw, *each)
    assert_elements_hold(layers.IntegerConv(conv), x, w, draw.maybe(x_zero), draw.maybe(w_zero), samples=2)
    operands = [x, scales(draw), x_zero, w, scales(draw, *each), w_zero, scales(draw) * 4, codes(draw)]
    assert_elements_hold(layers.QuantisedConv(conv), *operands, draw.maybe(np.int32([900, -70, 0, 5])), samples=2)


@SEEDS
def test_packed_weights(seed):
    draw, bits = Draws(seed), (2, 4, 8)[seed % 3]
    zeros = draw.choice(None, draw.floats(3, 2), codes(draw, 3 * max(bits // 4, 1)))
    weights = [codes(draw, 3, 2, bits), scales(draw, 6), zeros, draw.maybe(np.arange(12) % 2)]
    assert_elements_hold(PackedMatMul(12, 3, bits, 8), draw.floats(2, 12), *weights, draw.floats(3), linear=(2, 5))


@SEEDS
def test_lstm(seed):
    draw = Draws(seed)
    directions = [Direction(way, [SIGMOID, TANH, TANH]) for way in draw.choice(*BACKWARDS.values())]
    count = len(directions)
    shape = draw.choice((count,), (count, 8))
    usual = [draw.floats(count, 16), draw.maybe(np.int32([3, 1])), *draw.floats(2, count, 2, 2), draw.floats(count, 6)]
    parameters = [each for _ in "wr" for each in (scales(draw, *shape) / 2, codes(draw, *shape))]
    weights = codes(draw, 2, count, 2, 8)
    assert_elements_hold(QuantisedLstm(directions), draw.floats(3, 2, 2), *weights, *usual, *parameters, samples=1)
