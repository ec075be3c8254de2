"""Receptive and projective fields. Runs with changed inputs are the oracle."""

import numpy as np
import pytest

import explorer
from tests.formats.openvino import random_loops
from tests.formats.openvino.nets import Net
from tests.formats.tensorflow.writing import floats, graph, loop
from tests.formats.tflite.writing import Operator, Table, Tensor, model_bytes, stored
from tests.support.corpus import case
from tests.support.fields import assert_fields_hold
from tests.support.loops import doubling
from tests.support.models import from_text

SIDE = 3


def random_steps(rng):
    """Linear steps on square matrices, each with its kind and its operands. The first values are x and w."""
    names, steps = ["x", "w"], []
    for at in range(5):
        kind = rng.choice(["add", "scale", "product", "transpose", "gather", "cumsum", "sum"])
        steps.append(
            (f"t{at}", kind, names[-1] if at else "x", rng.choice(names), rng.integers(SIDE, size=SIDE).tolist())
        )
        names.append(f"t{at}")
    return steps


def as_onnx(steps, folder):
    lines = []
    for name, kind, a, b, rows in steps:
        lines.append(
            {
                "add": f"{name} = Add({a}, {b})",
                "scale": f"{name} = Mul({a}, w)",
                "product": f"{name} = MatMul({a}, w)",
                "transpose": f"{name} = Transpose({a})",
                "gather": f"{name}i = Constant<value_ints={rows}>() {name} = Gather({a}, {name}i)",
                "cumsum": f"{name} = CumSum({a}, one)",
                "sum": f"{name}s = ReduceSum({a}, first) {name} = Add({name}s, {b})",
            }[kind]
        )
    header = "g (float[3, 3] x, float[3, 3] w) => (t4) <int64 one = {1}, int64[1] first = {0}>"
    return from_text(f"{header} {{ {' '.join(lines)} }}"), ""


def as_tensorflow(steps, folder):
    lines = ["x = Placeholder() f[3,3]", "w = Placeholder() f[3,3]", "zero = Const() 0", "one = Const() 1"]
    for name, kind, a, b, rows in steps:
        lines += {
            "add": [f"{name} = AddV2({a}, {b})"],
            "scale": [f"{name} = Mul({a}, w)"],
            "product": [f"{name} = MatMul({a}, w)"],
            "transpose": [f"{name}p = Const() [1,0]", f"{name} = Transpose({a}, {name}p)"],
            "gather": [f"{name}i = Const() {str(rows).replace(' ', '')}", f"{name} = GatherV2({a}, {name}i, zero)"],
            "cumsum": [f"{name} = Cumsum({a}, one)"],
            "sum": [f"{name}s = Sum({a}, zero)", f"{name} = AddV2({name}s, {b})"],
        }[kind]
    return graph("\n".join(lines)), ":0"


def as_openvino(steps, folder):
    net = Net()
    values = {name: net.parameter(name, shape=(SIDE, SIDE)) for name in "xw"}
    for name, kind, a, b, rows in steps:
        a, b, w = values[a], values[b], values["w"]
        if kind == "sum":
            kind, a = "add", net.layer("ReduceSum-1", a, [0], keep_dims="true")
        layer, *operands = {
            "add": ("Add-1", a, b),
            "scale": ("Multiply-1", a, w),
            "product": ("MatMul-1", a, w),
            "transpose": ("Transpose-1", a, [1, 0]),
            "gather": ("Gather-8", a, rows, 0),
            "cumsum": ("CumSum-3", a, 1),
        }[kind]
        values[name] = net.layer(layer, *operands, name=name)
    return net.load(folder, values["t4"]), ""


def as_tflite(steps, folder):
    values, operators = {name: Tensor(np.float32, (SIDE, SIDE), name=name) for name in "xw"}, []
    for name, kind, a, b, rows in steps:
        a, b, w = values[a], values[b], values["w"]
        if kind == "sum":
            total = Tensor(np.float32, (SIDE,), name=f"{name}s")
            operators.append(Operator("SUM", [a, stored([0], np.int32)], [total], Table("ReducerOptions")))
            kind, a = "add", total
        op_type, options, *operands = {
            "add": ("ADD", "Add", a, b),
            "scale": ("MUL", "Mul", a, w),
            "product": ("BATCH_MATMUL", "BatchMatMul", a, w),
            "transpose": ("TRANSPOSE", "Transpose", a, stored([1, 0], np.int32)),
            "gather": ("GATHER", "Gather", a, stored(rows, np.int32)),
            "cumsum": ("CUMSUM", "Cumsum", a, stored(1, np.int32)),
        }[kind]
        values[name] = Tensor(np.float32, (SIDE, SIDE), name=name)
        operators.append(Operator(op_type, operands, [values[name]], Table(f"{options}Options")))
    return explorer.load(model_bytes(([values["x"], values["w"]], [values["t4"]], operators))), ""


