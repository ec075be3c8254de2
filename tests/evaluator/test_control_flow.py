"""Loop, Scan and If in their many forms: against onnxruntime, and against the specification where that departs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer import ExplorerError
from tests.support.models import from_text, proto_from_text
from tests.support.oracle import assert_facts_hold, assert_same, onnxruntime_run


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def assert_matches_onnxruntime(text, inputs, opset=21):
    proto = proto_from_text(text, opset)
    model = explorer.load(proto)
    assert_same(dict(model.run(inputs)), onnxruntime_run(proto, inputs))
    assert_facts_hold(model, inputs)


LOOP = """g (float[2, 3] x, int64 n, bool c, int64 stop) => (float[2, 3] y, float[?, 2, 3] all) {{
    y, all = Loop<body = b (int64 i, bool go, float[2, 3] h) => (bool again, float[2, 3] h2, float[2, 3] seen) {{
        h2 = Add(h, x)  seen = Neg(h)  again = Less(i, stop) }}>({}, {}, x) }}"""


@given(st.sampled_from(["n", '""']), st.integers(-1, 4), st.booleans(), st.integers(-1, 4))
def test_loop_with_a_condition(limit, n, c, stop):
    inputs = {"x": numbered(2, 3), "n": np.array(n), "c": np.array(c), "stop": np.array(stop)}
    assert_matches_onnxruntime(LOOP.format(limit, "c"), inputs)


def test_a_loop_without_a_condition_input_ignores_its_bodys():
    results = from_text(LOOP.format("n", '""')).run({"x": numbered(2, 3), "n": 3, "stop": 0})
    assert_same(dict(results), {"y": 4 * numbered(2, 3), "all": np.stack([-k * numbered(2, 3) for k in (1, 2, 3)])})


def test_zero_trips_keep_the_sizes_that_are_known():
    model = from_text("""g (float[a, b] x, int64 n) => (all) {
        all = Loop<body = b (i, go) => (go, t) { t = Transpose(x) }>(n, "") }""")
    assert_same(model.run({"x": numbered(3, 2), "n": 0})["all"], np.empty((0, 2, 3), np.float32))


def test_a_stacked_value_may_not_change_its_shape():
    model = from_text("""g (float[1] x, int64 n) => (y, all) {
        [grow] y, all = Loop<body = b (i, go, h) => (go, h2, h) { h2 = Concat<axis = 0>(h, x) }>(n, "", x) }""")
    with pytest.raises(ExplorerError, match=r"'grow'.*\(1,\) and \(2,\)"):
        model.run({"x": [1], "n": 2})


SCAN = """g (float[3] h0, float[a, b] x) => (float[3] h, float[?, ?] all) {{
    h, all = Scan<num_scan_inputs = 1, scan_input_axes = [{}], scan_input_directions = [{}], scan_output_axes = [{}],
                  scan_output_directions = [{}],
                  body = b (float[3] s, float[3] row) => (float[3] s2, float[3] seen) {{ s2 = Add(s, row)  seen = Mul(s, row) }}>(h0, x) }}"""


@given(st.integers(-2, 1), st.integers(0, 1), st.integers(-2, 1), st.integers(0, 1), st.integers(1, 4))
def test_scan_along_any_axis_in_either_direction(read_axis, reads_back, write_axis, writes_back, length):
    x = numbered(length, 3) if read_axis % 2 == 0 else numbered(3, length)
    assert_matches_onnxruntime(SCAN.format(read_axis, reads_back, write_axis, writes_back), {"h0": numbered(3), "x": x})


def test_a_scan_of_nothing_gives_its_initial_state():
    results = from_text(SCAN.format(0, 0, 1, 0)).run({"h0": numbered(3), "x": numbered(0, 3)})
    assert_same(dict(results), {"h": numbered(3), "all": numbered(3, 0)})


@pytest.mark.parametrize("lengths", ['""', "lengths"])
@pytest.mark.parametrize("direction", [0, 1])
def test_the_batched_scan_of_opset_8(lengths, direction):
    text = f"""g (int64[2] lengths, float[2, 3] h0, float[2, 4, 3] x) => (float[2, 3] h, float[2, 4, 3] all) {{
        h, all = Scan<num_scan_inputs = 1, directions = [{direction}], body = b (float[3] s, float[3] row) => (float[3] s2, float[3] seen) {{
            s2 = Add(s, row)  seen = Mul(s, row) }}>({lengths}, h0, x) }}"""
    assert_matches_onnxruntime(
        text, {"lengths": np.array([4, 4 if direction else 2]), "h0": numbered(2, 3), "x": numbered(2, 4, 3)}, 8
    )


@pytest.mark.parametrize("c", [True, False])
def test_branches_may_differ_in_rank(c):
    model = from_text("""g (bool c, float[2, 3] x) => (y) {
        y = If<then_branch = t () => (p) { p = ReduceSum<keepdims = 0>(x) }, else_branch = e () => (x) {}>(c) }""")
    inputs = {"c": np.array(c), "x": numbered(2, 3)}
    assert model.run(inputs)["y"].shape == (() if c else (2, 3))
    assert assert_facts_hold(model, inputs).fact("y").shape is None


def test_a_function_that_calls_itself_is_refused():
    with pytest.raises(ExplorerError, match="call themselves"):
        from_text(
            'g (float x) => (y) { y = my.F(x) } <domain: "my", opset_import: ["my": 1]> F (a) => (b) { b = my.F(a) }',
            my=1,
        )


def test_zero_trips_agree_with_the_facts_even_where_the_body_could_not_run():
    model = from_text("""g (float[a, b] x, float[3, 1] w, int64[1] from, int64 n) => (all) <int64[1] to = {9}> {
        part = Slice(x, from, to)
        all = Loop<body = b (i, go) => (go, t) { p = MatMul(part, w) t = Identity(part) }>(n, "") }""")
    inputs = {"x": numbered(4, 2), "w": numbered(3, 1), "from": np.array([1]), "n": np.array(0)}
    assert model.run(inputs)["all"].shape[:2] == (0, 3)
    assert_facts_hold(model, inputs)
