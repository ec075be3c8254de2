"""`Debugger.explain`: what it writes, and where its terms lead."""

import numpy as np
import pytest

import explorer
from explorer.errors import InputError
from tests.formats.tensorflow.writing import floats, graph
from tests.support.loops import doubling, nested
from tests.support.models import from_text

A, B = np.arange(1, 7, dtype=np.float32).reshape(2, 3), np.arange(7, 13, dtype=np.float32).reshape(3, 2)
PRODUCT = "g (float[2, 3] a, float[3, 2] b) => (y) { [mix] y = MatMul(a, b) }"


def explain(nodes, index=(), **inputs):
    declared = ", ".join(f"float{list(np.shape(x)) or ''} {name}" for name, x in inputs.items())
    model = from_text(f"g ({declared}) => (y) {{ {nodes} }}", com_microsoft=1)
    return model.debug({name: np.array(x, np.float32) for name, x in inputs.items()}).explain("y", index)


def path(told):
    while told.terms:
        told = told.follow(told.terms[0])
        yield told.name, told.iterations


def test_a_product_shows_its_row_and_its_column():
    debugger = from_text(PRODUCT).debug({"a": A, "b": B})
    told = debugger.explain("y", (-1, 0))
    assert str(told).splitlines() == [
        "MatMul 'mix'",
        "y[1, 0] = a[1, 0]·b[0, 0] + a[1, 1]·b[1, 0] + a[1, 2]·b[2, 0]",
        "y[1, 0] = 4·7 + 5·9 + 6·11 = 139",
    ]
    assert {name: mask.tolist() for name, mask in told.reads.items()} == {
        "a": [[False] * 3, [True] * 3],
        "b": [[True, False]] * 3,
    }
    assert [(str(term), term.value) for term in told.terms[:2]] == [("a[1, 0]", 4), ("b[0, 0]", 7)]
    assert told.is_exact and debugger.position.step == 0


def test_a_long_sum_shows_its_largest_terms_and_says_when_they_cancel():
    x = np.ones(100)
    x[[5, 50, 60, 70]] = 3, -4096, 4000, 2
    told = explain("y = ReduceSum<keepdims=0>(x)", x=x)
    assert "y = (-4096) + 4000 + 3 + 2 + 96 = 5" in str(told) and "(96 more terms)" in str(told)
    assert "cancel" in told.notes[0] and told.reads["x"].all()
    assert not explain("y = ReduceSum<keepdims=0>(x)", x=np.ones(100)).notes


@pytest.mark.parametrize(
    ("nodes", "index", "expected"),
    [
        ("c = Less(x, z) y = Where(c, x, z)", 1, ["y[1] = z[1]", "c[1] = False", "second side"]),
        ("y = Max(x, z)", 1, ["max(5, 2) = 5", "x[1] wins"]),
        ("y = ArgMin(z)", 0, ["z[0] wins: it is the smallest, tied with 1 other"]),
        ("y = Sub(z, x)", 0, ["y[0] = 2 - (-1) = 3"]),
        ("p = Constant<value_ints=[1, 0]>() y = Pad(x, p)", 0, ["y[0] = 0", "padding"]),
        ("i = Constant<value_ints=[-1]>() y = Gather(x, i)", 0, ["y[0] = x[1]", "i[0] = -1"]),
        ("y = Log(x)", 0, ["log(-1) = NaN", "this node makes it"]),
        ("n = Log(x) y = ReduceSum(n)", 0, ["It reads a NaN, at n[0]"]),
        ("y = com.microsoft.BiasGelu(x, z)", 1, ["gelu(x[1] + z[1])", "gelu(5 + 2) = 7"]),
        ("y = Unique(x)", 0, ["any element"]),
    ],
)
def test_it_says_what_decided_the_result(nodes, index, expected):
    told = str(explain(nodes, index, x=[-1, 5], z=[2, 2]))
    assert all(part in told for part in expected), told


def test_brackets_follow_the_order_of_the_steps():
    told = explain("y = BatchNormalization(x, s, b, m, v)", (0, 0), x=[[-3]], s=[2], b=[1], m=[1], v=[4])
    assert "= (((-3) - 1) / sqrt(4 + 1e-05))·2 + 1 =" in str(told)


def test_an_overflow_is_not_written_as_an_equation():
    told = explain("h = Cast<to=10>(x) y = ReduceSum<keepdims=0>(h)", x=[60000, 60000])
    assert "= 120000, but the stored result is inf" in str(told)


