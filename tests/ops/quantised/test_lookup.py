import ml_dtypes
import numpy as np
import pytest

import explorer
from explorer.analysis.compare.matching.weights import weight_pairs
from explorer.ops.quantised.lookup import QuantisedGather
from tests.support.elements import assert_elements_hold
from tests.support.models import one_node
from tests.support.oracle import assert_op_matches, assert_same

RANDOM = np.random.default_rng(0)
MICROSOFT = {"domain": "com.microsoft", "opset": 1}
INDICES = np.int64([[0, -1, 2], [1, 2, -3]])


def codes(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return RANDOM.integers(limits.min, limits.max + 1, shape).astype(dtype)


def scales(*shape):
    return RANDOM.uniform(0.5, 1, shape).astype(np.float32)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(("axis", "block_axis"), [(0, 1), (0, -1), (1, 1), (2, 1), (0, 2)])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_tables_of_four_bit_codes(dtype, axis, block_axis, has_zeros):
    shape = [3, 20, 18]
    blocks = [2 if at == block_axis % 3 else size for at, size in enumerate(shape)]
    operands = [codes(dtype, *shape), INDICES, scales(*blocks), codes(dtype, *blocks) if has_zeros else None]
    how = {"gather_axis": axis, "quantize_axis": block_axis, "block_size": 16, "constants": (0, 2, 3)}
    assert_op_matches("GatherBlockQuantized", operands, **how, **MICROSOFT)


@pytest.mark.parametrize(("block", "shape"), [(16, (3, 2)), (16, (1, 2)), (0, (3, 1)), (0, (1, 1))])
def test_tables_of_eight_bit_floats(block, shape):
    operands = [RANDOM.normal(size=(3, 20)).astype(ml_dtypes.float8_e4m3fn), INDICES, scales(*shape)]
    assert_op_matches("GatherBlockQuantized", operands, block_size=block, constants=(0, 2), **MICROSOFT)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_tables_of_packed_bytes(bits, has_zeros):
    zeros = codes(np.uint8, 3, -(-3 * bits // 8)) if has_zeros else None
    operands = [codes(np.uint8, 3, 6 * bits), INDICES, scales(3, 3), zeros]
    assert_op_matches("GatherBlockQuantized", operands, block_size=16, bits=bits, **MICROSOFT)
    assert_elements_hold(QuantisedGather(0, 1, 16, bits), *operands, samples=2)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, np.uint8])
def test_compare_pairs_the_table_with_its_float_source(dtype):
    steps, table = scales(3, 2), codes(ml_dtypes.int4, 3, 32)
    real = (table.astype(np.float32) + 0.1) * steps.repeat(16, 1)
    if dtype is np.uint8:
        shifted = (table.astype(np.int8) + 8).astype(np.uint8)
        table = shifted[:, ::2] | shifted[:, 1::2] << 4
    plain, _ = one_node("Gather", [real, INDICES], constants=(0,))
    quantised, _ = one_node(
        "GatherBlockQuantized", [table, INDICES, steps], block_size=16, constants=(0, 2), **MICROSOFT
    )
    pairs = weight_pairs(explorer.load(plain).network, explorer.load(quantised).network, {})
    assert_same(pairs["in0"].tensor(), real - 0.1 * steps.repeat(16, 1))


@pytest.mark.parametrize("channels_last", [0, 1])
def test_onnxruntime_s_own_quantised_convolution(channels_last):
    x, w = codes(np.uint8, 1, 3, 3, 3), codes(np.int8, 2, 3, 2, 2)
    operands = [x, np.float32(0.1), np.uint8(120), w, scales(2), np.int8([0, 0]), np.float32(30), np.uint8(128)]
    assert_op_matches("QLinearConv", [*operands, np.int32([5, -900])], channels_last=channels_last, **MICROSOFT)
