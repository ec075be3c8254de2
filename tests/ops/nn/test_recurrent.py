import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.layers import assert_dtypes_agree, assert_refused, normal, ours, randoms, sizes
from tests.support.oracle import assert_op_matches, assert_same

RANDOM = np.random.default_rng(0)
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
ACTIVATIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}


def all_operands(op_type, random, steps=4, batch=2, width=3, hidden=5, ways=2):
    rows, state = GATES[op_type] * hidden, (ways, batch, hidden)
    shapes = [(steps, batch, width), (ways, rows, width), (ways, rows, hidden), (ways, 2 * rows), state]
    operands = [normal(random, *shape) / 2 for shape in shapes + [state, (ways, 3 * hidden)] * (op_type == "LSTM")]
    operands.insert(4, random.integers(0, steps + 1, batch, np.int32))
    return operands


@pytest.mark.parametrize("op_type", GATES)
@given(randoms, sizes(4), st.sampled_from(["forward", "reverse", "bidirectional"]), st.data())
def test_recurrent(op_type, random, dims, direction, data):
    ways = 1 + (direction == "bidirectional")
    operands = all_operands(op_type, random, *dims, ways)
    operands[3:] = [operand if data.draw(st.booleans()) else None for operand in operands[3:]]
    options = {"opset": data.draw(st.sampled_from([7, 14, 22])), "outputs": 2 + (op_type == "LSTM")}
    if op_type != "RNN":
        options["linear_before_reset" if op_type == "GRU" else "input_forget"] = data.draw(st.integers(0, 1))
    if data.draw(st.booleans()):
        options["clip"] = 0.5
    if data.draw(st.booleans()):
        names = st.sampled_from(["Tanh", "Sigmoid", "Softsign", "HardSigmoid", "ScaledTanh"])
        options["activations"] = [data.draw(names) for _ in range(ACTIVATIONS[op_type] * ways)]
        options |= {"activation_alpha": [0.3] * 6, "activation_beta": [0.6] * 6}
    assert_op_matches(op_type, operands, hidden_size=dims[3], direction=direction, **options)


def test_each_activation_takes_the_next_parameters_that_it_needs():
    options = {"activations": ["HardSigmoid", "Tanh", "LeakyRelu"], "activation_alpha": [0.3, 0.1]}
    operands = all_operands("LSTM", RANDOM, ways=1)
    assert_op_matches("LSTM", operands, hidden_size=5, activation_beta=[0.4], **options)


@pytest.mark.parametrize("op_type", GATES)
def test_batch_first_only_moves_the_axes(op_type):
    operands = all_operands(op_type, RANDOM, batch=3)
    options = {"hidden_size": 5, "direction": "bidirectional", "outputs": 2 + (op_type == "LSTM")}
    y, *states = ours(op_type, operands, **options)
    moved = [x.swapaxes(0, 1) if at in (0, 5, 6) else x for at, x in enumerate(operands)]
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    assert_same(ours(op_type, moved, layout=1, **options), expected)


@pytest.mark.parametrize("op_type", GATES)
def test_other_floats_and_empty_tensors(op_type):
    assert_dtypes_agree(op_type, all_operands(op_type, RANDOM, ways=1), opset=22)
    for steps, batch in ((0, 2), (3, 0)):
        assert ours(op_type, all_operands(op_type, RANDOM, steps, batch, ways=1))[0].shape == (steps, 1, batch, 5)


def test_misfits():
    operands = all_operands("GRU", RANDOM, ways=1)
    assert_refused("GRU", operands, "input weights must have shape", hidden_size=4)
    assert_refused("GRU", [*operands[:5], operands[5][:, :1]], "initial hidden state must have shape")
    assert_refused("GRU", operands, "no activation 'Soft'", activations=["Soft", "Tanh"])
