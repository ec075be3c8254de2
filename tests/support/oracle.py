"""Checks against onnxruntime, and of facts against runs."""

import functools

import numpy as np
import onnxruntime

import explorer
from explorer.dims import substitute
from explorer.evaluator import Machine, Memory, Program, Stops
from explorer.graph.dtypes import is_float
from explorer.solver.checking import FactChecker
from explorer.solver.control_flow.zero_trips import ZeroTrips
from explorer.solver.engine.solution import Solution
from tests.support.models import one_node


def onnxruntime_session(model):
    """One thread and no optimisation, for a ModelProto or a path."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if hasattr(model, "SerializeToString") else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def onnxruntime_run(model, inputs):
    session = onnxruntime_session(model)
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True))


def assert_same(actual, expected, rtol=1e-4, atol=1e-5, name="the value"):
    """One kind, dtype and shape, and equal within the tolerance; NaN equals NaN."""
    if isinstance(expected, list | dict):
        assert isinstance(actual, type(expected)) and len(actual) == len(expected), name
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_same(actual[key], expected[key], rtol, atol, f"{name}[{key!r}]")
    elif expected is None:
        assert actual is None, name
    elif not isinstance(expected, np.ndarray):
        np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=name)
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
        if is_float(expected.dtype):
            np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol, atol, err_msg=name)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=name)


def assert_facts_hold(model, inputs, solution=None, *, conflicts_allowed=False, state=()):
    """Runs the model, and holds every value it computes, in bodies too, against its fact. Gives the solution."""
    network = model.network
    solution = solution or Solution(network)
    assert not solution.shared.faults, solution.shared.faults
    assert conflicts_allowed or not [
        (violation.reason.text, violation.detail, violation.condition) for violation in solution.scope.violations
    ]
    program = Program(network, None, zero_trip_types=ZeroTrips(network))
    machine, checker = Machine(program, inputs, Memory(state=dict(state))), FactChecker(solution, inputs)
    computed, stops = [], Stops()
    while not machine.finished:
        machine.advance(machine.step + 1, stops)
        assert machine.failure is None, machine.failure
        frame = machine.frames[-1]
        for name in filter(None, (*(frame.block.graph.inputs if frame.pc == 1 else ()), *machine.node.outputs)):
            if name in inputs or network.values[name].weight is None:
                computed.append(checker.contradiction(name, machine.read(name), machine.iterations))
    assert not any(computed), next(filter(None, computed))
    for constraint in solution.scope.store.constraints:
        at_these_sizes = functools.partial(substitute, replacements=checker.sizes(constraint.condition.symbols, ()))
        assert constraint.condition.map(at_these_sizes).decide() is not False, constraint.condition
    return solution


def assert_op_matches(op_type, operands, *, rtol=1e-4, atol=1e-5, resolved=True, **options):
    """One node gives what onnxruntime gives, and its facts are true, for fixed and for symbolic input sizes.

    If `resolved`, the facts for fixed sizes must also be complete. `options` are those of `one_node`.
    """
    for symbolic in (False, True):
        proto, inputs = one_node(op_type, operands, symbolic=symbolic, **options)
        model = explorer.load(proto)
        solution = assert_facts_hold(model, inputs)
        if not symbolic:
            actual = model.run(inputs)
            assert_same(actual, onnxruntime_run(proto, inputs), rtol, atol, op_type)
            for name, array in actual.items() if resolved else ():
                assert (solution.fact(name).dtype, solution.fact(name).shape) == (array.dtype, array.shape)
