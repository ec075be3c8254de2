"""What the solver works out, on graphs small enough to check by hand."""

import numpy as np
import onnx
import pytest

import explorer
from explorer import ExplorerError
from tests.support.corpus import case, cases
from tests.support.models import from_text, proto_from_text

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] at0 = {0}, int64[1] at1 = {1},
    int64[1] minus = {-1}, int64[1] limit = {512}, int64[1] back = {-8}, int64[1] end = {9223372036854775807},
    float half = {0.5}, bool yes = {1}>"""


def infer(inputs, body, **options):
    return from_text(f"g ({inputs}) => (y) {CONSTANTS} {{ {body} }}", my=1).infer(**options)


@pytest.mark.parametrize(
    ("inputs", "body", "expected"),
    [
        ("float[B, S] x", "y = Slice(x, at0, limit, at1)", "float32[B, min(S, 512)]"),
        ("float[B, S] x", "y = Slice(x, back, end, at1)", "float32[B, min(S, 8)]"),
        ("float[B, S] x", "y = Slice(x, at1, minus, at1)", "float32[B, max(S - 2, 0)]"),
        ("float[N] a, float[M] b", "y = Add(a, b)", "float32[broadcast(M, N)]"),
        (
            "float[B, 6, S] x",
            "s = Shape<end = -2>(x) t = Concat<axis = 0>(s, minus) y = Reshape(x, t)",
            "float32[B, 6 * S]",
        ),
        ("float[B, S] x", "s = Shape<start = -9, end = 9>(x) y = Tile(x, s)", "float32[B * B, S * S]"),
        ("float[B, S] x", "s = Shape<start = 2, end = 1>(x) y = ConstantOfShape(s)", "float32[]"),
        (
            "float[H] x",
            "s = Shape(x) f = Cast<to = 1>(s) h = Mul(f, half) c = Ceil(h) i = Cast<to = 7>(c) y = ConstantOfShape(i)",
            "float32[(H + 1) // 2]",
        ),
        (
            "float[N] a, float[M] b",
            "n = Shape(a) m = Shape(b) less = Less(n, m) s = Where(less, m, n) y = ConstantOfShape(s)",
            "float32[max(M, N)]",
        ),
        ("float[N] a", "n = Shape(a) p = Concat<axis = 0>(at1, n) y = Pad(a, p)", "float32[2 * N + 1]"),
        ("int64 n", "y = Range(zero, n, two)", "int64[max((n + 1) // 2, 0)]"),
        ("float[N] a", "[find] y = NonZero(a)", "int64[1, find_count]"),
        ("float[N] a", "[find] p = NonZero(a) q = NonZero(a) y = Concat<axis = 1>(p, q)", "int64[1, 2 * find_count]"),
        (
            "float[N] a",
            "[u] p = RandomUniformLike(a) q = RandomUniformLike(a) [f] r = NonZero(p) [g] s = NonZero(q) y = Concat<axis = 1>(r, s)",
            "int64[1, f_count + g_count]",
        ),
        ("float[N, 3] a", "s = SplitToSequence<keepdims = 0>(a) y = SequenceInsert(s, half)", "sequence<float32[...]>"),
        ("float[N, 3] a", "o = Optional(a) y = OptionalGetElement(o)", "float32[N, 3]"),
    ],
)
def test_shapes(inputs, body, expected):
    facts = infer(inputs, body)
    assert str(facts["y"]) == expected and not facts.conflicts


def test_a_shape_is_a_symbolic_value():
    fact = infer("float[B, 3, S] x", "y = Shape<start = 1>(x)")["y"]
    assert fact.dtype == np.int64 and fact.shape == (2,) and [str(size) for size in fact.value] == ["3", "S"]


def test_a_zero_that_copies_is_allowed_for_until_it_is_assumed_away():
    graph = "float[A, B] x, float[N] z", "n = Shape(z) t = Concat<axis = 0>(n, minus) y = Reshape(x, t)"
    rows = infer(*graph)["y"].shape[0]
    assert [eval(str(rows), {"A": 6, "B": 2, "N": n}) for n in (0, 4)] == [6, 4]
    assert "N >= 1" in infer(*graph).notes[0]
    assert str(infer(*graph, assume=["N >= 1"])["y"]) == "float32[N, A * B // N]"


def test_a_zero_that_would_fail_further_on_is_ruled_out():
    facts = infer(
        "float[6, 2] x, float[N] z",
        """n = Shape(z) t = Concat<axis = 0>(n, minus) y = Reshape(x, t)
        [product] p = MatMul(z, y)""",
    )
    assert str(facts["y"]) == "float32[N, 12 // N]" and not facts.notes
    assert (str(facts.requirements[-1]), facts.requirements[-1].node) == ("N >= 1", "product")


APPEND = """[loop] y, widths = Loop<body = b (i, go, h) => (again, wider, width) {{
    wider = Concat<axis = 1>(h, five)  width = Size(five)  next = Add(i, one)  again = {again} }}>({limits}, x)"""


@pytest.mark.parametrize(
    ("again", "limits", "trips"),
    [
        ("Identity(go)", "n, yes", "max(n, 0)"),
        ("Not(go)", 'two, ""', "2"),
        ("Less(next, n)", '"", some', "max(n, 0)"),
        ("Less(next, n)", "two, some", "min(max(n, 0), 2)"),
        ("Less(next, n)", '"", yes', "max(n, 1)"),
        ("Not(go)", "two, yes", "1"),
        ("Identity(flag)", "two, yes", "loop_trips"),
    ],
)
def test_a_loop_that_appends_five_columns(again, limits, trips):
    body = "some = Less(zero, n) " + APPEND.format(again=again, limits=limits)
    facts = infer("float[B, S] x, float[B, 5] five, int64 n, bool flag", body)
    assert str(facts.trips("loop")) == trips and str(facts["widths"]) == f"int64[{trips}]"
    assert str(facts["y"].shape[1] - 5 * facts.trips("loop")) == "S"
    assert str(facts["h"]) == "float32[B, S + 5 * i]"


def test_what_a_branch_learns_stays_in_it_and_differing_sizes_get_a_name():
    facts = infer(
        "float[B, S] x, bool c",
        """[pick] y = If<then_branch = t () => (p) { q = Squeeze(x, at0) p = Concat<axis = 1>(x, x) },
                         else_branch = e () => (r) { r = Identity(x) }>(c)""",
    )
    assert [str(facts[name]) for name in "pxy"] == ["float32[1, 2 * S]", "float32[B, S]", "float32[B, pick_size]"]
    assert not facts.requirements


def test_each_call_of_a_function_has_its_own_facts():
    facts = explorer.load(case("local_functions").path).infer()
    assert (str(facts["n1>return_val"]), str(facts["n4>return_val"])) == (
        "float32[batch, seq, 12]",
        "float32[batch * seq, 5]",
    )


def test_facts_flow_backwards():
    weight = "<float[8, 4] w = {" + ", ".join("0" * 32) + "}>"
    model = from_text(f"g (float[?, ?] x) => (float[N, 4] y) {weight} {{ y = MatMul(x, w) }}")
    assert str(model.infer()["x"]) == "float32[N, 8]"
    assert model.sizes({"x": np.zeros((3, 8), np.float32)})["N"] == 3
    untyped = from_text(f"g (x) => (y) {weight} {{ a = Relu(x) y = MatMul(a, w) }}")
    assert str(untyped.infer({"y": "float32[N, 4]"})["x"]) == "float32[N, 8]"
    assert "MatMul" in str(untyped.infer({"y": "float32[N, 4]"}).why("x", 1))


def test_an_unknown_op_stops_nothing():
    facts = infer("float[B, 4] x", "[odd] a = my.Odd(x) b = Relu(a) y = Shape(b) z = Neg(x)")
    assert (facts["b"].dtype, facts["b"].shape, str(facts["z"])) == (None, None, "float32[B, 4]")
    assert facts["y"].dtype == np.int64 and not facts.conflicts
    assert facts.why("b", 0).nodes[-1] == "odd" and "lost at Odd 'odd'" in str(facts.why("b"))
    assert list(facts.notes) == ["There is no rule for Odd, so those nodes are not checked."]


@pytest.mark.parametrize("dtype", [np.float32, "float32"])
def test_a_fact_takes_a_dtype_as_numpy_does(dtype):
    fact = explorer.Fact(dtype, (2, 3))
    assert repr(fact) == "float32[2, 3]"
    assert explorer.load(proto_from_text("g (float[n, 3] x) => (y) { y = Relu(x) }")).infer({"x": fact})["y"] == fact


def test_a_malformed_node_gets_a_conflict_and_no_note():
    facts = infer("float[B] x", "y = Add(x)")
    assert len(facts.conflicts) == 1 and not facts.notes


def test_an_output_that_no_node_makes_is_a_conflict():
    model = explorer.load(proto_from_text("g (float[B] x) => (y, z) { z = Relu(x) }"))
    facts = model.infer()
    assert [conflict.message for conflict in facts.conflicts] == ["The output 'y' is made by no node."]
    assert [step.kind for step in facts.steps].count("conflict") == 1
    assert str(facts["z"]) == "float32[B]" and model.run({"x": [-1]}, ["z"])["z"] == [0]


def with_declared(text, **shapes):
    proto = proto_from_text(text, my=1)
    proto.graph.value_info.extend(onnx.helper.make_tensor_value_info(name, 1, shape) for name, shape in shapes.items())
    return explorer.load(proto).infer()


def test_a_declared_shape_fills_a_gap_as_the_files_word():
    facts = with_declared("g (float[B, 4] x) => (y) { a = my.Odd(x) y = Transpose(a) }", a=["B", 7])
    assert (str(facts["y"]), facts["y"].declared, facts["x"].declared) == ("float32[7, B]", True, False)


@pytest.mark.parametrize("body", ["a = Relu(x) y = Add(a, x)", "a = my.Odd(x) y = Add(a, x)"])
def test_a_false_declaration_is_dropped_with_a_note(body):
    facts = with_declared(f"g (float[B, 4] x) => (y) {{ {body} }}", a=["B", 7])
    assert "7" not in str(facts["a"]) and not facts.conflicts and "'a'" in facts.notes[0]


def test_user_facts_and_assumptions():
    model = explorer.load(case("external_data_convnext").path)
    facts = model.infer({"image": "float32[2, 3, H, 2 * H]"}, assume=["H % 32 == 0"])
    assert str(facts["maps"]) == "float32[2, 24, H // 8, H // 4]"
    assert str(model.infer({"image": np.zeros((5, 3, 40, 16), np.float32)})["maps"]) == "float32[5, 24, 5, 2]"
    for options in (
        {"assume": ["Q > 1"]},
        {"assume": ["height < 0"]},
        {"inputs": {"imge": "float32"}},
        {"inputs": {"image": "flot[1]"}},
    ):
        with pytest.raises(ExplorerError):
            model.infer(**options)


@pytest.mark.parametrize(
    ("inputs", "body", "expected"),
    [
        ("float[S] x, float[512] table", "s = Shape(x) p = Slice(table, at0, s) [n] y = Add(x, p)", ["S <= 512"]),
        ("float[S] x, float[512] table", "s = Size(x) r = Range(zero, s, one) [n] y = Gather(table, r)", ["S <= 512"]),
        ("float[A, K] a, float[L, B] b", "[n] y = MatMul(a, b)", ["L == K"]),
        ("float[N] a, float[4] b", "[n] y = Add(a, b)", ["N == 4 or N == 1"]),
        ("float[N] a", "t = Concat<axis = 0>(minus, limit) [n] y = Reshape(a, t)", ["N % 512 == 0"]),
        ("float[B, 3] a", "q = Gather(a, zero) [n] y = Squeeze(a, at0)", ["B == 1"]),
    ],
)
def test_requirements(inputs, body, expected):
    assert [(str(found), found.node) for found in infer(inputs, body).requirements] == [
        (text, "n") for text in expected
    ]


@pytest.mark.parametrize("working", cases("onnx"), ids=str)
def test_a_working_model_has_no_conflict_and_its_runs_meet_its_requirements(working):
    model = explorer.load(working.path)
    facts = model.infer()
    assert not facts.conflicts
    for inputs, _ in working.runs:
        assert not model.infer(inputs).conflicts
        names = {"broadcast": lambda a, b: b if a == 1 else a, **model.sizes(inputs)}
        assert all(eval(str(requirement), names) for requirement in facts.requirements)


def test_a_long_chain_is_solved_and_explained_without_recursion():
    chain = " ".join(f"v{at + 1} = Neg(v{at})" for at in range(3000))
    facts = from_text(f"g (float[N] v0) => (v3000) {{ {chain} }}").infer()
    assert str(facts["v3000"]) == "float32[N]" and len(facts.why("v3000", 0).sentences) == 2


def test_a_huge_constant_is_never_built():
    model = from_text("""g () => (y, r) <int64[2] s = {1000000, 1000000}, int64 a = {0}, int64 b = {1000000000000}, int64 c = {1}>
        { y = ConstantOfShape(s) r = Range(a, b, c) }""")
    assert [repr(model.infer()[name]) for name in "yr"] == ["float32[1000000, 1000000]", "int64[1000000000000]"]
    assert [node.op_type for node in model.fold().nodes] == ["ConstantOfShape", "Range"]


@pytest.mark.parametrize(
    "control",
    [
        "z = If<then_branch = t () => (p) { m = ArgMax(x) p = Neg(x) }, else_branch = e () => (q) { q = Abs(x) }>(c)",
        "w = Loop<body = b (i, go) => (go, p) { m = ArgMax(x) p = Neg(x) }>(n, c) z = ReduceSum<keepdims = 0>(w, at0)",
    ],
)
def test_a_bound_learned_in_a_body_does_not_leak_out_with_its_result(control):
    facts = infer("float[N] x, bool c, int64 n", f"{control} y = Slice(z, at0, at1)")
    assert str(facts["y"]) == "float32[min(N, 1)]"


def test_a_broadcast_in_one_branch_says_nothing_of_the_other():
    facts = infer(
        "float[A] x, float[B] z",
        """n = Size(x) small = Less(n, two)
           y = If<then_branch = t () => (p) { p = Add(x, z) }, else_branch = e () => (q) { q = Neg(x) }>(small)""",
    )
    assert eval(str(facts["y"].shape[0]), {"A": 5, "B": 0, "broadcast": lambda a, b: a if b == 1 else b}) == 5
