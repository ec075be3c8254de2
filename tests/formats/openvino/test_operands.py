"""Operands of the wrong rank or dtype. `runtime/test_operands.py` shows that OpenVINO refuses these layers."""

import numpy as np
import pytest

import explorer
from tests.formats.openvino.layer_cases import Case

X = np.ones((2, 3), np.float32)
BY_SIZES = {"mode": "nearest", "shape_calculation_mode": "sizes", "pads_begin": "0,0", "pads_end": "0,0"}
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
        ("Interpolate-11", (X > 0, [4, 6]), BY_SIZES),
        ("Interpolate-11", (X, np.float32([4, 6])), BY_SIZES),
        ("Interpolate-11", (X, [2, 2]), {**BY_SIZES, "shape_calculation_mode": "scales"}),
        ("Interpolate-4", (X, [[4, 6]], np.float32([2, 2])), BY_SIZES),
        ("Interpolate-4", (X, [4, 6], [2, 2]), BY_SIZES),
    ]
]


@pytest.mark.parametrize("case", WRONG, ids=str)
def test_a_wrong_operand_is_a_conflict(case, tmp_path):
    model = explorer.load(case.save(tmp_path))
    assert {conflict.node for conflict in model.infer().conflicts} == {"y"}
    with pytest.raises(explorer.ExplorerError, match="must be"):
        model.run(case.inputs)


@pytest.mark.parametrize(("kind", "operands"), [("PReLU-1", (X, X[:, 0])), ("Roll-7", (X, [1, 1, 1], [0, 1]))])
def test_a_vector_of_the_wrong_length_is_a_conflict(kind, operands, tmp_path):
    model = explorer.load(Case(kind, operands, 1, {}, 0).save(tmp_path))
    assert [conflict.node for conflict in model.infer().conflicts] == ["y"]
