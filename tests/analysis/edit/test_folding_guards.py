"""A folded model gives the results of its source or fails, in our evaluator and in onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from explorer import ExplorerError
from tests.support.models import from_text

pytestmark = pytest.mark.filterwarnings("ignore:.*inferred facts need not hold")

BRANCH = "If<then_branch = a () => (p) { p = Neg(x) }, else_branch = b () => (q) { q = Abs(x) }>"
BY_SIZE = f"g (float[n] x) => (y) <int64 k = {{8}}> {{ s = Size(x) c = LessOrEqual(s, k) y = {BRANCH}(c) }}"
THERE_AND_BACK = """g (float[m, n] x) => (y) {
    s = Shape<start = 1>(x)  f = Cast<to = TYPE>(s)  b = Cast<to = 7>(f)  y = Equal(s, b) }"""


def ones(*shape):
    return np.ones(shape, np.float32)


def with_opset(text, opset, ir_version=8):
    return explorer.load(onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}]>{text}'))


def op_types(model):
    return [node.op_type for node in model.nodes]


@pytest.fixture
def runs(tmp_path):
    """For a model, functions that run it: ours, ours after saving, and onnxruntime's with its optimisations."""

    def runs(model):
        model.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.onnx")
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(path, options)
        return [
            lambda inputs: list(model.run(inputs).values()),
            lambda inputs: list(explorer.load(path).run(inputs).values()),
            lambda inputs: session.run(None, inputs),
        ]

    return runs


@pytest.fixture
def check(runs):
    def check(model, folded, accepted=(), refused=(), match="assum"):
        for run in runs(folded):
            for inputs in accepted:
                np.testing.assert_equal(run(inputs), list(model.run(inputs).values()))
            for inputs in refused:
                with pytest.raises(Exception, match=match):
                    run(inputs)

    return check


@pytest.mark.parametrize("opset", [12, 13, 21])
def test_a_branch_that_was_chosen_by_an_assumption_is_guarded(opset, check):
    model = with_opset(BY_SIZE, opset)
    folded = model.fold(assume=["n <= 8"])
    assert "If" not in op_types(folded)
    check(model, folded, [{"x": ones(8)}, {"x": ones(0)}], [{"x": ones(9)}], "n <= 8")
    assert list(map(str, folded.infer().requirements)) == ["n <= 8"]


def test_the_guard_survives_extracting_and_folding_again(check):
    model = from_text(BY_SIZE.replace("=> (y)", "=> (z)").replace("(c) }", "(c) z = Shape(y) }"))
    folded = model.fold(assume=["n <= 8"])
    for derived in (folded.fold(), folded.fold(assume=["n >= 2"]), folded.extract("z")):
        check(model, derived, [{"x": ones(8)}], [{"x": ones(9)}], "n <= 8")
    assert op_types(folded.fold({"x": "float32[3]"})) == []
    with pytest.raises(ExplorerError, match="n <= 8"):
        folded.fold({"x": "float32[9]"})


def test_only_the_assumptions_that_something_rests_on_are_checked(check):
    model = from_text(BY_SIZE)
    check(model, model.fold(assume=["n % 2 == 0", "n <= 8"]), [{"x": ones(3)}], [{"x": ones(10)}], "n <= 8")
    assert op_types(model.fold(assume=["n % 2 == 0"])) == op_types(model)
    assert op_types(model.fold(assume=["n == 3"])) == ["Neg", "Identity"]


def test_a_stated_formula_is_guarded(check):
    model = from_text("g (float[n] x) => (y) <int64 two = {2}> { s = Size(x) y = Mod(s, two) }")
    check(model, model.fold({"x": "float32[2 * k]"}), [{"x": ones(4)}], [{"x": ones(5)}], r"2 \* k")