@pytest.mark.parametrize("written", [as_onnx, as_tensorflow, as_openvino, as_tflite])
def test_fields_of_random_linear_graphs_are_exact(written, tmp_path):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        model, suffix = written(random_steps(rng), tmp_path)
        inputs = {f"{name}{suffix}": rng.uniform(0.5, 1.5, (SIDE, SIDE)).astype(np.float32) for name in "xw"}
        assert_fields_hold(model, inputs, linear=inputs, seed=seed)


@pytest.mark.parametrize("kind", ["loop", "iterator"])
def test_random_openvino_loops(kind, tmp_path):
    for seed in range(4):
        path, inputs = random_loops.save(kind, seed, tmp_path)
        assert_fields_hold(explorer.load(path), inputs, seed=seed)


@pytest.mark.parametrize(
    "name",
    "scan_reverse_axes script_list_append iterator_part_size loop_sliced_concat state_kv_cache v1_cond_in_loop "  # noqa: SIM905
    "v1_tensor_array v1_ref_variables v2_while_tensor_list v2_if_case_call".split(),
)
def test_exported_models(name):
    found = case(name)
    model = explorer.load(found.path)

    def session():
        started = model.session()
        started.run(outputs=[], targets=found.about.get("init", ()))
        return started

    assert_fields_hold(model, found.inputs, session=session)


def marked(field):
    return np.argwhere(field).tolist()


def numbers(*shape):
    return np.random.default_rng(0).uniform(1, 2, shape).astype(np.float32)


@pytest.mark.parametrize(("opset", "batch"), [(21, ()), (8, (2,))])
def test_a_scan_reaches_back_only_to_earlier_slices(opset, batch):
    rows, lengths, reverse = ("2, ", '"", ', "directions") if batch else ("", "", "scan_input_directions")
    model = from_text(
        f"""g (float[{rows}2] h, float[{rows}4, 2] x) => (last, all) {{
        last, all = Scan<num_scan_inputs = 1, {reverse} = [1], body = b (s, item) => (next, seen) {{
            next = Add(s, item)  seen = Neg(s) }}>({lengths}h, x) }}""",
        opset,
    )
    inputs, row = {"h": numbers(*batch, 2), "x": numbers(*batch, 4, 2)}, [1] * len(batch)
    assert marked(model.debug(inputs).receptive_field("all", (*row, 2, 1), "x")) == [[*row, 2, 1], [*row, 3, 1]]
    assert_fields_hold(model, inputs, linear=inputs, samples=3)


def test_either_end_may_lie_inside_a_loop():
    debugger = doubling(3)
    assert marked(debugger.projective_field("d", 1, "all", 1)) == [[1, 1], [2, 1]]
    assert marked(debugger.receptive_field("d", 0, "h", 2)) == [[0]]
    assert marked(debugger.receptive_field("d", 0, "d", 2, source_iteration=0)) == [[0]]
    assert not debugger.receptive_field("d", 0, "d", 0, source_iteration=2).any()
    assert debugger.receptive_field("last", 0, "n") and marked(debugger.receptive_field("x", 1, "x")) == [[1]]


def test_a_branch_depends_on_its_condition_and_on_the_side_that_ran():
    model = from_text("""g (float[3] x, int64 at) => (y) <float zero = {0}> { first = Gather(x, at)  c = Greater(first, zero)
        y = If<then_branch = t () => (p) { p = Neg(x) }, else_branch = e () => (q) { q = ReduceSum(x) }>(c) }""")
    assert marked(model.debug({"x": floats(1, 2, 3), "at": 0}).receptive_field("y", 2, "x")) == [[0], [2]]
    assert model.debug({"x": floats(-1, 2, 3), "at": 0}).receptive_field("y", 0, "x").all()


def test_a_size_that_depends_on_data_carries_the_dependence():
    model = from_text("""g (float[3] x, bool[3] keep) => (y, size, fixed) {
        kept = Compress(x, keep)  y = Concat<axis = 0>(kept, x)  size = Size(kept)  fixed = Size(x) }""")
    debugger = model.debug({"x": floats(1, 2, 3), "keep": np.zeros(3, bool)})
    assert debugger.receptive_field("y", 1, "keep").all() and debugger.receptive_field("size", (), "keep").all()
    assert marked(debugger.receptive_field("y", 1, "x")) == [[1]] and not debugger.projective_field("x", 0, "fixed")


