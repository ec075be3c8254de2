"""Random operands for neural-network ops, and the checks that onnxruntime cannot make alone."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import strategies as st

import explorer
from explorer.solver.engine.solution import Solution
from tests.support.models import one_node
from tests.support.oracle import assert_facts_hold, assert_same

randoms = st.integers(0, 2**32).map(np.random.default_rng)


def normal(random, *shape):
    return random.normal(size=shape).astype(np.float32)


def sizes(count, low=1, high=4):
    return st.lists(st.integers(low, high), min_size=count, max_size=count)


def ours(op_type, operands, **options):
    """The outputs of one node, after checking its facts for fixed and for symbolic sizes."""
    for symbolic in (True, False):
        proto, inputs = one_node(op_type, operands, symbolic=symbolic, **options)
        model = explorer.load(proto)
        assert_facts_hold(model, inputs)
    return list(model.run(inputs).values())


def assert_dtypes_agree(op_type, operands, **options):
    """Other floats give what float32 gives for the same numbers, to their own precision, and keep their dtype."""
    for dtype, tolerance in ((np.float16, 4e-3), (ml_dtypes.bfloat16, 3e-2), (np.float64, 1e-4)):

        def cast(arrays, source, target):
            return [x.astype(target) if x is not None and x.dtype == source else x for x in arrays]

        given = cast(operands, np.float32, dtype)
        expected = ours(op_type, cast(given, dtype, np.float32), **options)[0]
        assert_same(ours(op_type, given, **options)[0], expected.astype(dtype), tolerance, tolerance)


def assert_refused(op_type, operands, message, **options):
    """The solver finds a conflict, and a run fails with this message."""
    proto, inputs = one_node(op_type, operands, **options)
    model = explorer.load(proto)
    assert Solution(model.network).scope.violations
    with pytest.raises(explorer.ExplorerError, match=message):
        model.run(inputs)


def symbolic_shape(op_type, operands, **options):
    """The sizes of the first output as text, where axis 2 of the first input is `in0_2`."""
    proto, _ = one_node(op_type, operands, symbolic=True, **options)
    return [str(size) for size in Solution(explorer.load(proto).network).fact("out0").shape]
