from textwrap import dedent

import numpy as np
import pytest

import explorer
from tests.support.corpus import case
from tests.support.models import from_text
from tests.views.markup_model import assert_only_text, marked_up_model

INPUTS = {"x": np.array([[-1, 2]], np.float32)}


@pytest.fixture
def model():
    return from_text('tiny (float[n, 2] x) => (float[n, 2] y) { ["relu"] h = Relu(x)  ["add"] y = Add(h, x) }')


def test_a_model_shows_its_ends_and_its_picture(model):
    assert repr(model).startswith("tiny: ONNX, 2 nodes\nInputs:\n  x  float32[n, 2]")
    assert 'src="data:image/svg+xml;base64,' in model._repr_html_()


def test_facts(model):
    assert repr(model.infer()) == dedent("""\
        tiny: no conflicts
        Inputs:
          x  float32[n, 2]
        Outputs:
          y  float32[n, 2]
        Other values:
          h  float32[n, 2]""")


def test_a_long_list_is_cut_but_findings_are_not():
    text = repr(explorer.load(case("bert_legacy").path).infer())
    assert "seq <= 64" in text and text.endswith(" more") and len(text.splitlines()) < 60


def test_results(model):
    assert repr(model.run(INPUTS)) == "Results: 1 value\n  y  float32[1, 2]  [[-1, 4]]"


def test_a_debugger_shows_the_node_that_it_rests_on(model):
    debugger = model.debug(INPUTS)
    debugger.step()
    assert repr(debugger) == dedent("""\
        Debugger of tiny: At Relu 'relu'.
        Inputs:
          x  float32[1, 2]  [[-1, 2]]
        Outputs:
          h  float32[1, 2]  [[0, 2]]""")


def test_a_debugger_shows_its_failure():
    broken = case("wrong_transpose")
    debugger = explorer.load(broken.path).debug(broken.inputs)
    debugger.resume()
    assert "inner sizes" in repr(debugger) and "inner sizes" in debugger._repr_html_()


def test_a_history_has_a_row_for_each_iteration():
    decode = case("script_greedy_decode")
    history = explorer.load(decode.path).debug(decode.inputs).history("/Concat_output_0")
    assert [f"int64{list(tokens.shape)}" in repr(history) for tokens in history] == [True] * len(history)
    assert history.plot().axes


def test_names_stay_text():
    model = explorer.load(marked_up_model())
    inputs = model.sample_inputs()
    debugger = model.debug(inputs)
    debugger.resume()
    for shown in (
        model,
        model.infer(),
        model.run(inputs),
        debugger,
        debugger.history(model.outputs[0]),
        model.session(),
    ):
        assert_only_text(shown._repr_html_())
        assert "\x1b" not in repr(shown)


def test_reasons_display_as_text_that_wraps():
    model = explorer.load(marked_up_model())
    for told in (model.infer().why(model.outputs[0], 0), model.infer().trace_axis(model.inputs[0], 0)):
        assert "&lt;img" in told._repr_html_()
        assert "<img" not in told._repr_html_()
