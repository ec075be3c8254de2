"""Switches, Merges and control edges wired at random, in ways that tf.cond never would."""

import os
import random

import numpy as np
import pytest
import tensorflow as tf

import explorer
from explorer.graph import DEAD
from tests.formats.tensorflow.real.graphs import fetch, new_graph, session, v1
from tests.support.oracle import assert_facts_hold, assert_same


def wired_at_random(seed):
    rng = random.Random(seed)
    values = [v1.placeholder(tf.float32, [None], name="x")]
    tests = [v1.placeholder(tf.bool, [], name="flag"), tf.size(values[0]) > 1]
    for _ in range(12):
        one, other = rng.choice(values[-4:]), rng.choice(values)
        with tf.control_dependencies([rng.choice(values).op] if rng.random() < 0.2 else []):
            match rng.randrange(6):
                case 0 | 1:
                    values += tf.raw_ops.Switch(data=one, pred=rng.choice(tests))
                case 2 if one is not other:
                    values.append(tf.raw_ops.Merge(inputs=[one, other]).output)
                case 3:
                    tests.append(tf.size(one) > rng.randrange(4))
                case _:
                    values.append(rng.choice([tf.concat([one, other], 0), one[1:], one[:2]]))
    # An output that reads both inputs, so that the debugger runs all that follows from them.
    tf.identity(tf.cast(tests[0], tf.float32) + values[0], name="out")
    return [value.name for value in values[1:]]


def has_race(debugger):
    merges = (node for node in debugger.model.nodes if node.op_type == "Merge")
    return any(all(debugger[name] is not DEAD for name in node.inputs) for node in merges)


@pytest.mark.parametrize("seed", range(int(os.environ.get("NESTS", "40"))))
def test_the_same_values_are_live_as_in_tensorflow(seed):
    with new_graph() as graph:
        names = wired_at_random(seed)
    running, model = session(graph), explorer.load(graph.as_graph_def())
    for size, flag in ((0, True), (1, False), (2, False), (4, True)):
        inputs = {"x:0": np.arange(size, dtype=np.float32), "flag:0": np.array(flag)}
        assert_facts_hold(model, inputs)
        debugger = model.debug(inputs)
        debugger.resume()
        for name in () if has_race(debugger) else names:
            expected = fetch(running, [name], inputs)
            assert_same(None if debugger[name] is DEAD else {name: debugger[name]}, expected)
