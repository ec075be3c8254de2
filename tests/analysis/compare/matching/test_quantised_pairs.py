"""A float model against the forms that onnxruntime's quantisers make of it."""

import numpy as np
import pytest
from onnx import numpy_helper

import explorer
from explorer.analysis.compare.matching.sites import quantised_sites
from explorer.analysis.compare.matching.weights import weight_pairs
from tests.formats.openvino.nets import Net, numbers
from tests.support.models import from_text
from tests.support.quantised import FORMS, INPUTS, STATIC, float_model, quantised_model, run_in_onnxruntime

LAYERS = {"r0", "pooled", "c1", "r1", "mean", "flat", "dense", "hidden", "up", "gate", "y"}
QUANTISED = dict.fromkeys(STATIC, "b0 b1 b2 w0 w1 w2 w3 w4") | {"dynamic": "w0 w1 w2 w3 w4", "4_bits": "w3 w4"}


def compared(other, model=None):
    return explorer.compare(explorer.load(model or float_model()), other, INPUTS)


def edited(model, name, change):
    tensor = next(each for each in model.graph.initializer if each.name == name)
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(change(numpy_helper.to_array(tensor))), name))
    return model


@pytest.mark.parametrize("renamed", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_layer_and_weight_is_paired_in_real_numbers(form, renamed):
    found, limit = compared(quantised_model(form, renamed=renamed)), 0.2 if form == "4_bits" else 0.04
    assert set(found.values) == LAYERS | (set() if form in STATIC else {"c0", "sum"})
    assert max(each.relative for each in found.values.values()) < limit
    weights = [each for each in found._result.weights if each.gap.absolute]
    assert sorted(each.name for each in weights) == QUANTISED[form].split()
    assert max(each.gap.relative for each in weights) < limit / 2


@pytest.mark.parametrize("form", FORMS)
def test_the_quantised_model_may_come_first(form):
    found = compared(float_model(), quantised_model(form))
    assert {each.other_name for each in found.values.values()} >= LAYERS
    assert max(each.own for each in found.values.values()) < (0.2 if form == "4_bits" else 0.02)
    assert sorted(each.other_name for each in found._result.weights if each.gap.absolute) == QUANTISED[form].split()


@pytest.mark.parametrize("form", ["qdq", "qoperator"])
def test_a_value_is_paired_however_bad_its_scale_is(form):
    found = compared(edited(quantised_model(form), "c1_scale", lambda scale: scale / 50))
    assert set(found.values) == LAYERS
    assert max(found.values.values(), key=lambda each: each.own).name == "c1"
    assert found.values["c1"].own > 0.9


def test_a_weight_that_is_rounded_as_the_model_runs_differs_from_its_source():
    header, weights = "g (float[2] x) => (float[2] y)", "<float[2] w = {0.3, 1.0}, float k = {0.25}>"
    plain = from_text(f"{header} {weights} {{ y = Mul(x, w) }}")
    trained = from_text(f"{header} {weights} {{ q = QuantizeLinear(w, k) d = DequantizeLinear(q, k) y = Mul(x, d) }}")
    weights = {each.name: each for each in explorer.compare(plain, trained, {"x": [1, 2]})._result.weights}
    assert weights["w"].gap.absolute == pytest.approx(0.05)


def test_a_weight_with_a_normalisation_folded_in_is_not_taken_for_a_rounded_one():
    header = "g (float[1, 1, 1, 3] x) => (float[1, 1, 1, 3] y)"
    plain = from_text(
        header + "<float[1, 1, 1, 1] w = {0.5}, float[1] one = {1}, float[1] zero = {0}, float[1] gain = {4}> {"
        "c = Conv(x, w) y = BatchNormalization(c, gain, zero, zero, one) }"
    )
    folded = from_text(
        header + "<int8[1, 1, 1, 1] q = {4}, float k = {0.5}> { d = DequantizeLinear(q, k) y = Conv(x, d) }"
    )
    result = explorer.compare(plain, folded, {"x": np.float32([[[[1.1, 2.2, 3.3]]]])})._result
    assert weight_pairs(plain.network, folded.network, result.pairs) == {}


def test_inputs_and_outputs_may_be_codes_on_one_side():
    plain = from_text("g (float[3] x) => (float[3] y) { y = Neg(x) }")
    coded = from_text(
        "g (int8[3] x) => (int8[3] y) <float k = {0.5}, int8 z = {3}> {"
        "d = DequantizeLinear(x, k, z) n = Neg(d) y = QuantizeLinear(n, k, z) }"
    )
    assert explorer.compare(plain, coded, {"x": [-1.5, 0.5, 4]}).agrees
    assert explorer.compare(coded, plain, {"x": [0, 4, 11]}).agrees
    assert explorer.compare(plain, coded, {"x": [-1.5, 0.5, 100]}).values["y"].absolute == 38


def test_dynamic_codes_are_decoded_with_the_scale_of_the_run():
    found = explorer.compare(
        explorer.load(float_model()), quantised_model("dynamic"), INPUTS, mapping={"hidden": "hidden_quantized"}
    )
    assert found.values["hidden"].relative < 0.02


def sites_of(form):
    result = compared(quantised_model(form))._result
    return {site.value: site for site in quantised_sites(result.network, result.other_network, result.pairs)}


def test_a_site_rounds_as_onnxruntime_does():
    sites, model = sites_of("qdq_per_channel"), quantised_model("qdq_per_channel")
    assert sites.keys() == {"x", *LAYERS, *QUANTISED["qdq"].split()}
    for name in ("c1", "r1", "hidden"):
        expected = run_in_onnxruntime(model, f"{name}_DequantizeLinear_Output")
        np.testing.assert_array_equal(sites[name].round(run_in_onnxruntime(model, name)), expected)


def test_dynamic_quantisation_rounds_only_for_its_layers():
    site, model = sites_of("dynamic")["pooled"], quantised_model("dynamic")
    assert (site.readers, site.is_everywhere) == (("make_c1",), False)
    x, codes, scale, zero = (
        run_in_onnxruntime(model, f"pooled{end}") for end in ("", "_quantized", "_scale", "_zero_point")
    )
    np.testing.assert_array_equal(site.round(x), (codes.astype(np.float32) - zero) * scale)


@pytest.mark.parametrize("form", FORMS)
def test_a_weight_s_site_is_in_the_layout_of_its_source(form):
    sources = {each.name: numpy_helper.to_array(each) for each in float_model().graph.initializer}
    for name, site in sites_of(form).items():
        if site.is_weight and name.startswith("w"):
            np.testing.assert_allclose(site.quantisation.round(sources[name]), site.round(sources[name]), atol=1e-6)


def test_two_forms_of_one_quantisation_agree_layer_by_layer():
    found = compared(quantised_model("qoperator"), quantised_model("qdq_per_channel"))
    assert len(found.values) >= len(LAYERS)
    assert max(each.relative for each in found.values.values()) < 0.005
    assert "quantised_on_one_side" not in [note.kind for note in found.notes]


def test_a_relu_that_is_dropped_although_its_operand_is_signed_is_blamed():
    """onnxruntime's quantiser does this in the QOperator form, if another node reads the operand too."""
    header = "g (float[4] x) => (float[4] y) <float k = {0.01}, int8 z = {0}>"
    plain = from_text(header + "{ t = Tanh(x) [relu] r = Relu(t) s = Sin(r) y = Add(s, t) }")
    quantised = from_text(
        header + "{ a = Tanh(x) q = QuantizeLinear(a, k, z) d = DequantizeLinear(q, k, z) b = Sin(d) y = Add(b, d) }"
    )
    assert explorer.compare(plain, quantised, {"x": [-2, -1, 0.5, 1]}).culprits[0] == "relu"


QDQ = """g (float[4, 3] x) => (y) <float k = {0.02}, uint8 z = {100}, int8[3, 2] w = {9, -7, 4, 100, -128, 31},
        float[2] j = {0.01, 0.003}> {
    [quantise] q = QuantizeLinear(x, k, z) d = DequantizeLinear(q, k, z)
    [weights] real = DequantizeLinear<axis = 1>(w, j) [product] m = MatMul(d, real)
    [again] p = QuantizeLinear(m, k, z) [restore] e = DequantizeLinear(p, k, z) [last] y = Tanh(e) }"""


def converted(folder, *, is_fused, scales=(0.01, 0.003), high=3.1, last="Tanh-1"):
    """QDQ as OpenVINO writes it: with each pair as one FakeQuantize, or spelled out as `read_model` leaves it."""
    net = Net()

    def rounded(x, name, high):
        if is_fused:
            return net.layer("FakeQuantize-1", x, -2.0, high, -2.0, high, levels=256, name=name)
        codes = net.layer("FakeQuantize-1", x, -2.0, high, 0.0, 255.0, levels=256)
        codes = net.layer("Convert-1", net.layer("Convert-1", codes, destination_type="u8"), destination_type="f32")
        return net.layer("Multiply-1", net.layer("Subtract-1", codes, 100.0), 0.02, name=name)

    codes = net.const(np.int8([[9, -7], [4, 100], [-128, 31]]), "w")
    real = net.layer(
        "Multiply-1", net.layer("Convert-1", codes, destination_type="f32"), np.float32([scales]), name="real"
    )
    product = net.layer("MatMul-1", rounded(net.parameter("x", shape=(4, 3)), "d", 3.1), real, name="m")
    return net.load(folder, net.layer(last, rounded(product, "e", high), name="y"))


@pytest.mark.parametrize("is_fused", [True, False])
@pytest.mark.parametrize(
    ("fault", "blamed"),
    [
        ({}, [None]),
        ({"scales": (0.01, 0.004)}, ["weights"]),
        ({"high": 1.0}, ["again", "restore"]),
        ({"last": "Sigmoid-1"}, ["last"]),
    ],
)
def test_qdq_against_its_ir_conversion(tmp_path, is_fused, fault, blamed):
    other = converted(tmp_path, is_fused=is_fused, **fault)
    found = explorer.compare(from_text(QDQ), other, {"x": numbers(4, 3) + np.float32(0.0003)})
    assert (found.first and found.first.node) in blamed
    assert found.agrees == (not fault)
    assert "quantised_on_one_side" not in [note.kind for note in found.notes]
    assert other.quantisation("d").range == pytest.approx((-2, 3.1))


def test_a_tie_that_is_rounded_the_other_way_is_named(tmp_path):
    """QuantizeLinear rounds to even before it adds the zero point, and FakeQuantize afterwards."""
    model = from_text("""g (float[n] x) => (y) <float k = {1}, uint8 z = {1}> {
        q = QuantizeLinear(x, k, z) y = DequantizeLinear(q, k, z) }""")
    net = Net()
    x = net.parameter("x", shape=(2000,))
    other = net.load(tmp_path, net.layer("FakeQuantize-1", x, -1.0, 254.0, -1.0, 254.0, levels=256, name="y"))
    assert "one code apart" in explorer.compare(model, other, {"x": np.float32([0.5] + [3.2] * 1999)}).first.remark
