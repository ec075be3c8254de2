import numpy as np
import onnx
import pytest

import explorer
from explorer.errors import InputError
from explorer.notes import collected_notes
from tests.support.baked import BAKED_CASES, assert_runs_at_another_batch_size
from tests.support.corpus import case
from tests.support.models import proto_from_text
from tests.support.oracle import assert_same, onnxruntime_run

RESHAPING = ["Reshape", "Expand", "Tile", "ConstantOfShape"]


def random(*shape):
    return np.random.default_rng(7).standard_normal(shape).astype(np.float32)


@pytest.fixture
def saved_run(tmp_path):
    def run(model, inputs):
        model.save(path := tmp_path / "repaired.onnx")
        onnx.checker.check_model(path, full_check=True)
        assert explorer.load(path).infer().ok
        return onnxruntime_run(path, inputs)

    return run


def load(text, opset=21, **domains):
    return explorer.load(proto_from_text(text, opset, **domains))


@pytest.mark.parametrize("name", BAKED_CASES)
@pytest.mark.parametrize("mend", [lambda model: model.repair(), lambda model: model.replace("flat_shape", [-1, 64])])
def test_the_baked_cases_of_the_corpus_run_at_another_batch_size(tmp_path, name, mend):
    mend(explorer.load(case(name).path)).save(tmp_path / "repaired.onnx")
    assert_runs_at_another_batch_size(name, tmp_path / "repaired.onnx")


def test_a_repair_tells_what_it_changed_and_checked():
    repair = explorer.load(case("baked_batch_reshape").path).repair()
    assert (repair.freed, repair.stuck, repair.advice) == ({"batch": 1}, {}, [])
    assert [(change.node, str(change)) for change in repair.changes] == [("flatten", "[1, 64] becomes [batch, 64]")]
    assert "batch = 1" in repair.checks[0] and "each sample" in repair.checks[1]
    assert "frees batch" in repr(repair) and "flatten" in repair._repr_html_()


# Each model is written for a batch size B. Written for 5, it is the reference for its repair from 1 or 2.
TEMPLATES = {
    "shared target": """{ s = Constant<value_ints = [B, 6, 4]>()  a = Reshape(x, s)  n = Neg(x)  b = Reshape(n, s)
        e = Exp(a)  y = Mul(e, b) }""",
    "no zero copies": "{ s = Constant<value_ints = [B, -1, 2]>()  y = Reshape<allowzero = 1>(x, s) }",
    "heads merged with the batch": """{ t = Transpose<perm = [1, 0, 2]>(x)
        two = Constant<value_ints = [2]>()  b = Constant<value_ints = [B]>()  bh = Mul(b, two)
        four = Constant<value_ints = [4]>()  three = Constant<value_ints = [3]>()  s = Concat<axis = 0>(four, bh, three)
        h = Reshape(t, s)  m = Softmax<axis = 0>(h)  back = Constant<value_ints = [4, B, 6]>()  u = Reshape(m, back)
        y = Transpose<perm = [1, 0, 2]>(u) }""",
    "expanded token": """{ token = Constant<value = float[1, 1, 6] {1, 2, 3, 4, 5, 6}>()
        s = Constant<value_ints = [B, 1, 6]>()  e = Expand(token, s)  y = Concat<axis = 1>(e, x) }""",
    "folded token": """{ token = Constant<value = float[B, 1, 6] {ROWS}>()  y = Concat<axis = 1>(token, x) }""",
    "folded state in a function": """{ y = local.Pad(x) } <domain: "local", opset_import: ["": 21]>
        Pad (a) => (b) { s = Constant<value_ints = [B, 4, 6]>()  r = Reshape(a, s)
            state = Constant<value = float[B, 1, 6] {ROWS}>()  b = Concat<axis = 1>(r, state) }""",
    "tiled token": """{ token = Constant<value = float[1, 1, 6] {1, 2, 3, 4, 5, 6}>()
        s = Constant<value_ints = [B, 1, 1]>()  e = Tile(token, s)  y = Concat<axis = 1>(e, x) }""",
    "filled state on axis 1": """{ s = Constant<value_ints = [1, B, 6]>()  z = ConstantOfShape(s)
        t = Transpose<perm = [1, 0, 2]>(x)  c = Concat<axis = 0>(z, t)  y = Transpose<perm = [1, 0, 2]>(c) }""",
    "expanded input": """{ at = Constant<value_ints = [1]>()  m = ReduceMax(x, at)
        s = Constant<value_ints = [B, 4, 6]>()  e = Expand(m, s)  f = Reshape(x, s)  y = Sub(f, e) }""",
    "merged without a conflict": "{ s = Constant<value_ints = [B, -1, 6]>()  v = Reshape(x, s)  y = Softmax<axis = 1>(v) }",
    "loop body": """{ n = Constant<value = int64 {2}>()  yes = Constant<value = bool {1}>()
        y = Loop(n, yes, x) <body = b (int64 i, bool go, float[?, 4, 6] v) => (bool on, float[?, 4, 6] w) {
            on = Identity(go)  flat = Constant<value_ints = [B, 24]>()  f = Reshape(x, flat)  p = Softmax(f)
            s = Constant<value_ints = [B, 4, 6]>()  r = Reshape(p, s)  w = Add(v, r) }> }""",
    "function": """{ h = local.Block(x)  y = local.Block(h) }
        <domain: "local", opset_import: ["": 21]>
        Block (a) => (b) { s = Constant<value_ints = [B, 1, 6]>()  z = ConstantOfShape(s)  c = Concat<axis = 1>(z, a)
            t = Constant<value_ints = [B, -1, 6]>()  r = Reshape(c, t)  b = Softmax<axis = 1>(r) }""",
}


