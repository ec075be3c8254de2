"""A run holds the memory that its live values need, and no more than the limit on their sum."""

import numpy as np
import pytest

import explorer
from explorer.errors import ExplorerError
from explorer.evaluator.footprint import Meter
from tests.formats.tensorflow.writing import graph, loop
from tests.support.memory import with_peak
from tests.support.models import proto_from_text

MIB = 1 << 20
X = np.arange(MIB // 4, dtype=np.float32)
TRIPS = 40
INPUTS = {"x": X, "k": np.array(TRIPS)}
OVER = "live at once.*explorer.limits.live_bytes"


@pytest.fixture(autouse=True)
def default_limits():
    yield
    explorer.limits.reset()


def model_of(nodes, outputs="y"):
    constants = "<int64[1] z = {0}, int64[1] o = {1}, int64 zero = {0}>"
    return explorer.load(proto_from_text(f"g (float[n] x, int64 k) => ({outputs}) {constants} {{ {nodes} }}"))


CUTS = {
    "slice": "cut = Slice(big, z, o)",
    "split": "n = Shape(big)  r = Sub(n, o)  s = Concat<axis = 0>(o, r)  cut, rest = Split(big, s)",
    "top": "cut, at = TopK(big, o)",
    "sequence": "n = Shape(big)  r = Sub(n, o)  s = Concat<axis = 0>(o, r)  parts = SplitToSequence(big, s)  cut = SequenceAt(parts, zero)",
}
KEEPERS = {
    "gathered": 'y = Loop<body = b (i, c) => (c, cut) { big = Neg(x)  %s }>(k, "")',
    "inserted": """e = SequenceEmpty()
        all = Loop<body = b (i, c, old) => (c, new) { big = Neg(x)  %s  new = SequenceInsert(old, cut) }>(k, "", e)
        y = ConcatFromSequence<axis = 0>(all)""",
}


@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
@pytest.mark.parametrize("keeper", KEEPERS.values(), ids=KEEPERS)
def test_a_kept_slice_lets_its_tensor_go(keeper, cut):
    model = model_of(keeper % cut)
    results, peak = with_peak(lambda: model.run(INPUTS))
    assert results["y"].ravel().tolist() == [0] * TRIPS and peak < 12 * MIB


def test_so_does_the_last_row_of_a_scan():
    model = model_of("""y = Loop<body = b (i, c) => (c, last) <int64[2] s = {8, -1}> {
        big = Neg(x)  rows = Reshape(big, s)
        last = Scan<num_scan_inputs = 1, body = f (old, row) => (row) {}>(x, rows) }>(k, "")""")
    results, peak = with_peak(lambda: model.run(INPUTS))
    assert (results["y"] == -X[-len(X) // 8 :]).all() and peak < 20 * MIB


def test_so_do_results_and_histories():
    assert model_of("big = Neg(x)  y = Slice(big, z, o)").run(INPUTS)["y"].base is None
    debugger = model_of(KEEPERS["gathered"] % CUTS["slice"]).debug(INPUTS, memory=4 * MIB)
    history, peak = with_peak(lambda: list(debugger.history("cut")))
    assert len(history) == TRIPS and peak < 16 * MIB


def test_a_slice_of_a_weight_is_not_copied():
    proto = proto_from_text("g () => (y) <int64[1] z = {0}, int64[1] o = {1}> { y = Slice(w, z, o) }")
    proto.graph.initializer.add(name="w", dims=X.shape, data_type=1, raw_data=X.tobytes())
    debugger = explorer.load(proto).debug()
    debugger.resume()
    assert np.shares_memory(debugger["y"], debugger["w"])


def test_the_last_element_of_a_sequence_lets_the_tensor_that_it_was_cut_from_go():
    model = model_of("""n = Shape(x)  r = Sub(n, o)  s = Concat<axis = 0>(o, r)
        big = Neg(x)  parts = SplitToSequence(big, s)  y = SequenceErase(parts)""")
    (kept,) = model.debug(INPUTS).value("y")
    assert kept.tolist() == [0] and kept.base.nbytes == kept.nbytes


def test_the_copies_that_fill_a_tensor_array_count():
    more = """rows = Enter(x) frame_name=loop is_constant=true
        size = Enter(length) frame_name=loop is_constant=true
        array = TensorArrayV3(size, ^i) dtype=DT_FLOAT
        place = Enter(zeros) frame_name=loop is_constant=true
        stored = TensorArrayScatterV3(array, place, rows, array:1)"""
    start = "x = Placeholder() f[1,-1] \n zeros = Placeholder() i[1] \n small = Const() 0.0 \n length = Const() 1"
    model, explorer.limits.live_bytes = graph(start + loop("Neg(y, ^stored)", "small", more)), 8 * MIB
    with pytest.raises(ExplorerError, match=OVER):
        model.run({"x": X[None], "zeros": [0], "n": TRIPS}, "out:0")


CHAIN = "a0 = Neg(x) " + " ".join(f"a{at + 1} = Neg(a{at})" for at in range(TRIPS))
HOARDS = {
    "values": f"{CHAIN} y = Sum({', '.join(f'a{at}' for at in range(TRIPS))})",
    "gathered": 'y = Loop<body = b (i, c) => (c, big) { big = Neg(x) }>(k, "")',
    "sequence": KEEPERS["inserted"] % "cut = Identity(big)",
    "small ones": """many = Mul(k, k)  more = Mul(many, k)
        y = Loop<body = b (i, c) => (c, small) <int64[1] s = {1000}> { small = ConstantOfShape(s) }>(more, "")""",
}


@pytest.mark.parametrize("nodes", HOARDS.values(), ids=HOARDS)
def test_the_sum_of_live_values_is_refused_early(nodes):
    model, explorer.limits.live_bytes = model_of(nodes), 8 * MIB

    def run():
        with pytest.raises(ExplorerError, match=OVER):
            model.run(INPUTS)

    assert with_peak(run)[1] < 12 * MIB


@pytest.mark.parametrize("size", [len(X), 1000])
@pytest.mark.parametrize(
    ("resource", "storing"),
    [
        ("StackV2(count) elem_type=DT_FLOAT", "StackPushV2(inner, fresh)"),
        ("TensorArrayV3(count) dtype=DT_FLOAT", "TensorArrayWriteV3(inner, i, fresh, y)"),
    ],
)
def test_stacks_and_tensor_arrays_count(resource, storing, size):
    more = f"""count = Const() 10000
        resource = {resource}
        inner = Enter(resource) frame_name=loop is_constant=true
        fresh = Neg(y)
        stored = {storing}"""
    model, explorer.limits.live_bytes = graph("x = Placeholder() f[-1]" + loop("Neg(y, ^stored)", more=more)), 8 * MIB
    with pytest.raises(ExplorerError, match=OVER):
        model.run({"x": X[:size], "n": 10000}, "out:0")


def test_state_counts_across_the_runs_of_a_session():
    variables = "\n".join(f"v{at} = VariableV2() f[{len(X)}] \n set{at} = Assign(v{at}, y)" for at in range(8))
    session = graph(f"x = Placeholder() f[{len(X)}] \n y = Neg(x) \n {variables}").session()
    explorer.limits.live_bytes = "4.5 MiB"
    for at in range(4):
        session.run({"x": X}, [], [f"set{at}"])
    with pytest.raises(ExplorerError, match=OVER):
        session.run({"x": X}, [], ["set4"])


def test_the_debugger_rests_where_the_limit_is_passed_and_replays_to_there():
    explorer.limits.live_bytes = "8.5 MiB"
    debugger = model_of(HOARDS["values"]).debug(INPUTS)
    for _ in range(2):
        debugger.resume()
        assert debugger.model.network.node(debugger.error.node).outputs == ("a8",)
        debugger.step_back()


def test_what_is_dead_shared_or_given_does_not_count():
    explorer.limits.live_bytes = "2.5 MiB"
    copies = ", ".join([f"a{TRIPS}", "x"] * 10)
    model = model_of(f"{CHAIN} y = SequenceConstruct({copies})  last = Neg(a{TRIPS})", "last")
    assert (model.run(INPUTS)["last"] == X).all()
    debugger = model.debug(INPUTS)
    debugger.resume()
    assert debugger.error is None


def test_sample_inputs_are_within_the_limit_together():
    inputs = ", ".join(f"float[{len(X)}] x{at}" for at in range(TRIPS))
    explorer.limits.live_bytes = 4 * MIB
    with pytest.raises(ExplorerError, match=f"'x4'.*{OVER}"):
        explorer.load(proto_from_text(f"g ({inputs}) => (y) {{ y = Shape(x0) }}")).sample_inputs()


def test_constants_and_forwarded_operands_are_not_metered(monkeypatch):
    admitted, admit = [], Meter.admit
    monkeypatch.setattr(Meter, "admit", lambda *args: admitted.append(args[-1]) or admit(*args))
    model = model_of("c = Constant<value = float[1] {2}>() same = Identity(x) y = Mul(same, c)")
    for _ in range(2):
        assert np.array_equal(model.run(INPUTS)["y"], X * 2)
    assert [result.nbytes for result in admitted] == [MIB, MIB]
