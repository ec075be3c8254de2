import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from explorer.ops.base import custom
from tests.support.models import from_text

X = {"x": np.array([[1, -2, 3]], np.float32)}


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(custom, "_registry", {})
    return from_text("g (float[n, 3] x) => (y) { a = Neg(x) [mine] b, c = my.Scale<by = 2.0>(a) y = Add(b, c) }", my=1)


def test_a_registered_op_runs_and_is_solved_even_in_a_model_that_is_already_loaded(model):
    assert model.infer()["y"].shape is None
    explorer.register_op("my", "Scale", lambda x, by: (x * np.float32(by), x), rule=lambda x: (x, "float32[n, 1]"))
    assert model.run(X)["y"].tolist() == [[-3, 6, -9]]
    assert str(model.infer()["y"]) == "float32[n, 3]"


def test_a_rule_can_compute_sizes_and_name_those_that_depend_on_data(model):
    explorer.register_op(
        "my", "Scale", print, lambda x: [explorer.Fact(x.dtype, (2 * x.shape[0], None)), "int64[count, count]"]
    )
    facts = model.infer()
    assert (str(facts["b"].shape[0]), str(facts["c"])) == ("2 * n", "int64[mine_count, mine_count]")


def test_a_kernel_cannot_spoil_its_inputs_and_its_errors_name_the_node(model):
    def careless(x):
        x[:] = 0
        raise RuntimeError("out of ideas")

    explorer.register_op("my", "Scale", careless, rule=lambda x: 1 / 0)
    debugger = model.debug(X)
    debugger.resume()
    assert "Scale 'mine' failed: RuntimeError: out of ideas" in str(debugger.error) and debugger["a"].any()
    assert "ZeroDivisionError" in model.infer().notes[0]


def test_without_a_kernel_the_run_stops_there_and_the_user_can_supply_the_outputs(model):
    with pytest.raises(ExplorerError, match=r"'mine'.*register_op\('my', 'Scale'"):
        model.run(X)
    debugger = model.debug(X)
    assert debugger.resume().node.name == "mine"
    debugger.set("b", debugger["a"] * 2)
    assert debugger.error is not None
    debugger.set("c", np.float32(1))
    debugger.resume()
    assert debugger["y"].tolist() == [[-1, 5, -5]]
    debugger.seek(0)
    debugger.resume()
    assert debugger.finished and debugger["y"].tolist() == [[-1, 5, -5]]


def test_a_debugger_that_stopped_for_want_of_a_kernel_goes_on_once_there_is_one(model):
    debugger = model.debug(X)
    debugger.resume()
    explorer.register_op("my", "Scale", lambda x: (x, x))
    debugger.resume()
    assert debugger["y"].tolist() == [[-2, 4, -6]]
