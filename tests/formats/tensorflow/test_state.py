"""Variables as a session's state, and resources that end with the run."""

import pytest

import explorer
from tests.formats.tensorflow.test_corpus import started
from tests.formats.tensorflow.writing import floats, graph
from tests.support.corpus import case

TOTAL = """
    x = Placeholder() f[-1]
    total = VariableV2() f[2]
    init = Assign(total, x)
    add = AssignAdd(total, x)
    after = Identity(total, ^add)
"""


@pytest.mark.parametrize("name", ["v1_ref_variables", "v1_resource_variables"])
def test_variables_are_the_sessions_state(name):
    session, (inputs, expected) = started(case(name)), case(name).runs[0]
    assert sorted(session.state) == ["calls", "fuel", "total"]
    before = session.snapshot()
    session.state["calls"] = 41
    assert session.run(inputs)["out_call_number:0"] == 420
    session.restore(before)
    assert session.run(inputs)["out_call_number:0"] == expected["out_call_number:0"]
    with pytest.raises(explorer.ExplorerError, match=r"float32\[2\]"):
        session.state["total"] = floats(1, 2, 3)


@pytest.mark.parametrize("name", ["v1_ref_variables", "v1_resource_variables"])
def test_a_variable_must_be_initialised(name):
    with pytest.raises(explorer.ExplorerError, match=r"is not initialised.*targets=\['init'\]"):
        explorer.load(case(name).path).run(case(name).inputs)


def test_a_reference_is_read_when_its_reader_runs_and_a_failed_run_changes_nothing():
    session = graph(TOTAL).session()
    session.run({"x:0": floats(1, 2)}, ["init:0"])
    assert session.run({"x:0": floats(1, 1)}, ["after:0"])["after:0"].tolist() == [2, 3]
    with pytest.raises(explorer.ExplorerError, match="cannot take float32"):
        session.run({"x:0": floats(1, 1, 1)}, ["init:0"])
    assert session.state["total"].tolist() == [2, 3]


def test_a_variable_whose_shape_is_not_validated_has_none():
    model = graph(TOTAL.replace("Assign(total, x)", "Assign(total, x) validate_shape=false"))
    assert model.run({"x:0": floats(1, 2, 3)}, ["init:0"])["init:0"].shape == (3,)
    assert model.infer()["total:0"].shape is None


def test_the_debugger_runs_an_update_only_as_a_target():
    session = graph(TOTAL.replace("^add", "") + "y = Mul(after, x)").session()
    session.state["total"] = floats(1, 1)
    for targets, total in (((), [1, 1]), (["add"], [3, 4])):
        debugger = session.debug({"x:0": floats(2, 3)}, targets=targets)
        debugger.resume()
        assert debugger.state["total"].tolist() == total
    with pytest.raises(explorer.ExplorerError, match="nor the `targets`"):
        debugger.goto("init")


@pytest.mark.parametrize("name", ["v1_while_gradient", "v1_tensor_array"])
def test_stacks_and_arrays_end_with_the_run(name):
    session = started(case(name))
    session.run(case(name).inputs)
    assert not session.state and not session.snapshot()._memory.scratch


def test_an_empty_stack_cannot_be_popped():
    model = graph(
        "most = Const() -1 \n stack = StackV2(most) elem_type=DT_FLOAT \n top = StackPopV2(stack) elem_type=DT_FLOAT"
    )
    with pytest.raises(explorer.ExplorerError, match="the stack is empty"):
        model.run()
    with pytest.raises(explorer.ExplorerError, match="only a handle"):
        model.run(outputs=["stack:0"])


def test_a_saved_model_starts_from_its_variables_each_time():
    session = explorer.load(case("saved_model_variables").path).session()
    saved = session.state["Variable_1"].copy()
    session.state["Variable_1"] = saved + 1
    session.reset()
    assert session.state["Variable_1"].tolist() == saved.tolist()
