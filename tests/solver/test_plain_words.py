"""Requirements and facts in the forms that a reader can act on, and symbols under the user's names."""

import numpy as np
import pytest

import explorer
from explorer.errors import InputError, NodeError
from tests.support.corpus import case
from tests.support.models import from_text, proto_from_text
from tests.support.oracle import onnxruntime_run

PYRAMID = """g (float[1, 1, W] x) => (y) <float[3] four = {1, 1, 4}> {
    fine = MaxPool<kernel_shape = [1], strides = [8]>(x)
    coarse = MaxPool<kernel_shape = [1], strides = [4]>(fine)
    up = Resize(coarse, "", four)
    [join] y = Concat<axis = 1>(fine, up) }"""
TWO_LEVELS = """g (float[1, 1, W] x) => (y) <float[3] two = {1, 1, 2}> {
    half = MaxPool<kernel_shape = [2], strides = [2]>(x)  quarter = MaxPool<kernel_shape = [2], strides = [2]>(half)
    up = Resize(quarter, "", two)  both = Concat<axis = 1>(half, up)  top = Resize(both, "", two)
    y = Concat<axis = 1>(x, top) }"""
DECODING = """g (float[seq] ids, int64 n) => (y) <int64[1] last = {-1}, int64[1] end = {9223372036854775807}> {
    y = Loop<body = step (i, go, so_far) => (go, longer) {
        new = Slice(so_far, last, end)  [grow] longer = Concat<axis = 0>(so_far, new) }>(n, "", ids) }"""
FOUND = "g (float[n] x) => (y) { [find] at = NonZero(x)  y = Concat<axis = 1>(at, at) }"


def runs(text, width):
    try:
        onnxruntime_run(proto_from_text(text), {"x": np.ones((1, 1, width), np.float32)})
    except Exception:
        return False
    return True


def test_a_periodic_requirement_names_the_sizes_that_run():
    facts = from_text(PYRAMID).infer()
    (periodic,) = [each for each in facts.requirements if not each.says_not_empty]
    assert str(periodic) == "W % 32 == 0 or W % 32 >= 25"
    assert periodic.advice == "For W, multiples of 32 work. So do 25 to 31, 57 to 63, 89 to 95 and others."
    assert [width for width in range(20, 66) if runs(PYRAMID, width)] == [*range(25, 33), *range(57, 65)]
    assert periodic.advice in repr(facts)


def test_the_advice_meets_every_requirement_and_assumption():
    advice = {each.advice for each in from_text(TWO_LEVELS).infer(assume="10 <= W <= 50").requirements}
    assert advice == {"For W, multiples of 4 from 12 up to 50 work."}
    assert [width for width in range(10, 21) if runs(TWO_LEVELS, width)] == [12, 16, 20]


@pytest.mark.parametrize("said", [{"inputs": {"x": "float32[1, 1, 100]"}}, {"assume": "W == 100"}])
def test_a_size_that_fails_gets_the_nearest_that_run(said):
    model = from_text(PYRAMID)
    assert [width for width in range(96, 122) if runs(PYRAMID, width)] == model.infer().nearest_sizes("W", 100)
    (note,) = model.infer(**said).notes
    assert note.kind == "nearest_sizes" and note.endswith("are 96 and 121.")


def test_a_run_that_fails_gets_the_nearest_sizes():
    with pytest.raises(NodeError) as caught:
        from_text(PYRAMID).run({"x": np.ones((1, 1, 100), np.float32)})
    assert "are 96 and 121." in caught.value.explanation


def test_windows_need_a_multiple_and_what_follows_from_that_is_left_out():
    model = from_text("""g (float[B, T, 6] x) => (y) <int64[3] windows = {-1, 4, 6}, int64[2] rest = {-1, 6}> {
        parts = Reshape(x, windows)  batch = Shape<end = 1>(x)  target = Concat<axis = 0>(batch, rest)
        y = Reshape(parts, target) }""")
    assert list(map(str, model.infer().requirements)) == ["B * T % 4 == 0", "B >= 1"]
    assert [note.rpartition("For ")[2] for note in model.infer({"x": "float32[2, 5, 6]"}).notes] == [
        "B, the nearest size that meets the requirements is 4.",
        "T, the nearest sizes that meet the requirements are 4 and 6.",
    ]


