"""Loop, TensorIterator and If against the specification."""

import numpy as np
import pytest

import explorer
from tests.formats.openvino import random_loops
from tests.formats.openvino.nets import Net, along, numbers
from tests.support.corpus import case
from tests.support.oracle import assert_facts_hold

TEN = np.arange(10, dtype=np.float32)


def copier(folder, reads, writes=None, limits=(), shape=("?",)):
    """Hands each slice of `x` straight to the concatenated output `loop`."""
    net = Net()
    body = net.body()
    part = body.parameter("part", shape=["?"] * len(shape))
    result = body.result(body.layer("Identity-16", part, name="copy"))
    again = body.result(body.const(True)) if limits else None
    outputs = [(result, writes or {"axis": reads["axis"]})]
    x = net.parameter("x", shape=shape)
    return net.load(folder, *net.loop(body, [(x, part, reads)], outputs, limits=limits, again=again))


def counting(folder, count=None, stop=None, dtype="i64", shape=(), enters=True):
    """Concatenates the counter while it is below `stop`. With no `count`, the trip count is the input `n`."""
    net = Net()
    body = net.body()
    counter = body.parameter("counter", dtype, shape)
    again = body.const(True) if stop is None else body.layer("Less-1", counter, stop)
    limits = net.parameter("n", "i64") if count is None else count, enters
    outputs = [(body.result(counter), along(0))]
    return net.load(folder, *net.loop(body, [], outputs, limits=limits, again=body.result(again), counter=counter))


def run(model, **inputs):
    inputs = {name: np.asarray(value) for name, value in inputs.items()}
    assert_facts_hold(model, inputs)
    return model.run(inputs)["loop"].tolist()


def only_conflict(model):
    (conflict,) = model.infer().conflicts
    return str(conflict)


SLICINGS = [
    (along(0), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]),
    (along(0, -1, 0, -2), [8, 9, 6, 7, 4, 5, 2, 3, 0, 1]),
    (along(0, 2, 5), [2, 3, 4, 5]),
    (along(0, -4, -2), [6, 7, 8]),
    (along(0, 7, 2, -3), [5, 6, 7, 2, 3, 4]),
    (along(-1, 0, -1, 4), [0, 1, 2, 3, 4, 5, 6, 7]),
    (along(0, 1, -1, 3, size=1), [1, 4, 7]),
    (along(0, 0, 3, 1, size=2), [0, 1, 1, 2, 2, 3]),
]


@pytest.mark.parametrize(("reads", "expected"), SLICINGS, ids=str)
def test_slices_run_from_start_to_end_inclusive(reads, expected, tmp_path):
    model = copier(tmp_path, reads)
    assert run(model, x=TEN) == expected
    assert model.infer({"x": TEN})["loop"].shape == (len(expected),)


@pytest.mark.parametrize(("reads", "expected"), SLICINGS, ids=str)
@pytest.mark.parametrize("stride", [1, -1])
def test_each_output_element_is_traced_to_the_input(reads, expected, stride, tmp_path):
    debugger = copier(tmp_path, reads, {"axis": 0, "stride": stride}).debug({"x": TEN})
    debugger.resume()
    for at, element in enumerate(debugger["loop"]):
        origin = debugger.origin("loop", (at,))
        assert (origin.name, origin.index) == ("x", (element,))


def test_a_negative_stride_puts_the_last_iteration_first(tmp_path):
    assert run(copier(tmp_path, along(0, stride=2), along(0, -1, 0, -2)), x=TEN[:6]) == [4, 5, 2, 3, 0, 1]


def test_an_empty_axis_makes_no_iteration(tmp_path):
    model = copier(tmp_path, along(1), shape=[2, "?", 3])
    assert model.run({"x": numbers(2, 0, 3)})["loop"].shape == (2, 0, 3)


def test_a_range_must_lie_within_the_axis(tmp_path):
    model = copier(tmp_path, along(0, 2, 5))
    assert list(map(str, model.infer().requirements)) == ["x_dim0 >= 6"]
    with pytest.raises(explorer.ExplorerError, match="iteration 3 reads 5:6 of axis 0, of size 5"):
        model.run({"x": TEN[:5]})


def test_the_sliced_inputs_of_an_iterator_must_agree(tmp_path):
    net = Net()
    body = net.body()
    a, b = body.parameter("a", shape=[1]), body.parameter("b", shape=[2])
    inputs = [(net.parameter("x", shape=["?"]), a, along(0)), (net.parameter("y", shape=[6]), b, along(0, stride=2))]
    model = net.load(tmp_path, *net.loop(body, inputs, [body.result(body.layer("Add-1", a, b))]))
    assert list(map(str, model.infer().requirements)) == ["x_dim0 == 3"]
    with pytest.raises(explorer.ExplorerError, match=r"lengths are \[3, 4\]"):
        model.run({"x": TEN[:4], "y": TEN[:6]})


