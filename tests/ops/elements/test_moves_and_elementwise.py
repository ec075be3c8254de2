"""The dependence and the formulas of elementwise ops, moves, gathers, scatters and Einsum."""

import numpy as np
import pytest

import explorer
from explorer.formats.tensorflow.ops import SelectRows
from explorer.graph.elements import Fold, along
from explorer.ops.array.broadcasting import Unidirectional
from explorer.ops.array.indexing import Gather, GatherElements, GatherND
from explorer.ops.array.scattering import ScatterElements, ScatterND, ScatterSlices
from explorer.ops.math.arithmetic import ADD
from explorer.ops.math.einsum import Einsum
from explorer.ops.math.matrices import GroupedMatMul
from explorer.ops.math.reductions import ArgExtreme
from explorer.ops.nn.activations import PRelu
from explorer.ops.op import Op
from tests.support.elements import assert_elements_hold
from tests.support.models import one_node


def floats(*shape):
    return np.random.default_rng(shape).uniform(0.5, 2, shape).astype(np.float32)


def ints(*numbers):
    return np.array(numbers, np.int64)


@pytest.mark.parametrize(
    ("op_type", "operands", "linear", "attributes"),
    [
        ("Add", [floats(2, 1, 3), floats(4, 1)], (0, 1), {}),
        ("Sum", [floats(3), floats(2, 1), floats()], (0, 1, 2), {}),
        ("Max", [floats(2, 3), floats(3), floats(2, 1)], (), {}),
        ("Div", [ints(7, -7, 9), ints(2)], (), {}),
        ("Clip", [floats(2, 3), None, np.float32(1.2)], (), {}),
        ("Where", [floats(2, 1) > 1, floats(3), floats(2, 3)], (0, 1, 2), {}),
        ("CastLike", [floats(2, 3), ints(1, 2, 3, 4)], (), {}),
        ("Gelu", [floats(4)], (0,), {}),
        ("Transpose", [floats(2, 3, 4)], (0,), {"perm": [1, 2, 0]}),
        ("Concat", [floats(2, 1), floats(2, 0), floats(2, 3)], (0, 2), {"axis": 1}),
        ("Slice", [floats(4, 5), ints(3), ints(0), ints(1), ints(-2)], (0,), {}),
        ("Split", [floats(2, 5), ints(2, 3)], (0,), {"axis": -1, "outputs": 2}),
        ("Tile", [floats(2, 2), ints(2, 3)], (0,), {}),
        ("Expand", [floats(3, 1), ints(2, 1, 2)], (0,), {}),
        ("Trilu", [floats(3, 3)], (0,), {}),
        ("Trilu", [floats(2, 3, 4), np.int64(-1)], (0,), {"upper": 0}),
        (
            "TensorScatter",
            [floats(2, 2, 4, 1), floats(2, 2, 2, 1), ints(1, 3)],
            (0, 1),
            {"mode": "circular", "opset": 24},
        ),
        ("TensorScatter", [floats(2, 3), floats(2, 2)], (0, 1), {"axis": 1, "opset": 24}),
        ("Pad", [floats(2, 3), ints(1, -1, 0, 2), np.float32(5)], (0, 2), {}),
        ("Pad", [floats(3, 3), ints(2, 0, 1, 2)], (0,), {"mode": "reflect"}),
        ("OneHot", [ints(1, -1, 0), np.int64(3), floats(2)], (2,), {"axis": 0}),
        ("TopK", [floats(3, 5), ints(2)], (), {"outputs": 2}),
        (
            "MaxRoiPool",
            [floats(2, 2, 5, 6), np.float32([[1, 0, 1, 4, 4], [0, 3, 3, 9, 4]])],
            (),
            {"pooled_shape": [2, 2]},
        ),
        ("Shape", [floats(2, 3)], (), {}),
        ("Range", [np.int64(2), np.int64(9), np.int64(3)], (), {}),
    ],
)
def test_onnx_ops(op_type, operands, linear, attributes):
    (node,) = explorer.load(one_node(op_type, operands, **attributes)[0]).network.nodes
    arrays = [None if each is None else np.asarray(each) for each in operands]
    assert_elements_hold(node.op, *arrays, linear=linear, samples=8)


@pytest.mark.parametrize(
    ("op", "indices"),
    [
        (Gather(1), ints([0, -1], [2, 2])),
        (Gather(-1), np.array(1)),
        (Gather(2, batch_axes=1), ints([0, 3], [1, 1])),
        (Gather(0, fills=True), ints(1, 7, -1)),
        (GatherElements(1), ints([[2, 0], [-1, 1]])),
        (GatherND(), ints([1, 0], [0, -1])),
        (GatherND(1), ints([[2]], [[0]])),
    ],
)
def test_gathers(op, indices):
    assert_elements_hold(op, floats(2, 3, 4), indices, linear=(0,), samples=8)


@pytest.mark.parametrize("combine", ["none", "add", "sub", "mul", "max", "min", "mean"])
def test_scatters(combine):
    x, linear = floats(3, 3), () if combine in ("max", "min") else (0, 2)
    for op, indices, updates in (
        (ScatterElements(combine, 1), ints([0, 0], [-1, 1]), floats(2, 2)),
        (ScatterND(combine), ints([2], [0], [2]), floats(3, 3) + 1),
        (ScatterSlices(combine, 1, allows_scalar=True), ints(2, 0), floats()),
    ):
        assert_elements_hold(op, x, indices, updates, linear=linear, samples=9)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bij,bjk->bki", [(2, 2, 3), (1, 3, 2)]),
        ("ii->i", [(3, 3)]),
        ("iji,j", [(2, 3, 2), (3,)]),
        ("...a,ab,bc->...c", [(2, 2, 3), (3, 2), (2, 2)]),
        ("i,j->ji", [(2,), (3,)]),
    ],
)
def test_einsum(equation, shapes):
    assert_elements_hold(Einsum(equation), *(floats(*shape) for shape in shapes), linear=range(3))


def test_ops_that_align_their_operands_in_other_ways():
    assert_elements_hold(Unidirectional(ADD, axis=1), floats(2, 3, 3), floats(3), linear=(0, 1))
    assert_elements_hold(PRelu(channel_slopes=True), -floats(2, 3, 3), floats(3), linear=(0, 1))
    assert_elements_hold(SelectRows(), np.array([True, False]), floats(2, 2), -floats(2, 2), linear=(0, 1, 2))
    assert_elements_hold(ArgExtreme(False, 1, keep=False, last=True), ints([3, 1, 1], [0, 2, 0]))
    for transposed, weights in ((False, floats(3, 4, 2)), (True, floats(3, 2, 4))):
        operands = floats(2, 4), weights, ints([0, 2], [1, 1]), floats(3, 2)
        assert_elements_hold(GroupedMatMul(transposed), *operands, linear=(0, 1, 3))


@pytest.mark.parametrize(
    ("axes", "row", "complaint"),
    [([0, 1], 0, "a term lies outside"), ([None, None], 0, "does not read"), ([0, None], 1, "output 0 at")],
)
def test_the_checks_catch_an_op_that_misstates_itself(axes, row, complaint):
    class RowSums(Op):
        def run(self, x):
            return np.broadcast_to(x.sum(1, keepdims=True), x.shape)

        def dependence(self, y, x):
            return [along(x, y, axes)]

        def formula(self, y, index, x):
            return Fold("sum", x[index[0] - row])

    with pytest.raises(AssertionError, match=complaint):
        assert_elements_hold(RowSums(), floats(2, 3), linear=(0,))
