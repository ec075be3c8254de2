"""Explanations, conflicts, suspects and traced axes."""

import pytest

import explorer
from tests.support.corpus import case, cases
from tests.support.models import from_text

STATIC = [broken for broken in cases("broken") if broken.about["kind"] in ("shape", "dtype")]


@pytest.mark.parametrize("broken", STATIC, ids=str)
def test_the_conflict_is_found_without_running_and_the_culprit_is_a_prime_suspect(broken):
    (conflict,) = explorer.load(broken.path).infer(broken.inputs).conflicts
    assert conflict.node == broken.about["fails_at"]
    assert broken.about["culprit"] in conflict.suspects[:3]


@pytest.mark.parametrize("name", ["baked_batch_minus_one", "baked_batch_reshape"])
def test_a_baked_batch_is_a_requirement(name):
    facts = explorer.load(case(name).path).infer()
    assert [(str(found), found.node) for found in facts.requirements] == [("batch == 1", case(name).about["fails_at"])]
    assert not facts.conflicts


def test_every_conflict_is_reported_once_with_both_chains():
    facts = from_text("""g (float[2, 3] a, float[2, 4] b, int32[2, 3] i) => (y) {
        [left] p = Neg(a)  [right] q = Neg(b)  [sizes] r = Add(p, q)  s = Add(r, b)
        [dtypes] t = Mul(i, a)  u = Add(t, a)
        [operand] v = Sqrt(i)  [arity] w = Add(a)  [axis] y = Concat<axis = 5>(a, a) }""").infer()
    assert [conflict.node for conflict in facts.conflicts] == ["sizes", "dtypes", "operand", "arity", "axis"]
    assert [chain.nodes for chain in facts.conflicts[0].chains] == [("left",), ("right",)]
    assert "is 3 and axis 1 of 'q' is 4" in facts.conflicts[0].message


def test_two_requirements_that_exclude_each_other_name_both_nodes():
    facts = from_text("""g (float[N] x, float[3, 1] a, float[4, 1] b) => (p, q) {
        [first] p = MatMul(x, a)  [second] q = MatMul(x, b) }""").infer()
    (conflict,) = facts.conflicts
    assert conflict.node == "second" and "MatMul 'first' needs N == 3" in str(conflict)


def test_a_conflict_in_a_branch_that_is_never_taken_is_none():
    text = """g (float[3] a, float[4] b{}) => (y) {} {{
        y = If<then_branch = t () => (p) {{ p = Neg(a) }}, else_branch = e () => (q) {{ [bad] q = Add(a, b) }}>(c) }}"""
    assert not from_text(text.format("", "<bool c = {1}>")).infer().conflicts
    assert [conflict.node for conflict in from_text(text.format(", bool c", "")).infer().conflicts] == ["bad"]


def test_why_follows_one_axis_through_the_shape_arithmetic_and_no_further():
    facts = from_text("""g (float[B, S] x, float[T] other) => (y) <int64[1] at = {1}> {
        [relu] r = Relu(x)  [shape] s = Shape(r)  [pick] n = Gather(s, at)  [measure] t = Shape(other)
        [sum] m = Add(n, n)  [join] target = Concat<axis = 0>(t, m)  [fill] y = ConstantOfShape(target) }""").infer()
    assert facts.why("y", 1).nodes == ("fill", "join", "sum", "pick", "shape", "relu")
    assert facts.why("y", 0).nodes == ("fill", "join", "measure")
    assert facts.why("y", 1).sentences[-1] == "Axis 1 of 'x' is S, as the file declares."
    assert facts.why("r", about="dtype").nodes == ("relu",)
    assert "Add 'sum' works it out" in str(facts.why("m", about="value"))


def test_why_names_the_requirement_that_made_a_size_plain():
    facts = explorer.load(case("bert_legacy").path).infer()
    text = str(facts.why("/bert/embeddings/Slice_output_0", 1))
    assert "min(seq, 64)" in text and "needs seq <= 64" in text


@pytest.mark.parametrize("working", cases("onnx"), ids=str)
def test_every_fact_of_the_corpus_has_reasons_and_every_input_axis_a_trace(working):
    model = explorer.load(working.path)
    facts, names = model.infer(), {node.name for node in model.nodes}
    for name in list(facts)[::5]:
        reasons = facts.why(name)
        assert reasons.sentences and names.issuperset(reasons.nodes)
    for name in model.inputs:
        assert all(facts.trace_axis(name, axis).axes[0] == (name, axis) for axis in range(len(facts[name].shape)))


def test_a_branch_that_fails_only_for_the_stated_sizes_is_a_note():
    model = from_text("""g (float[N] x, bool c) => (y) <int64[1] four = {4}> {
        y = If<then_branch = t () => (p) { [fit] p = Reshape(x, four) }, else_branch = e () => (q) { q = Neg(x) }>(c) }""")
    facts = model.infer({"x": "float32[3]"})
    assert not facts.conflicts and "'fit'" in facts.notes[0]
    assert model.fold({"x": "float32[3]"}).run({"x": [1, 2, 3], "c": False})["y"].tolist() == [-1, -2, -3]
    assert model.sample_inputs()["x"].shape == (4,)


def test_a_size_that_a_loop_replaces_is_no_requirement():
    model = from_text("""g (float[N] x, int64 n) => (y) {
        y = Loop<body = b (i, go, h) => (go, total) { total = ReduceSum(h) }>(n, "", x) }""")
    assert model.infer().requirements == []


def test_arithmetic_that_would_wrap_round_is_not_followed():
    model = from_text("g (float[N] x) => (y) <int64[1] most = {9223372036854775807}> { n = Shape(x) y = Add(n, most) }")
    assert model.infer()["y"].value is None


def test_a_branch_is_not_ruled_out_by_a_conflict_in_a_loop_that_may_make_no_trip():
    facts = from_text("""g (float[N] x, float[3] a, float[4] b, int64 n) => (y) <int64 two = {2}> {
        s = Size(x)  c = Less(s, two)
        y = If<then_branch = t () => (p) { p = Neg(a) }, else_branch = e () => (q) {
            q = Loop<body = l (i, go, h) => (go, r) { [bad] r = Add(h, b) }>(n, "", a) }>(c) }""").infer()
    assert not facts.requirements and [conflict.node for conflict in facts.conflicts] == ["bad"]
