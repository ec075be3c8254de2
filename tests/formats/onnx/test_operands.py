"""Operands of the wrong rank or kind are conflicts exactly where onnxruntime refuses them."""

import numpy as np
import onnx
import pytest
from onnxruntime.capi._pybind_state import get_all_operator_schema

import explorer
from explorer.formats.onnx.tables import experimental, onnx_table
from tests.support.models import one_node, proto_from_text
from tests.support.oracle import onnxruntime_run

X = np.ones((2, 3), np.float32)
CODES, ONE = np.ones((2, 3), np.uint8), np.float32(1)
RANKS = {
    op_type: [parameter.role for parameter in schema.parameters[0]]
    for domain in ("", "ai.onnx.ml")
    for op_type, versions in onnx_table(domain).schemas.items()
    for schema in versions.values()
    if schema.operands and not any(schema.op is each.op for each in experimental.TABLE.values())  # onnx lacks those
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
        ("Pad", [X, [[0], [1], [0], [1]]], True),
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
        ("SoftmaxCrossEntropyLoss", [X, [0, 1]], False),
        ("SoftmaxCrossEntropyLoss", [X, [[0, 1]]], True),
        ("SoftmaxCrossEntropyLoss", [X, [0, 1, 2]], True),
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


def assert_works(proto, inputs):
    model = explorer.load(proto)
    assert not model.infer().conflicts
    assert not model.infer(inputs).conflicts
    np.testing.assert_array_equal(model.run(inputs)["out0"], onnxruntime_run(proto, inputs)["out0"])


def test_fed_pads_may_be_a_matrix_of_one_row():
    assert_works(*one_node("Pad", [X, [[0, 1, 0, 2]]]))


def test_constant_of_shape_takes_a_constant_matrix():
    assert_works(*one_node("ConstantOfShape", [[[2, 3]]], constants=[0]))


@pytest.mark.parametrize(
    ("op_type", "operands"),
    [("ConstantOfShape", [[[2, 3]]]), ("Expand", [X, [[2, 3]]]), ("Dropout", [X, ONE[None] / 2])],
)
def test_a_rank_that_only_loading_checks_is_free_if_it_is_not_declared(op_type, operands):
    proto, inputs = one_node(op_type, operands)
    assert is_refused(proto, inputs)
    assert explorer.load(proto).infer().conflicts
    proto.graph.input[-1].type.tensor_type.ClearField("shape")
    assert_works(proto, inputs)


def assert_verdict(proto, inputs, refused):
    assert is_refused(proto, inputs) == refused
    assert [conflict.node for conflict in explorer.load(proto).infer().conflicts] == ["node"] * refused


@pytest.mark.parametrize(
    ("position", "shape", "refused"),
    [(1, (1,), False), (1, (3,), True), (1, (1, 1), True), (2, (3,), True), (4, (4,), False), (4, (2,), True),
     (5, (2,), True), (5, (1, 1), True), (6, (4,), True), (7, (1, 1), True)],
)  # fmt: skip
def test_the_scales_of_a_quantised_product(position, shape, refused):
    zero = np.uint8(0)
    operands = [CODES, ONE, zero, np.ones((3, 4), np.uint8), ONE, zero, ONE, zero]
    operands[position] = np.full(shape, operands[position])
    assert_verdict(*one_node("QLinearMatMul", operands), refused)


@pytest.mark.parametrize(
    ("position", "shape"), [(None, None), (1, (1, 2, 2)), (2, (1, 1, 8, 2, 2)), (3, (2,)), (4, (4, 2, 2))]
)
def test_the_operands_of_a_deformable_convolution(position, shape):
    shapes = [(1, 1, 3, 3), (1, 1, 2, 2), (1, 8, 2, 2), (1,), (1, 4, 2, 2)]
    operands = [np.ones(shape if at == position else own, np.float32) for at, own in enumerate(shapes)]
    assert_verdict(*one_node("DeformConv", operands, opset=22), refused=position is not None)


@pytest.mark.parametrize(("state", "rows", "refused"), [("3", "2, 3", False), ("1, 3", "2, 3", True), ("3", "2", True)])
def test_the_ranks_that_the_body_of_a_scan_declares(state, rows, refused):
    proto = proto_from_text(f"""g (float[{state}] s, float[{rows}] x) => (y) {{
        [node] y = Scan(s, x) <num_scan_inputs = 1, body = b (float[3] a, float[3] row) => (c) {{ c = Add(a, row) }}>
    }}""")
    inputs = {name: np.ones(list(map(int, dims.split(","))), np.float32) for name, dims in (("s", state), ("x", rows))}
    assert_verdict(proto, inputs, refused)


@pytest.mark.parametrize(
    ("op_type", "operands"),
    [
        ("Gelu", [CODES]),
        ("BiasGelu", [X, X[0].astype(np.float16)]),
        ("QLinearSigmoid", [X, ONE, None, ONE]),
        ("DynamicQuantizeMatMul", [X, X.T, ONE]),
    ],
)
def test_the_dtypes_of_microsoft_ops(op_type, operands):
    assert_verdict(*one_node(op_type, operands, domain="com.microsoft", opset=1), refused=True)


def test_microsoft_ops_take_every_dtype_that_onnxruntime_defines():
    table = onnx_table("com.microsoft")
    definitions = [each for each in get_all_operator_schema() if each.domain == table.domain]
    assert table.schemas.keys() <= {each.name for each in definitions}
    for definition in (each for each in definitions if each.name in table.schemas):
        for ours, theirs in zip(table.version(definition.name, 1).parameters[0], definition.inputs, strict=False):
            codes = (getattr(onnx.TensorProto, kind[len("tensor(") : -1].upper()) for kind in theirs.types)
            dtypes = set(map(onnx.helper.tensor_dtype_to_np_dtype, codes))
            assert ours.allowed is None or dtypes <= ours.allowed, (definition.name, theirs.name)
            assert ours.is_optional or theirs.option.name != "Optional", (definition.name, theirs.name)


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


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("op_type", "good", "changes", "options"),
    [
        ("GatherElements", [X, [[0, -2, 1]]], {1: [[0, 2, 1]]}, {}),
        ("GatherND", [X, [[1, 2]]], {1: [[2, 1]]}, {}),
        ("ScatterElements", [X, [[0, 1, 1]], X[:1]], {1: [[0, 1, -3]]}, {}),
        ("ScatterND", [X, [[1]], X[:1]], {1: [[2]]}, {}),
        ("OneHot", [[0, 1], 2, X[:, 0]], {2: X[0]}, {}),
        ("DFT", [ones(1, 4, 2)], {0: ones(1, 4, 3)}, {}),
        ("QuantizeLinear", [X, X[0], CODES[0]], {2: np.uint8(0)}, {}),
        ("DequantizeLinear", [CODES, X[0], CODES[0]], {1: ONE}, {}),
        ("InstanceNormalization", [ones(2, 3, 2), X[0], X[0]], {0: X}, {}),
        ("Mod", [[5], [3]], {0: X, 1: X}, {}),
        ("Col2Im", [ones(1, 4, 1), [2, 2], [2, 2]], {0: ones(1, 5, 1)}, {}),
        ("Attention", [*[ones(1, 1, 2, 4)] * 3, ones(2, 2)], {3: X}, {"opset": 23}),
        *(
            ("RotaryEmbedding", [ones(1, 1, 2, 6), X, X, [[0, 1]]], changes, {"opset": 23})
            for changes in ({1: ones(3, 3)}, {3: [[0, 1, 1]]}, {0: ones(1, 1, 2, 8)})
        ),
    ],
)
def test_sizes_and_stored_indices(op_type, good, changes, options):
    bad = [changes.get(at, operand) for at, operand in enumerate(good)]
    for operands in (good, bad):
        assert_verdict(*one_node(op_type, operands, constants=range(1, 4), **options), refused=operands is bad)


@pytest.mark.parametrize(
    ("op_type", "operands", "opset", "refused"),
    [
        ("Gelu", [X], 19, True),
        ("Gelu", [X], 20, False),
        ("ThresholdedRelu", [X], 9, False),
        ("Upsample", [X, X[:, 0]], 11, True),
        ("Scatter", [X, [[0, 1, 1]], X[:1]], 11, True),
    ],
)
def test_an_op_that_the_opset_lacks(op_type, operands, opset, refused):
    assert_verdict(*one_node(op_type, operands, opset=opset), refused)


def test_explicit_and_automatic_padding_exclude_each_other():
    assert_verdict(*one_node("Conv", [ones(1, 1, 3)] * 2, auto_pad="SAME_UPPER", pads=[1, 1]), refused=True)
