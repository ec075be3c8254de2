"""Each limit refuses what is past it, lets through what is not, and can be changed."""

import collections
import gzip
import tarfile
import tracemalloc

import numpy as np
import onnx
import pytest

import explorer
from explorer.cli import main
from explorer.errors import ExplorerError, InputError, ModelError, NodeError
from tests.formats.tensorflow.test_files import function
from tests.formats.tensorflow.writing import graph
from tests.formats.test_loading import ONNX
from tests.inputs.test_media import image
from tests.io import hostile, inflating
from tests.io.packing import tarred, write, zipped
from tests.support.corpus import case
from tests.support.models import from_text


@pytest.mark.parametrize(
    ("given", "expected"), [(5, 5), (2e9, 2 * 10**9), (np.int64(7), 7), ("1.5 GiB", 3 * 2**29), ("64mb", 64 * 10**6)]
)
def test_a_limit_is_a_number_or_an_amount(given, expected, limits):
    limits.tensor_bytes = given
    assert limits.tensor_bytes == expected
    limits.reset()
    assert limits.tensor_bytes > 2**26 and "nodes            1,000,000" in repr(limits)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("nodes", 0),
        ("nodes", -1),
        ("nodes", 1.5),
        ("nodes", True),
        ("nodes", None),
        ("nodes", "2 GB"),
        ("nesting", 1000),
        ("node", 5),
        ("tensor_bytes", "lots"),
    ],
)
def test_a_bad_setting_is_refused(name, value, limits):
    before = repr(limits)
    with pytest.raises(InputError, match=f"limit '?{name}"):
        setattr(limits, name, value)
    assert repr(limits) == before


def test_tgx_takes_limits(limits, capsys):
    assert main(["check", str(ONNX.path), "--limit", "nodes=3"]) == 2
    assert "over the limit of 3. If that is meant, raise explorer.limits.nodes" in capsys.readouterr().err
    assert main(["check", str(ONNX.path), "--limit", "nodes=1e3", "--limit", "tensor-bytes=1GiB"]) == 0
    assert main(["check", str(ONNX.path), "--limit", "nodes"]) == 2


@pytest.mark.parametrize(
    ("name", "limit", "needed"),
    [
        *((name, "nesting", 2) for name in ("script_nested_loops", "v1_nested_loops", "loop_nested")),
        ("local_functions", "call_depth", 2),
        *((name, "nodes", None) for name in ("local_functions", "v2_if_case_call", "loop_nested")),
    ],
)
def test_a_model_opens_at_a_limit_and_not_below(name, limit, needed, limits):
    path = case(name).path
    needed = needed or len(explorer.load(path).nodes)
    setattr(limits, limit, needed)
    explorer.load(path)
    setattr(limits, limit, needed - 1)
    with pytest.raises(ModelError, match=f"over the limit of {needed - 1}.*limits.{limit}"):
        explorer.load(path)


@pytest.mark.parametrize(
    "make", [hostile.nested_frames, hostile.nested_ir, hostile.onnx_calls, hostile.tensorflow_calls]
)
def test_every_stage_copes_with_the_deepest_that_can_be_allowed(make, limits):
    limits.nesting, limits.call_depth = 64, 96
    model = explorer.load(make(64 if "nested" in make.__name__ else 96))
    assert not model.infer().conflicts and model.draw().svg
    assert [result.tolist() for result in model.run([[2]] + [True] * (len(model.inputs) - 1)).values()] == [[-2]]


@pytest.mark.parametrize("name", hostile.MODELS)
def test_a_hostile_model_is_refused_without_taking_memory(name, limits):
    make, words = hostile.MODELS[name]
    limits.tensor_bytes, limits.unpacked_bytes = "64 MiB", "64 MiB"
    data = make()
    tracemalloc.start()
    try:
        with pytest.raises(ExplorerError, match=words):
            hostile.use(data)
        assert tracemalloc.get_traced_memory()[1] < 2**27
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "pack", [gzip.compress, lambda data: zipped({"m": data}), lambda data: tarred({"m": data}, "gz")]
)
def test_unpacked_size(pack, limits):
    data = ONNX.path.read_bytes()
    limits.unpacked_bytes = 3 * tarfile.RECORDSIZE
    explorer.load(pack(data))
    limits.unpacked_bytes = len(data) - 1
    with pytest.raises(ModelError, match=r"Unpacked, .* is over the limit.*limits\.unpacked_bytes"):
        explorer.load(pack(data))


