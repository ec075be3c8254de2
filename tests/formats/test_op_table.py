"""The op table that all formats share: its notation, its versions, and what it does with a node that does not fit."""

import numpy as np
import pytest

from explorer.formats.attributes import SourceNode
from explorer.formats.op_schema import OpSchema
from explorer.formats.op_table import OpTable
from explorer.graph import OperandError
from explorer.ops.array.layout import Concat
from explorer.ops.base.custom import Custom
from explorer.ops.base.unsupported import Malformed, Unimplemented
from explorer.ops.math import arithmetic

TABLE = OpTable(
    "toy",
    {
        "Add Plus": OpSchema("a:T b:T -> sum:T where T:float|int32", arithmetic.ADD),
        "Clip": OpSchema("x:F low:F(0-1!)? high:F? ...", arithmetic.CLIP),
        "Join-1": OpSchema("part:T*", Concat(0)),
        "Join-3": OpSchema("part:T*", lambda node: Concat(node.integer("axis"))),
    },
    types="F:float",
    newest_opset=4,
)


def draft(op_type, inputs, opset=1, **attributes):
    return TABLE.draft("node", SourceNode(attributes, op_type, inputs, ["y"], opset))


def test_a_node_has_the_newest_version_up_to_its_opset():
    assert [draft("Join", ["a"], opset, axis=1).op.axis for opset in (1, 2, 3, 4)] == [0, 0, 1, 1]


@pytest.mark.parametrize(("op_type", "opset"), [("Other", 1), ("Join", 0), ("Join", 5), ("add", 1)])
def test_an_unknown_node_waits_for_a_registered_op(op_type, opset):
    assert isinstance(draft(op_type, ["a"], opset).op, Custom)


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        (draft("Plus", ["a"]), "it has 1 input, but Plus takes 2 in opset 1"),
        (draft("Join", []), "it has 0 inputs, but Join takes at least 1 in opset 1"),
        (draft("Clip", ["", "low"]), "its input x cannot be left out"),
        (draft("Join", ["a"], 3), "it lacks the attribute 'axis'"),
        (draft("Join", ["a"], 3, axis="last"), "its attribute 'axis' is 'last', but must be a whole number"),
    ],
)
def test_a_node_that_does_not_fit_is_malformed(node, reason):
    assert isinstance(node.op, Malformed)
    assert node.op.reason == reason


def test_an_input_beyond_the_implemented_ones_is_no_mistake_of_the_model():
    assert draft("Clip", ["x", "", "high", ""]).op is arithmetic.CLIP
    assert isinstance(draft("Clip", ["x", "", "", "extra"]).op, Unimplemented)


@pytest.mark.parametrize(
    ("op_type", "operands", "message"),
    [
        ("Add", [np.int64(1), np.int64(1)], "operand a must be one of bfloat16, float16, float32, float64, int32"),
        ("Add", [np.int32(1), np.float32(1)], "must have one dtype"),
        ("Clip", [np.int32(1)], "operand x must be one of bfloat16"),
        ("Clip", [np.float32(1), np.float32([1, 2])], "operand low must be a scalar or a vector with one element"),
    ],
)
def test_the_signature_checks_dtypes_and_ranks(op_type, operands, message):
    names = ["p", "q"][: len(operands)]
    with pytest.raises(OperandError, match=message):
        draft(op_type, names).signature.check(list(map(np.asarray, operands)), names)