def test_sizes_of_one_name_are_checked_to_be_equal(check):
    model = from_text("g (float[n] x, float[n] w) => (y) { a = Size(x) b = Size(w) y = Sub(a, b) }")
    check(model, model.fold(), [{"x": ones(4), "w": ones(4)}], [{"x": ones(4), "w": ones(5)}], "axis 0 of 'w' is n")


def test_an_assumption_about_an_integer_input_is_guarded(check):
    model = from_text(f"g (float[2] x, int64 n) => (y) <int64 k = {{2}}> {{ c = Greater(n, k) y = {BRANCH}(c) }}")
    good, *bad = ({"x": ones(2), "n": np.array(n)} for n in (3, 2, -(2**63)))
    check(model, model.fold(assume=["n >= 3"]), [good], bad, "n >= 3")


def test_a_stated_inner_shape_is_guarded(check):
    model = from_text("g (float[4] x) => (y) { at = NonZero(x) y = Shape(at) }")
    folded = model.fold({"at": "int64[1, 2]"})
    check(model, folded, [{"x": np.float32([0, 1, 0, 1])}], [{"x": ones(4)}], r"'at' is int64\[1, 2\]")


def test_a_stated_scalar_is_not_taken_for_a_vector(runs):
    model = from_text("g (float[] x) => (y) { y = Size(x) }")
    for run in runs(model.fold({"x": "float32[]"})):
        assert run({"x": ones()}) == [1]
        with pytest.raises(Exception, match="'x' is float32"):
            run({"x": ones(3)})


def test_what_one_output_requires_does_not_change_another():
    model = from_text("g (float[n] x) => (y, z) <int64[1] three = {3}> { z = Reshape(x, three) y = Size(x) }")
    assert model.fold().run({"x": ones(5)}, ["y"])["y"] == 5


def test_a_dead_node_teaches_nothing(check):
    model = from_text(BY_SIZE.replace("s = Size", "nine = Constant<value_int = 9>() unused = Gather(x, nine) s = Size"))
    check(model, model.fold(), [{"x": ones(3)}, {"x": ones(10)}])


def test_a_node_that_rejects_some_sizes_stays_although_only_its_shape_is_read(check):
    model = from_text("g (float[n] x) => (y) <int64[2] to = {2, 3}> { r = Reshape(x, to) y = Shape(r) }")
    folded = model.fold()
    check(model, folded, [{"x": ones(6)}])
    with pytest.raises(ExplorerError, match="Reshape"):
        folded.run({"x": ones(5)})


@pytest.mark.parametrize(
    ("inputs", "node", "bad"),
    [
        ("optional(float[2]) x", "OptionalGetElement(x)", {"x": None}),
        ("float[2] x, int64[16] at", "Gather(x, at)", {"x": ones(2), "at": np.arange(16)}),
    ],
)
def test_a_node_that_rejects_some_data_stays_although_only_its_shape_is_read(inputs, node, bad):
    folded = from_text(f"g ({inputs}) => (y) {{ r = {node} y = Shape(r) }}").fold()
    with pytest.raises(ExplorerError, match=node.partition("(")[0]):
        folded.run(bad)


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("g (int64 n) => (y) <int64 one = {1}> { m = Add(n, one) y = Less(n, m) }", {"n": np.array(2**63 - 1)}),
        (
            "g (int64 n) => (y) { a = Cast<to = 6>(n) b = Cast<to = 7>(a) y = Equal(n, b) }",
            {"n": np.array(2**40)},
        ),
        (
            "g (float[n] x) => (y) { s = Size(x) a = Cast<to = 6>(s) b = Mul(a, a) y = GreaterOrEqual(b, a) }",
            {"x": ones(50_000)},
        ),
        (
            THERE_AND_BACK.replace("TYPE", "1"),
            {"x": ones(0, 2**24 + 1)},
        ),
        (
            THERE_AND_BACK.replace("TYPE", "6"),
            {"x": ones(0, 2**32)},
        ),
    ],
)
def test_overflow_and_rounding_are_not_folded_away(text, inputs, runs):
    for run in runs(from_text(text).fold()):
        assert run(inputs) == [False]