def written_for(template, size, declared="batch"):
    body = TEMPLATES[template].replace("[B", f"[{size}").replace(" B,", f" {size},")
    body = body.replace("ROWS", ", ".join(["1, 2, 3, 4, 5, 6"] * size))
    header = f"g (float[{declared}, 4, 6] x) => (float[{declared}, ?, ?] y)"
    return proto_from_text(header + body, local=1)


@pytest.mark.parametrize("traced", [1, 2])
@pytest.mark.parametrize("template", TEMPLATES)
def test_a_repaired_model_equals_one_that_was_written_for_the_new_size(saved_run, template, traced):
    inputs = {"x": random(5, 4, 6)}
    repair = (model := explorer.load(written_for(template, traced))).repair()
    assert (repair.freed, repair.stuck) == ({"batch": traced}, {})
    assert {model.network.node(change.node).op_type for change in repair.changes} <= {*RESHAPING, "Concat"}
    assert_same(saved_run(repair, inputs), onnxruntime_run(written_for(template, 5), inputs))


@pytest.mark.parametrize("template", ["shared target", "merged without a conflict"])
def test_a_batch_that_the_file_declares_as_a_number(saved_run, template):
    inputs, model = {"x": random(5, 4, 6)}, explorer.load(written_for(template, 1, declared=1))
    assert model.repair().model is None
    with collected_notes():
        named = model.with_inputs({"x": "float32[batch, 4, 6]"})
    for repair in (model.repair({"x": "float32[batch, 4, 6]"}), model.repair(inputs), named.repair()):
        assert_same(saved_run(repair, inputs), onnxruntime_run(written_for(template, 5), inputs))


def test_a_length_is_freed_and_the_check_says_what_it_could_not_compare(saved_run):
    model = load("g (float[1, seq, 6] x) => (y) <int64[4] s = {1, 5, 2, 3}> { h = Reshape(x, s)  y = Relu(h) }")
    repair, x = model.repair(), random(1, 7, 6)
    assert_same(saved_run(repair, {"x": x})["y"], np.maximum(x, 0).reshape(1, 7, 2, 3))
    assert "no results there to compare" in repair.checks[-1]


def test_sizes_that_no_run_can_tell_apart_are_not_guessed():
    model = load(
        """g (float[1, 4, 4] x) => (y) <int64[1] flat = {-1}, int64[2] s = {4, 4}> {
            f = Reshape(x, flat)  y = Reshape(f, s) }"""
    )
    assert model.repair({"x": "float32[1, H, W]"}).model is None


def test_the_batch_is_freed_although_a_mask_holds_the_length(saved_run):
    model = load(
        """g (float[batch, seq] x) => (float[batch, ?] y) <float[1, 3] mask = {1, 2, 3}, int64[2] s = {1, 3}> {
            [view] v = Reshape(x, s)  [join] y = MatMul(v, square) square = Einsum<equation = "ai,aj->ij">(mask, mask) }"""
    )
    repair, x = model.repair({"x": "float32[batch, seq]"}), random(4, 3)
    assert (repair.freed, repair.stuck) == ({"batch": 1}, {"seq": 3})
    assert "'join'" in repair.advice[0] and "export again" in repair.advice[-1]
    assert_same(repair.model.run({"x": x})["y"], x @ np.outer([1, 2, 3], [1, 2, 3]).astype(np.float32))


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ("y = Softmax<axis = 0>(v)", "differ from their own runs"),
        ("m = Softmax<axis = 0>(v)  n = Add(m, v)  y = Mul(n, n)", "differ from their own runs"),
        ("y = Sub(v, v)", "a mix-up of samples would not show"),
        ("z = Sub(v, v)  y = Div(z, z)", "no finite numbers"),
        ("at = Constant<value_ints = [0]>()  [drop] y = Squeeze(v, at)", "'drop'"),
        ("y = other.Mystery(v)", "fails on sample inputs"),
    ],
)
def test_no_repair_is_offered_unless_the_checks_confirm_it(tmp_path, rest, reason):
    text = f"g (float[batch, 2, 3] x) => (float[batch, ?] y) <int64[2] s = {{1, 6}}> {{ v = Reshape(x, s)  {rest} }}"
    repair = load(text, other=1).repair()
    assert (repair.model, repair.freed, repair.stuck) == (None, {}, {"batch": 1})
    assert reason in repair.advice[0] and "export again" in repair.advice[-1]
    with pytest.raises(InputError, match="nothing to save"):
        repair.save(tmp_path / "none.onnx")


