"""Every node test of the onnx package gives its expected outputs, and no fact about it is false."""

import re

import ml_dtypes
import pytest

import explorer
from tests.support.node_cases import node_cases
from tests.support.oracle import assert_facts_hold, assert_same

CASES = node_cases()

# For each pattern of names, how many cases it matches and why they give other values than expected.
KNOWN_FAILURES = {
    r"bernoulli(_double|_seed)?(_expanded)?": (6, "it expects the very numbers that its author's generator drew"),
    r"training_dropout(_default)?(_mask)?": (4, "it expects the very mask that its author's generator drew"),
    r"logsoftmax_small_log_probability_.*_expanded(_ver18)?": (
        18,
        "the expanded graph takes the logarithm of 1 + tiny, which is 0 in its dtype; LogSoftmax itself passes",
    ),
    r"attention_4d_causal_fp16_expanded": (
        1,
        "2 of 192 elements are one float16 step off, as the expanded graph rounds after each node",
    ),
    r"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        1,
        "it counts a window's overhang as padding where there is none; onnxruntime gives what we give",
    ),
}


def known_failure(case):
    return next((why for pattern, (_, why) in KNOWN_FAILURES.items() if re.fullmatch(pattern, case.name)), None)


def for_values(case):
    why = known_failure(case)
    marks = pytest.mark.xfail(reason=why, raises=AssertionError, strict=True) if why else ()
    return pytest.param(case, id=case.name, marks=marks)


def test_enough_cases_pass():
    for pattern, (count, _) in KNOWN_FAILURES.items():
        assert sum(bool(re.fullmatch(pattern, case.name)) for case in CASES) == count
    assert sum(not known_failure(case) for case in CASES) >= 2196


@pytest.mark.parametrize("case", [for_values(case) for case in CASES])
def test_values(case):
    actual = explorer.load(case.proto).run(case.inputs)
    assert actual.keys() == case.expected.keys()
    for name, expected in case.expected.items():
        # onnx's own runner allows bfloat16 two steps.
        rtol = max(case.rtol, 2**-6) if getattr(expected, "dtype", None) == ml_dtypes.bfloat16 else case.rtol
        assert_same(actual[name], expected, rtol, case.atol, name)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_facts(case):
    for proto, inputs in case.variants():
        assert_facts_hold(explorer.load(proto), inputs)
