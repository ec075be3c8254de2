import pytest
import tensorflow as tf
from google.protobuf import text_format

from explorer.formats.tensorflow.tables import TENSORFLOW
from explorer.graph.dtypes import dtype_name
from tests.formats.tensorflow.real.graphs import v1
from tests.formats.tensorflow.real.op_cases import definition
from tests.formats.tensorflow.test_operands import GIVEN, WRONG
from tests.formats.tensorflow.writing import text_of


def imported(lines):
    with tf.Graph().as_default():
        tf.import_graph_def(text_format.Parse(text_of(lines), v1.GraphDef()))


@pytest.mark.parametrize("lines", WRONG)
def test_tensorflow_refuses_the_wrong_operands(lines):
    imported(GIVEN)
    with pytest.raises(ValueError, match="wrong"):
        imported(GIVEN + lines)


def test_every_dtype_that_tensorflow_allows_is_allowed():
    for op_type in TENSORFLOW.schemas:
        allowed = {each.group: each.allowed for side in TENSORFLOW.version(op_type, 0).parameters for each in side}
        for attribute in definition(op_type).attr:
            if ours := allowed.get(attribute.name):
                theirs = [tf.as_dtype(code) for code in attribute.allowed_values.list.type]
                names = {each.name for each in theirs if not each.is_quantized and each != tf.variant}
                assert names and names <= set(map(dtype_name, ours)), (op_type, attribute.name)
