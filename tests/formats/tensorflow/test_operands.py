"""Operands of the wrong rank or kind. `real/test_operands.py` shows that TensorFlow refuses these graphs."""

import pytest

from tests.formats.tensorflow.writing import graph

GIVEN = """
    x = Placeholder() f[2,3]
    n = Placeholder() i[]
    pair = Placeholder() i[2]
    table = Placeholder() i[1,2]
    flag = Placeholder() b[]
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
]


@pytest.mark.parametrize("lines", WRONG)
def test_a_wrong_operand_is_a_conflict(lines):
    assert {conflict.node for conflict in graph(GIVEN + lines).infer().conflicts} == {"wrong"}


def test_an_unknown_op_may_give_a_reference():
    lines = "temporary = TemporaryVariable() f[2,3] \n passed = RefIdentity(temporary) \n set = Assign(temporary, x)"
    assert not graph(GIVEN + lines).infer().conflicts
