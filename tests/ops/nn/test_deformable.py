import numpy as np
import pytest

from tests.support.layers import normal
from tests.support.oracle import assert_op_matches


@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 2), (2, 1)])
def test_deformable_convolution(groups, offset_groups):
    shapes = [(2, 4, 5, 6), (4, 4 // groups, 2, 3), (2, 12 * offset_groups, 5, 3), (4,), (2, 6 * offset_groups, 5, 3)]
    operands = [normal(np.random.default_rng(at), *shape) for at, shape in enumerate(shapes)]
    window = {"strides": [1, 2], "dilations": [2, 1], "pads": [1, 0, 1, 1]}
    assert_op_matches("DeformConv", operands, opset=22, group=groups, offset_group=offset_groups, **window)
