"""Single operators against what LiteRT's reference kernels gave. `real/litert.py` records those results."""

import functools
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import explorer
from tests.formats.tflite.op_cases import CASES
from tests.formats.tflite.verdicts import assert_agrees
from tests.support.elements import assert_elements_hold


@functools.cache
def recorded():
    cases = defaultdict(lambda: defaultdict(list))
    with np.load(Path(__file__).with_name("recorded_ops.npz")) as arrays:
        for key in arrays:
            name, part, *_ = key.split("/")
            cases[name][part].append(arrays[key])
    return cases


@pytest.mark.parametrize("name", CASES)
def test_an_operator_does_what_it_did_in_litert(name):
    case = recorded()[name]
    calls = [outputs for part, outputs in case.items() if part.startswith("call")]
    assert_agrees(case["model"][0].tobytes(), case["in"], calls)


EXPLAINED = """AVERAGE_POOL_2D-uint8 CONV_2D-int8 CONV_2D-hybrid DEPTHWISE_CONV_2D-uint8 SVDF-int8 TRANSPOSE_CONV-int8
    ADD-int8 BATCH_MATMUL-int16 BIDIRECTIONAL_SEQUENCE_RNN-float32
    DEQUANTIZE-int8 DYNAMIC_UPDATE_SLICE-float32 FULLY_CONNECTED-int8 FULLY_CONNECTED-hybrid L2_NORMALIZATION-int8
    LOG_SOFTMAX-int8 LOGISTIC-int16 MEAN-int8 PRELU-int8 QUANTIZE-int8 RESIZE_BILINEAR-int8 SOFTMAX-int8 SOFTMAX-int16
    UNIDIRECTIONAL_SEQUENCE_LSTM-float32 UNIDIRECTIONAL_SEQUENCE_LSTM-int8"""


@pytest.mark.parametrize("name", EXPLAINED.split())
def test_the_formula_and_the_dependence_of_an_element_are_true(name):
    case = recorded()[name]
    model = explorer.load(case["model"][0].tobytes())
    debugger = model.debug(dict(zip(model.inputs, case["in"], strict=True)))
    debugger.resume()
    (node,) = model.network.file_nodes
    assert_elements_hold(node.op, *(debugger[each] if each else None for each in node.inputs), samples=1)