def test_with_no_slices_an_iterator_fills_its_output(tmp_path):
    net = Net()
    body = net.body()
    x = body.parameter("state", shape=[1])
    doubled = body.result(body.layer("Add-1", x, x))
    outputs = net.loop(body, [(net.const(np.float32([1.5])), x)], [(doubled, along(0, 0, 4))], [(doubled, x)])
    assert run(net.load(tmp_path, *outputs)) == [3, 6, 12, 24]


def test_slices_do_not_end_a_loop(tmp_path):
    model = copier(tmp_path, along(0), limits=(4, True))
    assert run(model, x=TEN) == [0, 1, 2, 3]
    assert list(map(str, model.infer().requirements)) == ["x_dim0 >= 4"]
    with pytest.raises(explorer.ExplorerError, match="iteration 3 needs a slice of axis 0, which has only 3"):
        model.run({"x": TEN[:3]})


@pytest.mark.parametrize(("count", "stop", "trips"), [(3, None, 3), (-1, 4, 5), (3, 9, 3), (9, 2, 3), (0, 2, 0)])
def test_the_trip_count_and_the_condition_both_limit_a_loop(count, stop, trips, tmp_path):
    fixed = counting(tmp_path, count, stop)
    assert run(fixed) == list(range(trips))
    assert fixed.infer()["loop"].shape == (trips,)
    assert run(counting(tmp_path, None, stop), n=count) == list(range(trips))


def test_a_false_execution_condition_makes_no_iteration(tmp_path):
    assert run(counting(tmp_path, 5, enters=False)) == []


def test_a_loop_that_only_its_trip_count_ends_needs_one(tmp_path):
    model = counting(tmp_path)
    facts = model.infer()
    assert (str(facts["loop"]), list(map(str, facts.requirements))) == ("int64[n]", ["n >= 0"])
    with pytest.raises(explorer.ExplorerError, match="1,000 steps without finishing"):
        model.run({"n": -1}, max_steps=1000)


def test_the_counter_has_the_type_of_its_parameter(tmp_path):
    model = counting(tmp_path, 2, dtype="i32", shape=[1])
    assert str(model.infer()["counter"]) == "int32[1]"
    assert (run(model), model.run()["loop"].dtype) == ([0, 1], np.int32)


def growing(folder, last_only=False):
    net = Net()
    body = net.body()
    rows = body.parameter("rows", shape=["?"])
    longer = body.layer("Concat-1", rows, np.float32([7]), axis=0, name="longer")
    result = body.result(longer)
    outputs = [body.result(body.layer("Negative-1", longer))] if last_only else [(result, along(0))]
    limits, inputs = (net.parameter("n", "i64"), True), [(net.const(TEN[:1]), rows)]
    return net.load(folder, *net.loop(body, inputs, outputs, [(result, rows)], limits, body.result(body.const(True))))


def test_parts_that_grow_are_concatenated_and_their_length_is_summed(tmp_path):
    model = growing(tmp_path)
    assert run(model, n=3) == [0, 7, 0, 7, 7, 0, 7, 7, 7]
    assert "n" in str(model.infer()["loop"])
    debugger = model.debug({"n": 3})
    debugger.resume()
    assert [debugger.origin("loop", (at,)).iterations for at in (1, 4, 8)] == [(0,), (1,), (2,)]


def test_with_no_iteration_an_output_without_a_back_edge_has_no_value(tmp_path):
    model = growing(tmp_path, last_only=True)
    assert run(model, n=1) == [0, -7]
    assert list(map(str, model.infer().requirements)) == ["n >= 1"]
    with pytest.raises(explorer.ExplorerError, match="made no iteration"):
        model.run({"n": 0})


