import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from onnx import helper

import explorer
from tests.support.layers import assert_refused, ours
from tests.support.models import one_node
from tests.support.oracle import assert_facts_hold, assert_op_matches, assert_same, onnxruntime_run
from tests.support.tensors import (
    axes_of,
    broadcastable,
    filled,
    flags,
    int64s,
    one_of,
    randoms,
    shapes,
    tensors,
)

BYTES = ("uint8", "int8")
MICROSOFT = {"domain": "com.microsoft", "opset": 1}


def codes(random, shape, dtype="uint8"):
    # Weights stay within 7 bits, since onnxruntime's 16-bit intermediate sums saturate on some processors.
    return filled(random, shape, dtype, -63, 63 if dtype == "int8" else 127)


def scales(random, shape=(), low=0.01, high=0.05):
    return filled(random, shape, "float32", low, high)


def quantised(random, shape, dtype="uint8", per=()):
    return [codes(random, shape, dtype), scales(random, per), codes(random, per, dtype)]


def assert_within_a_step(op_type, operands, **options):
    """Codes may differ by one where the runtimes round an intermediate result differently."""
    (actual,), (expected,) = (
        ours(op_type, operands, **options),
        onnxruntime_run(*one_node(op_type, operands, **options)).values(),
    )
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    gaps = np.abs(actual.astype(int) - expected)
    assert gaps.max(initial=0) <= 1 and gaps.sum() <= 2 + gaps.size / 10