def test_not_empty_is_one_line_and_is_not_counted():
    facts = from_text("g (float[1, 1, H, W] x) => (y) { y = MaxPool<kernel_shape = [1, 1]>(x) }").infer()
    assert [each.says_not_empty for each in facts.requirements] == [True, True]
    assert repr(facts).splitlines()[0] == "g: no conflicts" and "Not empty: H >= 1, W >= 1" in repr(facts)


def test_a_larger_least_size_is_more_than_not_empty():
    pooled = from_text("g (float[1, 1, W] x) => (y) { y = MaxPool<kernel_shape = [3]>(x) }")
    assert [each.says_not_empty for each in pooled.infer().requirements] == [False]


def test_the_plain_form_is_shown_and_the_fact_stays_exact():
    facts = from_text(DECODING).infer()
    assert str(facts["so_far"]) == "float32[i * min(seq, 1) + seq]" and str(facts.plain("so_far")) == "float32[seq + i]"
    shown, exact = repr(facts).split("Exact forms")
    assert "float32[seq + i] (for non-empty inputs)" in shown and "min(seq, 1)" not in shown
    assert "i * min(seq, 1) + seq" in exact and "<details" in facts._repr_html_()
    assert "float32[seq + i] (non-empty)" in facts.model.draw(depth=3).svg


def test_an_axis_of_past_plus_one_does_not_make_past_positive():
    model = from_text("""g (float[k] x) => (y) <int64[1] one = {1}, int64[1] two = {2}> { y = Slice(x, one, two) }""")
    facts = model.infer({"x": "float32[past + 1]"})
    assert facts.plain("y") == facts["y"] and "min" in str(facts["y"])


def test_a_renamed_symbol_has_its_name_everywhere():
    model, names = from_text(FOUND), {"find_count": "hits", "n": "length"}
    facts = model.infer(assume="length <= 9 and n >= 2", rename=names)
    assert (str(facts["x"]), str(facts["y"])) == ("float32[length]", "int64[1, 2 * hits]")
    assert "hits" in str(facts.why("y", 1)) and "find_count" not in str(facts.why("y", 1)) + str(facts.steps)
    assert str(model.cost(rename=names).activation_bytes) == "24 * hits"
    assert facts.sizes({"x": [1, 2, 3]}) == {"length": 3} and str(model.infer()["x"]) == "float32[n]"


@pytest.mark.parametrize("name", ["script_nested_loops", "v1_dynamic_rnn_lstm", "loop_growing_shape", "gpt2_kv_legacy"])
def test_renaming_every_symbol_changes_no_size(name):
    model = explorer.load(case(name).path)
    facts = model.infer()
    names = {symbol: f"my_{symbol}" for fact in facts.values() for symbol in fact.symbols}
    renamed = model.infer(rename=names)
    assert names and all(symbol.startswith("my_") for fact in renamed.values() for symbol in fact.symbols)
    assert [str(fact).replace("my_", "") for fact in renamed.values()] == list(map(str, facts.values()))


@pytest.mark.parametrize(
    ("names", "problem"),
    [
        ({"find_cont": "hits"}, "Did you mean 'find_count'"),
        ({"find_count": "n"}, "another symbol has that name"),
        ({"find_count": "k", "n": "k"}, "another symbol has that name"),
        ({"n": "my size"}, "such as 'my_size'"),
        ({"n": "min"}, "such as 'min_'"),
        (["n"], "is a dict"),
    ],
)
def test_a_bad_name_is_refused(names, problem):
    with pytest.raises(InputError, match=problem):
        from_text(FOUND).infer(rename=names)


def test_nearest_sizes_of_a_symbol_that_the_inputs_have_fixed_says_how_to_ask():
    facts = explorer.examples.load("edges").infer({"image": "float32[1, 1, 3, 3]"})
    with pytest.raises(explorer.ExplorerError, match=r"fixed or renamed.*model\.infer\(\)\.nearest_sizes\('W', 3\)"):
        facts.nearest_sizes("W", 3)
