"""The dependence and the formulas of resizing and of sampling at given coordinates, on random attributes."""

import numpy as np
import pytest

from explorer.graph.dependence.flows import reads_of
from explorer.graph.dependence.parts import Computation
from explorer.ops.nn.grid_sampling import AffineGrid, GridSample, RoiAlign, reflect, repeat_edge
from explorer.ops.nn.interpolation import COORDINATES, LINEAR, Filter, Nearest, asymmetric, crop, cubic, triangle
from explorer.ops.nn.resizing import Resize
from tests.support.draws import Draws
from tests.support.elements import assert_elements_hold

BOTH = (False, True)


@pytest.mark.parametrize("seed", range(18))
def test_resize(seed):
    draw = Draws(seed)
    shape = draw.choice((triangle, 1), (cubic(-0.75), 2))
    sampler = Filter(*shape, draw.choice(*BOTH), draw.choice(*BOTH)) if seed % 3 else Nearest()
    op = Resize(sampler, draw.choice(crop, *COORDINATES.values()), [1, 2], outside=7, truncates=draw.choice(*BOTH))
    targets = draw.choice([np.float32([0.6, 1.5]), None], [None, np.array([draw.choice(1, 5, 8), 3])])
    x, region = draw.floats(2, 5, 4).astype(np.float64), np.float32([0.2, -0.3, 0.9, 1.1])
    assert_elements_hold(op, x, region, *targets, linear=(0,))
    assert_elements_hold(op, (np.abs(x) * 250).astype(np.uint8), region, *targets, samples=1)


@pytest.mark.parametrize(("neighbour", "read"), [(2, [True, False]), (np.inf, [True, True])])
def test_a_neighbour_without_weight_is_read_only_if_it_is_not_finite(neighbour, read):
    op, operands = Resize(LINEAR, asymmetric), [np.float32([1, neighbour]), None, np.float32([2])]
    with np.errstate(invalid="ignore"):
        y = op.run(*operands)
    assert np.isnan(y[0]) == read[1]
    assert reads_of(Computation.of(op, operands, y), np.arange(4) == 0).masks[0].tolist() == read


@pytest.mark.parametrize("seed", range(4))
def test_sampling(seed):
    draw = Draws(seed)
    x, interpolation = draw.floats(2, 2, 4, 5).astype(np.float64), draw.choice(None, LINEAR, Filter(cubic(-0.75), 2))
    op = GridSample(interpolation, draw.choice(None, repeat_edge, reflect), draw.choice(*BOTH))
    assert_elements_hold(op, x, draw.floats(2, 2, 3, 2) * 1.4, linear=(0,), samples=2)
    assert_elements_hold(AffineGrid(draw.choice(*BOTH)), draw.floats(2, 2, 3), np.array([2, 1, 2, 4]), linear=(0,))
    pool = RoiAlign([2, 3], 0.9, draw.choice(0, 2), *(draw.choice(*BOTH) for _ in range(3)))
    assert_elements_hold(pool, x, np.float32([[0.3, 0.6, 3, 2], [1, 1, 9, 4], [2, 2, 2, 2]]), np.array([1, 0, 1]))
