"""A safetensors file holds inputs, or saved tensors to compare with."""

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import explorer
from explorer.errors import InputError
from tests.inputs.test_inputs import DIFFERENCE, SUBTRACT, A, B, received


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int64, np.uint8, np.bool_])
def test_a_tensor_keeps_its_dtype(dtype, tmp_path):
    save_file({"x": A.astype(dtype)}, tmp_path / "x")
    declared = f"{np.dtype(dtype).name}[2, 2]"
    np.testing.assert_array_equal(received(declared, tmp_path / "x"), A.astype(dtype), strict=True)


def test_a_saved_run_is_compared_and_a_truncated_one_is_refused(tmp_path):
    save_file({"in/a": A, "in/b": B, "out/y": np.float32(DIFFERENCE)}, file := tmp_path / "run.safetensors")
    assert SUBTRACT.run(file)["y"].tolist() == DIFFERENCE
    assert explorer.compare(SUBTRACT, file).verdict == "agree"
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(InputError, match="truncated safetensors"):
        SUBTRACT.run(file)
