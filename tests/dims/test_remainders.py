"""A condition's plain form is checked against Python's own arithmetic on the text that the condition was read from."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explorer.dims import AtMost, Broadcastable, Equal, parse_conditions, parse_size
from explorer.dims.remainders import follows_from, plain_text

RELATIONS = {Equal: "{0} == {1}", AtMost: "{0} <= {1}", Broadcastable: "{0} == {1} or {0} == 1 or {1} == 1"}


@pytest.mark.parametrize(
    ("exact", "plain"),
    [
        ("4 * ((W + 31) // 32) <= (W + 7) // 8", "W % 32 == 0 or W % 32 >= 25"),
        ("B * T <= 4 * (B * T // 4)", "B * T % 4 == 0"),
        ("2 * (H // 16) == H // 8", "H % 16 <= 7"),
        ("(past + seq) % 8 <= 0", "(past + seq) % 8 == 0"),
        ("3 * (n // 3) + 1 <= n", "n % 3 != 0"),
        ("N * H <= 2 * N * (H // 2)", "H % 2 == 0 or N == 0"),
        ("n // 4 <= m", "n // 4 <= m"),
    ],
)
def test_periodic_conditions_read_as_remainders(exact, plain):
    assert plain_text(*parse_conditions(exact)) == plain


def test_a_broadcast_keeps_its_other_ways_to_hold():
    condition = Broadcastable(parse_size("2 * ((H + 15) // 16)"), parse_size("(H + 7) // 8"))
    assert plain_text(condition) == "H % 16 == 0 or H % 16 >= 9 or 1 <= H <= 8"


@pytest.mark.parametrize(
    ("condition", "premise", "follows"),
    [
        ("4 * (a * b // 4) % a == 0", "a * b % 4 == 0", True),
        ("a * b // 4 % a == 0", "a * b % 4 == 0", False),
        ("4 * (a * b // 4) % a == 0", "a * b % 4 <= 1", False),
        ("a % 8 == 0", "a % 4 == 0", False),
    ],
)
def test_what_follows_from_a_multiple(condition, premise, follows):
    pairs = [{"a": a, "b": b} for a in range(1, 20) for b in range(20)]
    assert all(eval(condition, sizes) for sizes in pairs if eval(premise, sizes)) == follows
    assert follows_from(*parse_conditions(condition), *parse_conditions(premise)) == follows


@st.composite
def resampled(draw, subject):
    """A size after some strided layers and an upsampling that may or may not restore it."""
    text, scale = subject, 1
    for stride in draw(st.lists(st.sampled_from([2, 2, 3, 4]), max_size=3)):
        text, scale = f"({text} + {draw(st.integers(-2, 4))}) // {stride}", scale * stride
    return f"{scale + draw(st.sampled_from([0, 0, 0, 1]))} * ({text}) + {draw(st.integers(-1, 2))}"


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.data(), st.sampled_from(["a", "a * b", "a + b", "3 * a", "(a - 2 * b)"]), st.sampled_from(list(RELATIONS)))
def test_the_plain_form_is_equal_to_the_exact_one(data, subject, relation):
    factor = data.draw(st.sampled_from(["1", "1", "b"]))
    sides = [f"{factor} * ({data.draw(resampled(subject))})" for _ in range(2)]
    exact = compile(RELATIONS[relation].format(*sides), "exact", "eval")
    plain = compile(plain_text(relation(*map(parse_size, sides))), "plain", "eval")
    for a, b in itertools.product(range(200), range(4)):
        assert eval(plain, {"a": a, "b": b}) == eval(exact, {"a": a, "b": b})
