"""`origin` and `break_on_nan` through every kind of state and container, and every variant of an op."""

import numpy as np
import pytest

import explorer
from tests.formats.openvino.nets import Net
from tests.formats.tensorflow.writing import floats, graph
from tests.support.models import from_text

LOG = """
    x = Placeholder() f[3]
    log = Log(x)
    zero = Const() 0
    one = Const() 1
    three = Const() 3
    any = Const() -1
    order = Const() [2,0,1]
    ones = Const() [1.0,1.0,1.0]
"""
F, E = "dtype=DT_FLOAT", "element_dtype=DT_FLOAT"
HANDLE = "v = VarHandleOp() f[3] \n init = AssignVariableOp(v, ones) \n"
ARRAY = f"a = TensorArrayV3(three) {F} \n"

STORES = {
    "resource variable": f"{HANDLE} w = AssignVariableOp(v, log, ^init) \n y = ReadVariableOp(v, ^w) {F}",
    "AssignAdd": f"{HANDLE} w = AssignAddVariableOp(v, log, ^init) \n y = ReadVariableOp(v, ^w) {F}",
    "a later update": f"""{HANDLE} w = AssignVariableOp(v, log, ^init) \n w2 = AssignSubVariableOp(v, ones, ^w)
        y = ReadVariableOp(v, ^w2) {F}""",
    "scatter and gather": f"{HANDLE} w = ResourceScatterUpdate(v, order, log, ^init) \n y = ResourceGather(v, order, ^w)",
    "scatter that adds": f"{HANDLE} w = ResourceScatterAdd(v, order, log, ^init) \n y = ReadVariableOp(v, ^w) {F}",
    "gradient step": f"""{HANDLE} rate = Const() 0.5 \n w = ResourceApplyGradientDescent(v, rate, log, ^init)
        y = ReadVariableOp(v, ^w) {F}""",
    "reference variable": "v = VariableV2() f[3] \n w = Assign(v, log) \n y = Identity(v, ^w)",
    "updated reference": "v = VariableV2() f[3] \n w = Assign(v, ones) \n w2 = AssignAdd(w, log) \n y = Neg(w2)",
    "scattered reference": "v = VariableV2() f[3] \n w = Assign(v, ones) \n y = ScatterUpdate(w, order, log)",
    "stack": """s = StackV2(any) elem_type=DT_FLOAT \n p = StackPushV2(s, log) \n q = StackPushV2(s, ones, ^p)
        top = StackPopV2(s, ^q) elem_type=DT_FLOAT \n y = StackPopV2(s, ^top) elem_type=DT_FLOAT""",
    "array": f"{ARRAY} w = TensorArrayWriteV3(a, one, log, a:1) \n y = TensorArrayReadV3(a, one, w) {F}",
    "scattered array": f"{ARRAY} w = TensorArrayScatterV3(a, order, log, a:1) \n y = TensorArrayGatherV3(a, order, w) {F}",
    "split array": f"""{ARRAY} n = Const() [0,1,2] \n lengths = Cast(n) DstT=DT_INT64
        w = TensorArraySplitV3(a, log, lengths, a:1) \n y = TensorArrayConcatV3(a, w) {F}""",
    "gradient array": f"""{ARRAY} g = TensorArrayGradV3(a, a:1) source=g \n w = TensorArrayWriteV3(g, one, log, g:1)
        w2 = TensorArrayWriteV3(g, one, ones, w) \n y = TensorArrayReadV3(g, one, w2) {F}""",
    "list of rows": f"l = TensorListFromTensor(log, any) {E} \n y = TensorListGather(l, order, any) {E}",
    "list with gaps": f"""l = TensorListReserve(any, three) {E} \n m = TensorListSetItem(l, one, log) {E}
        y = TensorListStack(m, any) {E}""",
    "list item": f"""l = TensorListReserve(any, one) {E} \n m = TensorListSetItem(l, zero, log) {E}
        n = TensorListResize(m, three) \n y = TensorListGetItem(n, zero, any) {E}""",
    "pushed list": f"""l = EmptyTensorList(any, any) {E} \n m = TensorListPushBack(l, log) {E}
        n = TensorListPushBack(m, ones) {E} \n o = TensorListPopBack(n, any) {E} \n p = TensorListPopBack(o, any) {E}
        y = Identity(p:1)""",
    "scattered list": f"""l = TensorListReserve(any, three) {E}
        m = TensorListScatterIntoExistingList(l, log, order) {E} \n y = TensorListStack(m, any) {E}""",
}


def stops(debugger):
    debugger.seek(0)
    debugger.break_on_nan()
    found = []
    while True:
        debugger.resume()
        assert debugger.error is None
        if "it created" in debugger.status:
            found.append(debugger.position.node.name)
        if debugger.finished:
            return found


def debug(lines, **inputs):
    model = graph(f"{lines} \n result = Identity(y)")
    return model.session().debug({f"{name}:0": data for name, data in inputs.items()}, targets=["result"])


@pytest.mark.parametrize("name", STORES)
@pytest.mark.parametrize("bad", [0, 1, 2])
def test_a_nan_is_followed_through_tensorflows_state(name, bad):
    debugger = debug(LOG + STORES[name], x=np.where(np.arange(3) == bad, -1, 2).astype(np.float32))
    found = debugger.origin("y:0")
    assert (found.node, found.index) == ("log", (bad,))
    assert stops(debugger) == ["log"]


@pytest.mark.parametrize("name", ["scatter and gather", "stack", "scattered array", "split array", "list of rows"])
def test_a_finite_element_is_followed_too(name):
    debugger = debug(LOG + STORES[name], x=floats(2, 3, 4))
    for at in range(3):
        found = debugger.origin("y:0", at)
        assert found.node == "log" and debugger.value("log:0")[found.index] == debugger.value("y:0")[at]


