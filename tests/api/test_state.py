"""Sessions, and the `tract` domain."""

import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from tests.support.corpus import case
from tests.support.models import from_text, one_node
from tests.support.oracle import assert_facts_hold, assert_same, onnxruntime_run

ACCUMULATOR = """g (float[n] x, int64 at) => (y, picked) {
    zeros = Sub(x, x)
    [load] before = tract.Load<id = "acc">(zeros)
    total = Add(before, x)
    [store] y = tract.Store<id = "acc">(before, total)
    picked = Gather(y, at)
}"""
ONES = {"x": np.ones(2, np.float32), "at": np.array(0)}


@pytest.fixture
def model():
    return from_text(ACCUMULATOR, tract=1)


def test_state_lasts_in_a_session_and_not_between_runs_of_the_model(model):
    session = model.session()
    assert [session.run(ONES)["picked"] for _ in range(3)] == [0, 1, 2]
    assert session.state["acc"].tolist() == [3, 3]
    assert [model.run(ONES)["picked"] for _ in range(2)] == [0, 0]
    assert [value[0] for value in session.history("acc")] == [1, 2, 3]
    assert [value[0] for value in session.history("before")] == [0, 1, 2]


def test_state_can_be_set_snapshotted_restored_and_reset(model):
    session = model.session()
    session.state["acc"] = mine = np.array([10, 20], np.float32)
    mine[:] = 0
    snapshot = session.snapshot()
    for _ in range(2):
        session.run(ONES)["y"][:] = -1
        assert session.state["acc"].tolist() == [11, 21]
        session.restore(snapshot)
    session.reset()
    assert dict(session.state) == {} and session.calls == 0
    with pytest.raises(ExplorerError, match="Did you mean 'acc'"):
        session.state["ac"] = mine


def test_a_failed_run_and_a_debugger_leave_the_state_as_it_was(model):
    session = model.session()
    session.run(ONES)
    with pytest.raises(ExplorerError, match="index 5"):
        session.run({**ONES, "at": np.array(5)})
    debugger = session.debug(ONES)
    debugger.resume()
    assert debugger.state["acc"].tolist() == [2, 2] and session.state["acc"].tolist() == [1, 1]


def test_only_the_stores_that_are_needed_or_targeted_run(model):
    session = model.session()
    session.run({"x": ONES["x"]}, outputs=["total"])
    assert "acc" not in session.state
    assert session.run({"x": ONES["x"]}, outputs=[], targets=["store"]) == {}
    assert session.state["acc"].tolist() == [1, 1]


def test_a_stored_tensor_of_another_shape_or_dtype_is_an_error_that_shows_both(model):
    session = model.session()
    session.run(ONES)
    with pytest.raises(ExplorerError, match=r"'load'.*float32\[2\].*float32\[3\]"):
        session.run({**ONES, "x": np.ones(3, np.float32)})
    with pytest.raises(ExplorerError, match=r"int32\[2\].*float32"):
        session.state["acc"] = np.ones(2, np.int32)
    assert session.run(ONES)["y"].tolist() == [1, 1]


def test_a_load_is_never_folded():
    text = """g () => (y) <int64 one = {1}> {
        n = tract.Load<id = "n">(one)  m = Add(n, one)  y = tract.Store<id = "n">(one, m) }"""
    model = from_text(text, tract=1)
    assert model.infer()["n"].value is None and str(model.infer()["n"]) == "int64[]"
    session = model.fold().session()
    session.run()
    session.run()
    assert session.state["n"] == 3


def test_feedback_follows_a_kv_cache_across_calls():
    llama = case("llama_kv_dynamo")
    model, inputs = explorer.load(llama.path), llama.runs[3][0]
    feedback = {name: name.replace("present", "past") for name in model.outputs if name.startswith("present")}
    session, (batch, length) = model.session(feedback=feedback), inputs["input_ids"].shape
    assert_same(dict(session.run(inputs)), expected := onnxruntime_run(llama.path, inputs))
    for position in (length, length + 1):
        token = {
            "input_ids": np.full((batch, 1), 5),
            "position_ids": np.full((batch, 1), position),
            "attention_mask": np.ones((batch, position + 1), np.int64),
        }
        expected = onnxruntime_run(llama.path, token | {past: expected[present] for present, past in feedback.items()})
        assert_same(session.run(token, ["logits"])["logits"], expected["logits"])
    assert [value.shape[2] for value in session.history("present_key0")] == [length, length + 1, length + 2]


def tract(op_type, *operands):
    proto, inputs = one_node(op_type, operands, domain="tract", opset=1)
    return explorer.load(proto), inputs


def array(dtype, *values):
    return np.array(values, dtype)


