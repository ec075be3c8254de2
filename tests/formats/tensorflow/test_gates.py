"""Switches, Merges and frames: what runs, what is known, and what is refused."""

import numpy as np
import pytest

import explorer
from tests.formats.tensorflow.writing import floats, graph, loop
from tests.support.corpus import case
from tests.support.oracle import assert_facts_hold

VECTOR = "x = Placeholder() f[-1]\n"
CHOICE = f"""{VECTOR}
    p = Placeholder() b[]
    side = Switch(x, p)
    three = Const() [3]
    no = Neg(side)
    yes = Reshape(side:1, three)
    either = Merge(no, yes)
"""
GROWING = VECTOR + loop("ConcatV2(y, tail, axis)", more="tail = Const(^i) [1.5,2.5] \n axis = Const(^i) 0")


def test_the_model_has_the_files_nodes_and_no_others():
    model = graph(VECTOR + loop("Neg(y)"))
    nodes = {node.name: node for node in model.nodes}
    assert len(nodes) == 20
    assert nodes["merge_y"].inputs == ("enter_y:0", "next_y:0")
    assert (nodes["out"].inputs, nodes["one"].after, nodes["step"].owner) == (("switch_y:0",), ("i",), "loop")


def test_a_dead_tensor_cannot_be_fetched_but_its_node_can_be_a_target():
    session, inputs = graph(CHOICE).session(), {"x:0": floats(1, 2), "p:0": False}
    assert session.run(inputs, ["either:1"], targets=["yes"])["either:1"] == 0
    with pytest.raises(explorer.ExplorerError, match="'yes:0' is dead for these inputs"):
        session.run(inputs, ["yes:0"])


def test_a_control_trigger_outlives_what_it_waits_for():
    model = graph(CHOICE + "wait = ControlTrigger(^yes) \n after = Const(^wait) 7 \n with = Const(^yes) 7")
    inputs = {"x:0": floats(1), "p:0": False}
    assert model.run(inputs, ["after:0"])["after:0"] == 7
    with pytest.raises(explorer.ExplorerError, match="dead"):
        model.run(inputs, ["with:0"])


def test_what_one_side_learns_stays_there():
    model = graph(CHOICE)
    facts = model.infer()
    assert (facts["side:1"].shape, str(facts["x:0"]), facts.requirements) == ((3,), "float32[x_dim0]", [])
    assert str(facts["either:0"]) == "float32[x_dim0]"
    assert_facts_hold(model, {"x:0": floats(1), "p:0": np.array(False)})


def test_a_side_that_is_sure_to_be_taken_speaks_for_the_whole():
    sure = "a = Const() 1 \n b = Const() 2 \n p = Less(a, b)"
    assert graph(CHOICE.replace("p = Placeholder() b[]", sure)).infer()["x:0"].shape == (3,)


def test_sizes_that_pick_a_side_which_cannot_run_are_ruled_out():
    test = "size = Size(x) \n five = Const() 5 \n p = Greater(size, five)"
    facts = graph(CHOICE.replace("p = Placeholder() b[]", test)).infer()
    assert (facts.conflicts, list(map(str, facts.requirements))) == ([], ["x_dim0 <= 5"])


def test_what_the_outputs_do_not_need_teaches_nothing_about_them():
    model = graph(VECTOR + "y = Neg(x) \n four = Const() [4] \n flat = Reshape(x, four) \n train = NoOp(^flat)")
    facts = model.infer()
    assert (str(facts["y:0"]), str(facts["flat:0"]), facts.requirements) == ("float32[x_dim0]", "float32[4]", [])


def test_an_assertion_about_sizes_is_a_requirement():
    model = explorer.load(case("v1_control_dependencies").path)
    assert list(map(str, model.infer().requirements)) == ["x_dim0 >= 1"]
    model.run(model.sample_inputs())


def test_facts_reach_a_fixed_point_round_the_back_edge():
    model = graph(GROWING)
    facts = model.infer()
    assert str(facts["merge_y:0"]) == "float32[2 * i + x_dim0]"
    assert str(facts["out:0"]) == "float32[2 * max(n, 0) + x_dim0]"
    assert str(facts.trips("loop")) == "max(n, 0)"
    for n in (-2, 0, 3):
        assert_facts_hold(model, {"x:0": floats(1), "n:0": np.array(n, np.int32)})