def test_expression_size(limits):
    model, product = from_text("g (float[n] x) => (y) { y = Neg(x) }"), "(a + b + c + d) * (e + f + g + h)"
    assert model.infer({"x": f"float32[{product}]"})["y"].shape[0].weight == 32
    limits.expression_size = 31
    for options in ({"inputs": {"x": f"float32[{product}]"}}, {"assume": ["n" + " + n" * 300 + " > 0"]}):
        with pytest.raises(InputError, match=r"over the limit of 31.*limits\.expression_size"):
            model.infer(**options)


def test_a_size_that_grows_too_long_gets_a_name_instead():
    squarings = " ".join(
        f"r{at} = ReduceSum(v{at}) s{at} = Add(v{at}, r{at}) v{at + 1} = Mul(s{at}, v{at})" for at in range(40)
    )
    facts = from_text(f"g (float[n, m] x) => (y) {{ v0 = Shape(x) {squarings} y = ConstantOfShape(v40) }}").infer()
    assert len(facts["y"].shape) == 2 and len(str(facts["y"])) < 2000


def test_a_tensor_past_the_limit_is_an_error_at_its_node_and_the_debugger_rests_there(limits):
    model = from_text("""g (float[n] durations) => (y) <int64 zero = {0}, int64 one = {1}> {
        grown = Exp(durations)  total = ReduceSum<keepdims = 0>(grown)  count = Cast<to = 7>(total)
        [frames] y = Range(zero, count, one) }""")
    limits.tensor_bytes = 8 * 148
    assert len(model.run([5])["y"]) == 148
    with pytest.raises(
        NodeError, match=r"'frames' failed: it needs a tensor of shape \[403\], which takes 3.148 KiB, over"
    ):
        model.run([6])
    debugger = model.debug([6])
    debugger.resume()
    assert debugger.error.node == "frames" and debugger["count"] == 403


def test_what_a_loop_gathers_is_one_tensor(limits):
    model = from_text(
        """g (int64 n, float[250] x) => (y) { [loop] y = Loop<body = b (i, c) => (c, e) { e = Neg(x) }>(n, "") }"""
    )
    limits.tensor_bytes = 100_000
    assert model.run([100, np.ones(250, np.float32)])["y"].nbytes == 100_000
    with pytest.raises(NodeError, match=r"'loop' failed: it puts together 98.63 KiB"):
        model.run([10**9, np.ones(250, np.float32)])


def test_the_text_of_strings_counts(limits):
    limits.tensor_bytes = 1000
    onnx_model = from_text("g (string[1] x) => (y) { y = StringConcat(x, x) }")
    for model in (onnx_model, graph("x = Placeholder() dtype=DT_STRING \n y = Add(x, x) T=DT_STRING")):
        assert [result.tolist() for result in model.run(np.array(["a" * 500])).values()] == [["a" * 1000]]
        with pytest.raises(NodeError, match="it puts together 1002 bytes"):
            model.run(np.array(["a" * 501]))


def test_an_image_is_held_to_the_limit(limits, tmp_path):
    limits.tensor_bytes = 100
    with pytest.raises(InputError, match=r"5 × 2 pixels.* over the limit"):
        from_text("g (float[h, w] x) => (y) { y = Neg(x) }").run(write(tmp_path, {"i": image()}) / "i")


@pytest.mark.parametrize("cases", [inflating.onnx_cases, inflating.tensorflow_cases, inflating.openvino_cases])
def test_no_op_allocates_first_and_looks_at_the_limit_later(cases, limits, tmp_path):
    limits.tensor_bytes, seen, found = inflating.LIMIT, collections.Counter(), []
    for op_type, *sound in cases(tmp_path):
        seen[op_type] += 1
        if seen[op_type] == 1:
            found += inflating.breaches(*sound, tries=4)
    assert len(seen) > 100 and not found


def test_the_search_for_such_ops_finds_them(limits):
    proto = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> g (int64[2] s) => (y) { y = ConstantOfShape(s) }'
    )
    limits.tensor_bytes = 2**26
    assert list(inflating.breaches(proto, {"s": [2, 2]}, [], tries=0))


