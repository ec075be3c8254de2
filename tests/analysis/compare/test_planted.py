"""A change planted at one node is named as the first divergence, if it alters what that node gives."""

import random

import numpy as np
import onnx
import pytest

import explorer
from tests.analysis.compare import planting
from tests.support.corpus import cases

STEPS = 1000  # a change may make a loop endless


def is_close(one, other):
    if isinstance(one, list):
        return isinstance(other, list) and len(one) == len(other) and all(map(is_close, one, other))
    if isinstance(one, dict):
        return one.keys() == other.keys() and is_close(
            [*map(np.array, one.values())], [np.array(other[key]) for key in one]
        )
    if one.shape != other.shape:
        return False
    return np.allclose(other, one, 1e-3, 1e-5, equal_nan=True) if one.dtype.kind == "f" else np.array_equal(one, other)


def outputs_of(model, name, inputs):
    """By the debugger: what the node gives each time it runs, and whether the run failed there."""
    debugger, found = model.debug(inputs, max_steps=STEPS), []
    for node in model.nodes:
        if node.file_name == name:
            debugger.break_at(
                node, when=lambda d: found.append([d[each] for each in d.position.node.outputs if each]) and False
            )
    debugger.resume()
    return found, debugger.error is not None and debugger.position.node.file_name == name


def check(model, proto, change, inputs, disguise=lambda proto: proto):
    """Whether the change altered its node."""
    changed = planting.planted(proto, *change)
    (before, _), (after, fails) = (outputs_of(each, change[0], inputs) for each in (model, explorer.load(changed)))
    is_altered = fails or not all(map(is_close, before, after))
    if is_altered:
        first = explorer.compare(model, disguise(changed), inputs, max_steps=STEPS).first
        assert first is not None, change
        assert model.network.node(first.node).file_name == change[0], (change, first)
    return is_altered


def prepared(case):
    proto = planting.with_node_names(onnx.load(case.path))
    return explorer.load(proto), proto


@pytest.mark.parametrize("case", cases("onnx"), ids=str)
def test_a_planted_change_is_named(case):
    (model, proto), dice = prepared(case), random.Random(0)
    top = {node.name for node in proto.graph.node}
    changes = list(planting.changes(proto))
    dice.shuffle(changes)
    inner = [change for change in changes if change[0] not in top]
    assert any(check(model, proto, change, case.inputs) for change in changes)
    assert any(check(model, proto, change, case.inputs, planting.renamed) for change in reversed(changes))
    for change in [change for change in changes if change[1] == "branches"][:1]:
        check(model, proto, change, case.inputs, planting.renamed)
    assert not inner or sum(check(model, proto, change, case.inputs) for change in inner[:4])
