"""Every working model of the corpus runs to its recorded outputs, and no fact about it is false."""

import pytest

import explorer
from tests.support.corpus import cases
from tests.support.oracle import assert_facts_hold, assert_same


@pytest.mark.parametrize("case", cases("onnx"), ids=str)
def test_runs_to_the_recorded_outputs(case):
    model = explorer.load(case.path)
    for inputs, expected in case.runs:
        assert_same(model.run(inputs), expected, case.about["rtol"], case.about["atol"])


@pytest.mark.parametrize("case", cases("onnx"), ids=str)
def test_every_fact_holds_for_every_value_computed(case):
    model, solution = explorer.load(case.path), None
    for inputs, _ in case.runs:
        solution = assert_facts_hold(model, inputs, solution)