def test_a_slice_to_the_largest_int32_is_not_taken_to_reach_the_end():
    text = """g (float[m, n] x) => (y) <int64[1] start = {0}, int64[1] end = {2147483647}, int64[1] axis = {1}> {
        cut = Slice(x, start, end, axis)  a = Shape<start = 1>(x)  b = Shape<start = 1>(cut)  y = Equal(a, b) }"""
    assert not from_text(text).fold().run({"x": ones(0, 2**32)})["y"]


def test_an_optional_input_is_refused_once_its_default_is_folded(check):
    model = from_text("g (float[n] w) => (y) <float[2] w = {1, 2}> { y = Shape(w) }")
    check(model, model.fold(), [{}], [{"w": ones(3)}], "w")
    check(model, model.fold({"w": "float32[3]"}), [{"w": ones(3)}], [{}], "'w' is float32")
    check(model, model, [{}, {"w": ones(3)}])


def test_an_opset_without_integer_comparisons_is_folded_without_the_assumptions(check):
    text = "g (float[n] x, float[n] w) => (y) { a = Size(x) b = Size(w) y = Sub(a, b) }"
    model = with_opset(text, 7, ir_version=3)
    check(model, model.fold(), [{"x": ones(4), "w": ones(5)}])


def test_a_branch_that_gives_a_sequence_is_valid_in_the_first_opset_that_has_it(check):
    text = """g (float[2] x) => (y) <bool c = {1}> { s = If<then_branch = a () => (p) { p = SequenceConstruct(x) },
        else_branch = b () => (q) { q = SequenceConstruct(x, x) }>(c)  y = ConcatFromSequence<axis = 0>(s) }"""
    model = with_opset(text, 13)
    check(model, model.fold(), [{"x": ones(2)}])


def test_a_guard_reaches_into_a_loop(check):
    model = from_text("""g (float[n] x, int64 trips) => (y) <int64 k = {8}> {
        y = Loop<body = b (i, go, total) => (again, more) {
            again = Identity(go)  s = Size(x)
            m = Max(s, k)  f = Cast<to = 1>(m)  more = Add(total, f) }>(trips, , x) }""")
    folded = model.fold(assume=["n <= 8"])
    assert "Max" not in op_types(folded)
    check(model, folded, *([{"x": ones(n), "trips": np.array(2)}] for n in (8, 9)), "n <= 8")


def test_random_nodes_stay_and_draw_the_same_numbers():
    model = from_text("""g () => (y, z) <float[4] w = {1, 2, 3, 4}, float half = {0.5}, bool yes = {1}> {
        dead = Neg(w)  y = RandomNormal<shape = [3]>()  z = Dropout(w, half, yes) }""")
    folded = model.fold()
    assert op_types(folded) == ["RandomNormal", "Dropout"]
    np.testing.assert_equal(dict(folded.run(seed=3)), dict(model.run(seed=3)))


def test_results_that_runtimes_define_differently_are_left_to_them():
    model = from_text("g () => (y) <float big = {1e30}> { y = Cast<to = 6>(big) }")
    assert op_types(model.fold()) == ["Cast"]


def test_saved_shapes_do_not_narrow_what_onnxruntime_accepts(check):
    dead = from_text("g (float[n] x) => (y) <int64[1] to = {3}> { y = Shape(x) e = Expand(x, to) }")
    check(dead, dead, [{"x": ones(1)}, {"x": ones(3)}])
    unequal = from_text("""g (float[n] x, float[n] w) => (y) {
        a = Concat<axis = 0>(x, x)  b = Neg(a)  c = ReduceSum(b)  d = Add(w, c)
        e = Concat<axis = 0>(d, x)  f = Neg(e)  y = ReduceSum(f) }""")
    check(unequal, unequal, [{"x": ones(2), "w": ones(7)}])
