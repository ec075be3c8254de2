"""What depends only on weights is computed once. That must never change a result, nor pass the memory limits."""

import copy
import gc

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import explorer
from explorer.graph import prepared
from tests.support.memory import with_peak
from tests.support.models import one_node
from tests.support.oracle import assert_same, onnxruntime_run

DEPTH, WIDTH = 512, 256
WIDE_BYTES = 4 * DEPTH * WIDTH
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2, DEPTH)).astype(np.float32)
SHUFFLED_GROUPS = RANDOM.permutation(DEPTH).astype(np.int32) // 32


def codes(*shape, dtype=np.uint8):
    return RANDOM.integers(0, 256, shape).astype(dtype)


def packed_product(depth, width, *optional):
    blocks = -(-depth // 32)
    x, scales = RANDOM.normal(size=(2, depth)), RANDOM.uniform(0.001, 0.002, (width, blocks))
    operands = [x.astype(np.float32), codes(width, blocks, 16), scales.astype(np.float32), *optional]
    return layer("MatMulNBits", operands, domain="com.microsoft", opset=1, K=depth, N=width, block_size=32)


def layer(op_type, operands, **options):
    return one_node(op_type, operands, constants=range(1, len(operands)), **options)


def dequantised_product():
    proto, inputs = layer("MatMul", [X, codes(DEPTH, WIDTH, dtype=np.int8)])
    proto.graph.initializer.append(numpy_helper.from_array(np.array(0.001, np.float32), "scale"))
    proto.graph.node[0].input[1] = "real"
    proto.graph.node.insert(0, helper.make_node("DequantizeLinear", ["in1", "scale"], ["real"]))
    return proto, inputs


LAYERS = {
    "float16": layer("MatMul", [X.astype(np.float16), RANDOM.normal(0, 0.05, (DEPTH, WIDTH)).astype(np.float16)]),
    "integers": layer("MatMulInteger", [codes(2, DEPTH), codes(DEPTH, WIDTH), codes(), codes()]),
    "integer convolution": layer("ConvInteger", [codes(1, 16, 4, 4), codes(512, 16, 4, 4), codes(), codes()]),
    "4 bits": packed_product(DEPTH, WIDTH),
    "4 bits with zero points": packed_product(DEPTH, WIDTH, codes(WIDTH, DEPTH // 64)),
    "4 bits in shuffled groups": packed_product(DEPTH, WIDTH, None, SHUFFLED_GROUPS),
    "dequantised": dequantised_product(),
}
each_layer = pytest.mark.parametrize(("proto", "inputs"), LAYERS.values(), ids=LAYERS)


@pytest.fixture(autouse=True)
def nothing_prepared(limits):
    prepared.discard_all()


def assert_matches(actual, proto, inputs):
    expected = onnxruntime_run(proto, inputs)["out0"]
    assert_same(actual, expected, *((0, 0) if expected.dtype == np.int32 else (2e-3, 1e-4)))


@each_layer
def test_a_second_run_unpacks_nothing(proto, inputs):
    model = explorer.load(proto)
    model.run(inputs)
    outputs, peak = with_peak(lambda: model.run(inputs))
    assert peak < WIDE_BYTES / 4
    assert_matches(outputs["out0"], proto, inputs)


@each_layer
@pytest.mark.parametrize(("limit", "amount"), [("prepared_bytes", WIDE_BYTES - 1), ("live_bytes", 2 * WIDE_BYTES - 2)])
def test_past_the_budget_nothing_is_kept_and_the_bits_are_the_same(proto, inputs, limit, amount):
    model = explorer.load(proto)
    expected = model.run(inputs)["out0"]
    assert prepared.held_bytes() >= WIDE_BYTES
    setattr(explorer.limits, limit, amount)
    assert model.run(inputs)["out0"].tobytes() == expected.tobytes()
    assert prepared.held_bytes() == 0


@each_layer
def test_an_edited_weight_is_used_until_the_edit_is_undone(proto, inputs):
    model, edited = explorer.load(proto), copy.deepcopy(proto)
    original = model.run(inputs)["out0"]
    weight = next(tensor for tensor in edited.graph.initializer if tensor.name == "in1")
    flipped = numpy_helper.to_array(weight)[::-1].copy()
    weight.CopyFrom(numpy_helper.from_array(flipped, "in1"))
    debugger = model.debug(inputs)
    debugger.set("in1", flipped)
    debugger.resume()
    assert_matches(debugger["out0"], edited, inputs)
    debugger.undo()
    debugger.resume()
    assert np.array_equal(debugger["out0"], original)


def test_an_input_that_overrides_a_weight_may_change_between_runs():
    proto, inputs = copy.deepcopy(LAYERS["dequantised"])
    proto.graph.input.append(helper.make_tensor_value_info("in1", TensorProto.INT8, (DEPTH, WIDTH)))
    model, given = explorer.load(proto), codes(DEPTH, WIDTH, dtype=np.int8)
    for feed in (inputs, {**inputs, "in1": given}, {**inputs, "in1": given}, inputs):
        given //= 2
        assert_matches(model.run(feed)["out0"], proto, feed)


def test_changing_a_result_does_not_change_the_next_run():
    proto, inputs = LAYERS["dequantised"]
    model = explorer.load(proto)
    model.run(inputs, ["real"])["real"][...] = 0
    assert_matches(model.run(inputs)["out0"], proto, inputs)


def test_models_share_one_budget_and_the_running_one_gets_it():
    proto, inputs = LAYERS["float16"]
    explorer.limits.prepared_bytes = 2 * WIDE_BYTES
    models = [explorer.load(proto) for _ in range(4)]
    for model in models:
        model.run(inputs)
    assert prepared.held_bytes() == 2 * WIDE_BYTES
    assert with_peak(lambda: models[-1].run(inputs))[1] < WIDE_BYTES / 4


def test_prepared_weights_are_freed_with_their_model():
    proto, inputs = LAYERS["dequantised"]
    explorer.load(proto).run(inputs)
    gc.collect()
    assert prepared.held_bytes() == 0


def test_prepared_weights_give_way_to_a_run_that_needs_the_memory():
    explorer.limits.live_bytes = 4 * WIDE_BYTES
    proto, inputs = LAYERS["float16"]
    idle = explorer.load(proto)
    idle.run(inputs)
    assert prepared.held_bytes() == WIDE_BYTES
    proto, inputs = one_node("Neg", [np.ones(int(3.5 * WIDE_BYTES) // 4, np.float32)])
    explorer.load(proto).run(inputs)
    assert prepared.held_bytes() == 0


def test_a_large_packed_matrix_is_unpacked_a_part_at_a_time():
    depth, width = 2000, 8200
    proto, inputs = packed_product(depth, width)
    model, explorer.limits.prepared_bytes = explorer.load(proto), 1
    model.run(inputs)
    outputs, peak = with_peak(lambda: model.run(inputs))
    assert peak < 4 * depth * width / 3
    assert_matches(outputs["out0"], proto, inputs)
    explorer.limits.reset()
    assert model.run(inputs)["out0"].tobytes() == outputs["out0"].tobytes()


@pytest.mark.parametrize("depth", [258, 259, 3001])
def test_sums_too_large_for_float32_stay_exact(depth):
    a, b = np.full((1, depth), 255, np.uint8), np.full((depth, 3), 255, np.uint8)
    proto, inputs = layer("MatMulInteger", [a, b])
    assert explorer.load(proto).run(inputs)["out0"].tolist() == [[255 * 255 * depth] * 3]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(("depth", "width"), [(3001, 50), (300, 1000), (17, 8192)])
@pytest.mark.parametrize("per_column", [False, True])
def test_one_row_is_multiplied_exactly_with_nothing_prepared(dtype, depth, width, per_column):
    a, b, zero = codes(1, 1, depth) | 0xF0, codes(depth, width, dtype=dtype), codes(width, dtype=dtype)
    b[:, 0], zero = np.iinfo(dtype).max, zero if per_column else zero[0, ...]
    proto, inputs = layer("MatMulInteger", [a, b, np.array(1, np.uint8), zero])
    model = explorer.load(proto)
    expected = (a.astype(np.int32) - 1) @ (b.astype(np.int32) - zero)
    assert_same(model.run(inputs)["out0"], expected, 0, 0)
    assert prepared.held_bytes() == 0
