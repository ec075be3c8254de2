"""`Facts.steps` tells what the solver did, and ends in its facts."""

import random

import pytest

import explorer
from explorer.ops.base import custom
from tests.solver.test_random_graphs import random_model
from tests.support.corpus import cases
from tests.support.models import from_text


def assert_steps_lead_to(facts):
    known, network = {}, facts.model.network
    for step in facts.steps:
        known |= step.changes
        assert {*step.read, *step.changes} <= set(facts) and step.sentence.endswith(".")
        if step.kind == "rule" and not network.node(step.node).bodies:
            node = network.node(step.node)
            assert set(step.changes) <= set(node.outputs if step.direction == "forward" else node.inputs), step
    for name, fact in facts.items():
        assert (known[name], known[name].declared) == (fact, fact.declared) if name in known else repr(fact) == "?"
    met = [step.sentence for step in facts.steps if step.kind == "conflict"]
    assert sorted(met) == sorted(conflict.message for conflict in facts.conflicts)
    assert facts.steps[-1].kind == "end" and not facts.steps[-1].changes


def outline(facts):
    return [
        (step.kind, step.node, step.direction, {n: str(f) for n, f in step.changes.items()}) for step in facts.steps
    ]


@pytest.mark.parametrize(
    "case", [c for kind in ("onnx", "tensorflow", "openvino", "broken") for c in cases(kind)], ids=str
)
def test_the_steps_of_the_corpus_end_in_its_facts(case):
    assert_steps_lead_to(explorer.load(case.path).infer())


def test_the_steps_of_random_graphs_end_in_their_facts():
    for seed in (*range(30), 1003, 1777):  # a condition too long to keep; a size that went through a float
        assert_steps_lead_to(from_text(random_model(random.Random(seed))).infer())


def test_a_fact_flows_against_the_arrows_through_a_rule_that_waited():
    facts = from_text("g (float[n] x, b) => (z) { [relu] r = Relu(b)  [cat] z = Concat<axis = 0>(x, r) }").infer()
    assert outline(facts)[:3] == [
        ("given", None, None, {"x": "float32[n]"}),
        ("wait", "relu", None, {}),
        ("rule", "cat", "backward", {"r": "float32[...]"}),
    ]
    woken = next(step for step in facts.steps if "b" in step.changes)
    assert (woken.node, woken.direction, woken.read) == ("relu", "backward", ("r",))
    assert (
        woken.sentence
        == "Relu 'relu' wakes, reads the dtype and rank of 'r', and learns, against the arrows, that 'b' is float32[?]."
    )
    assert_steps_lead_to(facts)


def test_a_requirement_rewrites_the_facts_before_it():
    model = from_text("g (float[n, k] x, float[64, 8] w) => (y) { [neg] a = Neg(x)  [mm] y = MatMul(a, w) }")
    steps = outline(model.infer())
    assert steps[1] == ("rule", "neg", "forward", {"a": "float32[n, k]"})
    assert ("requirement", "mm", "backward", {"x": "float32[n, 64]", "a": "float32[n, 64]"}) in steps
    assumed = outline(model.infer({"x": "float32[2, k]"}, assume=["k == 64"]))
    assert ("supposition", None, None, {"x": "float32[2, 64]"}) in assumed
    assert "requirement" not in [kind for kind, *_ in assumed]


def test_a_loop_guesses_retracts_and_guesses_again():
    facts = from_text("""g (float[s] x, int64 n) => (y) <float[1] one = {1}> {
        [loop] y = Loop<body = b (i, go, have) => (go, more) { [grow] more = Concat<axis = 0>(have, one) }>(n, "", x) }""").infer()
    assert [step.kind for step in facts.steps if step.kind in ("guess", "check", "retraction")] == [
        "guess",
        "retraction",
        "guess",
        "check",
    ]
    assert [str(step.changes["more"]) for step in facts.steps if "more" in step.changes] == [
        "float32[s + 1]",
        "?",
        "float32[i + s + 1]",
    ]
    (retraction,) = (step for step in facts.steps if step.kind == "retraction")
    assert set(retraction.changes) == {"i", "go", "have", "more"}
    assert "'have' goes in as float32[s] and comes round as float32[s + 1]" in retraction.sentence


def test_a_conflict_is_met_where_it_trips_and_solving_goes_on():
    facts = from_text("g (float[n, 3] x, float[4, 8] w) => (z) { [mm] y = MatMul(x, w)  [neg] z = Neg(y) }").infer()
    assert [(step.kind, step.node) for step in facts.steps[2:]] == [
        ("conflict", "mm"),
        ("rule", "mm"),
        ("rule", "neg"),
        ("end", None),
    ]
    assert facts.steps[2].read == ("x", "w") and "1 conflict" in facts.steps[-1].sentence


def test_a_clash_in_a_branch_that_never_runs_is_not_called_a_conflict():
    facts = from_text("""g (float[2, 3] x) => (y) <bool no = {0}> {
        y = If<then_branch = t () => (p) { [mm] p = MatMul(x, x) }, else_branch = e () => (q) { q = Neg(x) }>(no) }""").infer()
    assert any("no run gets to" in step.sentence for step in facts.steps)
    assert any(step.node == "mm" and "not reported" in step.sentence for step in facts.steps)
    assert_steps_lead_to(facts)


def test_what_a_branch_learns_of_an_outer_value_stays_in_it():
    facts = from_text("""g (float[2] x, b, bool c) => (y) {
        y = If<then_branch = t () => (p) { [add] p = Add(x, b) }, else_branch = e () => (q) { q = Neg(x) }>(c) }""").infer()
    (step,) = (step for step in facts.steps if step.direction == "backward")
    assert "'b' is float32" in step.sentence and "only in this body" in step.sentence and not step.changes


def test_declared_shapes_come_last_and_say_so():
    facts = from_text("g (float[n] x) => (y) <float[n, 2] a> { [odd] a = my.Odd(x)  [neg] y = Neg(a) }", my=1).infer()
    assert "no rule for" in facts.steps[1].sentence
    second = [step for step in facts.steps if any(fact.declared for fact in step.changes.values())]
    assert [list(step.changes) for step in second] == [["a"], ["y"]]
    assert all(step.sentence.startswith("Solving again") for step in second)
    assert_steps_lead_to(facts)


def test_an_ordinary_solve_keeps_no_journal():
    facts = from_text("g (float[n] x) => (y) { y = Neg(x) }").infer()
    assert facts.steps and facts._inference.sure.shared.journal is None


def test_a_rule_registered_after_the_solve_is_owned_up_to(monkeypatch):
    monkeypatch.setattr(custom, "_registry", {})
    facts = from_text("g (float[n] x) => (y) { y = my.Late(x) }", my=1).infer()
    explorer.register_op("my", "Late", kernel=lambda x: x, rule=lambda x: x)
    assert repr(facts.steps[-1].changes["y"]) == "?" and "went otherwise" in facts.steps[-1].sentence