def test_sequences_keep_their_elements_apart():
    model = from_text("""g (float[3, 2] x) => (y) <int64 one = {1}> { rows = SplitToSequence(x)  rest = SequenceErase(rows, one)
        doubled = SequenceMap<body = b (row) => (twice) { twice = Add(row, row) }>(rest)
        y = ConcatFromSequence<axis = 0>(doubled) }""")
    debugger = model.debug(inputs := {"x": numbers(3, 2)})
    assert marked(debugger.receptive_field("y", (1, 0), "x")) == [[2, 0]]
    assert marked(debugger.projective_field("x", (2, 1), "doubled")) == [[1, 0, 1]]
    assert marked(debugger.receptive_field("doubled", (1, 0, 0), "rows")) == [[2, 0, 0]]
    assert_fields_hold(model, inputs, linear=inputs, samples=3)


def test_a_v1_frame_moves_elements_once_in_each_trip():
    shift = "by = Const(^y) [1,2,3,0]\n axis = Const(^y) 0"
    model = graph("x = Placeholder() f[4]" + loop("GatherV2(y, by, axis)", more=shift))
    debugger = model.debug({"x:0": floats(1, 2, 3, 4), "n:0": np.int32(3)})
    assert marked(debugger.receptive_field("out:0", 0, "x:0")) == [[3]] and debugger.receptive_field("out:0", 0, "n:0")


def test_a_merge_and_a_variable_depend_on_the_predicate_of_a_dead_side():
    session = graph("""
        p = Placeholder() b[]
        x = Placeholder() f[2]
        v = VariableV2() f[2]
        switch = Switch(x, p)
        write = AssignAdd(v, switch:1)
        other = Const() [5.0,6.0]
        merged = Merge(write, other)
        y = Identity(v, ^merged)""").session()
    session.state["v"] = floats(1, 2)
    skipped, written = (session.debug({"p:0": np.array(p), "x:0": floats(1, 2)}) for p in (False, True))
    assert skipped.receptive_field("merged:0", 0, "p:0") and skipped.receptive_field("y:0", 0, "p:0")
    assert not skipped.receptive_field("y:0", 0, "x:0").any()
    assert marked(written.receptive_field("y:0", 1, "x:0")) == [[1]]


def test_an_edit_cuts_a_value_off_from_its_operands():
    debugger = doubling(3)
    debugger.goto("double", 1)
    debugger.set("d", floats(1, 1))
    assert marked(debugger.projective_field("x", 0, "all")) == [[0, 0]]
    assert marked(debugger.projective_field("d", 0, "all", 1)) == [[1, 0], [2, 0]]


def test_an_op_that_cannot_say_is_named():
    debugger = from_text("g (float[2, 2] x) => (y, z) { [det] y = Det(x)  z = Neg(x) }").debug({"x": numbers(2, 2)})
    with pytest.warns(UserWarning, match="Det 'det' is taken to read any element"):
        assert debugger.receptive_field("y", (), "x").all()
    with explorer.notes.collected_notes() as notes:
        assert marked(debugger.receptive_field("z", (0, 1), "x")) == [[0, 1]]
    assert not notes


@pytest.mark.parametrize("name", ["tally_tract", "tally_tensorflow", "tally_openvino"])
def test_a_field_follows_variables_from_an_earlier_call(name):
    session = explorer.examples.load(name).session()
    for node in session.initialisers:
        session.initialise(node)
    first = session.calls
    for x in (2, 5, 7):
        session.run({"x": [x], "opening": [0]} if name == "tally_openvino" else {"x": x})
    debugger, total = session.debug(call=first + 2), session.model.network.graph.outputs[0]
    index, source = (0,) * debugger.value(total).ndim, "x:0" if name == "tally_tensorflow" else "x"
    assert debugger.receptive_field(total, index, source, source_call=first).all()
    assert debugger.projective_field(source, index, total, source_call=first + 1).all()
    with pytest.raises(explorer.errors.InputError, match="later call 9"):
        debugger.receptive_field(total, index, source, source_call=9)


def test_a_field_follows_fed_back_outputs_until_they_are_replaced():
    model = from_text("""g (float[3] x, float[3] h) => (float[3] y) <int64[3] by = {1, 2, 0}> {
        moved = Gather(h, by)  y = Add(moved, x) }""")
    session = model.session(feedback={"y": "h"})
    for given in ({"h": numbers(3)}, {}, {}, {"h": floats(7, 8, 9)}):
        session.run({"x": numbers(3), **given})
    debugger = session.debug(call=2)
    assert [marked(debugger.receptive_field("y", 0, "x", source_call=at)) for at in range(3)] == [[[2]], [[1]], [[0]]]
    assert marked(debugger.projective_field("x", 0, "y", source_call=0)) == [[1]]
    assert marked(debugger.receptive_field("h", 0, "moved", source_call=1)) == [[0]]
    assert not session.debug(call=3).receptive_field("y", 0, "x", source_call=2).any()


def test_a_variable_that_was_set_between_calls_depends_on_no_earlier_one():
    session = explorer.examples.load("tally_tract").session()
    session.run({"x": 2})
    session.state["total"] = 9
    assert not session.debug({"x": 1}).receptive_field("before", (), "x", source_call=0)
