"""TensorFlow prunes a function's nodes that nothing needs, so they may neither fail a run nor teach a fact."""

import pytest

import explorer
from tests.formats.tensorflow.writing import floats, graph

# `Pair` gives -x and x reshaped to six elements. `Outer` reads only the first, and has a Reshape of its own.
LIBRARY = """library {
  function {
    signature { name: 'Pair' input_arg { name: 'a' type: DT_FLOAT }
                output_arg { name: 'r' type: DT_FLOAT } output_arg { name: 's' type: DT_FLOAT } }
    node_def { name: 'neg' op: 'Neg' input: 'a' }
    node_def { name: 'six' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 6 } } } }
    node_def { name: 'fit' op: 'Reshape' input: 'a' input: 'six:output:0' }
    ret { key: 'r' value: 'neg:y:0' } ret { key: 's' value: 'fit:output:0' }
  }
  function {
    signature { name: 'Outer' input_arg { name: 'b' type: DT_FLOAT } output_arg { name: 't' type: DT_FLOAT } }
    node_def { name: 'pair' op: 'Pair' input: 'b' }
    node_def { name: 'five' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 5 } } } }
    node_def { name: 'unused' op: 'Reshape' input: 'b' input: 'five:output:0' }
    ret { key: 't' value: 'pair:r:0' }
  }
}"""


def calling(function):
    return graph(f"x = Placeholder() f[-1]\ny = {function}(x)", LIBRARY)


def test_what_nothing_reads_neither_runs_nor_teaches():
    model, inputs = calling("Outer"), {"x:0": floats(1, 2)}
    assert str(model.infer()["y:0"]) == "float32[x_dim0]" and not model.infer().requirements
    assert not model.infer(inputs).conflicts
    assert model.run(inputs)["y:0"].tolist() == [-1, -2]
    debugger = model.debug(inputs)
    debugger.resume()
    assert debugger.finished
    with pytest.raises(explorer.ExplorerError, match="need it"):
        debugger.goto("unused")


def test_a_result_that_can_be_asked_for_is_computed():
    assert [str(found) for found in calling("Pair").infer().requirements] == ["x_dim0 == 6"]
