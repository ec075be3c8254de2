"""The explorer against real OpenVINO, on files that OpenVINO itself has written."""

import numpy as np
import pytest

import explorer
from benchmarks import published
from tests.formats.openvino import random_loops
from tests.formats.openvino.layer_cases import CASES
from tests.formats.openvino.nets import Net, running_total
from tests.formats.openvino.runtime import real
from tests.support.corpus import case, cases
from tests.support.oracle import assert_facts_hold, assert_same

LEFT_OUT = dict.fromkeys(
    ["local_functions", "script_list_append", "sklearn_pipeline", "tf2onnx_while"], "not convertible"
)


def assert_agrees(path, inputs, tolerance=1e-4, original=None):
    model = explorer.load(path)
    results = model.run(inputs)
    assert_same([results[name] for name in model.outputs], real.run(original or path, inputs), tolerance, tolerance)
    assert not model.infer().conflicts
    return assert_facts_hold(model, inputs)


@pytest.mark.parametrize("layer", CASES, ids=str)
def test_single_layers(layer, tmp_path):
    path = layer.save(tmp_path)  # OpenVINO cannot read back a file of its own whose constants are all empty
    assert_agrees(real.rewritten(path, tmp_path / "rewritten.xml"), layer.inputs, original=path)


@pytest.mark.parametrize("seed", range(150))
@pytest.mark.parametrize("kind", ["loop", "iterator"])
def test_random_loops(kind, seed, tmp_path):
    path, inputs = random_loops.save(kind, seed, tmp_path)
    assert_agrees(real.rewritten(path, tmp_path / "rewritten.xml"), inputs)


@pytest.mark.parametrize("element_type", ["u1", "u2", "u4", "i4", "nf4", "f4e2m1", "u8", "i8", "f8e4m3", "f8e5m2"])
def test_every_code_of_a_compressed_type(element_type, tmp_path):
    net, count = Net(), 256 * 8 // getattr(real.openvino.Type, element_type).bitwidth
    stored = net.stored(bytes(range(256)), element_type, [count])
    path = net.save(tmp_path, net.layer("Convert-1", stored, destination_type="f32"))
    assert_agrees(real.rewritten(path, tmp_path / "rewritten.xml"), {}, tolerance=0)


@pytest.mark.parametrize("compress", [False, True], ids=["f32", "f16"])
@pytest.mark.parametrize("source", [published.MINILM, published.RESNET, published.SILERO], ids=str)
def test_published_models_converted_to_ir(source, compress, tmp_path):
    solution = assert_agrees(real.rewritten(source.path, tmp_path / "model.xml", compress), source.inputs)
    if source is published.MINILM:
        assert str(solution.fact("last_hidden_state")).endswith(", 384]")
        assert not any(map(solution.symbols.is_lost, solution.fact("last_hidden_state").shape))


@pytest.mark.parametrize("source", [each for each in cases("onnx") if str(each) not in LEFT_OUT], ids=str)
def test_onnx_corpus_models_converted_to_ir(source, tmp_path):
    assert_agrees(real.rewritten(source.path, tmp_path / "model.xml"), source.inputs, 1e-3)


def test_state_over_many_runs():
    source, random = case("state_kv_cache"), np.random.default_rng(0)
    session, request = explorer.load(source.path).session(), real.request(source.path)
    for tokens in (3, 1, 1, 2, 1, 5):
        inputs = {"x": random.normal(size=(2, tokens, 4)).astype(np.float32)}
        assert_same(list(session.run(inputs).values()), list(request.infer(inputs).to_tuple()), 1e-4, 1e-4)
        for variable in request.query_state():
            assert_same(np.asarray(session.state[variable.name]), variable.state.data, 1e-4, 1e-4)


@pytest.mark.parametrize("version", [3, 6])
@pytest.mark.parametrize("kind", ["Loop", "TensorIterator"])
def test_state_inside_a_loop(kind, version, tmp_path):
    assert_runs_agree(running_total(kind, version, tmp_path), {"x": np.float32([1, 2, 4])})


@pytest.mark.parametrize("layer", [each for each in CASES if each.kind == "RandomUniform-8"], ids=str)
def test_seeded_random_numbers_over_several_runs(layer, tmp_path):
    assert_runs_agree(layer.save(tmp_path), {})


def assert_runs_agree(path, inputs):
    session, request = explorer.load(path).session(), real.request(path)
    for _ in range(3):
        assert_same(list(session.run(inputs).values()), list(request.infer(inputs).to_tuple()), 1e-4, 1e-4)