@pytest.mark.parametrize(
    "lines",
    [
        f"v = VarHandleOp() f[2] \n i = AssignVariableOp(v, x) \n w = AssignAddVariableOp(v, x, ^i) \n y = ReadVariableOp(v, ^w) {F}",
        "v = VariableV2() f[2] \n i = Assign(v, x) \n w = AssignAdd(i, x) \n y = Identity(w)",
        "v = VariableV2() f[2] \n i = Assign(v, x) \n w = AssignAdd(i, i) \n y = Identity(w)",
        "v = VariableV2() f[2] \n i = Assign(v, x) \n at = Const() [0,1] \n w = ScatterAdd(i, at, x) \n y = Identity(w)",
        "v = VariableV2() f[2] \n i = Assign(v, x) \n w = AddV2(i, i) \n y = Identity(w)",
    ],
)
def test_an_update_that_overflows_is_the_maker(lines):
    debugger = debug(f"x = Placeholder() f[2] \n {lines}", x=floats(-np.inf, 3e38))
    assert stops(debugger) == ["w"]
    assert debugger.origin("y:0", 1).node == "w" and debugger.origin("y:0", 0).name == "x:0"


def test_what_an_earlier_call_stored_is_not_blamed_on_its_reader(tmp_path):
    net = Net()
    read = net.layer("ReadValue-6", name="read", variable_id="last", variable_type="f32", variable_shape="")
    net.layer("Assign-6", net.layer("Log-1", net.parameter("x")), variable_id="last")
    session = net.load(tmp_path, net.layer("Negative-1", read, name="y")).session()
    session.run({"x": -1.0})
    debugger = session.debug({"x": 1.0})
    found = debugger.origin("y")
    assert found.state == "last" and "before this run" in str(found)
    assert stops(debugger) == []


def test_a_read_value_hands_on_its_initial_value(tmp_path):
    net = Net()
    log = net.layer("Log-1", net.parameter("x"), name="log")
    read = net.layer("ReadValue-3", log, name="y", variable_id="last")
    net.layer("Assign-3", read, variable_id="last")
    assert net.load(tmp_path, read).debug({"x": -1.0}).origin("y").node == "log"


def test_a_reference_cannot_be_set_in_vain():
    debugger = debug(LOG + STORES["updated reference"], x=floats(1, 2, 3))
    debugger.goto("w")
    with pytest.raises(explorer.ExplorerError, match=r"session.state\['v'\]"):
        debugger.set("w:0", [0, 0, 0])


@pytest.mark.parametrize(
    "lines",
    [
        "s = SequenceConstruct(x, l) t = SequenceErase(s, zero) y = SequenceAt(t, zero)",
        "s = SequenceConstruct(x) t = SequenceInsert(s, l, zero) y = ConcatFromSequence<axis = 0>(t)",
        "s = SplitToSequence(l) o = Optional(s) y = OptionalGetElement(o)",
        "s = SequenceConstruct(x, l) y = SequenceMap<body = b (a) => (r) { r = Neg(a) }>(s)",
        "s = SequenceConstruct(x, x) y = SequenceMap<body = b (a, c) => (r) { r = Add(a, c) }>(s, l)",
        "yes = Constant<value = bool {1}>() none = Constant<value = float {0}>() y = Dropout(l, none, yes)",
    ],
)
def test_a_nan_is_followed_through_sequences_and_optionals(lines):
    model = from_text(f"g (float[3] x) => (y) <int64 zero = {{0}}> {{ [log] l = Log(x) {lines} }}")
    debugger = model.debug(floats(1, 1, -1))
    found = debugger.origin("y")
    assert (found.node, found.index) == ("log", (2,))
    assert stops(debugger) == ["log"]


def test_one_tensor_that_is_in_a_sequence_many_times_is_told_apart():
    model = from_text("""g (int64 k) => (y) { e = SequenceEmpty()
        y = Loop<body = b (i, c, a) => (c, r) { [made] o = Constant<value = float[1] {1}>() r = SequenceInsert(a, o) }>
            (k, "", e) }""")
    debugger = model.debug({"k": 6})
    assert [debugger.origin("y", (at, 0)).iterations for at in range(6)] == [(at,) for at in range(6)]


@pytest.mark.parametrize(
    "line",
    [
        "BiasAdd(x, b)",
        "AddV2(x, b)",
        "Sum(x, one)",
        "Cumsum(x, one)",
        "MatMul(x, x) transpose_b=true",
        "AddN(x, x) N=2",
    ],
)
def test_an_infinity_that_is_handed_in_excuses_no_overflow_beside_it(line):
    lines = f"x = Placeholder() f[2,2] \n b = Const() [1.0,1.0] \n one = Const() 1 \n y = {line}".replace(
        "[1.0,1.0]", f"[1.0,{3e38:.1f}]"
    )
    assert stops(debug(lines, x=np.float32([[np.inf, 1], [3e38, 3e38]]))) == ["y"]
    assert stops(debug(lines, x=np.float32([[np.inf, 1], [1, 1]]))) == []


def test_a_nan_that_is_handed_in_excuses_only_what_depends_on_it():
    model = from_text("g (float[2, 2] x) => (y) { [soft] y = Softmax(x) }")
    assert stops(model.debug(np.float32([[np.nan, 1], [-np.inf, -np.inf]]))) == ["soft"]
    assert stops(model.debug(np.float32([[np.nan, 1], [-np.inf, 1]]))) == []
    model = from_text("g (float[2] x) => (y) { y = ReduceLogSum(x) }")
    assert stops(model.debug(floats(np.nan, -5))) == []
