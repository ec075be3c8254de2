"""Facts about sizes that pass through floats or narrow integers equal what a run gives, for sizes up to 2²⁴."""

import math
import pickle
import random

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import explorer
from explorer.dims import bounds, evaluate, parse_size
from explorer.solver.engine.solution import Solution
from tests.formats.openvino.nets import Net
from tests.formats.tensorflow.writing import graph
from tests.support.models import from_text, proto_from_text
from tests.support.oracle import assert_op_matches, onnxruntime_run, onnxruntime_session

LARGEST = 2**24
FLOATS = [np.float32] * 12 + [np.float64, np.float64, np.float16, ml_dtypes.bfloat16]
INTEGERS = [np.int64] * 4 + [np.int32] * 4 + [np.int8, np.uint8, np.int16, np.uint16, np.uint32, np.uint64]
FRACTIONS = [0.5, 2, 3, 32, 160, 441, 1, 1.5, 0.25, 0.7, 0.1, 1 / 3, 1.1, -2, -0.3, 1000, LARGEST]


def divide(a, b):
    return a / b if a.dtype.kind not in "iu" else (a - np.fmod(a, b)) // b


BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": divide,
    "Min": np.minimum,
    "Max": np.maximum,
    "Mod": np.fmod,
}
UNARY = {"Floor": np.floor, "Ceil": np.ceil, "Round": np.rint, "Neg": np.negative, "Sqrt": np.sqrt}
COMPARISONS = {"Less": np.less, "LessOrEqual": np.less_equal, "Greater": np.greater, "Equal": np.equal}


def trial_sizes(count):
    """Small sizes, those around powers of two, and a spread of large ones."""
    edges = [2**power + offset for power in (7, 8, 11, 15, 16, 23, 24) for offset in (-2, -1, 0, 1)]
    generator = np.random.default_rng(count)
    spread = [*generator.integers(LARGEST, size=count), *(2 ** generator.uniform(0, 24, count))]
    return np.minimum([0, 1, 2, 3, 38121, *edges, *spread], LARGEST).astype(np.int64)


def as_python(size, rounding=lambda number: float(np.float32(number))):
    """The printed size as a function of its symbols."""
    code = compile(str(size), "size", "eval")
    return lambda **sizes: eval(code, {"floor": math.floor, "ceil": math.ceil, "float32": rounding}, sizes)


