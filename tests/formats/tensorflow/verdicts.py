"""Holds a graph against what TensorFlow did with it."""

import pytest

import explorer
from tests.support.oracle import assert_facts_hold, assert_same


def _real(arrays):
    """Complex numbers as their parts, to which the tolerance applies."""
    return {name: [x.real, x.imag] if x.dtype.kind == "c" else x for name, x in arrays.items()}


def assert_agrees(graph, inputs, expected, rtol=1e-4, atol=1e-5, solution=None):
    """`expected` is None where TensorFlow refuses the inputs; the outputs are then the nodes called `out…`."""
    model = explorer.load(graph)
    if expected is None:
        with pytest.raises(explorer.errors.NodeError):
            model.run(inputs, [node.outputs[0] for node in model.nodes if node.name.startswith("out")])
        return solution
    assert_same(_real(model.run(inputs, list(expected))), _real(expected), rtol, atol)
    return assert_facts_hold(model, inputs, solution)
