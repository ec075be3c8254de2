"""Records what OpenVINO gives for each layer case, for the tests that go without it."""

import tempfile
from pathlib import Path

import numpy as np

from tests.formats.openvino.layer_cases import CASES
from tests.formats.openvino.runtime import real
from tests.formats.openvino.test_layers import RECORDED

if __name__ == "__main__":
    arrays = {}
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            outputs = real.run(case.save(Path(folder)), case.inputs)
            arrays |= {f"{case}.{at}": array.copy() for at, array in enumerate(outputs)}
    np.savez_compressed(RECORDED, **arrays)
