"""Each format counts a Range of floats in its own precision. Lengths are those that the real runtimes give."""

import numpy as np
import pytest

import explorer
from tests.formats.openvino.nets import Net
from tests.formats.tensorflow.writing import graph
from tests.support.models import one_node
from tests.support.oracle import assert_facts_hold, assert_op_matches

# A start, a limit and a step in float32; the length if counted in float32, and if counted in float64.
RANGES = [((0.0, 0.6, 0.2), 3, 4), ((0.0, 0.3, 0.1), 3, 4), ((1.0, 1.6, 0.1), 6, 7), ((0.6, 0.0, -0.2), 3, 4)]
each_range = pytest.mark.parametrize(("numbers", "in_float32", "in_float64"), RANGES)


def only_output(model, inputs):
    assert_facts_hold(model, inputs)
    (output,) = model.run(inputs).values()
    return output


def tensorflow_node(op_type, *numbers):
    constants = "\n".join(f"c{at} = Const() {number}" for at, number in enumerate(numbers))
    return graph(f"{constants}\n y = {op_type}(c0, c1, c2) {'Tidx' if op_type == 'Range' else 'T'}=DT_FLOAT")


@each_range
def test_onnx_counts_in_float64(numbers, in_float32, in_float64):
    assert_op_matches("Range", list(np.float32(numbers)), constants=[0, 1, 2])


@each_range
def test_tensorflow_counts_and_steps_in_the_operands_type(numbers, in_float32, in_float64):
    model, (start, _, step) = tensorflow_node("Range", *numbers), np.float32(numbers)
    assert model.infer()["y:0"].shape == (in_float32,)
    np.testing.assert_array_equal(only_output(model, {}), start + np.arange(in_float32, dtype=np.float32) * step)


@each_range
@pytest.mark.parametrize(("kind", "attributes"), [("Range-1", {}), ("Range-4", {"output_type": "f32"})])
def test_openvino_counts_constants_in_float64_and_inputs_in_float32(
    tmp_path, kind, attributes, numbers, in_float32, in_float64
):
    net = Net()
    assert len(only_output(net.load(tmp_path, net.layer(kind, *numbers, **attributes)), {})) == in_float64
    net, inputs = Net(), {name: np.array(number, np.float32) for name, number in zip("abc", numbers, strict=True)}
    model = net.load(tmp_path, net.layer(kind, *map(net.parameter, inputs), **attributes))
    assert len(only_output(model, inputs)) == in_float32


@pytest.mark.parametrize("limit", [np.inf, np.nan])
def test_a_range_without_an_end_is_refused(limit):
    proto, inputs = one_node("Range", list(np.float32([0, limit, 1])))
    with pytest.raises(explorer.ExplorerError, match="is not finite"):
        explorer.load(proto).run(inputs)


@pytest.mark.parametrize(("count", "expected"), [(1, [1]), (2, [1, 2]), (5, [1, 1.25, 1.5, 1.75, 2])])
def test_linspace_includes_its_stop(count, expected):
    model = tensorflow_node("LinSpace", 1.0, 2.0, count)
    assert model.infer()["y:0"].shape == (count,)
    assert only_output(model, {}).tolist() == expected
