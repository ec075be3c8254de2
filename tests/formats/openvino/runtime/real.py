"""Real OpenVINO, as the oracle. Without it, the tests that import this are skipped."""

import sys

import pytest

sys.modules["openvino_telemetry"] = None  # makes importing it fail, so OpenVINO goes without
openvino = pytest.importorskip("openvino", reason="needs the optional group: pip install -e '.[openvino]'")

_CORE = openvino.Core()
_EXACT = {"INFERENCE_PRECISION_HINT": "f32", "EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_NUM_THREADS": 1}


def request(path):
    return _CORE.compile_model(_CORE.read_model(path), "CPU", _EXACT).create_infer_request()


def run(path, inputs):
    """The outputs in order, from a new request, since a used one may hand out stale data."""
    return list(request(path).infer(inputs).to_tuple())


def rewritten(path, target, compress=False):
    """The model as OpenVINO itself writes it, with the shapes that it infers."""
    openvino.save_model(_CORE.read_model(path), target, compress_to_fp16=compress)
    return target
