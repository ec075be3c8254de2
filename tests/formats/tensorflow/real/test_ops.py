import pytest
from tensorflow.core.framework import types_pb2

from explorer.formats.tensorflow.schema import TYPE_NAMES
from explorer.formats.tensorflow.tables import TENSORFLOW
from explorer.graph import Container
from explorer.graph.dtypes import dtype_name
from tests.formats.tensorflow.real.op_cases import CASES, build, definition
from tests.formats.tensorflow.verdicts import assert_agrees


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_an_op_does_what_it_does_in_tensorflow(case):
    assert_agrees(*build(case), rtol=2e-3 if "float16" in str(case) else 1e-4)


def test_the_types_have_tensorflows_numbers():
    assert {number: types_pb2.DataType.Name(number)[3:] for number in TYPE_NAMES} == TYPE_NAMES


def type_name(parameter):
    if parameter.group or parameter.allowed:
        return parameter.group or dtype_name(*parameter.allowed)
    return "resource" if Container.RESOURCE in parameter.containers else "variant"


@pytest.mark.parametrize("op_type", TENSORFLOW.schemas)
def test_an_op_has_the_arguments_that_tensorflow_defines(op_type):
    # An old table op passes its handle as a reference to a string. Here it is the same as its successor.
    is_old_table = "Table" in op_type and not op_type.endswith("V2")
    theirs, parameters = definition(op_type + "V2" * is_old_table), TENSORFLOW.version(op_type, 0).parameters
    for ours, arguments in zip(parameters, (theirs.input_arg, theirs.output_arg), strict=True):
        fixed = [types_pb2.DataType.Name(each.type)[3:].lower().replace("float", "float32") for each in arguments]
        assert [(each.is_reference, type_name(each), each.count_variable) for each in ours] == [
            (each.is_ref, each.type_attr or each.type_list_attr or name, each.number_attr)
            for each, name in zip(arguments, fixed, strict=True)
        ]
    if len(theirs.output_arg) > 1:
        assert [each.role for each in parameters[1]] == [each.name for each in theirs.output_arg]
