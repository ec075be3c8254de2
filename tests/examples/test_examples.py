import onnx
import pytest

import explorer
from tests.support.oracle import assert_facts_hold, assert_same, onnxruntime_run

GALLERY = explorer.examples.gallery()


@pytest.mark.parametrize("name", GALLERY)
def test_an_example_is_described_solved_and_drawn(name):
    model = explorer.examples.load(name)
    assert GALLERY[name].endswith(".") and name in GALLERY._repr_html_()
    assert not model.infer().conflicts
    assert "data-node" in model.draw().svg


@pytest.mark.parametrize("name", ["attention", "doubling_onnx", "edges", "oscillator", "scorer"])
def test_an_onnx_example_agrees_with_onnxruntime(name):
    model = explorer.examples.load(name)
    inputs = model.sample_inputs()
    assert_same(dict(model.run(inputs)), onnxruntime_run(onnx.parser.parse_model(explorer.examples.text(name)), inputs))
    assert_facts_hold(model, inputs)


@pytest.mark.parametrize(("name", "advice"), [("oscilator", "Did you mean 'oscillator'"), ("../zzz", "gallery")])
def test_an_unknown_example_is_refused(name, advice):
    with pytest.raises(explorer.ExplorerError, match=advice):
        explorer.examples.load(name)
