"""Holds a model against what LiteRT gave for it."""

import numpy as np

import explorer
from tests.support.oracle import assert_facts_hold, assert_same


def assert_agrees(content, inputs, calls):
    """`calls` has the outputs of successive calls with the same inputs. Integers must be equal."""
    model = explorer.load(content)
    fed, session = dict(zip(model.inputs, inputs, strict=True)), model.session()
    for expected in calls:
        for actual, wanted in zip(session.run(fed).values(), expected, strict=True):
            if wanted.dtype.kind == "c":
                np.testing.assert_allclose(actual, wanted, 0, 1e-4, strict=True)
            else:
                assert_same(actual, wanted, atol=1e-4)
    assert_facts_hold(model, fed)