@pytest.mark.parametrize(
    ("op_type", "operands", "expected"),
    [
        ("And", [array("i1", 2, 0, -3), array("i4", 4, 1, 1)], array("i4", 1, 0, 1)),
        ("Or", [array("u2", 256, 0), array("u1", 0)], array("u2", 1, 0)),
        ("And", [array("?", 1, 1), array("?", 1, 0)], array("?", 1, 0)),
        ("Xor", [array("?", 1, 1), array("?", 1, 0)], array("?", 0, 1)),
        ("Not", [array("?", 1, 0)], array("?", 0, 1)),
        ("Equals", [array("i1", 1, 2), array("i8", 257, 2)], array("?", 0, 1)),
        ("NotEquals", [array("f2", 0.1, 1), array("f4", 0.1, 1)], array("?", 1, 0)),
        ("Less", [array("u1", 1, 2), array("u8", 2)], array("?", 1, 0)),
        ("LessEqual", [array("f4", 1, 3), array("f8", 1)], array("?", 1, 0)),
        ("Greater", [array("i2", 1, 3), array("i4", 1)], array("?", 0, 1)),
        ("GreaterEqual", [array("i2", 0, 1), array("i4", 1)], array("?", 0, 1)),
        ("Iff", [array("?", 1, 0), array("f4", 5), array("f4", 7, 8)], array("f4", 5, 8)),
    ],
)
def test_logic_promotes_within_a_family(op_type, operands, expected):
    model, inputs = tract(op_type, *operands)
    assert_same(model.run(inputs)["out0"], expected)
    assert assert_facts_hold(model, inputs).fact("out0").dtype == expected.dtype


@pytest.mark.parametrize(
    ("op_type", "operands"),
    [
        ("Less", [array("i4", 1), array("u4", 1)]),
        ("Equal", [array("i4", 1), array("f4", 1)]),
        ("And", [array("?", 1), array("i1", 1)]),
        ("Or", [array("f4", 1), array("f4", 1)]),
        ("Xor", [array("i4", 1), array("i4", 1)]),
        ("Not", [array("i4", 1)]),
        ("Iff", [array("?", 1), array("f4", 1), array("f8", 1)]),
        ("Iff", [np.array(True), array("f4", 1), array("f4", 1)]),
        ("Load", [array("f4", 1)]),
    ],
)
def test_what_tract_refuses_is_a_conflict_and_an_error(op_type, operands):
    model, inputs = tract(op_type, *operands)
    assert {conflict.node for conflict in model.infer().conflicts} == {"node"}
    with pytest.raises(ExplorerError, match="'node'"):
        model.run(inputs)


def test_history_holds_only_the_calls_that_computed_the_value(model):
    session = model.session()
    session.run(ONES)
    session.run({"x": ONES["x"]}, outputs=["total"])
    assert session.history("picked").iterations == ((0,),) and session.history("total").iterations == ((0,), (1,))


def test_an_update_of_the_state_is_converted_and_whole_or_not_at_all(model):
    session = model.session()
    session.state.update(acc=[1, 2])
    with pytest.raises(ExplorerError, match="no state 'other'"):
        session.state.update({"acc": [5, 5], "other": 1})
    assert session.run(ONES)["y"].tolist() == [1, 2]


def test_a_snapshot_of_another_model_is_checked_and_keeps_its_own_history(model):
    session, other = model.session(), from_text(ACCUMULATOR.replace("Add", "Sub"), tract=1).session()
    session.run(ONES)
    other.restore(session.snapshot())
    other.run(ONES)
    assert [total[0] for total in other.history("total")] == [1, 0]
    with pytest.raises(ExplorerError, match="The state 'acc'"):
        from_text(ACCUMULATOR.replace("float", "int32"), tract=1).session().restore(session.snapshot())


def test_finishing_a_debugger_keeps_its_edits_in_the_state_and_the_history():
    session = from_text(ACCUMULATOR, tract=1).session()
    session.run(ONES)
    debugger = session.debug(ONES)
    debugger.goto("load")
    debugger.set("before", [10, 20])
    assert session.finish(debugger)["y"].tolist() == [10, 20] and debugger.position.node.name == "load"
    assert session.run(ONES)["y"].tolist() == [11, 21]
    assert [each.tolist() for each in session.history("total")] == [[1, 1], [11, 21], [12, 22]]
    with pytest.raises(ExplorerError, match="next call"):
        session.finish(debugger)


def test_an_edit_of_a_value_that_is_fed_back_reaches_the_next_call():
    session = from_text("g (float x) => (y) { [add] s = Add(x, x)  y = Neg(s) }").session(feedback={"s": "x"})
    debugger = session.debug({"x": 1})
    debugger.goto("add")
    debugger.set("s", 7)
    session.finish(debugger)
    assert session.run()["y"] == -14
    session.rewind()
    assert (session.calls, session.run()["y"]) == (0, -2)


@pytest.mark.parametrize("name", ["v1_ref_variables", "v1_resource_variables", "v2_stateful_functions"])
@pytest.mark.parametrize("as_call", [False, True])
def test_rewinding_keeps_what_the_initialiser_stored(name, as_call):
    recorded = case(name)
    session = explorer.load(recorded.path).session()
    assert session.initialisers == recorded.about["init"]
    session.run(outputs=[], targets=["init"]) if as_call else session.initialise("init")
    assert not session.initialisers
    for _ in range(2):
        for inputs, expected in recorded.runs:
            for output, data in session.run(inputs, list(expected)).items():
                assert_same(data, expected[output], 1e-4, 1e-5)
        session.rewind()
        assert session.calls == as_call


def test_observers_hear_of_every_change_of_a_session():
    session, heard = from_text(ACCUMULATOR, tract=1).session(), []
    start = session.snapshot()
    session.observe(observer := lambda: heard.append(session.calls))
    session.run(ONES)
    session.state["acc"] = [3, 3]
    del session.state["acc"]
    session.restore(start)
    session.unobserve(observer)
    session.run(ONES)
    assert heard == [1, 1, 1, 0]