def test_facts_pass_backwards_through_a_frame():
    facts = graph(VECTOR + loop("Neg(y)") + "four = Const() [4] \n z = Reshape(out, four)").infer()
    assert facts["x:0"].shape == facts["step:0"].shape == (4,)


def test_a_body_speaks_for_the_outside_only_if_it_is_sure_to_run():
    lines = VECTOR + loop("Reshape(y, four)", more="four = Const(^i) [4]")
    assert graph(lines).infer().requirements == []
    assert graph(lines.replace("n = Placeholder() i[]", "n = Const() 2")).infer()["x:0"].shape == (4,)


def test_a_conflict_in_a_frame_names_its_node():
    lines = "x = Placeholder() f[3]\n" + loop("AddV2(y, pair)", more="pair = Const(^i) [1.0,2.0]")
    assert [conflict.node for conflict in graph(lines).infer().conflicts] == ["step"]


def test_only_what_the_outputs_need_runs_in_a_frame():
    model = graph(VECTOR + loop("Unknown(y)") + "count = Exit(switch_i)")
    assert model.run({"n:0": 3}, ["count:0"])["count:0"] == 3


def test_a_frame_needs_no_back_edge():
    model = graph(VECTOR + "in = Enter(x) frame_name=once \n twice = AddV2(in, in) \n out = Exit(twice)")
    assert model.run({"x:0": floats(2)})["out:0"] == 4


def test_an_enter_that_is_not_constant_is_live_in_the_first_iteration_only():
    model = graph(VECTOR + loop("Neg(y)") + "first = Mul(enter_y, merge_y) \n early = Exit(first)")
    inputs = {"x:0": floats(3), "n:0": np.array(3, np.int32)}
    assert model.run(inputs, ["early:0", "out:0"]) == {"early:0": 9, "out:0": -3}
    assert len(model.debug(inputs).history("first:0")) == 1
    assert_facts_hold(model, inputs)


def test_an_exit_that_is_live_twice_is_an_error():
    with pytest.raises(explorer.ExplorerError, match="Exit 'often' is handed a second live value in iteration 1"):
        graph(VECTOR + loop("Neg(y)") + "often = Exit(step)").run({"x:0": floats(3), "n:0": 2}, ["often:0"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Neg(y)", "AddV2(y, x)", "AddV2 'step': it takes 'y' from the frame 'loop' and 'x' from outside"),
        ("Enter(x) frame_name=loop", "Enter(x)", "Enter 'enter_y': it names no frame"),
        ("Enter(x) frame_name=loop", "Enter(x, x) frame_name=loop", "Enter 'enter_y': it has 2 inputs"),
        ("Enter(x) frame_name=loop", "Enter(x) frame_name=loop is_constant=true", "Merge 'merge_y': beside its Next"),
        ("Enter(x) frame_name=loop", "Enter(x) frame_name=other", "'switch_y'.*the frame 'other'"),
        ("Exit(switch_y)", "Exit(x)", "Exit 'out': it is in no frame"),
        ("Exit(switch_y)", "Neg(next_y)", "Neg 'out': it follows a NextIteration"),
        ("Merge(enter_y, next_y)", "Merge(next_y)", "Merge 'merge_y'"),
    ],
)
def test_a_malformed_frame_is_an_error_that_names_the_node(old, new, message):
    with pytest.raises(explorer.errors.ModelError, match=message):
        graph((VECTOR + loop("Neg(y)")).replace(old, new))


def test_a_frame_that_feeds_itself_is_a_conflict():
    model = graph(VECTOR + loop("Neg(y)") + "again = Enter(out) frame_name=loop \n last = Exit(again)")
    assert "cycle" in str(model.infer().conflicts[0])
    with pytest.raises(explorer.ExplorerError, match="cycle"):
        model.run({"x:0": floats(3), "n:0": 2}, ["last:0"])
