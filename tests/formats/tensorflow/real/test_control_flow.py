import os

import numpy as np
import pytest
import tensorflow as tf

import explorer
from tests.formats.tensorflow.real.graphs import fetch, name_outputs, new_graph, session, v1
from tests.formats.tensorflow.real.nests import Nest
from tests.formats.tensorflow.verdicts import assert_agrees
from tests.support.oracle import assert_same

SEEDS = range(int(os.environ.get("NESTS", "40")))


def check(graph, names, seed):
    rng, running = np.random.default_rng(seed), session(graph)
    model, solution = explorer.load(graph.as_graph_def()), None
    for size, n, flag in ((3, 2, True), (0, -1, False), (5, 4, False), (1, 0, True)):
        inputs = {
            "x:0": rng.normal(size=size).astype(np.float32),
            "n:0": np.array(n, np.int32),
            "flag:0": np.array(flag),
        }
        solution = assert_agrees(model, inputs, fetch(running, names, inputs), 1e-3, 1e-4, solution)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("functional", [False, True], ids=["v1", "v2"])
def test_a_random_nest_of_loops_and_conds(seed, functional):
    with new_graph(functional=functional) as graph:
        names = name_outputs(Nest(seed).outputs)
    check(graph, names, seed)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_the_gradient_of_a_random_nest(seed):
    with new_graph() as graph:
        nest = Nest(seed, differentiable=True)
        names = name_outputs(tf.gradients(tf.reduce_sum(nest.outputs[0] ** 2), nest.x))
    check(graph, names, seed)


def test_the_gradient_of_a_functional_loop():
    with new_graph(functional=True) as graph:
        x = v1.placeholder(tf.float32, [None], name="x")
        _, y = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.tanh(y) * x), (0, x))
        names = name_outputs(tf.gradients(y, x))
    inputs = {"x:0": np.array([0.5, -1, 2], np.float32)}
    assert_agrees(graph.as_graph_def(), inputs, fetch(session(graph), names, inputs))


def uses_of_an_array(x):
    def array(size=3, **options):
        return tf.TensorArray(tf.float32, size, **options)

    once = array().write(0, x)
    yield lambda: array().write(1, x).stack()
    yield lambda: array(infer_shape=False).write(1, x).stack()
    yield lambda: once.write(0, x).read(0)
    yield lambda: once.read(0) + once.read(0)
    yield lambda: array().write(3, x).size()
    yield lambda: array(dynamic_size=True).write(5, x).stack()
    yield lambda: array(0).stack()
    yield lambda: array(0, element_shape=[2]).stack()
    yield lambda: array(element_shape=[2]).read(1)
    yield lambda: array().scatter([2, 0], tf.stack([x, -x])).gather([0, 1])
    yield lambda: array().unstack(tf.stack([x, -x, x])).read(-1)


@pytest.mark.parametrize("use", range(11))
@pytest.mark.parametrize("functional", [False, True], ids=["array", "list"])
def test_an_array_or_a_list_gives_and_refuses_what_it_does_in_tensorflow(use, functional):
    with new_graph(functional=functional) as graph:
        names = name_outputs(list(uses_of_an_array(v1.placeholder(tf.float32, [None], name="x")))[use]())
    inputs = {"x:0": np.array([1, 2], np.float32)}
    assert_agrees(graph.as_graph_def(), inputs, fetch(session(graph), names, inputs))


@pytest.mark.parametrize("use_resource", [False, True])
def test_variables_change_as_in_tensorflow(use_resource):
    with new_graph() as graph:
        table = v1.Variable(np.arange(6, dtype=np.float32).reshape(3, 2), use_resource=use_resource)
        rows = tf.ones([2, 2])
        changes = [
            v1.scatter_add(table, [0, 0], rows),
            v1.scatter_sub(table, [2, 1], 3.0),
            v1.scatter_update(table, [1, 2], rows),
            v1.scatter_max(table, [0, 1], 2 * rows),
            v1.scatter_nd_add(table, [[0, 1], [2, 0]], [5.0, 6.0]),
            v1.scatter_nd_update(table, [[1]], [[7.0, 8.0]]),
            v1.assign_sub(table, tf.ones([3, 2])),
        ]
        names = name_outputs([tf.gather(table, [2, 0, 1]), tf.gather_nd(table, [[1, 1]])])
        train = v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(tf.tanh(table / 9)))
        start = v1.global_variables_initializer()
    theirs, ours = session(graph), explorer.load(graph.as_graph_def()).session()
    for target in (start, *(change.op for change in changes), train):
        theirs.run(target)
        ours.run(outputs=[], targets=[target.name])
        assert_same(dict(ours.run(outputs=names)), fetch(theirs, names, {}))
