"""How each value is quantised. The expected numbers come from onnxruntime."""

import dataclasses

import numpy as np
import pytest
from onnx import helper, numpy_helper

import explorer
from explorer.analysis.quantisation import quantised_values
from explorer.errors import InputError
from tests.formats.openvino.nets import Net
from tests.support.models import from_text, proto_from_text
from tests.support.quantised import FORMS, INPUTS, float_model, quantised_model, run_in_onnxruntime


@pytest.mark.parametrize("form", FORMS)
def test_all_codes_have_a_quantisation_and_no_scale_has(form):
    model = explorer.load(quantised_model(form))
    debugger, names = model.debug(INPUTS), model.network.values
    for name in names:
        if name.endswith(("_quantized", "_Q4", "Linear_Output")):
            assert debugger.quantisation(name).fits(debugger.value(name)), name
        elif name.endswith(("_scale", "_scales", "_zero_point")):
            assert debugger.quantisation(name) is None, name


def test_a_float_model_has_none():
    assert not quantised_values(explorer.load(float_model()).network)


def test_packed_weights_are_those_that_onnxruntime_multiplies_by():
    proto = quantised_model("4_bits")
    model = explorer.load(proto)
    packed, quantisation = model.debug(INPUTS).value("w3_Q4"), model.quantisation("w3_Q4")
    hidden, up = (run_in_onnxruntime(proto, name) for name in ("hidden", "up"))
    np.testing.assert_allclose(hidden @ quantisation.real(packed), up, atol=1e-5)
    assert (quantisation.axis, quantisation.block, quantisation.codes(packed).max()) == (0, 16, 15)


def test_a_dynamic_scale_needs_a_run():
    proto = quantised_model("dynamic")
    model = explorer.load(proto)
    with pytest.raises(InputError, match="computed as the model runs"):
        model.quantisation("x_quantized")
    debugger = model.debug(INPUTS)
    assert debugger.quantisation("x_quantized").scale == run_in_onnxruntime(proto, "x_scale")
    sums = debugger.quantisation("up_output_quantized").real(debugger.value("up_output_quantized"))
    np.testing.assert_allclose(sums, run_in_onnxruntime(proto, "up"), atol=1e-4)


def test_a_dynamic_scale_in_a_loop_is_that_of_the_iteration():
    model = from_text("""g (float[2] x) => (y) <int64 n = {3}> {
        y = Loop<body = b (int64 i, bool c, float[2] a) => (bool on, float[2] r) {
            on = Identity(c) q, k, z = DynamicQuantizeLinear(a) r = Add(a, a) }>(n, "", x) }""")
    debugger = model.debug({"x": [0, 255]})
    assert [debugger.quantisation("q", at).scale for at in range(3)] == [1, 2, 4]


@pytest.mark.parametrize(
    ("dtype", "shape", "attributes"),
    [
        ("int8", (), {}),
        ("uint8", (4,), {"axis": 0}),
        ("int16", (6,), {"axis": -1}),
        ("int4", (4, 2), {"axis": 1, "block_size": 4}),
        ("float8_e4m3fn", (6,), {}),
    ],
)
def test_rounding_is_that_of_quantize_and_dequantize(dtype, shape, attributes):
    random = np.random.default_rng(0)
    inputs = {"x": (random.normal(size=(4, 6)) * 40).astype(np.float32)}
    zero = random.integers(0, 1 if "float" in dtype else 4, shape).astype(dtype)
    proto = proto_from_text("g (float[4, 6] x) => (float[4, 6] y) { y = Identity(x) }")
    del proto.graph.node[:]
    proto.graph.node.append(helper.make_node("QuantizeLinear", ["x", "k", "z"], ["q"], **attributes))
    proto.graph.node.append(helper.make_node("DequantizeLinear", ["q", "k", "z"], ["y"], **attributes))
    scale = np.asarray(random.uniform(0.1, 0.2, shape), np.float32)
    proto.graph.initializer.extend(
        [numpy_helper.from_array(scale, "k"), numpy_helper.from_array(np.asarray(zero), "z")]
    )
    model, expected = explorer.load(proto), run_in_onnxruntime(proto, "y", inputs)
    codes = model.debug(inputs).value("q")
    np.testing.assert_array_equal(model.quantisation("q").round(inputs["x"]), expected)
    np.testing.assert_array_equal(model.quantisation("q").real(codes), expected)
    np.testing.assert_array_equal(model.quantisation("y").codes(expected).astype(float), codes.astype(float))
    low, high = model.quantisation("y").bounds(expected.shape)
    assert ((low <= expected) & (expected <= high)).all()


def test_codes_that_two_readers_scale_differently_have_no_one_meaning():
    model = from_text("""g (int8[2] q) => (a, b) <float j = {1}, float k = {2}> {
        a = DequantizeLinear(q, j) b = DequantizeLinear(q, k) }""")
    assert model.quantisation("q") is None
    assert (model.quantisation("a").range, model.quantisation("b").range) == ((-128, 127), (-256, 254))


def test_a_table_of_codes_is_quantised_as_the_rows_taken_from_it():
    model = from_text("""g (int64[1] i) => (y) <uint8[2, 1] table = {1, 2}, float k = {0.5}, uint8 z = {1}> {
        rows = Gather(table, i) y = DequantizeLinear(rows, k, z) }""")
    assert model.quantisation("table") == explorer.Quantisation(0.5, 1, dtype=np.dtype("uint8"))


def test_scaling_pixels_is_no_quantisation():
    model = from_text("g (uint8[2] x) => (y) <float k = {0.004}> { f = Cast<to = 1>(x) y = Mul(f, k) }")
    assert model.quantisation("x") is model.quantisation("y") is None


def test_tensorflow_s_fake_quantisation_has_the_shifted_range():
    """The op's documentation moves a range above 0 down to 0."""
    model = explorer.load(b"""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "y" op: "FakeQuantWithMinMaxArgs" input: "x"
               attr { key: "min" value { f: 0.5 } } attr { key: "max" value { f: 1.5 } } }""")
    assert model.quantisation(model.outputs[0]).range == pytest.approx((0, 1))


def test_a_file_may_state_the_quantisation_of_a_tensor():
    network = from_text("g (int8[2] x) => (y) { y = Abs(x) }").network
    stated = explorer.Quantisation((0.5,), (3,))
    values = {name: dataclasses.replace(value, quantisation=stated) for name, value in network.values.items()}
    model = explorer.Model(dataclasses.replace(network, values=values))
    assert model.quantisation("x").range == (-65.5, 62)
    assert [encoding.name for _, encoding in quantised_values(model.network).roundings] == ["y"]


def test_one_bit_codes_have_their_own_range_although_they_are_held_as_bytes(tmp_path):
    net = Net()
    floats = net.layer("Convert-1", net.stored(b"\xa0", "u1", [3], "codes"), destination_type="f32")
    model = net.load(tmp_path, net.layer("Multiply-1", floats, net.const(0.5), name="y"))
    assert model.quantisation("codes").range == model.quantisation("y").range == (0, 0.5)
