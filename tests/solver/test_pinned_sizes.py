"""Declared outputs that hold for only some sizes, and named sizes that can take only one value."""

import json

import numpy as np
import onnx
import pytest

import explorer
from explorer.cli import main
from tests.support import corpus
from tests.support.models import from_text, proto_from_text
from tests.support.oracle import assert_facts_hold, onnxruntime_run

BAKED_BATCH = """g (float[batch, seq, 4] x) => (float[batch, 4] y) <int64[3] baked = {1, -1, 4}> {
    [view] v = Reshape(x, baked)
    [pool] y = ReduceMean<axes = [1], keepdims = 0>(v) }"""
CLASS_TOKEN = """g (float[batch, seq, 1] x) => (y) <float[1, 1, 1] token = {0}> {
    [join] y = Concat<axis = 1>(token, x) }"""
FLATTENED = """g (float[batch, seq] x) => (y) <int64[1] target = {8}> { [view] y = Reshape(x, target) }"""


def pins(text, inputs=None, assume=()):
    facts = from_text(text, 17).infer(inputs, assume=assume)
    assert not facts.conflicts
    assert facts.ok == (not facts.pinned_sizes)
    return [(each.name, each.value, each.node) for each in facts.pinned_sizes]


def test_a_baked_batch_is_a_requirement_but_no_fact():
    model, inputs = from_text(BAKED_BATCH, 17), {"x": np.ones((3, 2, 4), np.float32)}
    assert onnxruntime_run(proto_from_text(BAKED_BATCH, 17), inputs)["y"].shape == (1, 4)
    facts = model.infer()
    assert [(str(each), each.node) for each in facts.requirements if each.declared] == [("batch == 1", "pool")]
    assert (str(facts["x"]), str(facts["y"])) == ("float32[batch, seq, 4]", "float32[1, 4]")
    assert_facts_hold(model, inputs)
    assert model.sample_inputs(sizes={"batch": 3})["x"].shape[0] == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BAKED_BATCH, ("batch", 1, "pool")),
        (CLASS_TOKEN, ("batch", 1, "join")),
        ("g (float[batch, 4] x) => (y) <int64[2] t = {2, 4}> { [n] y = Reshape(x, t) }", ("batch", 2, "n")),
        ("g (float[batch, 4] x) => (y) <int64[1] a = {0}> { [n] y = Squeeze(x, a) }", ("batch", 1, "n")),
        (
            """g (float[batch, 4] x) => (float[batch, 4] y) <int64[1] a = {0}, int64[1] b = {1}> {
            [n] y = Slice(x, a, b) }""",
            ("batch", 1, "n"),
        ),
        (
            """g (float[batch, seq, 4] x) => (float[batch, seq, 4] y) <int64[3] t = {-1, 16, 4}> {
            [n] y = Reshape(x, t) }""",
            ("seq", 16, "n"),
        ),
        (
            """g (float[batch, seq] x, float[seq] z) => (y) { s = Shape(z) [n] y = Reshape(x, s) }""",
            ("batch", 1, "n"),
        ),
        (
            "g (float[batch, 1] x) => (float[batch, 1] y) <float[3, 1] w = {1, 2, 3}> { [n] y = Add(x, w) }",
            ("batch", 3, "n"),
        ),
    ],
    ids=["declared", "concat", "reshape", "squeeze", "0 or 1", "inner axis", "or empty", "broadcast"],
)
def test_a_named_size_with_one_value_is_pinned(text, expected):
    assert pins(text) == [expected]


@pytest.mark.parametrize(
    ("text", "requirement"),
    [
        (
            """g (float[1, 1, H] x) => (float[1, 1, H] y) {
            y = MaxPool<kernel_shape = [2], strides = [2], pads = [0, 1]>(x) }""",
            "H",
        ),
        (
            "g (float[batch, seq] x) => (float[batch, seq] y) { y = ReduceMean<axes = [1]>(x) }",
            "seq == 1",
        ),
        (
            """g (float[batch, seq, 1] x) => (float[batch, seq] y) <float[1, 2] w = {1, 2}> {
            p = ReduceMean<axes = [1], keepdims = 0>(x)  y = MatMul(p, w) }""",
            "seq == 2",
        ),
        ("g (float[batch, 4] x) => (float[1, 4] y) { y = Relu(x) }", "batch == 1"),
        (
            """g (float[batch, seq] x) => (float[batch, seq] y) <int64[1] a = {0}, int64[1] b = {512}, int64[1] c = {1}> {
            y = Slice(x, a, b, c) }""",
            "512",
        ),
    ],
    ids=["downsampled", "pooled", "classes", "traced batch", "truncated"],
)
def test_a_loosely_declared_output_is_a_requirement_and_no_failure(text, requirement):
    assert pins(text) == []
    (found,) = (each for each in from_text(text, 17).infer().requirements if each.declared)
    assert requirement in str(found)


