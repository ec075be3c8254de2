"""Operands of the wrong rank or dtype. `runtime/test_operands.py` shows that OpenVINO refuses these layers."""

import numpy as np
import pytest

import explorer
from tests.formats.openvino.layer_cases import Case

X = np.ones((2, 3), np.float32)
WRONG = [
    Case(kind, operands, 1, attributes, 0)
    for kind, operands, attributes in [
        ("Reshape-1", (X, [[3, 2]]), {"special_zero": False}),
        ("ReduceSum-1", (X, [[0]]), {}),
        ("Tile-1", (X, 2), {}),
        ("Range-1", ([0], [3], [1]), {}),
        ("Slice-8", (X, 0, 1, 1), {}),
        ("Gather-8", (X, [0], [[0]]), {}),
        ("ReLU-1", (X > 0,), {}),
        ("Abs-1", (X > 0,), {}),
        ("Add-1", (X > 0, X > 0), {}),
        ("BitwiseNot-13", (X,), {}),
        ("IsNaN-10", (X.astype(np.int32),), {}),
        ("ReduceMax-1", (X > 0, [0]), {}),
    ]
]


@pytest.mark.parametrize("case", WRONG, ids=str)
def test_a_wrong_operand_is_a_conflict(case, tmp_path):
    model = explorer.load(case.save(tmp_path))
    assert {conflict.node for conflict in model.infer().conflicts} == {"y"}
    with pytest.raises(explorer.ExplorerError, match="must be"):
        model.run(case.inputs)
