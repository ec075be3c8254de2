"""The layers of OpenVINO and TensorFlow state their elements, in the cases that were recorded from those runtimes."""

import re

import pytest

import explorer
from tests.formats.openvino.layer_cases import CASES
from tests.formats.tensorflow.test_ops import INDEX, RECORDED
from tests.support.elements import assert_elements_hold

LAYER = re.compile(
    r"Conv(?!ert)|Pool|Norm(?!al$)|MVN|LRN|Soft[mM]ax|Interp|Resize|Attention|LSTM|GRU|RNN|Quant|Sample|ROI"
    r"|ScaleAndTranslate|SparseSegment"
)
UNSTATED = re.compile("ROIPooling|Rotated|Detectron")  # in some or all modes, these answer "any element"
KINDS = {case.kind for case in CASES if not UNSTATED.search(case.kind)}
MOST_CASES = 2


def assert_node_holds(model, inputs, op_type):
    debugger = model.debug(inputs)
    debugger.resume()
    (node,) = (node for node in model.network.file_nodes if node.op_type == op_type)
    operands = [debugger[name] if name else None for name in node.inputs]
    assert_elements_hold(node.op, *operands, tolerance=2e-2 if operands[0].itemsize == 2 else 1e-3, samples=1)


def spread(cases):
    return cases[:: -(-len(cases) // MOST_CASES)]


# LSTMCell-1 refuses peepholes other than 0, so they cannot be nudged.
@pytest.mark.parametrize("kind", sorted(filter(LAYER.search, KINDS - {"LSTMCell-1"})))
def test_openvino(kind, tmp_path):
    for case in spread([case for case in CASES if case.kind == kind]):
        assert_node_holds(explorer.load(case.save(tmp_path)), case.inputs, kind.partition("-")[0])


@pytest.mark.parametrize("op_type", sorted(filter(LAYER.search, {op_type for op_type, _, results in INDEX if results})))
def test_tensorflow(op_type):
    cases = [(number, inputs) for number, (own, inputs, results) in enumerate(INDEX) if own == op_type and results]
    for number, names in spread(cases):
        inputs = {name: RECORDED[f"{number}/{name}"] for name in names}
        assert_node_holds(explorer.load(RECORDED[f"{number}/graph"].tobytes()), inputs, op_type)
