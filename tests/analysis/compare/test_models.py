"""One model against another."""

import numpy as np
import pytest

import explorer
from explorer.evaluator.runner import observed_by
from tests.analysis.compare import planting
from tests.support.corpus import case, cases
from tests.support.models import from_text, proto_from_text

X = {"x": np.random.default_rng(0).normal(size=(4, 8)).astype(np.float32)}


def graph(body, weights="", outputs="y", x="float[4, 8] x"):
    return from_text(f"g ({x}) => ({outputs}) {f'<{weights}>' * bool(weights)} {{ {body} }}")


def counting(step=1, limit=100):
    return from_text(f"""g (int64 n) => (total) <float zero = {{0}}, float limit = {{{limit}}}, bool yes = {{1}}> {{
        [loop] total = Loop<body = b (int64 i, bool go, float sum) => (bool on, float more) <float step = {{{step}}}> {{
            f = Cast<to = 1>(i)
            [scale] gain = Mul(f, step)
            [add] more = Add(sum, gain)
            [test] on = Less(more, limit)
        }}>(n, yes, zero) }}""")


@pytest.mark.parametrize("each", [*cases("onnx"), *cases("tensorflow"), *cases("openvino")], ids=str)
def test_a_model_agrees_with_itself_in_every_value(each):
    about = each.about
    session = explorer.load(each.path, signature=about.get("signature"), tags=about.get("tags")).session()
    session.run({}, [], about.get("init", ()))
    found = explorer.compare(session, session, each.inputs)
    assert (found.first, found.verdict, found.unmatched, found.notes) == (None, "agree", [], [])
    assert all(value.absolute == 0 for value in found.values.values())


def test_the_errors_of_each_value_and_whose_they_are():
    text = "[scale] a = Mul(x, k) [grow] b = Exp(a) [shift] y = Add(b, c)"
    found = explorer.compare(
        graph(text, "float k = {1}, float c = {1}"), graph(text, "float k = {1.1}, float c = {2}"), X
    )
    x = X["x"].astype(float)
    ours, theirs = np.exp(x), np.exp(1.1 * x)
    a, b, y = (found.values[name] for name in "aby")
    assert (found.first.node, found.first.name, found.verdict, found.agrees) == ("scale", "a", "diverge", False)
    assert (a.relative, a.own, a.inherited, a.cosine) == pytest.approx((0.1, 0.1, 0, 1), rel=1e-5)
    assert b.absolute == pytest.approx(np.abs(theirs - ours).max(), rel=1e-5)
    assert b.cosine == pytest.approx(np.vdot(ours, theirs) / np.linalg.norm(ours) / np.linalg.norm(theirs))
    assert (b.own, b.inherited) == (0, b.relative)
    assert y.own == pytest.approx(np.sqrt(x.size) / np.linalg.norm(theirs + 1), rel=1e-5)
    assert "Its constant 'k' is 1, and the other's is 1.1." in str(found)


def test_tolerances():
    one, other = (graph("y = Mul(x, k)", f"float k = {{{k}}}") for k in (1, 1.01))
    assert explorer.compare(one, other, X).first.name == "y"
    assert explorer.compare(one, other, X, rtol=0.02).agrees
    assert explorer.compare(one, other, X, atol=0.1).agrees


def test_a_small_error_that_is_magnified_is_traced_back():
    text = "[scale] a = Mul(x, k) [cancel] y = Sub(a, x)"
    found = explorer.compare(graph(text, "float k = {1}"), graph(text, "float k = {1.0005}"), X)
    assert (found.first.node, found.first.own) == ("cancel", 0)
    assert "It goes back to Mul 'scale'" in str(found)


def test_a_change_as_small_as_rounding_is_named_if_it_is_beyond_the_tolerance():
    model, other = (
        graph("[add] a = Add(x, k) y = ReduceSum(a)", f"float k = {{{k}}}", x="float[n] x") for k in (0, 5e-5)
    )
    x = np.float32([*range(20, 60), 0])
    for side in (other, {"a": x + np.float32(5e-5), "y": x.sum(keepdims=True)}):
        found = explorer.compare(model, side, {"x": x})
        assert (found.first.node, found.first.index, found.first.remark) == (
            "add",
            (40,),
            "small enough to be rounding",
        )
        assert "raise atol" in found.notes[0]


def test_the_iteration_is_named():
    found = explorer.compare(counting(), counting(step=2), {"n": 5})
    assert (found.first.node, found.first.iterations) == ("scale", (1,))
    assert found.tensors("gain") == (1, 2)
    assert found.tensors("more", iteration=4) == (10, 20)
    with pytest.raises(explorer.ExplorerError, match="model does not make 'more' in iteration 5"):
        found.tensors("more", iteration=5)


