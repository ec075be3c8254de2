"""Models that onnxruntime's tools rewrite as they quantise: they fold, fuse and remove nodes."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.shape_inference import quant_pre_process

import explorer
from tests.analysis.compare.test_culprits import quantised, samples, weighted
from tests.support.quantised import STATIC, run_in_onnxruntime


def preprocessed(model, folder):
    onnx.save(model, folder / "raw.onnx")
    quant_pre_process(folder / "raw.onnx", folder / "ready.onnx", skip_symbolic_shape=True)
    return onnx.load(folder / "ready.onnx")


def error_in_onnxruntime(model, other, inputs):
    expected, actual = (run_in_onnxruntime(each, "y", inputs) for each in (model, other))
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def test_a_relu_that_the_quantiser_removes_after_a_pool(tmp_path):
    model = weighted(
        """g (float[4, 3, 8] x) => (float[4, 10] y) {
            [conv] c = Conv(x, w0) [pool] p = MaxPool<kernel_shape = [2], strides = [2]>(c) [relu] r = Relu(p)
            [flatten] f = Flatten(r) [fc] y = Gemm(f, w1) }""",
        w0=((8, 3, 1), 1),
        w1=((32, 10), 0.2),
    )
    data = samples(4, (4, 3, 8))
    broken = quantised(model, tmp_path, data, **STATIC["qoperator"])
    study = explorer.sensitivity(model, broken, data)
    assert study.ranking[0] == "relu" and [note.kind for note in study.notes] == ["activation_removed"]
    excluded = study.exclude(count=1)
    mended = quantised(model, tmp_path, data, nodes_to_exclude=excluded, **STATIC["qoperator"])
    assert excluded.confirmed
    assert error_in_onnxruntime(model, mended, data[0]) < error_in_onnxruntime(model, broken, data[0]) / 5


@pytest.mark.parametrize("form", ["qdq", "qoperator", "dynamic"])
def test_a_matmul_that_preprocessing_makes_a_gemm_between_reshapes(tmp_path, form):
    model = weighted(
        """g (float[2, 4, 8] x) => (float[2, 4, 8] y) {
            [erf] e = Erf(x) [fc] h = MatMul(e, w) [bias] b = Add(h, c) [sine] y = Sin(b) }""",
        w=((8, 8), 1),
        c=((8,), 1),
    )
    ready, data = preprocessed(model, tmp_path), samples(4, (2, 4, 8))

    def requantised(excluded):
        if form != "dynamic":
            return quantised(ready, tmp_path, data, nodes_to_exclude=excluded, **STATIC[form])
        quantization.quantize_dynamic(tmp_path / "ready.onnx", tmp_path / "int8.onnx", nodes_to_exclude=excluded)
        return onnx.load(tmp_path / "int8.onnx")

    study = explorer.sensitivity(model, requantised([]), data)
    assert study.ranking[0] == "fc" and not study.notes
    assert study.simulated_error == pytest.approx(study.error, rel=0.2)
    assert error_in_onnxruntime(model, requantised(study.exclude(error=0)), data[0]) < study.error / 1.5


def normalised():
    """The normalisation makes one filter so large that, once it is folded in, the others round to zero."""
    model = weighted(
        """g (float[4, 3, 8] x) => (float[4, 4, 8] y) <float[4] one = {1, 1, 1, 1}> {
            [conv] c = Conv(x, w) [norm] n = BatchNormalization(c, gain, one, one, one) [erf] y = Erf(n) }""",
        w=((4, 3, 1), 1),
    )
    model.graph.initializer.append(numpy_helper.from_array(np.float32([1, 1, 1, 900]), "gain"))
    return model


def dynamic_form(model, folder):
    preprocessed(model, folder)
    quantization.quantize_dynamic(
        folder / "ready.onnx", folder / "int8.onnx", weight_type=quantization.QuantType.QUInt8
    )
    return onnx.load(folder / "int8.onnx")


def test_a_weight_with_a_normalisation_folded_in_is_measured(tmp_path):
    study = explorer.sensitivity(normalised(), dynamic_form(normalised(), tmp_path), samples(4, (4, 3, 8)))
    assert "w" in study.ranking[0].sites and not study.notes
    assert study.error > 0.5 and study.simulated_error == pytest.approx(study.error, rel=0.01)


def test_no_list_is_confirmed_while_a_weight_goes_unmeasured(tmp_path, monkeypatch):
    monkeypatch.setattr("explorer.analysis.compare.matching.sites.folded_weight_pairs", lambda *arguments: ())
    study = explorer.sensitivity(normalised(), dynamic_form(normalised(), tmp_path), samples(4, (4, 3, 8)))
    assert "sites_not_measured" in [note.kind for note in study.notes]
    with pytest.warns(UserWarning, match="went unmeasured|differ in something else"):
        assert not study.exclude(count=1).confirmed
