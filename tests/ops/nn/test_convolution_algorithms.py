"""Each algorithm, on shapes large enough to be chosen and to be cut into blocks."""

import numpy as np
import pytest

import explorer
from explorer.ops.nn import convolution_algorithms as algorithms
from explorer.ops.nn.windows import Window
from tests.support.models import one_node
from tests.support.oracle import assert_same, onnxruntime_run

CASES = [  # the algorithm, the shapes of the input and the weights, the stride, the dilation, and the pads
    (algorithms.pointwise, (2, 12, 30, 31), (18, 4, 1, 1), 1, 1, (0, 0)),
    (algorithms.im2col, (2, 12, 30, 31), (18, 12, 1, 1), 2, 1, (0, 0)),
    (algorithms.im2col, (1, 32, 25, 27), (32, 32, 3, 3), 1, 1, (2, 0)),
    (algorithms.gathered, (2, 40, 9, 11), (48, 20, 3, 2), 1, 2, (2, 1)),
    (algorithms.gathered, (1, 32, 30, 41), (8, 32, 1, 1), 2, 1, (0, 0)),
    (algorithms.gathered, (1, 32, 30, 42), (8, 32, 3, 3), 2, 1, (0, 1)),
    (algorithms.gathered, (2, 32, 99), (8, 32, 5), 3, 1, (4, 0)),
    (algorithms.depthwise, (2, 37, 40, 41), (37, 1, 3, 3), 1, 1, (1, 1)),
    (algorithms.depthwise, (1, 37, 40, 41), (74, 1, 5, 3), 1, 2, (0, 3)),
    (algorithms.depthwise, (1, 90, 40, 41), (90, 1, 3, 3), 2, 1, (0, 1)),
    (algorithms.depthwise, (1, 5, 6, 7), (5, 1, 3, 3), 1, 9, (9, 9)),
    (algorithms.depthwise, (2, 50, 999), (50, 1, 7), 1, 1, (6, 0)),
    (algorithms.depthwise, (1, 9, 10, 11, 12), (9, 1, 3, 2, 3), 1, 1, (1, 1)),
    (algorithms.shifted_sums, (2, 33, 25, 27), (20, 33, 3, 3), 1, 1, (1, 1)),
    (algorithms.shifted_sums, (1, 33, 101, 90), (8, 33, 3, 3), 1, 1, (1, 1)),
    (algorithms.shifted_sums, (1, 32, 2, 5000), (8, 32, 3, 3), 1, 1, (1, 1)),
    (algorithms.shifted_sums, (1, 32, 200, 1), (8, 32, 3, 3), 1, 1, (1, 1)),
    (algorithms.shifted_sums, (1, 32, 1, 200), (8, 32, 3, 3), 1, 1, (1, 1)),
]


@pytest.mark.parametrize(("algorithm", "image", "filters", "stride", "dilation", "pads"), CASES)
@pytest.mark.parametrize("poisoned", [False, True])
def test_an_algorithm_matches_onnxruntime(algorithm, image, filters, stride, dilation, pads, poisoned):
    """A NaN or an infinity must reach exactly the results whose windows hold it."""
    random, rank = np.random.default_rng(0), len(image) - 2
    x, w = (random.standard_normal(shape, np.float32) for shape in (image, filters))
    window = Window([stride] * rank, [dilation] * rank, [pads] * rank)
    assert algorithms.choose_algorithm(x, w, window.geometry(x, filters[2:])) is algorithm
    if poisoned:
        x[0, 1].flat[0], x[0, 2].flat[image[-1] - 1], x[-1, -1].flat[-1] = np.nan, np.inf, -np.inf
    attributes = {"strides": window.strides, "dilations": window.dilations, "pads": np.repeat(pads, rank).tolist()}
    proto, inputs = one_node("Conv", [x, w], group=image[1] // filters[1], **attributes)
    assert_same(explorer.load(proto).run(inputs), onnxruntime_run(proto, inputs), atol=1e-4)


def test_an_infinite_weight_times_padding_is_nan():
    x, w = np.ones((1, 32, 20, 20), np.float32), np.ones((8, 32, 3, 3), np.float32)
    w[0, 0, 1, 0] = np.inf
    proto, inputs = one_node("Conv", [x, w], pads=[1] * 4)
    y = explorer.load(proto).run(inputs)["out0"]
    assert np.isnan(y[0, 0, :, 0]).all() and np.isposinf(y[0, 0, :, 1:]).all()
