"""What scikit-learn's `predict` and `predict_proba` return, against the outputs of a converted model."""

import numpy as np
import onnx
import pytest

import explorer
from tests.support.models import from_text

X = np.float32([[0.1, 0.7], [0.9, 0.3], [0.2, 0.6]])
PROBA = np.exp(X.astype(float)) / np.exp(X.astype(float)).sum(1, keepdims=True)
LABELS = np.array([1, 0, 1])
REGRESSOR = from_text("g (float[n, 2] x) => (y) <float[2, 1] w = {1, 2}> { y = MatMul(x, w) }")


def classifier(last='ai.onnx.ml.ZipMap<classlabels_strings = ["yes", "no"]>'):
    text = f"""<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]> g (float[n, 2] x) => (label, scores) {{
        p = Softmax(x)  label = ArgMax<axis = 1, keepdims = 0>(p)  scores = {last}(p)
    }}"""
    return explorer.load(onnx.parser.parse_model(text))


@pytest.mark.parametrize("form", [lambda y: y, lambda y: {"y": y}, lambda y: {"predicted": y}])
def test_a_vector_is_compared_with_a_column(form):
    predicted = X.astype(float) @ [1, 2]
    assert explorer.compare(REGRESSOR, form(predicted), X).verdict == "agree"
    first = explorer.compare(REGRESSOR, form(predicted + np.array([0, 5, 0])), X).first
    assert (first.name, first.index, first.absolute) == ("y", (1, 0), pytest.approx(5))


@pytest.mark.parametrize(
    "form", [lambda *both: both, lambda a, b: {"label": a, "scores": b}, lambda a, b: {"proba": b, "predict": a}]
)
def test_a_matrix_is_compared_with_maps(form):
    assert explorer.compare(classifier(), form(LABELS, PROBA), X).verdict == "agree"
    first = explorer.compare(classifier(), form(LABELS, PROBA[:, ::-1]), X).first
    assert (first.name, first.beyond) == ("scores", 6)
    first = explorer.compare(classifier(), form(np.array([1, 1, 1]), PROBA), X).first
    assert (first.name, first.index) == ("label", (1,))


def test_a_lone_matrix_that_differs_is_paired_with_the_maps():
    assert explorer.compare(classifier(), PROBA + 0.1, X).first.name == "scores"


def test_a_matrix_of_another_shape_is_not_forced_to_fit():
    assert explorer.compare(classifier(), {"scores": PROBA.T}, X).verdict == "diverge"


def test_exports_with_and_without_zipmap_agree():
    assert explorer.compare(classifier(), classifier("Identity"), X).verdict == "agree"
    assert explorer.compare(classifier("Identity"), classifier(), X).verdict == "agree"


def test_predictions_may_be_in_a_csv_file(tmp_path):
    np.savetxt(tmp_path / "y.csv", X @ [1, 2], header="predicted", comments="")
    assert explorer.compare(REGRESSOR, tmp_path / "y.csv", X).verdict == "agree"
