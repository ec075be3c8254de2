"""Fake quantisation: ops that round real numbers as quantisation would, and give real numbers again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from explorer.graph import Array, Category, Encoding, OperandError, Quantisation
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import widened
from explorer.ops.quantised.encodings import between


class FakeQuantize(Elementwise):
    """Rounds to even levels of one range, and maps that range onto another. The four ends are operands."""

    levels: int = 256

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        yield Encoding(outputs[0], tuple(inputs[1:]), self._quantisation, inputs[0], rounds=True)

    def _quantisation(self, low: Array, high: Array, new_low: Array, new_high: Array) -> Quantisation | None:
        low, high, new_low, new_high = map(widened, (low, high, new_low, new_high))
        if np.allclose(low, new_low, 1e-5, 0) and np.allclose(high, new_high, 1e-5, 0):
            return between(new_low, new_high, self.levels, holds_codes=False)
        first = new_low.flat[0]
        if first % 1 == 0 and np.all(new_low == first) and np.all(new_high == first + self.levels - 1):
            return between(low, high, self.levels, int(first))  # the second range is that of the codes
        return None


def fake_quantize(levels: int) -> FakeQuantize:
    steps = levels - 1
    if steps < 1:
        raise OperandError(f"it needs at least 2 levels, not {levels}")

    def quantize(*operands: Array) -> Array:
        x, low, high, new_low, new_high = map(widened, operands)
        inside = np.rint((x - low) / (high - low) * steps) / steps * (new_high - new_low) + new_low
        y = np.where(x <= np.minimum(low, high), new_low, np.where(x > np.maximum(low, high), new_high, inside))
        return y.astype(operands[0].dtype, copy=False)

    description = f"Rounds to one of {levels} even levels of one range, and maps that range onto another."
    return FakeQuantize(
        quantize, description, Category.QUANTISATION, typed=(0, 1), levels=levels, computes=FakeQuantize
    )
