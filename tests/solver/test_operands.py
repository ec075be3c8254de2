"""Operands of the wrong rank or kind are conflicts exactly where onnxruntime refuses them."""

import numpy as np
import onnx
import pytest

import explorer
from explorer.formats.onnx.tables import onnx_table
from tests.support.models import one_node, proto_from_text
from tests.support.oracle import onnxruntime_run

X = np.ones((2, 3), np.float32)
CODES, ONE = np.ones((2, 3), np.uint8), np.float32(1)
RANKS = {
    op_type: [parameter.role for parameter in schema.parameters[0]]
    for domain in ("", "ai.onnx.ml")
    for op_type, versions in onnx_table(domain).schemas.items()
    for schema in versions.values()
    if schema.operands
}


def is_refused(proto, inputs):
    try:
        onnxruntime_run(proto, inputs)
    except Exception:  # onnxruntime's errors have no common base
        return True
    return False


@pytest.mark.parametrize("constant", [False, True], ids=["fed", "stored"])
@pytest.mark.parametrize(
    ("op_type", "operands", "refused"),
    [
        ("Reshape", [X, [[3, 2]]], True),
        ("Reshape", [X, 6], True),
        ("Slice", [X, [[0]], [[1]]], True),
        ("Slice", [X, 0, 1], True),
        ("Tile", [X, [[1, 2]]], True),
        ("ReduceSum", [X, 0], True),
        ("Squeeze", [X[None], 0], True),
        ("Unsqueeze", [X, 0], False),
        ("Unsqueeze", [X, [[0]]], True),
        ("Pad", [X, [[0, 1], [0, 1]]], True),
        ("Pad", [X, [0, 1, 0, 1], ONE[None]], False),
        ("Clip", [X, ONE[None]], False),
        ("Clip", [X, X[0]], True),
        ("CumSum", [X, [0]], False),
        ("CumSum", [X, [0, 1]], True),
        ("Trilu", [X, [0, 1]], True),
        ("Range", [0, [3, 4], 1], True),
        ("ConstantOfShape", [3], True),
        ("OneHot", [[0, 1], [2, 2], [0, 1]], True),
        ("DequantizeLinear", [CODES, ONE, CODES[:, 0]], True),
        ("Det", [X[0]], True),
        ("NegativeLogLikelihoodLoss", [X, [[0, 1]]], True),
    ],
)
def test_ranks(op_type, operands, refused, constant):
    proto, inputs = one_node(op_type, operands, constants=range(1, 4) if constant else ())
    assert is_refused(proto, inputs) == refused
    model = explorer.load(proto)
    assert [conflict.node for conflict in model.infer().conflicts] == ["node"] * refused
    if refused and op_type in RANKS:
        with pytest.raises(explorer.ExplorerError, match="node"):
            model.run(inputs)


@pytest.mark.parametrize("constant", [False, True], ids=["fed", "stored"])
def test_expand_takes_any_constant_as_a_shape(constant):
    proto, inputs = one_node("Expand", [X, [[2, 3]]], constants=[1] * constant)
    assert is_refused(proto, inputs) == bool(explorer.load(proto).infer().conflicts) == (not constant)


@pytest.mark.parametrize(
    "nodes",
    [
        "s = SequenceConstruct(x)  [wrong] y = Relu(s)",
        "s = SequenceConstruct(x)  [wrong] y = Shape(s)",
        "o = Optional(x)  [wrong] y = Add(x, o)",
        "[wrong] y = SequenceLength(x)",
        """no = Constant<value = bool {0}>()
        y = If(no) <then_branch = a () => (float[2, 3] t) { i = Shape(x)  [wrong] t = Add(x, i) },
                    else_branch = b () => (float[2, 3] e) { e = Relu(x) }>""",
        """no = Constant<value = bool {0}>()
        y = If(no) <then_branch = a () => (float[2, 3] t) { [wrong] t = Concat(x, x) },
                    else_branch = b () => (float[2, 3] e) { e = Relu(x) }>""",
    ],
    ids=[
        "sequence",
        "shape of a sequence",
        "optional",
        "tensor",
        "dtype in a dead branch",
        "attribute in a dead branch",
    ],
)
def test_kinds(nodes):
    proto = proto_from_text(f"g (float[2, 3] x) => (y) {{ {nodes} }}")
    assert is_refused(proto, {"x": X})
    assert [conflict.node for conflict in explorer.load(proto).infer().conflicts] == ["wrong"]


def test_a_single_element_is_a_requirement():
    text = "g (int64[n] limit) => (y) <int64 one = {1}> { y = Range(one, limit, one) }"
    assert list(map(str, explorer.load(proto_from_text(text)).infer().requirements)) == ["n == 1"]


def test_the_ranks_name_operands_of_the_schemas():
    named = {(s.name, formal.name) for s in onnx.defs.get_all_schemas_with_history() for formal in s.inputs}
    assert {(op_type, role) for op_type, ranks in RANKS.items() for role in ranks} <= named