class Arithmetic:
    """Random nodes over the sizes of `x[n, 0]` and `z[m, 0]`, with the value of each for many sizes at once."""

    def __init__(self, seed, n, m):
        self.random, self.nodes = random.Random(seed), []
        self.values, self.is_defined = {}, np.ones(len(n), bool)
        self.sizes = [self.emit("Shape", [name], sizes, end=1) for name, sizes in (("x", n), ("z", m))]

    def emit(self, op_type, operands, value, /, **attributes):
        name = f"v{len(self.values)}"
        self.nodes.append(helper.make_node(op_type, operands, [name], **attributes))
        self.values[name] = value
        return name

    def constant(self, dtype):
        number = self.random.choice(FRACTIONS if dtype in FLOATS else [1, 2, 3, 7, 100])
        array = np.array([number], dtype)
        return self.emit("Constant", [], array, value=numpy_helper.from_array(array))

    def cast(self, name, dtype):
        value = self.values[name]
        if value.dtype in FLOATS and dtype in INTEGERS:  # no specification says what a float out of range becomes
            wide = value.astype(np.float64)
            self.is_defined &= (np.iinfo(dtype).min <= wide) & (wide < np.iinfo(dtype).max)
        return self.emit("Cast", [name], value.astype(dtype), to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def number(self, dtype, depth):
        pick, choice = self.random.random(), self.random.choice
        if depth == 0:
            return self.cast(choice([self.sizes[0], *self.sizes]), dtype)
        if pick < 0.25:
            return self.cast(self.number(choice(FLOATS + INTEGERS[:10]), depth - 1), dtype)
        if pick < 0.33:
            return self.cast(self.binary(COMPARISONS, choice([np.float32, np.int32]), depth), dtype)
        if pick < 0.5 and dtype in FLOATS:
            op_type, operand = choice([*UNARY, "Floor", "Ceil"]), self.number(dtype, depth - 1)
            return self.emit(op_type, [operand], UNARY[op_type](self.values[operand]))
        return self.binary(BINARY, dtype, depth)

    def binary(self, table, dtype, depth):
        op_type = self.random.choice([*table, *(["Mul", "Div"] * 2 if table is BINARY else [])])
        other = self.constant(dtype) if self.random.random() < 0.6 else self.number(dtype, self.random.randrange(depth))
        operands = [self.number(dtype, depth - 1), other][:: self.random.choice([1, 1, 1, -1])]
        a, b = (self.values[name] for name in operands)
        if op_type in ("Div", "Mod") and dtype in INTEGERS:
            self.is_defined &= b != 0
        return self.emit(op_type, operands, table[op_type](a, b), **({"fmod": 1} if op_type == "Mod" else {}))

    def model(self):
        """The model, and the value of its output."""
        with np.errstate(all="ignore"):
            dtype = self.random.choice(FLOATS * 2 + INTEGERS)
            output = self.cast(self.number(dtype, self.random.randint(1, 4)), np.int64)
        inputs = [helper.make_tensor_value_info(name, 1, [size, 0]) for name, size in ("xn", "zm")]
        body = helper.make_graph(self.nodes, "sizes", inputs, [helper.make_empty_tensor_value_info(output)])
        return helper.make_model(body, opset_imports=[helper.make_opsetid("", 22)], ir_version=10), output


def empty_inputs(n, m):
    return {"x": np.empty((n, 0), np.float32), "z": np.empty((m, 0), np.float32)}


@pytest.mark.parametrize("first_seed", range(0, 600, 100))
def test_random_size_arithmetic_is_stated_exactly(first_seed):
    ns = trial_sizes(60)
    ms, formulas, roundings = np.random.default_rng(0).permutation(ns), 0, 0
    ms[::5] = ns[::5]
    for seed in range(first_seed, first_seed + 100):
        arithmetic = Arithmetic(seed, ns, ms)
        proto, output = arithmetic.model()
        model, context = explorer.load(proto), f"seed {seed}: {onnx.printer.to_text(proto.graph)}"
        solution = Solution(model.network)
        assert not solution.shared.faults, context
        size = solution.shared.variables[output].value.peek().item()
        cases = np.stack([ns, ms, arithmetic.values[output]], 1)[arithmetic.is_defined].tolist()
        low, high = bounds(size)
        assert all(low <= expected <= high for _, _, expected in cases), context
        if not getattr(size, "symbols", set()) <= {"n", "m"}:
            continue
        formulas, roundings = formulas + 1, roundings + ("float32" in str(size))
        for stated in (as_python(size), as_python(size, np.float32)):
            assert [case for case in cases if stated(n=case[0], m=case[1]) != case[2]] == [], (size, context)
        runtime = _onnxruntime_if_supported(proto)
        for n, m, expected in cases[::25]:
            for form in (size, parse_size(str(size)), pickle.loads(pickle.dumps(size))):
                assert evaluate(form, {"n": n, "m": m}) == expected, (size, context)
            assert model.run(empty_inputs(n, m))[output].item() == expected, context
            assert runtime is None or runtime.run(None, empty_inputs(n, m))[0].item() == expected, context
    assert formulas >= 40 and roundings >= 5


def _onnxruntime_if_supported(proto):
    """It lacks kernels for the narrow types."""
    casts = {node.attribute[0].i for node in proto.graph.node if node.op_type == "Cast"}
    wide = {onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.INT32, onnx.TensorProto.INT64}
    return onnxruntime_session(proto) if casts <= wide else None


def stated_length(body, constants="", **options):
    """The length of a tensor of `length` elements. `n` is a size in int64, and `f` is the same in float32."""
    text = f"""g (float[n] x, float[a, b] p, float[c] q) => (y) <{constants or "float unused = {0}"}> {{
        n = Shape(x)  f = Cast<to = 1>(n)  {body}  length = Cast<to = 7>(r)  [fill] y = ConstantOfShape(length) }}"""
    return str(from_text(text).infer(**options)["y"].shape[0])


@pytest.mark.parametrize(
    ("body", "k", "expected"),
    [
        ("r = Mul(f, k)", 2, "2 * n"),
        ("r = Mul(f, k)", 0.5, "n // 2"),
        ("t = Div(f, k) r = Floor(t)", 2, "n // 2"),
        ("t = Div(f, k) r = Ceil(t)", 32, "(n + 31) // 32"),
        ("t = Div(f, k) u = Ceil(t) r = Mul(u, k)", 32, "32 * ((n + 31) // 32)"),
        ("r = Div(f, k)", 3, "n // 3"),
        ("t = Div(f, k) r = Ceil(t)", 160, "(n + 159) // 160"),
        ("r = Mul(f, k)", 3, "floor(float32(3 * n))"),
        ("r = Mul(f, k)", 1.5, "floor(float32(1.5 * n))"),
        ("r = Mul(f, k)", 0.7, "floor(float32(float32(0.7) * n))"),
        ("r = Add(f, k)", 1, "floor(float32(n + 1))"),
        ("r = Max(f, k)", 8, "max(n, 8)"),
    ],
)
def test_rounding_is_shown_only_where_it_can_matter(body, k, expected):
    assert stated_length(body, f"float k = {{{k}}}") == expected


def test_a_bound_on_the_size_gives_integer_arithmetic():
    resampled = "t = Mul(n, k) u = Cast<to = 1>(t) v = Div(u, d) r = Ceil(v)", "int64 k = {441}, float d = {160}"
    assert stated_length(*resampled) == "ceil(float32(float32(441 * n) / 160))"
    assert stated_length(*resampled, assume=["n <= 38000"]) == "(441 * n + 159) // 160"
    for narrow, largest in ((10, 2048), (16, 256), (2, 255), (3, 127)):  # float16, bfloat16, uint8 and int8
        assert stated_length(f"r = Cast<to = {narrow}>(n)", assume=[f"n <= {largest}"]) == "n"
        assert stated_length(f"r = Cast<to = {narrow}>(n)", assume=[f"n <= {largest + 1}"]) != "n"


@pytest.mark.parametrize("scale", [0.7, 0.1, 0.53, 1 / 3, 1.1, 2.000001, 0.500001, 0.9999995, 2.75625])
@pytest.mark.parametrize("rounding", ["Floor", "Ceil"])
def test_a_scale_near_a_simple_fraction_is_exact_under_any_bound(scale, rounding):
    for largest in (10, 4096, 2**17, 2**19, 2**20, 2**22):
        stated = stated_length(f"t = Mul(f, k) r = {rounding}(t)", f"float k = {{{scale}}}", assume=[f"n <= {largest}"])
        if "float32" not in stated:
            ns = np.arange(largest + 1)
            expected = UNARY[rounding](ns.astype(np.float32) * np.float32(scale))
            assert (eval(stated, {"n": ns}) == expected).all(), (stated, largest)
    assert stated_length("r = Mul(f, k)", "float k = {0.7}", assume=["n <= 4096"]) == "7 * n // 10"
    assert stated_length("r = Mul(f, k)", "float k = {2.000001}", assume=["n <= 4096"]) == "2 * n"


def test_an_int32_product_has_a_formula_only_if_a_tensor_has_that_many_elements():
    product = "s = Shape(p) t = Cast<to = 6>(s) r = ReduceProd(t)"
    assert stated_length(product) == "a * b"
    halves = "s = Shape(p) t = Cast<to = 6>(s) u = Div(t, two) r = ReduceProd(u)"
    assert stated_length(halves, "int32 two = {2}") == "(a // 2) * (b // 2)"
    unrelated = "s = Shape(q) t = Concat<axis = 0>(n, s) u = Cast<to = 6>(t) [times] r = ReduceProd(u)"
    assert stated_length(unrelated) == "times"
    assert stated_length(unrelated, assume=["c <= 100"]) == "c * n"


def test_an_element_that_may_overflow_does_not_hide_the_others():
    model = from_text("""g (float[n] x, float[m] z) => (y) <int32[2] k = {1000, 2}> {
        a = Shape(x)  b = Shape(z)  s = Concat<axis = 0>(a, b)  t = Cast<to = 6>(s)  [times] u = Mul(t, k)
        v = Cast<to = 7>(u)  y = ConstantOfShape(v) }""")
    assert str(model.infer()["y"]) == "float32[times_0, 2 * m]"


@pytest.mark.parametrize("scale", [2, 0.5, 3, 1.5, 0.7, 1 / 3, 0.53])
def test_resize_scales_as_onnxruntime_does(scale):
    proto = proto_from_text(
        f"g (float[0, n] x) => (y) <float[2] scales = {{1, {scale}}}> {{ y = Resize(x, , scales) }}"
    )
    model, runtime = explorer.load(proto), onnxruntime_session(proto)
    size = model.infer()["y"].shape[1]
    assert ("float32" not in str(size)) == (scale in (2, 0.5))
    for n in trial_sizes(20).tolist():
        inputs = {"x": np.empty((0, n), np.float32)}
        assert as_python(size)(n=n) == model.run(inputs)["y"].shape[1] == runtime.run(None, inputs)[0].shape[1]


@pytest.mark.parametrize(
    ("scale", "n", "expected"),  # recorded from OpenVINO
    [
        (0.53, 100, 53),
        (0.21, 300, 63),
        (2, 1000, 2000),
        (2, 10**6, 2000001),
        (1 / 3, 3000001, 1000003),
        (1, 2000001, 2000001),
    ],
)
def test_interpolate_adds_an_epsilon_to_its_scales(tmp_path, scale, n, expected):
    net, x = Net(), np.empty((0, n), np.float32)
    layer = net.layer(
        "Interpolate-11",
        net.parameter("x", shape=("?", "?")),
        np.float32([1, scale]),
        mode="nearest",
        shape_calculation_mode="scales",
    )
    model = net.load(tmp_path, layer)
    (name,) = outputs = model.run({"x": x})
    assert outputs[name].shape[1] == expected == as_python(model.infer({"x": "float32[0, n]"})[name].shape[1])(n=n)


@pytest.mark.parametrize(("start", "step"), [(0, 1), (0, 2), (0.5, 1), (0, 0.3), (1, 3), (0.1, 0.7)])
def test_a_float_range_up_to_a_size(start, step):
    proto = proto_from_text(f"""g (float[n] x) => (y) <float start = {{{start}}}, float step = {{{step}}}> {{
        s = Size(x)  limit = Cast<to = 1>(s)  y = Range(start, limit, step) }}""")
    in_onnx = explorer.load(proto).infer()["y"].shape[0]
    in_tensorflow = (
        graph(f"""
        x = Placeholder() dtype=DT_FLOAT
        s = Size(x) T=DT_FLOAT out_type=DT_INT32
        limit = Cast(s) SrcT=DT_INT32 DstT=DT_FLOAT
        start = Const() {float(start)}
        step = Const() {float(step)}
        y = Range(start, limit, step) Tidx=DT_FLOAT""")
        .infer({"x:0": "float32[n]"})["y:0"]
        .shape[0]
    )
    ns, (first, delta) = trial_sizes(200), np.float32([start, step])
    for size, precision in ((in_onnx, np.float64), (in_tensorflow, np.float32)):
        expected = np.maximum(np.ceil((ns.astype(precision) - first) / delta), 0)
        assert [as_python(size)(n=n) for n in ns.tolist()] == expected.tolist()
    for n in (0, 3, 21, 1000):
        assert evaluate(in_onnx, {"n": n}) == len(onnxruntime_run(proto, {"x": np.zeros(n, np.float32)})["y"])


@pytest.mark.parametrize("scale", [0.7, 1.5, 3, 0.1])
@pytest.mark.parametrize("length", [21, 21000])
def test_a_requirement_on_a_rounded_size_is_stated_about_the_size(scale, length):
    model = from_text(f"""g (float[n] x, float[{length}, 1] w) => (y) <float[1] scales = {{{scale}}}> {{
        r = Resize(x, , scales)  y = MatMul(r, w) }}""")
    requirements, ns = [str(each) for each in model.infer().requirements], np.arange(250_000)
    assert not any("float32" in requirement for requirement in requirements)
    allowed = np.all([eval(requirement, {"n": ns}) for requirement in requirements], axis=0)
    np.testing.assert_array_equal(allowed, np.floor(ns.astype(np.float32) * np.float32(scale)) == length)


@pytest.mark.parametrize(
    ("policy", "shape", "sizes"), [("not_larger", (6, 27), (7, 47)), ("not_smaller", (51, 36), (36, 42))]
)
def test_a_kept_aspect_ratio_is_rounded_as_onnxruntime_does(policy, shape, sizes):
    operands = [np.zeros(shape, np.float32), None, None, np.array(sizes)]
    assert_op_matches("Resize", operands, constants=[3], keep_aspect_ratio_policy=policy)
