"""The runner's observer, cancel token and choice of kernels."""

import numpy as np
import pytest

import explorer
from explorer.cancellation import Cancelled, CancelToken
from explorer.evaluator import Machine, Memory, Program
from explorer.evaluator.runner import observed_by, run, run_node_by_node
from tests.support import loops
from tests.support.models import from_text

INPUTS = {"x": np.float32([0, 0]), "n": 300}
JOBS = {
    "run": lambda model: model.run(INPUTS),
    "session": lambda model: model.session().run(INPUTS),
    "resume": lambda model: model.debug(INPUTS).resume(),
    "history": lambda model: model.debug(INPUTS).history("d"),
    "samples": lambda model: model.sample_inputs(),
    "cost": lambda model: model.cost(INPUTS),
    "forecast": lambda model: model.forecast(INPUTS),
    "compare": lambda model: explorer.compare(model, model, INPUTS),
}


@pytest.mark.parametrize("job", JOBS)
def test_one_token_cancels_every_kind_of_run(job):
    token, steps = CancelToken(), []
    model = from_text(loops.DOUBLING)
    with observed_by(lambda machine: steps.append(machine.step)), token.applied():
        JOBS[job](model)
        assert steps
        token.cancel()
        with pytest.raises(Cancelled):
            JOBS[job](model)
    JOBS[job](model)  # outside the block, the token no longer applies


def test_a_cancelled_debugger_misses_no_breakpoint():
    debugger, token = from_text(loops.DOUBLING).debug(INPUTS), CancelToken()
    debugger.break_at("negate", iteration=200)
    with observed_by(lambda machine: token.cancel()), token.applied(), pytest.raises(Cancelled):
        debugger.resume()
    assert 0 < debugger.position.step < 200
    debugger.resume()
    assert loops.where(debugger) == ("negate", 200)


def start():
    network = from_text("g (float x) => (z) { [double] y = Add(x, x)  [negate] z = Neg(y) }").network
    return Machine(Program(network, ["z"], zero_trip_types=lambda *_: []), {"x": np.array(3, np.float32)}, Memory())


def test_choices_of_kernels_stack_and_leave_the_original_alone():
    def plus_one(node, kernel):
        return (lambda *operands: kernel(*operands) + 1) if node.name == "double" else kernel

    plain = start()
    machines = [plain, plain.with_kernels(plus_one), plain.with_kernels(plus_one).with_kernels(plus_one)]
    for machine in machines:
        run(machine, 10)
    assert [machine.read("z") for machine in machines] == [-6, -7, -8]


def test_positions_sort_in_the_order_in_which_they_are_reached():
    debugger = loops.nested()
    machine = debugger._cursor.machine
    order, keys = machine.program.order, []
    for node in run_node_by_node(machine):
        keys.append(order.key(node, machine.iterations))
        assert keys[-1] == order.key_of_machine(machine)
    assert len(keys) == machine.step and all(map(list.__lt__, keys, keys[1:]))