@pytest.mark.parametrize(("limits", "trips"), [((5, 20), (4, 7)), ((20, 5), (7, 4))])
def test_other_trip_counts(limits, trips):
    found = explorer.compare(counting(limit=limits[0]), counting(limit=limits[1]), {"n": 9})
    assert (found.first.node, found.first.iterations) == ("test", (3,))
    assert "Loop 'loop' made {} trips, and the other's made {}.".format(*trips) in found.notes
    assert any("only some of the iterations" in note for note in found.notes) == (trips[0] > trips[1])


def test_another_branch():
    def branching(test):
        return graph(
            f"""s = ReduceMax<keepdims = 0>(x) [test] c = {test}(s, zero)
            [if] y = If<then_branch = t () => (p) {{ p = Neg(x) }}, else_branch = e () => (q) {{ q = Abs(x) }}>(c)""",
            "float zero = {0}",
        )

    found = explorer.compare(branching("Greater"), branching("Less"), X)
    assert (found.first.node, found.unmatched) == ("test", ["p"])
    assert found.notes == ["If 'if' took its then branch, and the other's took its else branch."]


def test_a_loop_that_never_ends_is_stopped():
    endless = {"n": 2**63 - 1}
    assert explorer.compare(counting(), counting(step=0), endless).first.node == "scale"
    with pytest.warns(UserWarning, match="did not finish"):
        found = explorer.compare(counting(step=0), counting(step=0), endless, max_steps=200)
    assert (found.first, found.verdict) == (None, "inconclusive")


def test_nan_shape_and_dtype():
    logarithm = graph("[log] y = Log(x)")
    assert explorer.compare(logarithm, logarithm, X).agrees
    first = explorer.compare(logarithm, graph("a = Abs(x) y = Log(a)"), X).first
    assert (first.node, first.absolute, first.beyond) == ("log", np.inf, (X["x"] < 0).sum())
    first = explorer.compare(
        graph("[same] y = Identity(x)"), graph("y = Unsqueeze(x, at)", "int64[1] at = {0}"), X
    ).first
    assert (first.node, first.remark) == ("same", "float32[4, 8] against float32[1, 4, 8]")
    found = explorer.compare(graph("y = Identity(x)"), graph("y = Cast<to = 10>(x)"), X)
    assert (found.agrees, found.values["y"].remark) == (True, "float32[4, 8] against float16[4, 8]")


def test_sequences_and_strings():
    split = "[split] s = SplitToSequence<axis = {}>(x) y = SequenceLength(s)"
    assert explorer.compare(graph(split.format(0)), graph(split.format(1)), X).first.node == "split"
    one, other = (graph("[join] y = StringConcat(x, s)", f'string s = {{"{s}"}}', x="string[2] x") for s in "ab")
    first = explorer.compare(one, other, {"x": ["p", "q"]}).first
    assert (first.node, first.beyond, first.cosine) == ("join", 2, None)


def test_a_side_that_fails():
    good, bad = (graph("a = Neg(x) [pick] y = Gather(a, at)", f"int64 at = {{{at}}}") for at in (1, 9))
    for one, other, remark in ((good, bad, "the other fails here"), (bad, good, "the model fails here")):
        found = explorer.compare(one, other, X)
        assert (found.first.node, found.first.remark, found.values["a"].agrees) == ("pick", remark, True)
        assert "Gather 'pick' failed" in str(found)
    with pytest.warns(UserWarning, match="did not finish"):
        assert explorer.compare(bad, bad, X).verdict == "inconclusive"


def test_of_two_failures_the_earlier_is_the_divergence():
    early, late = (
        graph("[pick] a = Gather(x, i) y = Gather(a, j)", f"int64 i = {{{i}}}, int64 j = {{99}}") for i in (9, 0)
    )
    for one, other, remark in ((late, early, "the other fails here"), (early, late, "the model fails here")):
        first = explorer.compare(one, other, X).first
        assert (first.node, first.remark) == ("pick", remark)


@pytest.mark.parametrize(
    "branches",
    [("p = Neg(x)", "q = Abs(x)"), ("p = Mul(x, k)", "q = Mul(x, zero)"), ("p = Neg(x)", "a = Neg(x) q = Exp(a)")],
)
def test_swapped_branches_are_laid_at_the_if_under_any_names(branches):
    proto = proto_from_text(
        """g (float[4, 8] x) => (y) <bool c = {{1}}, float k = {{2}}, float zero = {{0}}> {{
        [choice] y = If<then_branch = t () => (p) {{ {} }}, else_branch = e () => (q) {{ {} }}>(c) }}""".format(
            *branches
        )
    )
    swapped = planting.renamed(planting.planted(proto, "choice", "branches", None))
    assert explorer.compare(proto, swapped, X).first.node == "choice"
    assert explorer.compare(proto, planting.renamed(proto), X).agrees


