"""One tensor of each awkward kind."""

import ml_dtypes
import numpy as np

TENSORS = {
    "scalar": np.array(2.5, np.float32),
    "empty": np.zeros((3, 0)),
    "constant": np.full((9, 9), 1e30, np.float32),
    "booleans": np.eye(9, dtype=bool),
    "strings": np.array([["<img src=x>", "$\\frac$"]] * 9, object),
    "complex": np.arange(12).reshape(3, 4) * (1 + 1j),
    "low precision": np.linspace(-2, 2, 24).reshape(2, 3, 4).astype(ml_dtypes.float8_e4m3fn),
    "four bits": np.arange(-4, 4).astype(ml_dtypes.int4),
    "large integers": np.array([-(2**63), 0, 2**63 - 1]),
    "masked": np.array([[np.finfo(np.float32).min, np.finfo(np.float32).max, 0]] * 3, np.float32),
    "not finite": np.array([0, np.nan, 1, np.inf, 2, -np.inf]),
    "all NaN": np.full((3, 3), np.nan),
    "widest range": np.array([[np.finfo(float).min, np.finfo(float).max, 0]] * 3),
    "bfloat16": np.array([[1, np.nan, -3], [np.inf, 0, 2]] * 2).astype(ml_dtypes.bfloat16),
    "photo": np.arange(20 * 30 * 3).reshape(20, 30, 3).astype(np.uint8),
    "feature maps": np.arange(2 * 5 * 6 * 6.0).reshape(2, 5, 6, 6),
    "large": np.arange(600_000, dtype=np.float32).reshape(600, 1000),
}