def test_a_constant_that_differs_between_samples_is_left_to_the_export():
    repair = load(
        """g (float[batch, 1] x) => (y) <float[2, 1] state = {1, 2}> { [join] y = Concat<axis = 1>(x, state) }"""
    ).repair()
    assert (repair.model, repair.stuck) == (None, {"batch": 2})
    assert "'state' fixes axis 0" in repair.advice[1] and "build that tensor from the input's shape" in repair.advice[1]


def test_a_declared_size_that_cannot_be_freed_stays_declared():
    model = load(
        """g (float[1, 3] x) => (y) <int64[2] s = {1, 3}, float[3, 1] w = {1, 2, 3}> {
            v = Reshape(x, s)  y = MatMul(v, w) }"""
    )
    repair = model.repair({"x": "float32[batch, n]"})
    assert (repair.stuck, str(repair.model.network.values["x"].declared)) == ({"n": 3}, "float32[batch, 3]")


def test_a_batch_and_a_length_that_are_baked_together(saved_run):
    model = load("g (float[2, 5, 6] x) => (y) <int64[4] s = {2, 5, 2, 3}> { h = Reshape(x, s)  y = Relu(h) }")
    x = random(3, 7, 6)
    for each in (model, model.with_inputs({"x": "float32[batch, seq, 6]"})):
        repair = each.repair({"x": "float32[batch, seq, 6]"})
        assert_same(saved_run(repair, {"x": x})["y"], np.maximum(x, 0).reshape(3, 7, 2, 3))


def test_a_batch_is_known_by_its_role_whatever_its_name():
    model = load(
        """g (float[frames, 1, 4] x) => (y) <float[1, 1, 1] w = {2}, int64[2] s = {1, 4}> {
            c = Conv(x, w)  v = Reshape(c, s)  y = Softmax<axis = 0>(v) }"""
    )
    assert "differ from their own runs" in model.repair().advice[0]


def test_a_limit_that_remains_is_told_and_rules_out_a_size_beyond_it():
    model = load(
        """g (float[1, 4] x) => (y) <int64[1] s = {4}, int64[1] zero = {0}, float[7] table = {1, 2, 3, 4, 5, 6, 7}> {
            v = Reshape(x, s)  n = Shape(v)  p = Slice(table, zero, n)  y = Add(v, p) }"""
    )
    assert model.repair({"x": "float32[1, 8]"}).model is None
    assert any("still needs seq <= 7" in check for check in model.repair({"x": "float32[1, seq]"}).checks)


def test_labels_are_checked_by_their_scores(saved_run):
    model = load(
        """g (float[batch, 2, 3] x) => (int64[batch, 1] y) <int64[2] s = {1, 6}, float[6] bias = {0, 99, 0, 0, 0, 0}> {
            v = Reshape(x, s)  scores = Add(v, bias)  y = ArgMax<axis = 1>(scores) }"""
    )
    assert saved_run(model.repair(), {"x": random(4, 2, 3)})["y"].tolist() == [[1]] * 4


BRANCHES = """g (float[batch, 2, 3] x, bool flag) => (float[batch, 6] y) <int64[2] s = {1, 6}> { %s
    y = If(test) <then_branch = t () => (a) { a = Reshape(x, s) },
                  else_branch = e () => (b) { n = Neg(x)  [hidden] b = Reshape(n, s) }> }"""


def test_every_changed_node_must_have_run(saved_run):
    repair, x = load(BRANCHES % "test = Identity(flag)").repair(), random(4, 2, 3)
    for flag in (True, False):
        assert_same(saved_run(repair, {"x": x, "flag": np.array(flag)})["y"], (x if flag else -x).reshape(4, 6))
    always = "top = ReduceMax<keepdims = 0>(x)  far = Constant<value = float {1000}>()  test = Less(top, far)"
    repair = load(BRANCHES % always).repair()
    assert repair.model is None and "no sample inputs reach Reshape 'hidden'" in repair.advice[0]


@pytest.mark.parametrize("name", ["bert_legacy", "vit_legacy", "lstm_gru_legacy"])
def test_a_sound_export_has_nothing_to_repair(name):
    assert explorer.load(case(name).path).repair().summary == "no baked size was found"


def test_a_sound_model_needs_no_repair_and_a_broken_one_gets_none():
    sound = load("g (float[batch, 2] x) => (y) <int64[2] s = {1, -1}> { v = Reshape(x, s)  y = ReduceSum(v) }")
    assert sound.repair().stuck == {}
    with pytest.raises(InputError, match="fails at every size"):
        explorer.load(case("int32_mask").path).repair()
    with pytest.raises(InputError, match="These inputs fail, but no baked size"):
        sound.repair({"x": "bool[batch, 2]"})
    with pytest.raises(InputError, match="Only ONNX"):
        explorer.examples.load("doubling_openvino").repair()