def test_an_op_without_a_kernel_is_not_a_divergence():
    unknown = from_text("g (float[4, 8] x) => (y) { y = my.Thing(x) }", my=1)
    with pytest.warns(UserWarning, match="did not finish"):
        found = explorer.compare(unknown, graph("y = Neg(x)"), X)
    assert (found.first, found.agrees) == (None, False)


def test_random_values():
    text = "[{}] r = RandomNormalLike<scale = {}>(x) [use] y = {}(r, x)"
    model = graph(text.format("draw", 1.0, "Add"))
    assert explorer.compare(model, graph(text.format("draw", 2.0, "Add")), X).first.node == "draw"
    found = explorer.compare(model, graph(text.format("roll", 1.0, "Add")), X)
    assert (found.agrees, list(found.values)) == (True, ["y"])
    assert "random values: 'r'" in found.notes[0]
    assert np.array_equal(*found.tensors("y"))
    assert explorer.compare(model, graph(text.format("roll", 1.0, "Sub")), X).first.node == "use"


def test_sessions_are_compared_from_their_state_and_keep_it():
    model = from_text(
        'g (float x) => (y) <float zero = {0}> { [load] was = tract.Load<id = "s">(zero) now = Add(was, x) y = tract.Store<id = "s">(now, now) }',
        tract=1,
    )
    used = model.session()
    used.run({"x": 2})
    found = explorer.compare(model, used, {"x": 1})
    assert (found.first.node, found.tensors("y"), used.state["s"]) == ("load", (1, 3), 2)


def test_inputs_of_another_name_layout_and_dtype():
    image = np.random.default_rng(0).normal(size=(1, 3, 4, 5)).astype(np.float32)
    model = graph("f = Cast<to = 1>(k) y = Mul(x, f)", x="float[1, 3, 4, 5] x, int64 k")
    other = graph(
        "t = Transpose<perm = [0, 3, 1, 2]>(img) g = Cast<to = 1>(n) y = Mul(t, g)", x="int32 n, float[1, 4, 5, 3] img"
    )
    found = explorer.compare(model, other, {"x": image, "k": 3})
    assert found.agrees
    assert "For the other model, the input 'x' was transposed by (0, 2, 3, 1)." in found.notes
    assert "The input 'k' was given to the other model as 'n'." in found.notes
    found = explorer.compare(model, other, {"x": image, "k": 3}, other_inputs={"n": 4})
    assert (found.values["y"].agrees, found.values["y"].own) == (False, 0)
    assert "different values for 'k'" in found.notes[0]


def test_it_reports_progress_and_can_be_cancelled():
    def cancel(machine):
        if machine.step > 5:
            raise KeyboardInterrupt

    with observed_by(cancel), pytest.raises(KeyboardInterrupt):
        explorer.compare(counting(), counting(), {"n": 5})


def test_across_formats():
    ir = explorer.load(case("loop_trip_count").path)
    inputs, outputs = case("loop_trip_count").runs[0]
    assert explorer.compare(ir, outputs, inputs).agrees
    with pytest.raises(explorer.ExplorerError, match="only ONNX models"):
        explorer.compare(ir, "onnxruntime", inputs)


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        (graph("y = Neg(x)"), {"rtol": -1}, "`rtol` must be"),
        (graph("y = Neg(x)"), {"atol": "1"}, "`atol` must be"),
        (graph("y = Neg(x)"), {"match": "names"}, "`match` is one of"),
        (graph("y = Neg(x)"), {"mapping": {"y": "z"}}, "no value 'z'"),
        (graph("y = Neg(x)"), {"mapping": ["y"]}, "`mapping` is a dict"),
        (graph("y = Neg(x)", x="float[2] x"), {}, "in `other_inputs`"),
        (graph("y = Add(x, z)", x="float[4, 8] x, float z"), {}, "fits the other model's 'z'"),
        (counting(), {"mapping": {"y": "more"}}, "different numbers of loops"),
        ("onnxruntim", {}, "can be named is 'onnxruntime'"),
        ("missing.onnx", {}, "no file 'missing.onnx'"),
        (7, {}, "Cannot load a int"),
        ({1: np.ones(1)}, {}, "keys are names"),
        ({"y": object()}, {}, "The saved 'y'"),
        ({"y": np.ones(1)}, {"mapping": {"y": "z"}}, "no saved tensor 'z'"),
        ({"y": np.ones(1)}, {"other_inputs": X}, "are for a second model"),
    ],
)
def test_bad_requests(other, options, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        explorer.compare(graph("y = Neg(x)"), other, X, **options)


def test_an_output_that_no_node_makes_is_checked_too():
    one, other = (graph("y = Neg(x)", f"float k = {{{k}}}", outputs="y, k") for k in (1, 2))
    assert explorer.compare(one, one, X).agrees
    with pytest.warns(UserWarning, match="the output 'k' differs"):
        assert not explorer.compare(one, other, X).agrees