def edited(folder, name, *replacements):
    source = case(name).path
    text = source.read_text()
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    (folder / "model.bin").write_bytes(source.with_suffix(".bin").read_bytes())
    (folder / "model.xml").write_text(text)
    return explorer.load(folder / "model.xml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('purpose="execution_condition"', "", "its body has no condition output"),
        ('"7" purpose', '"8" purpose', "condition has rank 3"),
        ('<input external_port_id="4" internal_layer_id="2" />', "", "feed the body's 'Parameter_5' once, not 0"),
        ('"4" internal_layer_id="2"', '"9" internal_layer_id="2"', "input port 9, but there are only"),
        ('"4" internal_layer_id="2"', '"4" internal_layer_id="3"', "the body's Parameter 3"),
        ('<output external_port_id="5" internal_layer_id="8" />', "", "fill each of the output ports [5, 6] once"),
        ('from-layer="8" to-layer="1"', 'from-layer="5" to-layer="1"', "the body's Result 5"),
        ('from-layer="8" to-layer="1"', 'from-layer="8" to-layer="0"', "both by slices and by a back edge"),
        ('<input axis="1"', '<input axis="3"', "axis 3 does not exist in a tensor of rank 3"),
        ('<output axis="1"', '<output axis="7"', "axis 7 does not exist in a tensor of rank 3"),
        ('stride="1"', 'stride="0"', "a stride of 0"),
        ('start="0" end="-1"', 'start="5" end="2"', "end before they start"),
        ('"5" from-port="3" to-layer="8"', '"1" from-port="0" to-layer="8"', "trip count"),
        ('"6" from-port="0" to-layer="8"', '"4" from-port="0" to-layer="8"', "condition"),
    ],
)
def test_a_port_map_that_does_not_fit_is_a_conflict_and_fails(old, new, message, tmp_path):
    model = edited(tmp_path, "loop_sliced_concat", old, new)
    conflict = model.infer().conflicts[0]
    assert conflict.node == "Loop_23"
    assert message in str(conflict)
    model.draw().save(tmp_path / "graph.svg")
    with pytest.raises(explorer.ExplorerError, match="Loop_23"):
        model.run(case("loop_sliced_concat").inputs)


def test_the_types_of_the_special_ports_are_checked(tmp_path):
    assert "current iteration is float32" in only_conflict(counting(tmp_path, 2, dtype="f32"))
    assert "must be a scalar or have the shape [1]" in only_conflict(counting(tmp_path, 2, shape=[2]))
    assert "trip count must be a single element" in only_conflict(counting(tmp_path, [2, 3]))
    net = Net()
    body = net.body()
    result = body.result(body.const(1.0))
    model = net.load(tmp_path, *net.loop(body, [], [result], limits=(2, True), again=result))
    assert "body's condition must be bool" in only_conflict(model)


def test_an_iterators_result_must_have_the_part_size(tmp_path):
    model = copier(tmp_path, along(0, stride=2), along(0, stride=5))
    assert "must be the part size, 5" in only_conflict(model)
    with pytest.raises(explorer.ExplorerError, match="part size on axis 0 is 5"):
        model.run({"x": TEN})


def test_a_body_parameter_of_another_shape_is_noted_and_overruled(tmp_path):
    model = edited(tmp_path, "loop_sliced_concat", 'shape="2,1,3"', 'shape="2,3"')
    assert any("'Parameter_3' as float32[2, 3]" in note for note in model.infer().notes)


@pytest.mark.parametrize("by_position", [False, True])
def test_branches_take_their_own_inputs_and_name_outputs_either_way(by_position, tmp_path):
    net = Net()
    then, otherwise = net.body(), net.body()
    a, b = then.parameter("a", shape=[2]), otherwise.parameter("b", shape=[3])
    arms = (
        (then, [a, None], [then.result(a), then.result(then.const(1.0))][::-1]),
        (otherwise, [None, b], [otherwise.result(otherwise.const(2.0)), otherwise.result(b)]),
    )
    operands = [net.const(TEN[:2]), net.const(TEN[:3])]
    model = net.load(tmp_path, *net.branch(net.parameter("c", "boolean"), operands, *arms, by_position))
    for condition, expected in ((True, [1, [0, 1]]), (False, [2, [0, 1, 2]])):
        assert [array.tolist() for array in model.run({"c": condition}).values()] == expected
        assert_facts_hold(model, {"c": np.array(condition)})


def test_the_debugger_goes_both_ways_through_an_iterator():
    reverse = case("iterator_reverse")
    (inputs, expected), model = reverse.runs[0], explorer.load(reverse.path)
    (loop,) = (node for node in model.nodes if node.bodies)
    (body,), x = loop.bodies, inputs["x"]
    debugger = model.debug(inputs)
    for iteration in (2, 0, 1):
        debugger.goto(body.nodes[-1], iteration=iteration)
        assert debugger.position.iterations == (iteration,)
        np.testing.assert_array_equal(debugger[body.inputs[0]], x[:, [-1 - iteration]])
        np.testing.assert_allclose(debugger[body.outputs[0]], expected["all"][:, [-1 - iteration]], 1e-4, 1e-5)
    assert len(debugger.history(body.outputs[0])) == x.shape[1]


def test_the_length_of_a_concatenated_output_is_explained_and_traced():
    facts = explorer.load(case("iterator_part_size").path).infer()
    assert "joins x_dim1 // 2 parts" in str(facts.why("all", axis=1))
    trace = facts.trace_axis("x", 1)
    assert trace.events[0].what == "scanned"
    assert ("all", 1) in trace.outputs


@pytest.mark.parametrize("kind", ["loop", "iterator"])
def test_facts_hold_in_random_loops(kind, tmp_path):
    for seed in range(30):
        path, inputs = random_loops.save(kind, seed, tmp_path)
        assert_facts_hold(explorer.load(path), inputs)