def test_frames_inside_and_outside_a_function_add_up(limits):
    enter = "attr { key: 'frame_name' value { s: 'inner' } }"
    library = function(
        f"node_def {{ name: 'e' op: 'Enter' input: 't' {enter} }} node_def {{ name: 'n' op: 'Exit' input: 'e:output:0' }}"
    )
    text = "x = Const() 2.5 \n e = Enter(x) frame_name=outer \n f = F(e) \n y = Exit(f)"
    limits.nesting = 2
    graph(text, library)
    limits.nesting = 1
    with pytest.raises(ModelError, match="nest 2 deep"):
        graph(text, library)


def test_all_calls_share_a_functions_constants():
    model = from_text(
        """g () => (a, b) { a = f.F() b = f.F() }
        <domain: "f", opset_import: ["": 21]> F () => (c) { c = Constant<value = float[2] {1, 2}>() }""",
        f=1,
    )
    first, second = (node.attributes["value"] for node in model.nodes if node.op_type == "Constant")
    assert first is second


def test_a_function_that_calls_itself_through_another_is_refused():
    library = function(
        "node_def { name: 'n' op: 'PartitionedCall' input: 't' attr { key: 'f' value { func { name: 'F' } } } }"
    )
    with pytest.raises(ModelError, match="'F' calls itself"):
        graph("x = Const() 2.5 \n y = F(x)", library)


@pytest.mark.parametrize(
    ("body", "shapes"), [("y = MatMul(a, b)", [(999, 0), (0, 999)]), ("y = Add(a, b)", [(999, 1, 0), (999, 0)])]
)
def test_empty_operands_do_not_slip_past_the_limit(body, shapes, limits):
    limits.tensor_bytes = "1 MiB"
    a, b = (", ".join("?" * len(shape)) for shape in shapes)
    with pytest.raises(NodeError, match="over the limit"):
        from_text(f"g (float[{a}] a, float[{b}] b) => (y) {{ {body} }}").run([np.ones(s, "f") for s in shapes])


def test_a_custom_kernel_is_checked_before_by_its_rule_and_after_by_its_result(limits):
    limits.tensor_bytes, calls = 1000, []
    model = explorer.load(b'<ir_version: 10, opset_import: ["": 21, "big": 1]> g (int64 n) => (y) { y = big.Ones(n) }')

    def kernel(n):
        calls.append(int(n))
        return np.ones(n, np.float32)

    for rule, expected in ((None, [250, 251]), (lambda n: f"float32[{n.value.item()}]", [250])):
        explorer.register_op("big", "Ones", kernel, rule)
        calls.clear()
        assert model.run(250)["y"].size == 250
        with pytest.raises(NodeError, match="1004 bytes, over the limit"):
            model.run(251)
        assert calls == expected


def test_a_reference_kernel_is_checked_after_where_its_size_depends_on_the_data(limits):
    limits.tensor_bytes = 1000
    with pytest.raises(NodeError, match=r"shape \[1, 200\].* over the limit"):
        from_text("g (string[1] x) => (y, n) { y, n = StringSplit(x) }").run(np.array(["a " * 200]))


def test_grouped_products_need_no_matrix_for_each_row():
    model = explorer.load(b"""<ir_version: 10, opset_import: ["": 29]>
        g (float[m, k] x, float[g, k, n] w, int64[m, s] i) => (y) { y = GroupedMatMul(x, w, i) }""")
    inputs = [np.ones((500, 100), "f"), np.ones((2, 100, 100), "f"), np.ones((500, 2), np.int64)]
    tracemalloc.start()
    result, peak = model.run(inputs)["y"], tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result == 100).all() and peak < 10 * result.nbytes


def test_a_sequence_cannot_grow_past_the_limit(limits):
    model = from_text("""g (float[250] x, int64 n) => (y) {
        empty = SequenceEmpty()
        all = Loop<body = step (i, go, some) => (go, more) {
            new = Neg(x)
            more = SequenceInsert(some, new)
        }>(n, "", empty)
        y = SequenceLength(all)
    }""")
    limits.tensor_bytes = 10_000
    assert model.run([np.ones(250, "f"), 10])["y"] == 10
    with pytest.raises(NodeError, match=r"SequenceInsert.* iteration 10: it puts together"):
        model.run([np.ones(250, "f"), 1000])
