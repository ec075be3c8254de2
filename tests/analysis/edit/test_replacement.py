import numpy as np
import onnx
import pytest

import explorer
from explorer.errors import InputError, UnknownNameError
from tests.support.corpus import case
from tests.support.models import from_text, proto_from_text
from tests.support.oracle import assert_same, onnxruntime_run

X = np.arange(6, dtype=np.float32).reshape(2, 3)

FUNCTIONS = """g (float[2, 3] x) => (float[2, 3] y) { [first] h = local.Outer<by = 2.0>(x)
                                                      [second] y = local.Outer<by = 3.0>(h) }
    <domain: "local", opset_import: ["": 21, "local": 1]>
    Outer <by> (a) => (b) { k = Constant<value_float: float = @by>()  m = Mul(a, k)  [inner] b = local.Inner(m) }
    <domain: "local", opset_import: ["": 21]>
    Inner (p) => (q) { c = Constant<value = float {1}>()  q = Add(p, c) }"""


@pytest.fixture
def saved_run(tmp_path):
    def run(model, inputs):
        model.save(path := tmp_path / "saved.onnx")
        onnx.checker.check_model(path, full_check=True)
        assert_same(dict(model.run(inputs)), results := onnxruntime_run(path, inputs))
        return results

    return run


def test_a_weight_is_replaced_in_a_copy(saved_run):
    model = from_text("g (float[n, 3] x) => (float[n, 3] y) <float[3] w = {1, 2, 3}> { y = Mul(x, w) }")
    weight = np.float32([4, 5, 6])
    changed = model.replace("w", weight)
    weight[:] = 0
    assert_same(saved_run(changed, {"x": X})["y"], X * np.float32([4, 5, 6]))
    assert_same(model.run({"x": X})["y"], X * np.float32([1, 2, 3]))


@pytest.mark.parametrize("name", ["shape", "holder"])
@pytest.mark.parametrize("maker", ["Constant<value_ints = [1, 6]>()", "Identity(stored)"])
def test_stale_declarations_give_way(saved_run, name, maker):
    model = from_text(
        f"""g (float[2, 3] x) => (float[1, 6] y) <int64[2] stored = {{1, 6}}, int64[2] shape, float[1, 6] h> {{
            [holder] shape = {maker}  h = Reshape(x, shape)  y = Neg(h) }}"""
    )
    changed = model.replace(name, [3, 1, 2])
    facts = changed.infer()
    assert (facts["y"].shape, facts.conflicts, facts.notes) == ((3, 1, 2), [], [])
    assert changed.network.node("holder").op_type == "Constant"
    assert_same(saved_run(changed, {"x": X})["y"], -X.reshape(3, 1, 2))


def test_a_constant_in_a_branch_in_a_loop(saved_run):
    model = from_text(
        """g (float[2, 3] x, int64 n) => (float[2, 3] y, float[n, 1] seen) <int64[1] rows = {0}> {
        yes = Constant<value = bool {1}>()
        y, seen = Loop(n, yes, x) <body = b (int64 i, bool go, float[2, 3] v) => (bool on, float[2, 3] w, float[1] s) {
            on = Identity(go)
            s = If(go) <then_branch = t () => (float[1] a) <float[1] step = {1}> { a = Identity(step) },
                        else_branch = e () => (float[k] b) { b = ReduceMax<keepdims = 0>(v, rows) }>
            w = Add(v, s) }> }"""
    )
    results = saved_run(model.replace("step", [1, 2, 3]), {"x": X, "n": np.array(2)})
    assert_same(results, {"y": X + np.float32([2, 4, 6]), "seen": np.float32([[1, 2, 3]] * 2)})


@pytest.mark.parametrize(
    ("name", "expected", "functions"),
    [("c", (X * 2 + 5) * 3 + 5, 3), ("first>inner>c", (X * 2 + 5) * 3 + 1, 4), ("second>k", (X * 2 + 1) * 5 + 1, 3)],
)
def test_a_constant_of_a_function_changes_in_one_call_or_in_all(saved_run, name, expected, functions):
    model = from_text(FUNCTIONS, local=1)
    changed = model.replace(name, 5)
    assert_same(saved_run(changed, {"x": X})["y"], expected)
    assert len(changed.network.source.model.functions) == functions
    assert list(changed.infer()) == list(model.infer())


def test_an_optional_input_gets_another_default(saved_run):
    model = from_text("g (float[2, 3] x, float[1] w) => (float[2, 3] y) <float[1] w = {2}> { y = Mul(x, w) }")
    changed = model.replace("w", [1, 2, 3])
    assert changed.inputs == ("x", "w")
    assert_same(saved_run(changed, {"x": X})["y"], X * np.float32([1, 2, 3]))