@st.composite
def granularities(draw):
    """A shape, that of its scales, and the attributes that say how they go together."""
    shape = draw(shapes(min_rank=1, smallest=1, largest=5))
    axis, block = draw(axes_of(len(shape))), draw(st.integers(2, 3))
    blocks = tuple(-(-size // block) if at == axis % len(shape) else size for at, size in enumerate(shape))
    options = [
        ((), {"opset": draw(one_of(10, 13, 19, 21))}),
        ((shape[axis],), {"axis": axis, "opset": draw(one_of(13, 19, 21))}),
        ((shape[axis],), {"axis": axis, **MICROSOFT}),
    ]
    return shape, *draw(one_of(*options, *[(blocks, {"axis": axis, "block_size": block})] * (max(blocks) > 1)))


@given(granularities(), one_of(*BYTES, "int16", "uint16"), flags, randoms)
def test_quantize_and_dequantize(granularity, dtype, has_zero, random):
    shape, per, options = granularity
    assume(dtype in BYTES or options.get("opset", 21) in (1, 21))
    x, *settings = quantised(random, shape, dtype, per)[: 2 + has_zero]
    assert_op_matches("QuantizeLinear", [filled(random, shape, "float32"), *settings], **options)
    assert_op_matches("DequantizeLinear", [x, *settings], **options)


def test_halves_round_to_even():
    assert_op_matches("QuantizeLinear", [np.float32([0.5, 1.5, 2.5, -0.5, 1e9, -np.inf]), np.float32(1), np.uint8(3)])


def test_there_must_be_a_scale_for_each_index():
    assert_refused("DequantizeLinear", [np.ones((2, 3), np.int8), np.ones(2, np.float32)], r"have the shape \[3\]")


@given(tensors(["float32"], smallest=1), one_of(-5, 0, 5), flags)
def test_dynamic_quantize(x, shift, is_zero):
    assert_op_matches("DynamicQuantizeLinear", [np.float32((x + shift) * (1 - is_zero))], outputs=3)


@given(shapes(max_rank=2), shapes(3, 3, smallest=1), one_of(*BYTES), flags, randoms)
def test_products(batch, sizes, dtype, per_column, random):
    rows, depth, columns = sizes
    a, a_scale, a_zero = quantised(random, (*batch, rows, depth))
    b, b_scale, b_zero = quantised(random, (depth, columns), dtype, (columns,) * per_column)
    assert_op_matches("MatMulInteger", [a, b, a_zero, b_zero])
    assert_within_a_step("QLinearMatMul", [a, a_scale, a_zero, b, b_scale, b_zero, np.float32(0.1), np.uint8(99)])
    assume(a.size)
    bias, x = filled(random, [columns], "float32"), filled(random, a.shape, "float32")
    assert_op_matches("MatMulIntegerToFloat", [a, b, a_scale, b_scale, a_zero, b_zero, bias], **MICROSOFT)
    assert_op_matches("DynamicQuantizeMatMul", [x, b, b_scale, b_zero, bias], **MICROSOFT)


@pytest.mark.parametrize("depth", [258, 259, 5000, 40_000])
def test_long_sums_are_exact_and_wrap_at_32_bits(depth):
    a = np.full((1, depth), 255, np.uint8)
    assert_same(ours("MatMulInteger", [a, a.T])[0], int64s([[255 * 255 * depth]]).astype(np.int32))


def test_each_row_may_have_its_own_zero_point():
    a, zeros = np.uint8([[1, 2], [3, 4]]), np.uint8([1, 3])
    assert ours("MatMulInteger", [a, np.eye(2, dtype=np.uint8), zeros])[0].tolist() == [[0, 1], [0, 1]]


@given(st.integers(1, 2), st.integers(1, 2), st.integers(1, 2), one_of(*BYTES), flags, randoms)
def test_convolutions(rank, groups, stride, dtype, per_channel, random):
    x, x_scale, x_zero = quantised(random, (2, 2 * groups, *[5] * rank))
    w, w_scale, w_zero = quantised(random, (4, 2, *[3] * rank), dtype)
    options = {"group": groups, "strides": [stride] * rank, "pads": [1] * rank + [0] * rank}
    assert_op_matches("ConvInteger", [x, w, x_zero, w_zero], **options)
    if per_channel:
        w_scale, w_zero = scales(random, [4]), np.full(4, w_zero)
    bias = filled(random, [4], "int32", -999, 999)
    operands = [x, x_scale, x_zero, w, w_scale, w_zero, np.float32(0.3), np.uint8(99), bias]
    assert_within_a_step("QLinearConv", operands, **options)


@given(shapes(3, 3, smallest=1), flags, flags, flags, randoms)
def test_gemm(sizes, flip_a, flip_b, to_float, random):
    rows, depth, columns = sizes
    a = quantised(random, (rows, depth)[:: -1 if flip_a else 1])
    b = quantised(random, (depth, columns)[:: -1 if flip_b else 1], "int8", [columns])
    operands = [*a, *b, filled(random, [columns], "int32", -999, 999)]
    options = {"transA": flip_a, "transB": flip_b, "alpha": 0.5, **MICROSOFT}
    if to_float:
        assert_op_matches("QGemm", operands, **options)
    else:
        assert_within_a_step("QGemm", [*operands, np.float32(0.1), np.uint8(99)], **options)


@given(one_of(2, 4, 8), st.integers(1, 70), st.integers(1, 5), one_of(None, "packed", "float"), flags, randoms)
def test_packed_matmul(bits, depth, width, zeros, has_bias, random):
    assume(zeros != "float" or bits == 4)
    blocks = -(-depth // 16)
    operands = [
        filled(random, (2, 3, depth), "float32"),
        filled(random, (width, blocks, 2 * bits), "uint8", 0, 255),
        scales(random, (width, blocks)),
        {
            "packed": filled(random, (width, -(-blocks * bits // 8)), "uint8", 0, 255),
            "float": filled(random, (width, blocks), "float32", 0, 15),
        }.get(zeros),
        *([None, filled(random, [width], "float32")] * has_bias),
    ]
    assert_op_matches("MatMulNBits", operands, K=depth, N=width, bits=bits, block_size=16, atol=1e-4, **MICROSOFT)


@given(one_of("QLinearAdd", "QLinearMul"), broadcastable(2, ["bool"]), one_of(*BYTES), randoms)
def test_binary(op_type, like, dtype, random):
    a, b = (quantised(random, x.shape, dtype) for x in like)
    assert_within_a_step(op_type, [*a, *b, scales(random), codes(random, (), dtype)], **MICROSOFT)


@pytest.mark.parametrize(
    ("op_type", "options"),
    [
        ("QLinearSigmoid", {}),
        ("QLinearLeakyRelu", {"alpha": 0.2}),
        ("QLinearGlobalAveragePool", {"channels_last": 0}),
        ("QLinearGlobalAveragePool", {"channels_last": 1}),
        ("QLinearAveragePool", {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1]}),
        ("QLinearAveragePool", {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1, "channels_last": 1}),
    ],
)
@pytest.mark.parametrize("dtype", BYTES)
def test_unary(op_type, options, dtype):
    random = np.random.default_rng(0)
    operands = [*quantised(random, (2, 3, 4, 5), dtype), scales(random), codes(random, (), dtype)]
    assert_within_a_step(op_type, operands, **options, **MICROSOFT)


def test_without_a_zero_point_the_result_has_the_dtype_of_the_operands():
    operands = [np.int8([-3, 100]), np.float32(1), None] * 2 + [np.float32(1)]
    assert_same(ours("QLinearAdd", operands, **MICROSOFT)[0], np.int8([-6, 127]))


@pytest.mark.parametrize("version", [11, 13])
def test_softmax(version):
    operands = [*quantised(np.random.default_rng(0), (2, 3, 4)), np.float32(1 / 256), np.uint8(0)]
    proto, inputs = one_node("QLinearSoftmax", operands, axis=1, **MICROSOFT)
    proto.graph.node[0].attribute.append(helper.make_attribute("opset", version))
    assert_facts_hold(explorer.load(proto), inputs)
    gaps = explorer.load(proto).run(inputs)["out0"].astype(int) - onnxruntime_run(proto, inputs)["out0"]
    assert np.abs(gaps).max() <= 1


@given(one_of(*BYTES), randoms)
def test_concat_and_where(dtype, random):
    a, b, (_, *result) = (quantised(random, (2, 3), dtype) for _ in range(3))
    assert_within_a_step("QLinearConcat", [*result, *a, *b], axis=-1, **MICROSOFT)
    assert_within_a_step("QLinearWhere", [filled(random, (2, 3), "bool"), *a, *b, *result], **MICROSOFT)


@given(flags, flags, flags, randoms)
def test_attention(causal, padded, cached, random):
    x, x_scale, x_zero = quantised(random, (2, 3, 8))
    w, w_scale, w_zero = quantised(random, (8, 24), "int8")
    padding, past = np.int32([3, 2]) if padded else None, filled(random, (2, 2, 2, 2, 4), "float32") if cached else None
    operands = [x, w, filled(random, [24], "float32"), x_scale, w_scale / 10, padding, x_zero, w_zero, past]
    options = {"num_heads": 2, "unidirectional": causal, "outputs": 1 + cached, **MICROSOFT}
    assert_op_matches("QAttention", operands, atol=1e-4, **options)


def test_embedding():
    random = np.random.default_rng(0)
    tokens, segments = (filled(random, (2, 3), "int32", 0, high) for high in (6, 1))
    tables, *settings = zip(*(quantised(random, shape) for shape in [(7, 4), (5, 4), (2, 4), [4], [4]]), strict=True)
    operands = [tokens, segments, *tables, np.int32([[1, 1, 0], [1, 1, 1]]), *settings[0], *settings[1]]
    assert_op_matches("QEmbedLayerNormalization", operands, outputs=2, atol=1e-4, **MICROSOFT)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("per_column", [False, True])
def test_lstm(direction, per_column):
    random, ways = np.random.default_rng(0), 1 + (direction == "bidirectional")
    per = (ways, 12) if per_column else (ways,)
    operands = [
        filled(random, (4, 2, 5), "float32"),
        *(codes(random, (ways, depth, 12), "int8") for depth in (5, 3)),
        filled(random, (ways, 24), "float32", -1, 1),
        *[None] * 4,
        *[scales(random, per, 0.005, 0.01), np.zeros(per, np.int8)] * 2,
    ]
    assert_op_matches("DynamicQuantizeLSTM", operands, direction=direction, hidden_size=3, outputs=3, **MICROSOFT)
