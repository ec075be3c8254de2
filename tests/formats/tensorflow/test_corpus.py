"""Every TensorFlow model of the corpus runs to what TensorFlow gave, and no fact about it is false."""

import pytest

import explorer
from tests.support.corpus import case, cases
from tests.support.oracle import assert_facts_hold, assert_same

every_case = pytest.mark.parametrize("case", cases("tensorflow"), ids=str)


def started(case):
    session = explorer.load(case.path).session()
    session.run(outputs=[], targets=case.about.get("init", ()))
    return session


@every_case
def test_runs_to_the_recorded_outputs(case):
    session = started(case)
    for inputs, expected in case.runs:
        assert_same(dict(session.run(inputs, list(expected))), expected, case.about["rtol"], case.about["atol"])


@every_case
def test_the_outputs_are_found_without_being_named(case):
    assert sorted(explorer.load(case.path).outputs) == sorted(case.runs[0][1])


@every_case
def test_every_fact_holds_for_every_value_computed(case):
    session, solution = started(case), None
    for inputs, _ in case.runs:
        solution = assert_facts_hold(session.model, inputs, solution, state=session.state)
        session.run(inputs)


@every_case
def test_the_debugger_ends_with_the_recorded_outputs(case):
    inputs, expected = case.runs[0]
    debugger = started(case).debug(inputs)
    debugger.resume()
    assert debugger.finished
    assert_same({name: debugger[name] for name in expected}, expected, case.about["rtol"], case.about["atol"])


@pytest.mark.parametrize("name", ["keras_mobilenet_frozen", "keras_transformer_frozen", "keras_lstm"])
def test_every_tensor_of_a_frozen_keras_model_is_resolved(name):
    model = explorer.load(case(name).path)
    facts = model.infer()
    known = facts[model.inputs[0]].symbols
    for output in (output for node in model.nodes for output in node.outputs):
        fact = facts[output]
        assert fact.dtype is not None and not fact.declared, output
        if fact.container == "tensor":
            assert fact.shape is not None and None not in fact.shape and fact.symbols <= known, (output, fact)


@pytest.mark.parametrize(
    ("name", "output", "fact"),
    [
        ("v1_dynamic_rnn_lstm", "out_y:0", "float32[x_dim0, x_dim1, 8]"),
        ("v1_bidirectional_rnn", "out_forward_h:0", "float32[x_dim0, 6]"),
        ("v1_growing_tensor", "out_rows:0", "float32[max(n, 0) + 1, 3]"),
        ("v1_while_gradient", "out_dw:0", "float32[3, 3]"),
        ("v2_while_tensor_list", "out_scanned:0", "float32[x_dim0, 3]"),
        ("saved_model_variables", "hidden", "float32[x_dim0, 4]"),
    ],
)
def test_facts_come_out_of_loops(name, output, fact):
    assert str(explorer.load(case(name).path).infer()[output]) == fact
