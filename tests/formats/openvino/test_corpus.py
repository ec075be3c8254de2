"""Every IR model of the corpus runs to what OpenVINO gave, and no fact about it is false."""

import shutil

import pytest

import explorer
from tests.support.corpus import case, cases
from tests.support.oracle import assert_facts_hold, assert_same

every_case = pytest.mark.parametrize("case", cases("openvino"), ids=str)


@every_case
def test_runs_to_the_recorded_outputs_and_every_fact_holds(case):
    model = explorer.load(case.path)
    session, solution = model.session(), None
    for inputs, expected in case.runs:
        solution = assert_facts_hold(model, inputs, solution, state=session.state)
        assert_same(dict(session.run(inputs)), expected, case.about["rtol"], case.about["atol"])


@every_case
def test_is_solved_without_the_files_word_and_runs_on_sample_inputs(case):
    model = explorer.load(case.path)
    facts = model.infer()
    assert not facts.conflicts
    assert not any(facts[name].declared or facts[name].shape is None for name in model.outputs)
    debugger = model.debug(model.sample_inputs())
    debugger.resume()
    assert debugger.error is None


@pytest.mark.parametrize("name", ["torch_tiny_bert", "torch_cnn", "loop_sliced_concat", "if_branches"])
def test_without_its_bin_a_model_is_drawn_and_solved_but_does_not_run(name, tmp_path):
    whole = case(name)
    model = explorer.load(shutil.copy(whole.path, tmp_path))
    model.draw().save(tmp_path / "graph.svg")
    facts = model.infer()
    assert not facts.conflicts
    for output, array in whole.runs[0][1].items():
        assert facts[output].dtype == array.dtype
        assert array.ndim == 0 or len(facts[output].shape) == array.ndim
    with pytest.raises(explorer.ExplorerError, match=r"model\.bin.*Put it beside the model"):
        model.run(whole.inputs)


@pytest.mark.parametrize(
    ("name", "output", "fact"),
    [
        ("iterator_part_size", "all", "float32[2, 2 * (x_dim1 // 2), 3]"),
        ("iterator_partial_backward", "all", "float32[1, 4, 2]"),
        ("iterator_partial_forward", "all", "float32[1, x_dim1 - 2, 2]"),
        ("loop_growing_shape", "rows", "float32[n + 1, 3]"),
        ("loop_sliced_concat", "all", "float32[2, x_dim1, 3]"),
        ("torch_lstm", "y", "float32[x_dim0, x_dim1, 12]"),
    ],
)
def test_lengths_follow_from_the_inputs(name, output, fact):
    assert str(explorer.load(case(name).path).infer()[output]) == fact


def test_pytorch_modules_become_scopes():
    scopes = {node.scope for node in explorer.load(case("torch_tiny_bert").path).nodes}
    assert ("bert", "encoder", "layer.0", "attention", "self", "query") in scopes
