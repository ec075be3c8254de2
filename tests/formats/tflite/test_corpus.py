"""Every TFLite model of the corpus runs to what LiteRT gave, and no fact about it is false."""

import pytest

import explorer
from tests.support.corpus import cases
from tests.support.oracle import assert_facts_hold, assert_same

every_case = pytest.mark.parametrize("case", cases("tflite"), ids=str)


def loaded(case):
    return explorer.load(case.path, signature=case.about["signature"])


@every_case
def test_runs_to_the_recorded_outputs_and_every_fact_holds(case):
    session, solution = loaded(case).session(), None
    for inputs, expected in case.runs:
        solution = assert_facts_hold(session.model, inputs, solution, state=session.state)
        assert_same(dict(session.run(inputs)), expected, case.about["rtol"], case.about["atol"])


@every_case
def test_the_debugger_ends_with_the_recorded_outputs_and_no_declared_type_is_contradicted(case):
    (inputs, expected), model = case.runs[0], loaded(case)
    debugger = model.debug(inputs)
    debugger.resume()
    assert_same({name: debugger[name] for name in expected}, expected, case.about["rtol"], case.about["atol"])
    assert not model.infer().conflicts
