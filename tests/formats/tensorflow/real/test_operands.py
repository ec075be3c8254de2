import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from explorer.formats.tensorflow.tables import TENSORFLOW
from explorer.graph.dtypes import dtype_name
from tests.formats.tensorflow.real.graphs import v1
from tests.formats.tensorflow.real.op_cases import definition
from tests.formats.tensorflow.test_operands import (
    ACCEPTED,
    GIVEN,
    MATRIX_OF_AXES,
    UNDECLARED,
    WRONG,
    X,
    convolution_backwards,
)
from tests.formats.tensorflow.writing import text_of


def imported(lines, version=21):
    text = f"{text_of(lines)} versions {{ producer: {version} }}"
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(text_format.Parse(text, v1.GraphDef()), name="")
    return graph


@pytest.mark.parametrize("lines", WRONG)
def test_tensorflow_refuses_the_wrong_operands(lines):
    imported(GIVEN)
    with pytest.raises(ValueError, match="wrong"):
        imported(GIVEN + lines)


@pytest.mark.parametrize(("lines", "free", "expected"), ACCEPTED)
def test_tensorflow_takes_the_accepted_operands(lines, free, expected):
    graph = imported(UNDECLARED + lines)
    np.testing.assert_array_equal(v1.Session(graph=graph).run("y:0", {"x:0": X, "free:0": free}), expected)


def test_tensorflow_takes_a_matrix_of_axes_only_in_old_graphs():
    imported(GIVEN + MATRIX_OF_AXES, version=20)
    with pytest.raises(ValueError, match="at most rank 1"):
        imported(GIVEN + MATRIX_OF_AXES, version=21)


def test_every_dtype_that_tensorflow_allows_is_allowed():
    for op_type in TENSORFLOW.schemas:
        allowed = {each.group: each.allowed for side in TENSORFLOW.version(op_type, 0).parameters for each in side}
        for attribute in definition(op_type).attr:
            if ours := allowed.get(attribute.name):
                theirs = [tf.as_dtype(code) for code in attribute.allowed_values.list.type]
                names = {each.name for each in theirs if not each.is_quantized and each != tf.variant}
                assert names and names <= set(map(dtype_name, ours)), (op_type, attribute.name)


@pytest.mark.parametrize("channels", [3, 6])
def test_tensorflow_refuses_other_channels_in_a_backward_convolution(channels):
    def run(channels):
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(text_format.Parse(convolution_backwards(channels), v1.GraphDef()), name="")
        return v1.Session(graph=graph).run("y:0", {"w:0": np.ones((1, 1, 2, 4)), "x:0": np.ones((1, 3, 3, 4))})

    assert run(2).shape == (1, 3, 3, 2)
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=r"depth|group"):
        run(channels)
