"""Operands of the wrong rank or kind. `real/test_operands.py` shows that TensorFlow refuses these graphs."""

import numpy as np
import pytest

import explorer
from tests.formats.tensorflow.writing import graph, text_of

GIVEN = """
    x = Placeholder() f[2,3]
    n = Placeholder() i[]
    pair = Placeholder() i[2]
    table = Placeholder() i[1,2]
    flag = Placeholder() b[]
    stack = Placeholder() f[2,3,3]
    matrix = Placeholder() f[3,3]
    main = Const() 0 dtype=DT_INT32
    handle = VarHandleOp() f[2,3]
"""
WRONG = [
    "wrong = Reshape(x, table) T=DT_FLOAT",
    "wrong = Tile(x, table) T=DT_FLOAT",
    "wrong = ArgMax(x, pair) T=DT_FLOAT",
    "wrong = Fill(pair, x) T=DT_FLOAT",
    "wrong = Sqrt(n) T=DT_INT32",
    "wrong = AddV2(flag, flag) T=DT_BOOL",
    "wrong = GatherV2(x, x, n) Tparams=DT_FLOAT Tindices=DT_FLOAT Taxis=DT_INT32",
    "wrong = Relu(handle) T=DT_FLOAT",
    "wrong = ReadVariableOp(x) dtype=DT_FLOAT",
    "wrong = TensorListLength(x)",
    "wrong = AssignSub(x, x) T=DT_FLOAT",
    "wrong = RefIdentity(x) T=DT_FLOAT",
    "wrong = RefSwitch(x, flag) T=DT_FLOAT \n update = AssignSub(wrong:1, x) T=DT_FLOAT",
    "wrong = Switch(x, pair) T=DT_FLOAT",
    "wrong = DynamicStitch(pair, pair, x, matrix) T=DT_FLOAT N=2",
    "wrong = DynamicStitch(table, x) T=DT_FLOAT N=1",
    "wrong = MatrixSetDiagV3(matrix, x, main) T=DT_FLOAT",
    "wrong = BatchMatMul(stack, matrix) T=DT_FLOAT",
    "wrong = SparseSoftmaxCrossEntropyWithLogits(matrix, pair) T=DT_FLOAT Tlabels=DT_INT32",
]
MATRIX_OF_AXES = "y = Sum(x, table) T=DT_FLOAT"
# TensorFlow's shape inference refuses these ranks of `free`, but its kernels take them.
UNDECLARED = "x = Placeholder() f[2,3] \n free = Placeholder() i \n"
X = np.arange(6, dtype=np.float32).reshape(2, 3)
ACCEPTED = [
    ("y = Sum(x, free) T=DT_FLOAT", [[0, 1]], X.sum()),
    ("y = Max(x, free) T=DT_FLOAT", [[1]], X.max(1)),
    ("y = Reshape(x, free) T=DT_FLOAT", 6, X.ravel()),
    ("y = ConcatV2(x, x, free) T=DT_FLOAT", [1], np.hstack([X, X])),
    ("one = Const() 1 dtype=DT_INT32 \n y = Fill(free, one) T=DT_INT32", 2, [1, 1]),
    ("one = Const() 1 dtype=DT_INT32 \n y = Range(one, free, one)", [3], [1, 2]),
]


@pytest.mark.parametrize("lines", WRONG)
def test_a_wrong_operand_is_a_conflict(lines):
    assert {conflict.node for conflict in graph(GIVEN + lines).infer().conflicts} == {"wrong"}


@pytest.mark.parametrize(("lines", "free", "expected"), ACCEPTED)
def test_an_input_of_undeclared_rank_may_have_any_rank_that_the_kernel_takes(lines, free, expected):
    model, inputs = graph(UNDECLARED + lines, "versions { producer: 21 }"), {"x:0": X, "free:0": np.int32(free)}
    assert not model.infer(inputs).conflicts
    np.testing.assert_array_equal(model.run(inputs)["y:0"], expected)


@pytest.mark.parametrize(("version", "refused"), [(20, False), (21, True)])
def test_only_old_graphs_may_declare_a_matrix_of_axes(version, refused):
    model = graph(GIVEN + MATRIX_OF_AXES, f"versions {{ producer: {version} }}")
    assert bool(model.infer().conflicts) == refused


def test_an_unknown_op_may_give_a_reference():
    lines = "temporary = TemporaryVariable() f[2,3] \n passed = RefIdentity(temporary) \n set = Assign(temporary, x)"
    assert not graph(GIVEN + lines).infer().conflicts


@pytest.mark.parametrize(("channels", "conflicts"), [(2, []), (4, ["y"])])
def test_depthwise_weights_are_for_the_channels_of_the_input(channels, conflicts):
    text = text_of(f"""x = Placeholder() f[1,3,3,2] \n w = Placeholder() f[1,1,{channels},1]
        y = DepthwiseConv2dNative(x, w) T=DT_FLOAT padding=SAME strides=1""")
    model = explorer.load(text.replace("{ i: 1 }", "{ list { i: [1, 1, 1, 1] } }").encode())
    assert [conflict.node for conflict in model.infer().conflicts] == conflicts


def convolution_backwards(channels):
    text = text_of(f"""sizes = Const() [1,3,3,{channels}] dtype=DT_INT32
        w = Placeholder() f[1,1,2,4] \n x = Placeholder() f[1,3,3,4]
        y = Conv2DBackpropInput(sizes, w, x) T=DT_FLOAT padding=SAME strides=1""")
    return text.replace("{ i: 1 }", "{ list { i: [1, 1, 1, 1] } }")


@pytest.mark.parametrize(("channels", "conflicts"), [(2, []), (3, ["y"]), (6, ["y"])])
def test_a_backward_convolution_gives_the_channels_that_its_weights_are_for(channels, conflicts):
    model = explorer.load(convolution_backwards(channels).encode())
    assert [conflict.node for conflict in model.infer().conflicts] == conflicts
