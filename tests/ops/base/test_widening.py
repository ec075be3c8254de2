"""Large float16 tensors are widened through a table."""

import numpy as np

from explorer.ops.base.precision import widened


def test_every_float16_is_widened_exactly():
    every = np.arange(99_999).astype(np.uint16).view(np.float16).reshape(3, -1)
    assert widened(every).tobytes() == every.astype(np.float32).tobytes()
