"""Builds graphs with TensorFlow, and runs them there without rewriting."""

import contextlib

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1


@contextlib.contextmanager
def new_graph(*, functional=False):
    (v1.enable_control_flow_v2 if functional else v1.disable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        v1.enable_control_flow_v2()


def session(graph):
    config = v1.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    return v1.Session(graph=graph, config=config)


def name_outputs(tensors):
    return [tf.identity(tensor, name=f"out{at}").name for at, tensor in enumerate(tf.nest.flatten(tensors))]


def _as_array(result):
    return np.array(result, object) if isinstance(result, bytes) else np.asarray(result)


def fetch(running, names, inputs):
    """None if TensorFlow refuses the inputs."""
    try:
        return dict(zip(names, map(_as_array, running.run(names, inputs)), strict=True))
    except tf.errors.OpError:
        return None
