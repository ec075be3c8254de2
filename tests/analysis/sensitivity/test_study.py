"""Studies of models from onnxruntime's quantisers, and what those quantisers make of the advice."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

import explorer
from benchmarks.planted_cases import FAULTS, Reader, planted
from explorer.errors import InputError
from tests.support.quantised import FORMS, INPUTS, STATIC, float_model, quantised_model, run_in_onnxruntime

DATASET = [INPUTS, {"x": np.random.default_rng(2).normal(size=(2, 3, 8, 8)).astype(np.float32)}]


def requantised(model, form, excluded, folder):
    if form == "4_bits":
        quantiser = MatMulNBitsQuantizer(model, block_size=16, is_symmetric=False, nodes_to_exclude=excluded)
        quantiser.process()
        return quantiser.model.model
    source, target = folder / "source.onnx", folder / "target.onnx"
    onnx.save(model, source)
    if form == "dynamic":
        options = {"per_channel": True, "weight_type": quantization.QuantType.QUInt8}
        quantization.quantize_dynamic(source, target, nodes_to_exclude=excluded, **options)
    else:
        quantization.quantize_static(source, target, Reader([INPUTS]), nodes_to_exclude=excluded, **STATIC[form])
    return onnx.load(target)


def error_in_onnxruntime(model):
    actual, expected = (
        np.array([run_in_onnxruntime(each, "y", inputs) for inputs in DATASET]) for each in (model, float_model())
    )
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("form", FORMS)
def test_the_real_quantiser_gives_what_the_list_promises(form, tmp_path):
    study = explorer.sensitivity(float_model(), quantised_model(form), DATASET)
    assert not study.notes and study.simulated_error == pytest.approx(study.error, rel=0.1)
    excluded = study.exclude(error=study.error * 0.7)
    better = requantised(float_model(), form, excluded, tmp_path)
    assert excluded.confirmed
    assert error_in_onnxruntime(better) <= excluded.error * 1.1 <= study.error * 0.77
    assert explorer.sensitivity(float_model(), better, DATASET).error == pytest.approx(excluded.error, rel=0.2)


@pytest.mark.parametrize("form", FORMS)
def test_excluding_every_listed_node_leaves_no_error(form, tmp_path):
    excluded = explorer.sensitivity(float_model(), quantised_model(form), DATASET).exclude(error=0)
    assert ("make_dense_MatMul" in excluded) == (form == "dynamic")
    assert error_in_onnxruntime(requantised(float_model(), form, excluded, tmp_path)) < 1e-5


@pytest.mark.parametrize("form", ["qdq", "qoperator", "dynamic"])
def test_the_names_in_the_quantised_model_do_not_matter(form):
    models = (quantised_model(form, renamed=renamed) for renamed in (False, True))
    named, renamed = (explorer.sensitivity(float_model(), each, DATASET) for each in models)
    assert named.ranking == renamed.ranking and named.exclude(3) == renamed.exclude(3)


def test_a_fused_activation_and_the_values_that_share_its_scale_belong_to_the_layer():
    quantised = quantised_model("qdq")
    scale = next(each for each in quantised.graph.initializer if each.name == "r0_scale")
    scale.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(scale) / np.float32(20), scale.name))
    study = explorer.sensitivity(float_model(), quantised, DATASET)
    assert (study.ranking[0], study.ranking[0].sites) == ("make_c0", ["r0", "pooled"])
    assert set(study.exclude(count=3)) == {"make_c0", "make_c1", "make_sum"}
    with pytest.warns(UserWarning, match="unless 3 nodes are all excluded"):
        assert len(study.exclude(count=2)) <= 2
    with pytest.warns(UserWarning) as warned:
        assert not study.exclude(count=2, error=0.01).confirmed
    assert "not 0.01" in str(warned[0].message)


def test_a_listed_layer_stays_in_float_when_onnxruntime_optimises_the_model(tmp_path):
    def quantised_convolutions(excluded):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
        model = requantised(float_model(), "qdq_per_channel", excluded, tmp_path)
        onnxruntime.InferenceSession(model.SerializeToString(), options)
        return [node.op_type for node in onnx.load(tmp_path / "optimised.onnx").graph.node].count("QLinearConv")

    quantised = quantised_model("qdq_per_channel")
    scale = next(each for each in quantised.graph.initializer if each.name == "w1_scale")
    scale.CopyFrom(onnx.numpy_helper.from_array(np.array(onnx.numpy_helper.to_array(scale) * 3, "f"), scale.name))
    study = explorer.sensitivity(float_model(), quantised, DATASET)
    assert (excluded := study.exclude(count=2)) == ["make_c1", "make_sum"] and quantised_convolutions(excluded) == 1
    with pytest.warns(UserWarning, match="quantises 'make_c1' again"):
        assert (excluded := study.exclude(count=1)) == ["make_c1"] and quantised_convolutions(excluded) == 2


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_comes_first(fault, tmp_path):
    case = planted(fault, seed=1)
    assert case.guilty & set(explorer.sensitivity(*case.write(tmp_path), case.samples(2)).ranking[0].sites)


def test_a_layer_that_is_already_in_float_is_not_ranked(tmp_path):
    quantised = requantised(float_model(), "qdq", ["make_c0"], tmp_path)
    assert "make_c0" not in explorer.sensitivity(float_model(), quantised, DATASET).ranking


def test_nodes_without_names_get_them_in_a_copy(tmp_path):
    model = float_model()
    for node in model.graph.node:
        node.name = ""
    study = explorer.sensitivity(model, requantised(model, "dynamic", [], tmp_path), DATASET)
    with pytest.warns(UserWarning, match=r"a quantiser would ignore this list.*named_copy"):
        useless = study.exclude(error=0)
    assert useless.unnamed == useless.nodes and not useless.confirmed
    excluded = study.exclude(error=0, named_copy=tmp_path / "named.onnx")
    assert excluded == useless and excluded.confirmed and not excluded.unnamed
    assert error_in_onnxruntime(requantised(onnx.load(tmp_path / "named.onnx"), "dynamic", excluded, tmp_path)) < 1e-5


def test_a_difference_that_is_no_rounding_confirms_nothing():
    quantised = quantised_model("dynamic")
    next(node for node in quantised.graph.node if node.op_type == "Tanh").op_type = "Sigmoid"
    study = explorer.sensitivity(float_model(), quantised, DATASET)
    assert study.notes[0].kind == "simulation_disagrees"
    with pytest.warns(UserWarning, match="differ in something else"):
        assert not study.exclude(error=0.05).confirmed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda plain, other: explorer.sensitivity(other, plain, DATASET), "Give the float model first"),
        (lambda plain, other: explorer.sensitivity(plain, plain, DATASET), "has no quantised values"),
        (lambda plain, other: explorer.sensitivity(plain, other, []), "has no samples"),
        (lambda plain, other: explorer.sensitivity(plain, other, [INPUTS, {"x": [1.0]}]), "In sample 1"),
        (lambda plain, other: explorer.sensitivity(plain, other, DATASET, outputs="r0"), "not an output"),
        (lambda plain, other: explorer.sensitivity(plain, other, INPUTS).exclude(-1), "whole number"),
        (lambda plain, other: explorer.sensitivity(plain, other, INPUTS).exclude(error=np.nan), "relative error"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call(float_model(), quantised_model("4_bits"))
