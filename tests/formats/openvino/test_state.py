"""ReadValue and Assign as a session's state."""

import numpy as np
import pytest

import explorer
from tests.formats.openvino.nets import Net, running_total
from tests.support.corpus import case
from tests.support.oracle import assert_facts_hold

ONE = {"x": np.ones((1, 2), np.float32)}


def cache(folder, shape="?,2", initial=False, version=6):
    """Appends `x` to the variable "cache", and gives all of it."""
    net = Net()
    x = net.parameter("x", shape=["?", 2])
    declared = {"variable_type": "f32", "variable_shape": shape} if version == 6 else {}
    past = net.layer(f"ReadValue-{version}", *[x] * initial, name="past", variable_id="cache", **declared)
    both = net.layer("Concat-1", past, x, axis=0, name="all")
    net.layer(f"Assign-{version}", both, name="store", variable_id="cache")
    return net.load(folder, both)


@pytest.mark.parametrize("initial", [False, True])
def test_state_grows_from_nothing_or_from_its_input(initial, tmp_path):
    model = cache(tmp_path, initial=initial)
    assert str(model.infer()["all"]) == "float32[past_dim0 + x_dim0, 2]"
    session = model.session()
    for rows in (1, 2, 3):
        assert_facts_hold(model, ONE, state=session.state)
        assert len(session.run(ONE)["all"]) == len(session.state["cache"]) == rows + initial
    assert len(model.run(ONE)["all"]) == 1 + initial


def test_state_is_set_restored_reset_and_debugged(tmp_path):
    session = cache(tmp_path).session()
    session.state["cache"] = np.zeros((4, 2), np.float32)
    snapshot = session.snapshot()
    assert len(session.run(ONE)["all"]) == 5
    session.restore(snapshot)
    debugger = session.debug(ONE)
    debugger.resume()
    assert len(debugger["past"]) == len(session.state["cache"]) == 4
    session.reset()
    assert len(session.run(ONE)["all"]) == 1


def test_an_init_subgraph_counts_only_in_the_first_run():
    session = explorer.load(case("state_v6_init_subgraph").path).session()
    session.run({"x": np.ones((1, 3), np.float32)})
    stored = session.state["mean"]
    debugger = session.debug({"x": np.full((1, 3), 9, np.float32)})
    debugger.resume()
    np.testing.assert_array_equal(debugger["ReadValue_8"], stored)


def test_a_read_gives_the_earlier_runs_value_even_if_the_store_is_listed_first(tmp_path):
    net = Net()
    net.layer("Assign-6", net.parameter("x"), variable_id="last")
    read = net.layer("ReadValue-6", name="y", variable_id="last", variable_type="f32", variable_shape="")
    session = net.load(tmp_path, read).session()
    assert [session.run({"x": x})["y"] for x in (5.0, 6.0, 7.0)] == [0, 5, 6]


def test_state_must_stay_within_its_declared_shape(tmp_path):
    session = cache(tmp_path, "..2,2").session()
    session.run(ONE)
    session.run(ONE)
    with pytest.raises(explorer.ExplorerError, match=r"float32\[3, 2\], but the variable 'cache' is float32\[..2, 2\]"):
        session.run(ONE)
    with pytest.raises(explorer.ExplorerError, match=r"int64\[1, 2\].*float32"):
        session.state["cache"] = np.zeros((1, 2), np.int64)
    assert "must fit the variable 'cache'" in str(cache(tmp_path, "1,2").infer(ONE).conflicts[0])


def test_version_3_keeps_the_shape_of_its_input(tmp_path):
    session = cache(tmp_path, initial=True, version=3).session()
    session.run(ONE)
    with pytest.raises(explorer.ExplorerError, match=r"must be float32\[1, 2\] like its input"):
        session.run(ONE)
    assert "it has 0 inputs" in str(cache(tmp_path, version=3).infer().conflicts[0])


def test_a_store_needs_its_variable(tmp_path):
    net = Net()
    net.layer("Assign-6", net.parameter("x"), variable_id="lost")
    assert "no ReadValue has its variable_id, 'lost'" in str(net.load(tmp_path).infer().conflicts[0])


@pytest.mark.parametrize("version", [3, 6])
@pytest.mark.parametrize("kind", ["Loop", "TensorIterator"])
def test_state_inside_a_loop_carries_over_iterations_and_runs(kind, version, tmp_path):
    model, inputs = explorer.load(running_total(kind, version, tmp_path)), {"x": np.float32([1, 2, 4])}
    session = model.session()
    assert [session.run(inputs)["loop"].tolist() for _ in range(2)] == [[101, 103, 107], [108, 110, 114]]
    assert session.state["total"].tolist() == [114]
    assert_facts_hold(model, inputs)


@pytest.mark.parametrize("name", ["state_kv_cache", "state_v3", "state_v6_init_subgraph"])
def test_every_assign_runs_whichever_outputs_are_named(name):
    model = explorer.load(case(name).path)
    for output in model.outputs:
        session = model.session()
        for inputs, expected in case(name).runs:
            np.testing.assert_allclose(session.run(inputs, [output])[output], expected[output], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("version", [3, 6])
def test_state_is_converted_and_checked_as_an_input_is(version, tmp_path):
    session = cache(tmp_path, initial=True, version=version).session()
    session.state["cache"] = [[1.0, 2.0]]
    assert session.run(ONE)["all"].tolist() == [[1, 2], [1, 1]]
    for wrong in ([[1, 2, 3]], [1, 2], [["a", "b"]], None):
        with pytest.raises(explorer.ExplorerError, match="The state 'cache'"):
            session.state["cache"] = wrong


def test_a_call_that_names_no_output_still_stores(tmp_path):
    session = cache(tmp_path).session()
    assert session.run(outputs=[]) == {} and not session.state
    assert session.run(ONE, outputs=[]) == {} and len(session.state["cache"]) == 1
