"""The base of ops that decode strings in a binary format."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.ops.op import Op


class Decoder(Op):
    """An op whose first operand holds encoded data, such as JPEG files. It can make up such data for sample inputs."""

    lost_axis = "decoded"

    def sample(self, rng: np.random.Generator, *operands: Any) -> bytes:
        """One string that the op accepts. Each operand is an array if it is a constant, and otherwise None."""
        raise NotImplementedError