@pytest.mark.parametrize("name", ["?", "unk__12", "p2o.DynamicDimension.0"])
def test_a_size_without_a_real_name_is_not_pinned(name):
    proto = proto_from_text(CLASS_TOKEN, 17)
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    facts = explorer.load(proto).infer()
    assert facts.requirements and facts.ok


def test_a_label_that_no_runtime_enforces_pins_nothing():
    """Decoders label their mask `past + 1`, and still take any number of tokens."""
    proto = proto_from_text(
        """g (float[past] cache, float[seq] x, float[2, total] mask) => (y) <int64[1] a = {0}> {
        k = Concat<axis = 0>(cache, x)  r = Unsqueeze(k, a)  y = Concat<axis = 0>(r, mask) }"""
    )
    proto.graph.input[2].type.tensor_type.shape.dim[1].dim_param = "past + 1"
    inputs = {"cache": np.ones(2, "f"), "x": np.ones(3, "f"), "mask": np.ones((2, 5), "f")}
    assert onnxruntime_run(proto, inputs)["y"].shape == (3, 5)
    assert explorer.load(proto).infer().ok


def test_what_the_user_fixes_is_not_pinned():
    assert pins(CLASS_TOKEN, assume="batch == 1") == pins(CLASS_TOKEN, assume="batch <= 1") == []
    assert pins(CLASS_TOKEN, {"x": "float32[1, seq, 1]"}) == pins(BAKED_BATCH, assume="batch == 1") == []
    assert pins(FLATTENED) == pins(FLATTENED, assume="seq == 4") == pins(FLATTENED, {"x": "float32[batch, 4]"}) == []


def test_what_the_user_says_of_other_sizes_hides_no_pin():
    expected = [("batch", 1, "join")]
    assert pins(CLASS_TOKEN, assume="seq == 4") == pins(CLASS_TOKEN, {"x": "float32[N, 4, 1]"}) == expected


@pytest.mark.parametrize(
    "case", [c for kind in ("onnx", "openvino", "tensorflow") for c in corpus.cases(kind)], ids=str
)
def test_a_working_model_passes(case):
    assert explorer.load(case.path).infer().ok


def test_the_check_fails_on_a_pinned_size(tmp_path, capsys):
    path = str(tmp_path / "model.onnx")
    onnx.save(proto_from_text(BAKED_BATCH, 17), path)
    assert main(["check", path]) == 1
    assert "batch can only be 1" in capsys.readouterr().out
    assert main(["check", path, "--json"]) == 1
    (pinned,) = json.loads(capsys.readouterr().out)["pinned_sizes"]
    assert (pinned["name"], pinned["value"], pinned["node"]) == ("batch", 1, "pool")
    assert main(["check", path, "--assume", "batch == 1"]) == 0


def test_a_product_of_one_pins_both_sizes():
    assert pins(FLATTENED.replace("{8}", "{1}")) == [("batch", 1, "view"), ("seq", 1, "view")]


def reshaped_in_branches(then_rows, else_rows):
    return f"""g (float[batch, 4] x, bool c) => (y) <int64[2] s = {{{then_rows}, 4}}, int64[2] t = {{{else_rows}, 4}}> {{
        y = If<then_branch = a () => (p) {{ [first] p = Reshape(x, s) }},
               else_branch = b () => (q) {{ [second] q = Reshape(x, t) }}>(c) }}"""


def test_a_batch_that_both_branches_bake_in_is_pinned():
    text = reshaped_in_branches(1, 1)
    for condition in (True, False):
        with pytest.raises(Exception, match="cannot be reshaped"):
            onnxruntime_run(proto_from_text(text, 17), {"x": np.ones((2, 4), np.float32), "c": np.array(condition)})
    assert pins(text) == [("batch", 1, "first")]


@pytest.mark.parametrize("rows", [(1, 2), (1, -1), (-1, 1)])
def test_a_batch_that_only_one_branch_needs_is_free(rows):
    text, inputs = reshaped_in_branches(*rows), {"x": np.ones((2, 4), np.float32), "c": np.array(rows[0] != 1)}
    assert onnxruntime_run(proto_from_text(text, 17), inputs)["y"].shape == (2, 4)
    assert pins(text) == []
    assert_facts_hold(from_text(text, 17), inputs)
