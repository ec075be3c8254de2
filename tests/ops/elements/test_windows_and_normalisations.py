"""The dependence and the formulas of convolution, pooling, softmax and the normalisations, on random attributes."""

import numpy as np
import pytest

from explorer.formats.tensorflow.gradients import ConvBackpropInput
from explorer.ops.nn import normalisation, pooling
from explorer.ops.nn.channels_last import ChannelsLast
from explorer.ops.nn.convolution import CausalConv, Conv, ConvTranspose
from explorer.ops.nn.softmax import Hardmax, LogSoftmax, Softmax
from explorer.ops.nn.windows import Col2Im, SamePadding, Window
from tests.support.elements import assert_elements_hold

SEEDS = pytest.mark.parametrize("seed", range(6))


def floats(*shape):
    return np.random.default_rng([int(size) for size in shape]).uniform(0.5, 2, shape).astype(np.float32)


def random_window(rng, ceil=False):
    """A window, its taps, and the sizes of an input that it fits."""
    rank = rng.integers(1, 4)
    taps, strides, dilations = rng.integers(1, 4, (3, rank)).tolist()
    padding = [rng.integers(0, 3, (rank, 2)).tolist(), *SamePadding][rng.choice(3, p=[0.6, 0.2, 0.2])]
    lengths = ((np.array(taps) - 1) * dilations + rng.integers(1, 4, rank)).tolist()
    return Window(strides, dilations, padding, ceil), taps, lengths


@SEEDS
def test_convolution(seed):
    rng = np.random.default_rng(seed)
    (window, taps, lengths), (groups, depth, filters) = random_window(rng), rng.integers(1, 4, 3).tolist()
    x, w, bias = floats(2, groups * depth, *lengths), floats(groups, filters, depth, *taps), floats(groups * filters)
    op = [Conv(window, groups), Conv(window, None), Conv(window, grouped_weights=True)][seed % 3]
    w = w if op.grouped_weights else w.reshape(-1, depth, *taps)
    assert_elements_hold(op, x, w, bias, linear=(0, 1, 2))
    assert_elements_hold(ChannelsLast(op), np.moveaxis(x, 1, -1), w, linear=(0, 1), samples=1)


@SEEDS
def test_transposed_convolution(seed):
    rng = np.random.default_rng(seed)
    (window, taps, _), (groups, depth, filters) = random_window(rng), rng.integers(1, 4, 3).tolist()
    x, w = floats(2, groups * depth, *[5] * len(taps)), floats(groups, depth, filters, *taps)
    op = ConvTranspose(window, groups, grouped_weights=seed % 2 == 0, extra=rng.integers(0, 2, len(taps)).tolist())
    w = w if op.grouped_weights else w.reshape(-1, filters, *taps)
    assert_elements_hold(op, x, w, floats(groups * filters), linear=(0, 1, 2))


@SEEDS
def test_the_transposes_of_sliding(seed):
    window, taps, lengths = random_window(np.random.default_rng(seed))
    counts = window.geometry(floats(1, 1, *lengths), taps).counts
    sizes, w = np.array([1, 4, *lengths]), floats(2, 2, *taps)
    assert_elements_hold(ConvBackpropInput(window, False), sizes[2:], w, floats(1, 2, *counts), linear=(1, 2))
    columns = floats(1, 2 * np.prod(taps), np.prod(counts))
    assert_elements_hold(Col2Im(window), columns, np.array(lengths), np.array(taps), linear=(0,))


@pytest.mark.parametrize("past", [None, floats(2, 3, 4)])
def test_causal_convolution(past):
    assert_elements_hold(
        CausalConv(2, past is None), floats(2, 3, 3), floats(3, 1, 3), floats(3), past, linear=(0, 1, 3)
    )


@SEEDS
def test_pooling(seed):
    window, taps, lengths = random_window(np.random.default_rng(seed), ceil=seed % 2 == 0)
    x = floats(2, 2, *lengths)
    largest = pooling.MaxPool(taps, window, True, column_major=seed % 3 == 0, index_axis=[None, 0, 1, 2][seed % 4])
    assert_elements_hold(largest, x if seed % 5 else (x * 2 - 1).astype(np.uint8))
    assert_elements_hold(pooling.AveragePool(taps, window, seed % 3 > 0, seed % 3 > 1), x, linear=(0,))
    assert_elements_hold(pooling.LpPool(taps, window, 1 + seed % 3), x, linear=(0,))


def test_global_and_adaptive_pooling():
    x = floats(2, 2, 5, 7)
    for op in (pooling.GLOBAL_AVERAGE_POOL, pooling.GLOBAL_MAX_POOL, pooling.global_lp_pool(3)):
        assert_elements_hold(op, x)
    assert_elements_hold(pooling.AdaptiveAveragePool(), x, np.array([3, 9]), linear=(0,))
    assert_elements_hold(pooling.AdaptiveMaxPool(), x, np.array([3, 2]))
    unpool = pooling.MaxUnpool([2], Window([2]))
    assert_elements_hold(unpool, floats(1, 1, 3), np.array([[[1, 1, 4]]]), linear=(0,), samples=6)


@pytest.mark.parametrize("family", [Softmax, LogSoftmax, Hardmax])
@pytest.mark.parametrize(("axis", "flatten"), [(-1, False), (1, False), (1, True)])
def test_softmax(family, axis, flatten):
    assert_elements_hold(family(axis, flatten), floats(2, 3, 2), linear=() if family is Hardmax else (0,))


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        (normalisation.BatchNorm(0.1), [(4,)] * 4),
        (normalisation.BatchNorm(0.1, 0.9), [(4,)] * 4),
        (normalisation.BatchNorm(0.1, 0.9, spatial=False), [(4, 3)] * 4),
        (normalisation.GroupNorm(0.1), [(4,)] * 2),
        (normalisation.GroupNorm(0.1, 2), [(4,)] * 2),
        (normalisation.GroupNorm(0.1, 2, per_group=True), [(2,)] * 2),
        (normalisation.LayerNorm(0.1), [(3,)]),
        (normalisation.LayerNorm(0.1, 1), [(4, 1), (4, 3)]),
        (normalisation.RmsNorm(0.1, -2), [(3,)]),
        (normalisation.LpNorm(1, 1), []),
        (normalisation.LpNorm(-1, 2), []),
        (normalisation.MeanVarianceNorm([0, 2], 0.1), []),
        (normalisation.MeanVarianceNorm([1], 0.1, inside_root=True), []),
        (normalisation.MeanVarianceNorm(slice(1, None), 0.1, scales=False), []),
        (normalisation.LocalResponseNorm(2, 0.5, 0.75, 1), []),
        (normalisation.LocalResponseNorm(3, 0.5, 0.75, 2), []),
    ],
)
def test_normalisations(op, shapes):
    parameters = [floats(*shape) + at for at, shape in enumerate(shapes)]
    assert_elements_hold(op, floats(3, 4, 3), *parameters, linear=range(5))
