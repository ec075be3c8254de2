"""Measures how much of a value is rounding noise, by Monte Carlo arithmetic.

A tensor that lies under `atol` passes the tolerance whatever it holds. It may be what is left when large terms cancel,
and then two correct runtimes differ wholly in it. Or it may be small and accurate, and then a difference is a fault.
To tell which, the model runs again with every operand moved by a few units in its last place.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import ml_dtypes
import numpy as np

from explorer.analysis.compare.outcome import Place
from explorer.analysis.compare.runs import Run
from explorer.analysis.compare.sides import ModelSide
from explorer.analysis.differences import difference
from explorer.evaluator import Kernel
from explorer.graph import Category, Node
from explorer.graph.dtypes import is_float

_RUNS = 3
_ULPS = 4
_MARGIN = 4
_ARITHMETIC = (
    Category.ELEMENTWISE,
    Category.ACTIVATION,
    Category.REDUCTION,
    Category.LAYER,
    Category.POOL,
    Category.NORMALISATION,
    Category.OTHER,
)


def noise_floors(side: ModelSide, places: Collection[Place]) -> dict[Place, float]:
    """For each place, the largest difference that rounding can explain."""
    floors: dict[Place, float] = defaultdict(float)
    for seed in range(_RUNS):
        plain = side.run()
        noisy = Run(side.begin().with_kernels(_Perturbation(seed)), side.max_steps)
        for (name, iterations, data), (*place, moved) in zip(plain.all_values(), noisy.all_values(), strict=False):
            if place != [name, iterations]:  # the noise has changed a loop or a branch
                break
            if (name, iterations) in places and (gap := difference(moved, data).absolute) < np.inf:
                floors[name, iterations] = max(floors[name, iterations], _MARGIN * gap)
    return floors


class _Perturbation:
    """Wraps the kernels of arithmetic nodes, so that they get slightly wrong operands."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def __call__(self, node: Node, kernel: Kernel) -> Kernel:
        if node.op.category not in _ARITHMETIC:
            return kernel

        def run(*operands: Any) -> Any:
            result = kernel(*map(self._moved, operands))
            if node.op.category is Category.ACTIVATION and _is_float(result) and _is_float(operands[0]):
                # Runtimes approximate a saturated sigmoid with an absolute error, however small its value is.
                return self._plus_noise(result, np.abs(operands[0]).max(initial=0) > 1, ulps=1)
            return result

        return run

    def _moved(self, operand: Any) -> Any:
        """Adds noise to an operand. Round numbers are left alone, since they are exact and may be sizes."""
        if not _is_float(operand):
            return operand
        return self._plus_noise(operand, np.where(np.isfinite(operand) & (operand * 256 % 1 != 0), operand, 0), _ULPS)

    def _plus_noise(self, tensor: Any, scale: Any, ulps: int) -> Any:
        epsilon = float(ml_dtypes.finfo(tensor.dtype).eps)  # type: ignore[no-untyped-call]
        noise = self._random.uniform(-ulps, ulps, tensor.shape) * epsilon * scale
        return np.asarray(tensor + noise).astype(tensor.dtype)


def _is_float(data: Any) -> bool:
    return isinstance(data, np.ndarray | np.generic) and is_float(data.dtype)