def test_on_onnxruntime_it_ends_in_that_runtimes_number():
    x = np.random.default_rng(0).normal(size=(1, 64)).astype(np.float32) * 1e6
    x[0, -1] = -x[0, :-1].sum(dtype=np.float64)
    model = from_text("g (float[1, 64] x) => (y) { y = ReduceSum<keepdims=0>(x) }").with_engine("onnxruntime")
    told = model.debug({"x": x}).explain("y")
    assert told.value == model.run({"x": x})["y"] != x.sum(dtype=np.float64)
    assert any("onnxruntime" in note for note in told.notes)


def test_terms_lead_back_through_iterations_branches_and_calls():
    assert list(path(doubling(2).explain("last", 1))) == [
        *[(name, (at,)) for at in (1, 0) for name in ("h2", "d", "h")],
        ("x1", ()),
        ("x", ()),
    ]
    told = nested().explain("b2", iteration=(2, 1))
    assert (told.value, [term.name for term in told.terms]) == (11, ["q", "even"])
    assert told.reads.keys() == {"q", "even"} and list(path(told))[-1] == ("x", ())


def test_terms_lead_through_a_body_with_no_nodes():
    told = explain("n = Constant<value_int=3>() y = Loop<body = b (i, go, h) => (go, h) {}>(n, , x)", 1, x=[4, 5])
    assert [str(term) for term in told.terms] == ["x[1]"]


def test_terms_lead_through_sequences_and_variables():
    told = explain("s = SequenceConstruct(x, z) y = ConcatFromSequence<axis=0>(s)", 2, x=[1, 2], z=[3, 4])
    assert str(told.terms[0]) == "s[1, 0]" and np.array_equal(told.reads["s"], [[0, 0], [1, 0]])
    assert list(path(told)) == [("s", ()), ("z", ())]
    session = graph("""
        x = Placeholder() f[2]
        v = VariableV2() f[2]
        add = AssignAdd(v, x)
        y = Neg(add)""").session()
    session.state["v"] = floats(10, 20)
    added = (told := session.debug({"x:0": floats(1, 2)}).explain("y:0", 1)).follow(told.terms[0])
    assert "= 20 + 2 = 22" in str(added) and "before this run" in added.follow(added.terms[0]).notes[0]


def test_it_uses_the_operands_that_the_node_read():
    debugger = from_text(PRODUCT).debug({"a": A, "b": B})
    debugger.set("a", np.ones((2, 3), np.float32))
    told = debugger.explain("y", (1, 0))
    assert "1·7 + 1·9 + 1·11 = 27" in str(told) and "set by hand" in told.follow(told.terms[0]).notes[0]
    debugger.goto("mix")
    with pytest.warns(UserWarning, match="No later node"):
        debugger.set("b", 0 * B)
    told = debugger.explain("y", (1, 0))
    assert "1·7 + 1·9 + 1·11 = 27" in str(told) and told.follow(told.terms[1]).value == 7
    debugger.set("y", np.zeros((2, 2), np.float32))
    assert (debugger.explain("y", (1, 0)).value, debugger.explain("y", (1, 0)).reads) == (0, {})


def test_names_stay_text_and_long_ones_become_letters():
    name = "<script>a long name {}</script>"
    told = from_text(f'g (float[1] "{name}") => (y) {{ y = Neg("{name}") }}').debug({name: floats(2)}).explain("y", 0)
    assert "y[0] = -a[0]" in str(told) and "<script>" not in told._repr_html_() and told.terms[0].name == name


@pytest.mark.parametrize("index", [(2, 0), (0,), (0, 0, 0), "0", (0.5, 0), slice(1)])
def test_an_index_must_name_one_element(index):
    with pytest.raises(InputError, match=r"float32\[2, 2\], so it has no element"):
        from_text(PRODUCT).debug({"a": A, "b": B}).explain("y", index)


def test_with_no_index_it_explains_the_first_nan():
    assert explain("y = Sqrt(x)", None, x=[4, -1, -2]).index == (1,)
    assert explain("y = Sqrt(x)", None, x=[4]).value == 2
    with pytest.raises(InputError, match="give the index"):
        explain("y = Sqrt(x)", None, x=[4, 9])


def test_a_value_that_the_run_lacks_is_refused():
    with pytest.raises(explorer.ExplorerError, match="makes 2 iterations"):
        doubling(2).explain("d", 0, 5)
