import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from tests.support.corpus import case
from tests.support.loops import doubling, nested, where
from tests.support.models import from_text


@pytest.mark.parametrize("memory", [1, 2**28])
def test_any_value_at_any_iteration_without_moving(memory):
    debugger = doubling(memory=memory)
    debugger.goto("keep", iteration=2)
    assert [debugger[name][1] for name in ("x", "h", "d", "seen")] == [3, 12, 24, -24]
    assert [debugger.value("d", iteration=i)[0] for i in (4, 0, 2)] == [32, 2, 8]
    assert debugger.value("y")[0] == 32
    history = debugger.history("h")
    assert [value[0] for value in history] == [1, 2, 4, 8, 16] and history[-1][1] == 48 and len(history[1:3]) == 2
    assert where(debugger) == ("keep", 2)


def test_history_goes_through_nested_loops_and_branches():
    debugger = nested()
    assert list(debugger.history("b2")) == [2, 4, 5, 10, 11, 22]
    assert debugger.history("q").iterations == ((1, 1), (2, 1))
    assert len(debugger.history("y")) == 1 and len(nested(n=0).history("b2")) == 0


def test_the_token_tensor_grows():
    greedy = case("script_greedy_decode")
    (inputs, expected) = greedy.runs[0]
    history = explorer.load(greedy.path).debug(inputs).history("/Concat_output_0")
    assert [tokens.shape for tokens in history] == [(2, length) for length in range(5, 11)]
    np.testing.assert_array_equal(history[-1], expected["tokens"])


def test_a_value_left_over_from_the_last_iteration_is_never_passed_off_as_this_ones():
    debugger = doubling()
    debugger.goto("double", iteration=3)
    with pytest.raises(ExplorerError, match="'negate' has not run yet"):
        debugger["seen"]
    debugger.resume()
    with pytest.raises(ExplorerError, match="outside"):
        debugger["d"]