def test_the_dtype_stays_unless_it_is_the_fault(saved_run):
    text = "g (float[2, 3] x) => (float[2, 3] y) <%s[1] w = {2}> { y = Mul(x, w) }"
    with pytest.warns(UserWarning, match="converted from float64 to float32"):
        assert from_text(text % "float").replace("w", np.array([3.0])).infer()["w"].dtype == np.float32
    assert_same(saved_run(from_text(text % "double").replace("w", np.float32([3])), {"x": X})["y"], X * 3)


def test_a_new_conflict_is_reported_and_a_second_replacement_can_remove_it(saved_run):
    with pytest.warns(UserWarning, match="has a conflict.*mix3"):
        halfway = explorer.examples.load("scorer").replace("w2", np.ones((3, 4), np.float32))
    assert saved_run(halfway.replace("w3", np.ones((4, 1), np.float32)), {"x": X.T})["score"].shape == (3, 1)


def test_weights_in_another_file(saved_run, tmp_path):
    proto = proto_from_text(
        "g (float[2, 3] x) => (float[2, 2000] y) <float b = {0}> { h = MatMul(x, w) y = Add(h, b) }"
    )
    weight = np.random.default_rng(0).random((3, 2000), np.float32)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(proto, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    changed = explorer.load(tmp_path / "model.onnx").replace("b", 1)
    assert_same(saved_run(changed, {"x": X})["y"], X @ weight + 1)
    assert_same(saved_run(changed.replace("w", -weight), {"x": X})["y"], 1 - X @ weight)
    with pytest.raises(InputError, match="would overwrite"):
        changed.save(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("name", "data", "error", "message"),
    [
        ("image", 0, InputError, "is an input"),
        ("flatten", 0, InputError, "constant operands are 'flat_shape'"),
        ("flat_shap", 0, UnknownNameError, "Did you mean 'flat_shape'"),
        ("flat_shape", [0.5, 64], InputError, "0.5"),
        ("flat_shape", None, InputError, "cannot be made an array"),
    ],
)
def test_what_cannot_be_replaced(name, data, error, message):
    with pytest.raises(error, match=message):
        explorer.load(case("baked_batch_reshape").path).replace(name, data)


def test_other_formats_are_refused():
    model = explorer.examples.load("doubling_openvino")
    with pytest.raises(InputError, match="Only ONNX"):
        model.replace("x", 1)
    with pytest.raises(InputError, match="Only ONNX"):
        model.with_inputs({})


@pytest.mark.parametrize(
    "arguments", [{"inputs": {"a": "float32[2, 3]"}}, {"inputs": {"a": X}}, {"sizes": {"batch": 2}}], ids=str
)
def test_fixed_inputs_fix_all_shapes_and_keep_all_nodes(saved_run, tmp_path, arguments):
    model = from_text(
        """g (float[batch, 3] a, float[batch, 3] b) => (float[batch, 3] y) {
            s = Shape(a)  unused = Neg(a)  h = Add(a, b)  y = Reshape(h, s) }"""
    )
    fixed = model.with_inputs(**arguments)
    assert_same(saved_run(fixed, {"a": X, "b": X})["y"], 2 * X)
    graph = onnx.load(tmp_path / "saved.onnx").graph
    assert [node.op_type for node in graph.node] == ["Shape", "Neg", "Add", "Reshape"]
    infos = (*graph.input, *graph.output, *graph.value_info)
    assert len(infos) == 6 and all(dim.dim_value for info in infos for dim in info.type.tensor_type.shape.dim)
    with pytest.raises(InputError):
        fixed.run({"a": X[:1], "b": X[:1]})
    assert model.infer()["y"] == explorer.solver.parse_fact("float32[batch, 3]")


@pytest.mark.parametrize("size", ["batch", "5"])
def test_a_fixed_size_is_freed_in_functions_too(saved_run, size):
    proto = proto_from_text(FUNCTIONS, local=1)
    proto.functions[0].value_info.append(onnx.helper.make_tensor_value_info("m", onnx.TensorProto.FLOAT, [2, 3]))
    freed = explorer.load(proto).with_inputs({"x": f"float32[{size}, 3]"})
    assert str(freed.network.values["y"].declared) == f"float32[{size}, 3]"
    x = np.ones((5, 3), np.float32)
    assert_same(saved_run(freed, {"x": x})["y"], 10 * x)


def test_the_declared_result_of_an_unknown_op_follows_a_fixed_size():
    model = from_text("g (float[n, 3] x) => (float[n, 7] y) { y = other.Mystery(x) }", other=1)
    assert model.with_inputs(sizes={"n": 4}).infer()["y"].shape == (4, 7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sizes": {"batch": 4}}, "(?s)cannot run with these inputs.*flatten.*repair"),
        ({"sizes": {"bach": 1}}, "Did you mean 'batch'"),
        ({"inputs": {"d": "float32[1, 64]"}}, "not an input"),
        ({"inputs": {"image": "int32[1, 3, 8, 8]"}}, "cannot run with these inputs"),
    ],
)
def test_inputs_that_cannot_be_declared(arguments, message):
    with pytest.raises(InputError, match=message):
        explorer.load(case("baked_batch_reshape").path).with_inputs(**arguments)
