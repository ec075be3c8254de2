"""The algebra against Python's own integer arithmetic."""

import itertools
import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explorer import ExplorerError, dims
from explorer.dims import AtMost, Broadcastable, ConstraintStore, Contradiction, Equal, SymbolTable, parse_size, symbol

SYMBOLS = {"a": symbol("a"), "b": symbol("b"), "n": symbol("n", -float("inf"))}
GRID = [
    dict(zip("abn", values, strict=True))
    for values in itertools.product([0, 1, 2, 3, 8, 13], [0, 1, 2, 5], [-7, -1, 0, 1, 4])
]
MORE = settings(max_examples=8 * settings().max_examples)


class Undefined(Exception):
    """No run gets this far."""


def broadcast(a, b):
    if min(a, b) < 0 or (a != b and 1 not in (a, b)):
        raise Undefined
    return b if a == 1 else a


BINARY = {
    "+": (operator.add, operator.add),
    "-": (operator.sub, operator.sub),
    "*": (operator.mul, operator.mul),
    "//": (operator.floordiv, operator.floordiv),
    "%": (operator.mod, operator.mod),
    "min": (dims.minimum, min),
    "max": (dims.maximum, max),
    "broadcast": (dims.broadcast, broadcast),
    "<": (dims.is_less, lambda a, b: int(a < b)),
    "==": (dims.is_equal, lambda a, b: int(a == b)),
    "tidy": (lambda a, b: dims.tidy(a - b), operator.sub),
    "select": (lambda a, b: dims.select(dims.is_less(a, b), b, a + 1), lambda a, b: b if a < b else a + 1),
}
leaves = st.sampled_from(list(SYMBOLS)) | st.integers(-4, 9)
trees = st.recursive(leaves, lambda inner: st.tuples(st.sampled_from(list(BINARY)), inner, inner), max_leaves=7)


def compute(tree, values, side):
    if isinstance(tree, tuple):
        return BINARY[tree[0]][side](compute(tree[1], values, side), compute(tree[2], values, side))
    return values.get(tree, tree)


def defined_points(*trees):
    for sizes in GRID:
        try:
            yield sizes, *(compute(tree, sizes, 1) for tree in trees)
        except (ZeroDivisionError, Undefined):
            continue


def from_text(size, sizes):
    return eval(str(size), {"broadcast": broadcast}, dict(sizes))


@MORE
@given(trees)
def test_a_dim_its_text_and_its_bounds_agree_with_integer_arithmetic(tree):
    for sizes, expected in defined_points(tree):
        size = compute(tree, SYMBOLS, 0)
        low, high = dims.bounds(size)
        assert low <= expected <= high
        assert dims.evaluate(size, sizes) == expected
        assert from_text(size, sizes) == expected


TRUTHS = {Equal: operator.eq, AtMost: operator.le, Broadcastable: lambda a, b: a == b or 1 in (a, b)}


@MORE
@given(st.lists(st.tuples(st.sampled_from(list(TRUTHS)), trees, trees), min_size=1, max_size=3), trees)
def test_what_is_learned_is_true_wherever_its_premises_are(premises, tree):
    sides = [side for _, *pair in premises for side in pair]
    points = [
        (sizes, expected)
        for sizes, expected, *values in defined_points(tree, *sides)
        if all(TRUTHS[kind](*values[2 * at : 2 * at + 2]) for at, (kind, _, _) in enumerate(premises))
        and all(
            min(values[2 * at : 2 * at + 2]) >= 0 for at, (kind, _, _) in enumerate(premises) if kind is Broadcastable
        )
    ]
    if not points:
        return
    store = ConstraintStore()
    for kind, left, right in premises:
        store.learn(kind(compute(left, SYMBOLS, 0), compute(right, SYMBOLS, 0)))
    simple = store.simplify(compute(tree, SYMBOLS, 0))
    for sizes, expected in points:
        assert from_text(simple, sizes) == expected
        assert all(from_text(constraint.condition, sizes) for constraint in store.constraints)


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("(((((H + 1) // 2 + 1) // 2 + 1) // 2 + 1) // 2 + 1) // 2", "(H + 31) // 32"),
        ("seq + past", "past + seq"),
        ("H - 4 * (H // 4)", "H % 4"),
        ("batch * seq * 12 // (3 * batch)", "4 * seq"),
        ("min(seq, seq + 3)", "seq"),
        ("broadcast(N, 1)", "N"),
        ("broadcast(N, 4)", "4"),
        ("floor(H / 2) + ceiling(W / 2)", "(W + 1) // 2 + H // 2"),
    ],
)
def test_sizes_print_in_their_plainest_form(written, printed):
    assert str(parse_size(written)) == printed


@pytest.mark.parametrize(
    ("premise", "size", "simplified"),
    [
        ("seq <= 512", "min(seq, 512)", "seq"),
        ("H % 32 == 0", "32 * ((H + 31) // 32)", "H"),
        ("H % 32 == 0", "2 * ((H + 3) // 4)", "H // 2"),
        ("total == past + seq", "total - past", "seq"),
        ("past + seq <= 64", "min(past + seq, 64) - past", "seq"),
        ("64 * batch == 64", "batch * seq", "seq"),
    ],
)
def test_knowledge_simplifies(premise, size, simplified):
    store = ConstraintStore()
    store.learn(*dims.parse_conditions(premise))
    assert str(store.simplify(parse_size(size))) == simplified


def test_looking_different_is_no_contradiction_but_being_different_is():
    a, store = SYMBOLS["a"], ConstraintStore()
    assert Equal(a // 2 * 2, a).decide() is None
    store.learn(AtMost(a, 5))
    with pytest.raises(Contradiction):
        store.learn(Equal(2 * a, 12))
    assert store.decide(AtMost(a, 5)) and store.decide(AtMost(a, 4)) is None


@pytest.mark.parametrize("text", ["__import__('os')", "a ** 2", "a / 2", "1 // 0", "", "a.b", "(" * 400])
def test_text_that_is_no_size_is_refused(text):
    with pytest.raises(ExplorerError):
        parse_size(text)


def test_dim_names_become_identifiers_or_expressions():
    names = ["past", "past + 1", "batch size", "batch_size", "batch-size", "4", "?", "max", "2d"]
    table = SymbolTable(names)
    read = [str(table.size(name)) for name in names]
    assert read == ["past", "past + 1", "batch_size_2", "batch_size", "batch_size_3", "4", "None", "max_", "n2d"]