def test_neither_arrays_handed_in_nor_out_can_corrupt_the_recording():
    x = np.array([1, 3], np.float32)
    debugger = from_text("g (float[2] x) => (y) { a = Neg(x) y = Neg(a) }").debug({"x": x})
    x[:] = 0
    debugger.resume()
    for array in (debugger["a"], debugger.value("a"), debugger.history("a")[0], debugger.inputs["x"]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 99
    with pytest.warns(UserWarning, match="No later node reads it"):
        debugger.set("a", edit := np.ones(2, np.float32))
    edit[:] = 7
    assert debugger["a"].tolist() == [1, 1] and debugger["y"].tolist() == [1, 3]


@pytest.mark.parametrize("memory", [1, 2**28])
def test_an_edit_changes_what_follows_and_can_be_undone(memory):
    debugger = doubling(memory=memory)
    before = debugger.history("d")
    debugger.goto("double", iteration=2)
    debugger.set("d", [100, 0])
    debugger.resume()
    assert debugger["y"].tolist() == [400, 0]
    assert [value[0] for value in debugger.history("d")] == [2, 4, 100, 200, 400]
    debugger.seek(0)
    debugger.goto("keep", iteration=2)
    assert debugger["d"][0] == 100 and [value[0] for value in before] == [2, 4, 8, 16, 32]
    assert debugger.undo().iterations == (2,)
    assert debugger["d"][0] == 8 and debugger.value("y")[0] == 32
    with pytest.raises(ExplorerError, match="no edit"):
        debugger.undo()


def test_an_input_can_be_edited_before_anything_runs_but_not_to_another_dtype():
    debugger = doubling()
    debugger.set("n", 2)
    assert debugger.value("y")[0] == 4
    with pytest.raises(ExplorerError, match="int64"):
        debugger.set("n", np.float32(2))


def test_mending_the_input_of_a_failed_node_runs_it_again():
    debugger = from_text("g (float[3] x, int64 i) => (y) { [pick] a = Gather(x, i) y = Neg(a) }").debug(
        {"x": [1, 2, 3], "i": 7}
    )
    debugger.resume()
    assert "index 7" in str(debugger.error)
    debugger.set("i", 2)
    assert debugger.error is None and where(debugger) == ("pick",)
    debugger.resume()
    assert debugger["y"] == -3


def test_a_nan_is_traced_from_the_output_across_back_edges_to_where_it_was_made():
    broken = case("nan_at_iteration_37")
    debugger = explorer.load(broken.path).debug(broken.inputs)
    origin = debugger.origin("score")
    assert (origin.node, origin.name, origin.iterations, origin.index) == ("utility", "u", (37,), (2,))
    assert origin.path == ("average", "spend", "accumulate", "weigh")


def test_an_element_is_traced_through_copies_stacks_branches_and_calls():
    def made(debugger, *args, **options):
        origin = debugger.origin(*args, **options)
        return origin.node, *origin.iterations

    assert made(doubling(), "last") == ("double", 4)
    assert made(doubling(), "all", (3, 1)) == ("negate", 3)
    assert made(doubling(), "h", 0, iteration=2) == ("double", 1)
    assert doubling().origin("h", iteration=0).name == "x" and made(doubling(n=0), "last", 1) == (None,)
    assert made(nested(), "y") == ("add", 2, 2)
    assert made(nested(), "b", iteration=(2, 0)) == ("bump", 1, 1)


def test_of_several_nans_the_one_that_reaches_the_element_is_followed():
    model = from_text("""g (float[2, 2] a, float[2, 2] b) => (y) {
        [root] p = Sqrt(a)  [log] q = Log(b)
        c = Concat<axis = 0>(p, q)  m = MatMul(c, b)  y = Transpose(m) }""")
    debugger = model.debug({"a": [[1, -1], [1, 1]], "b": [[1, 1], [-1, 1]]})
    first, second = debugger.origin("y", (0, 0)), debugger.origin("y", (1, 3))
    assert (first.node, first.index, second.node, second.index) == ("root", (0, 1), "log", (1, 0))


def test_a_scanned_element_is_traced_to_its_place_in_the_input():
    model = from_text("""g (float[2, 3] x) => (y) {
        y = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                 body = b (column) => (same) { same = Identity(column) }>(x) }""")
    origin = model.debug({"x": np.zeros((2, 3), np.float32)}).origin("y", (0, 1))
    assert (origin.name, origin.index) == ("x", (1, 2))


@pytest.mark.parametrize("memory", [1, 2**28])
def test_an_edit_does_not_reach_into_the_past(memory):
    model = from_text("g (float[n] x) => (y) { [log] a = Log(x) b = Identity(a) c = Neg(b) y = Neg(c) }")
    debugger = model.debug({"x": [1, -1]}, memory=memory)
    debugger.resume()
    with pytest.warns(UserWarning, match="No later node reads it"):
        debugger.set("a", [5])
    assert debugger["a"].tolist() == [5] and debugger.origin("y").node == "log"
    debugger.step_back()
    assert debugger["a"][0] == debugger.value("a")[0] == 0
    debugger.goto("log")
    debugger.set("a", [np.nan])
    assert (debugger.origin("y").node, debugger.origin("y").name) == (None, "a")


@pytest.mark.parametrize(
    "body",
    [
        "s = SequenceConstruct(x, a) y = SequenceAt(s, one)",
        "s = SplitToSequence(a) t = SequenceInsert(s, x) y = ConcatFromSequence<axis = 0>(t)",
        "o = Optional(a) y = OptionalGetElement(o)",
        'p = tract.Store<id = "k">(x, a) y = tract.Load<id = "k">(p)',
        'y = tract.Load<id = "k">(a)',
    ],
)
def test_a_nan_is_traced_through_containers_and_state(body):
    model = from_text(f"g (float[2] x) => (y) <int64 one = {{1}}> {{ [log] a = Log(x) {body} }}", tract=1)
    origin = model.debug({"x": [1, -1]}).origin("y")
    assert (origin.node, origin.index) == ("log", (1,))


def test_a_loop_that_fails_before_its_body_starts_is_explained():
    model = from_text(
        'g (float x, int64[2] n) => (y) { [loop] y = Loop<body = b (i, go, h) => (go, s) { [neg] s = Neg(h) }>(n, "", x) }'
    )
    with pytest.raises(ExplorerError, match="'loop' fails"):
        model.debug({"x": 1, "n": [1, 2]}).goto("neg")


def test_an_array_handed_out_cannot_be_unlocked():
    debugger = doubling()
    debugger.goto("double", iteration=1)
    with pytest.raises(ValueError, match="WRITEABLE"):
        debugger["d"].flags.writeable = True


@pytest.mark.parametrize("lengths", ['""', "lengths"])
@pytest.mark.parametrize("direction", [0, 1])
def test_origin_passes_through_a_batched_scan(lengths, direction):
    text = """g (float[3, 2] first, float[3, 4, 2] x) => (last, all) <int64[3] lengths = {2, 0, 4}> {
        [scan] last, all = Scan<num_scan_inputs = 1, directions = [%d], body = b (held, item) => (next, out) {
            next = Identity(item)  out = Identity(held) }>(%s, first, x) }"""
    inputs = {"first": -1 - np.arange(6, dtype="f").reshape(3, 2), "x": 1 + np.arange(24, dtype="f").reshape(3, 4, 2)}
    debugger = from_text(text % (direction, lengths), 8).debug(inputs)
    debugger.resume()
    for name in ("last", "all"):
        for index, number in np.ndenumerate(debugger[name]):
            origin = debugger.origin(name, index)
            assert inputs[origin.name][origin.index] == number if number else origin.node == "scan"
