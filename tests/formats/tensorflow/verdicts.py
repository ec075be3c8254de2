"""Holds a graph against what TensorFlow did with it."""

import numpy as np
import pytest

import explorer
from explorer.io.texts import decode_string
from tests.support.oracle import assert_facts_hold, assert_same


def _each(function, array, dtype):
    return np.array(list(map(function, array.flat)), dtype).reshape(array.shape)


def _bytes(text):
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")


def as_fed(array):
    """An array as TensorFlow takes it, with bytes for strings."""
    return _each(_bytes, array, object) if array.dtype == object else array


def to_record(array):
    """An array that NumPy saves without pickling: strings are written in hexadecimal."""
    return _each(lambda text: _bytes(text).hex(), array, str) if array.dtype == object else array


def from_record(array):
    return _each(lambda text: decode_string(bytes.fromhex(text)), array, object) if array.dtype.kind == "U" else array


def _real(arrays):
    """Complex numbers as their parts, to which the tolerance applies, and strings in one form."""
    arrays = {name: to_record(x).astype(object) if x.dtype == object else x for name, x in arrays.items()}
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


def assert_saved_run_agrees(folder):
    """Holds a SavedModel against the run that real/model_cases.py recorded in its folder."""
    model, run = explorer.load(folder), np.load(folder / "run.npz")
    inputs = {"x": from_record(run["x"])}
    assert_same(model.run(inputs), {"y": run["y"]}, 1e-5, 1e-6)
    assert_facts_hold(model, inputs, state=model.network.saved_state())
