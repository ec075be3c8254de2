"""Which node does the most harm, on models that onnxruntime has quantised and on planted errors."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime import quantization

import explorer
from explorer.analysis.slices import slice_errors
from explorer.graph.prepared import PreparedWeights
from tests.analysis.compare.test_models import X, counting, graph
from tests.support.models import proto_from_text
from tests.support.quantised import FORMS, INPUTS, float_model, quantised_model


def weighted(text, **shapes):
    proto, random = proto_from_text(text), np.random.default_rng(1)
    for name, (shape, scale) in shapes.items():
        proto.graph.initializer.append(numpy_helper.from_array(np.float32(random.normal(size=shape) * scale), name))
    return proto


def samples(count, shape, seed=0):
    return [{"x": x} for x in np.random.default_rng(seed).normal(size=(count, *shape)).astype(np.float32)]


def quantised(proto, folder, data, **options):
    class Reader(quantization.CalibrationDataReader):
        left = iter(data)

        def get_next(self):
            return next(self.left, None)

    onnx.save(proto, folder / "float.onnx")
    quantization.quantize_static(folder / "float.onnx", folder / "int8.onnx", Reader(), **options)
    return onnx.load(folder / "int8.onnx")


def rescaled(proto, name, factor):
    copy = onnx.ModelProto.FromString(proto.SerializeToString())
    (tensor,) = (each for each in copy.graph.initializer if each.name == name)
    tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(factor), name))
    return copy


def classifier():
    return weighted(
        """g (float[8, 32] x) => (float[8, 10] y) {
            [fc0] h0 = Gemm(x, w0) [act0] r0 = Relu(h0) [fc1] h1 = Gemm(r0, w1) [act1] r1 = Relu(h1)
            [fc2] h2 = Gemm(r1, w2) [act2] r2 = Relu(h2) [fc3] y = Gemm(r2, w3) }""",
        **{f"w{at}": ((32, 10 if at == 3 else 32), 0.25) for at in range(4)},
    )


def detector(anchors):
    return weighted(
        f"""g (float[{anchors}, 16] x) => (float[{anchors}, 6] y) {{
            [boxes] b = MatMul(x, wb) [classes] c = MatMul(x, wc) [score] s = Sigmoid(c)
            [join] y = Concat<axis = 1>(b, s) }}""",
        wb=((16, 4), 60),
        wc=((16, 2), 0.3),
    )


@pytest.fixture(scope="module")
def int8_classifier(tmp_path_factory):
    return quantised(classifier(), tmp_path_factory.mktemp("int8"), samples(8, (8, 32)))


@pytest.mark.parametrize("factor", [0.1, 30])
@pytest.mark.parametrize("layer", [0, 1, 2])
def test_a_bad_scale_is_blamed_on_the_layer_of_the_fused_activation(int8_classifier, layer, factor):
    found = explorer.compare(classifier(), rescaled(int8_classifier, f"r{layer}_scale", factor), samples(1, (8, 32))[0])
    assert found.culprits[0] == f"fc{layer}"
    assert f"the most harm comes from Gemm 'fc{layer}'" in str(found).splitlines()[0]
    assert found.overlay().rows[0].node == f"fc{layer}"


@pytest.mark.parametrize("factor", [0.05, 30])
@pytest.mark.parametrize("renamed", [False, True])
def test_a_layer_with_a_bad_weight_scale_is_not_taken_for_its_sibling(factor, renamed):
    model = quantised_model("qoperator", renamed=renamed)
    at = [each.name for each in quantised_model("qoperator").graph.initializer].index("w3_scale")
    found = explorer.compare(float_model(), rescaled(model, model.graph.initializer[at].name, factor), INPUTS)
    assert found.culprits[0] == "make_up" and found.values["gate"].own < 0.05


def test_an_activation_belongs_to_the_normalisation_that_it_is_fused_with(tmp_path):
    proto = weighted(
        """g (float[8, 2] x) => (float[8, 2] y) <float[2] gain = {1, 900}, float[2] one = {1, 1}> {
            [fc] h = Gemm(x, w) [norm] n = BatchNormalization(h, gain, one, one, one) [act] y = Relu(n) }""",
        w=((2, 2), 1),
    )
    data = samples(4, (8, 2))
    assert explorer.compare(proto, quantised(proto, tmp_path, data), dataset=data).culprits[0] == "norm"


def test_weight_error_activation_error_and_the_use_of_the_range(int8_classifier):
    (inputs,), narrow = samples(1, (8, 32)), rescaled(int8_classifier, "r0_scale", 0.25)
    stored = {
        each.name: numpy_helper.to_array(each) for each in (*classifier().graph.initializer, *narrow.graph.initializer)
    }
    exact, swapped = (
        np.maximum(inputs["x"] @ w, 0) for w in (stored["w0"], stored["w0_quantized"] * stored["w0_scale"])
    )
    top = 255.5 * stored["r0_scale"]
    found = explorer.compare(classifier(), narrow, inputs).values["r0"]
    clipped = np.minimum(np.round(swapped / stored["r0_scale"]), 255) * stored["r0_scale"]
    for error, actual, expected in ((found.weight_error, swapped, exact), (found.activation_error, clipped, swapped)):
        whole = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
        assert error == pytest.approx(max(whole, slice_errors(actual, expected).balanced), rel=0.01)
    assert (found.clipped, found.range_used) == pytest.approx((np.mean(exact > top), 1), abs=0.005)
    wide = explorer.compare(classifier(), rescaled(int8_classifier, "r0_scale", 10), inputs).values["r0"]
    assert (wide.clipped, wide.range_used) == pytest.approx((0, exact.max() / (40 * top)), abs=0.002)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_quantisation_has_a_weight_error_and_no_activation_as_a_culprit(form):
    found = explorer.compare(float_model(), quantised_model(form), INPUTS)
    up = found.values["up"]
    assert up.weight_error > 1e-3 and (up.activation_error < 1e-5) == (form == "4_bits")
    assert "make_up" in found.culprits and not {"make_r0", "make_r1"} & {*found.culprits}


def test_the_error_of_float16_weights():
    exact, narrow = (
        graph("y = Mul(x, k)", "float k = {3e-7}"),
        proto_from_text("g (float[4, 8] x) => (y) { c = Cast<to = 1>(k) y = Mul(x, c) }"),
    )
    narrow.graph.initializer.append(numpy_helper.from_array(np.array(3e-7, np.float16), "k"))
    y = explorer.compare(exact, narrow, X, atol=0).values["y"]
    assert (y.weight_error, y.activation_error) == pytest.approx((1 - float(np.float16(3e-7)) / 3e-7, 0), abs=1e-5)


@pytest.mark.parametrize(("anchors", "count"), [(32, 1), (1, 16)])
def test_a_detector_whose_scores_are_lost_beside_its_boxes(tmp_path, anchors, count):
    data = samples(count, (anchors, 16))
    found = explorer.compare(detector(anchors), quantised(detector(anchors), tmp_path, data), dataset=data)
    y = found.values["y"]
    assert found.culprits[0] == "join"
    assert y.sqnr > 30 and y.worst_slice.sqnr < 1 and y.top1 is None
    assert [each.kind for each in found.violations(min_sqnr=25)] == ["min_sqnr"]
    mended = quantised(detector(anchors), tmp_path, data, nodes_to_exclude=["join"])
    assert explorer.compare(detector(anchors), mended, dataset=data).violations(min_sqnr=25) == []


def test_an_outlier_token_does_not_hide_the_layer_that_wipes_out_the_others(tmp_path):
    proto = weighted(
        """g (float[16, 32] x) => (float[16, 32] y) <float[1] one = {1}> {
            [down] d = MatMul(x, w0) n = LayerNormalization(d, one) [head] y = MatMul(n, w1) }""",
        w0=((32, 32), 1),
        w1=((32, 32), 1),
    )
    onnx.save(proto, tmp_path / "float.onnx")
    quantization.quantize_dynamic(tmp_path / "float.onnx", tmp_path / "int8.onnx")
    (inputs,) = samples(1, (16, 32))
    inputs["x"][0, 5] = 4321
    found = explorer.compare(proto, tmp_path / "int8.onnx", inputs)
    down = found.values["d"]
    assert down.own < 0.02 and down.weight_error < 0.1 and down.activation_error > 0.9
    assert found.culprits == ["down", "head"] and found.culprits[0].harm > 0.9


def test_an_overflow_comes_before_an_earlier_rounding():
    text = "[nudge] a = Mul(x, k) [square] b = Mul(a, a) %s [root] d = Sqrt(c) [divide] y = Div(a, d)"
    exact = graph(text % "c = Identity(b)", "float k = {300}")
    narrow = graph(text % "h = Cast<to = 10>(b) c = Cast<to = 1>(h)", "float k = {301}")
    found = explorer.compare(exact, narrow, X)
    assert found.first.node == "nudge"
    assert [each.value.name for each in found.culprits] == ["c", "a"]
    assert "nudge" not in str(found).partition("Outputs:")[0]


def test_an_error_that_does_not_reach_the_outputs_comes_last():
    text = "[unused] a = Mul(x, k) size = Shape(a) [used] b = Mul(x, c) y = Reshape(b, size)"
    one, other = graph(text, "float k = {1}, float c = {1}"), graph(text, "float k = {9}, float c = {1.01}")
    found = explorer.compare(one, other, X)
    assert found.culprits == ["used", "unused"]
    assert [each.harm for each in found.culprits] == pytest.approx([0.01, 0], abs=1e-4)


def test_a_changed_activation_is_not_blamed_on_its_layer():
    one, other = (graph(f"[layer] h = Gemm<transB = 1>(x, x) [act] y = {op}(h)") for op in ("Relu", "Abs"))
    assert explorer.compare(one, other, X).culprits == ["act"]


def test_culprits_in_a_loop_and_none_when_the_sides_agree():
    assert explorer.compare(counting(), counting(step=2), {"n": 5}).culprits == ["scale"]
    assert explorer.compare(counting(), counting(), {"n": 5}).culprits == []


def test_the_other_models_weights_are_prepared_once_for_a_data_set(monkeypatch):
    """The other model runs in another order than its file's, which must not lose its prepared weights."""
    other, made = explorer.load(quantised_model("qdq")), []
    other.run(INPUTS)
    keep = PreparedWeights._keep
    monkeypatch.setattr(PreparedWeights, "_keep", lambda store, *rest: made.append(store) or keep(store, *rest))
    explorer.compare(float_model(), other, dataset=[INPUTS] * 3)
    assert len(set(made)) <= 2  # one store for each model
