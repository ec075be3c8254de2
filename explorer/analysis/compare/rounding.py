"""Tells the differences that rounding can explain.

A sum of large terms that cancel is near 0, but has the terms' rounding error. In MiniLM's attention scores, which are
about 20, two correct runtimes differ by 8e-5 in elements so small that no `rtol` of their own size would allow it.
A small change to a bias looks just the same, so this excuses nothing unless both sides run the same graph.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from explorer.analysis.compare.result import Place
from explorer.analysis.compare.sides.base import ModelSide, Run
from explorer.analysis.differences import Difference, Tolerance, difference, is_inexact, largest_finite
from explorer.evaluator import Kernel
from explorer.graph import Category, Node
from explorer.graph.dtypes import is_float, machine_epsilon

_SHARE = 0.01  # of `rtol`
_TRANSFORM_ULPS = 8  # for each point: onnxruntime's error grows with the length, unless that is a power of 2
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


def may_be_rounding(actual: Any, expected: Any, found: Difference, tolerance: Tolerance) -> bool:
    """Whether the values agree once `atol` grows by `rtol / 100` of the median size of the differing elements."""
    share = _SHARE * tolerance.rtol
    if found.agrees or found.wrong_integers or found.relative > share:
        return False
    if not (isinstance(expected, np.ndarray) and is_inexact(expected)):
        return False
    usual = float(np.median(np.abs(expected[(actual != expected) & np.isfinite(expected)])))
    return difference(actual, expected, tolerance._replace(atol=tolerance.atol + share * usual)).agrees


def is_transform_noise(node: Node, expected: Any, found: Difference, tolerance: Tolerance) -> bool:
    """A fast Fourier transform spreads the rounding error of its largest result over all, even those that are 0."""
    if node.op_type not in ("DFT", "STFT") or found.mismatch or found.nonfinite:
        return False
    share = _TRANSFORM_ULPS * max(expected.shape) * float(np.spacing(expected.dtype.type(1)))
    return found.absolute <= min(share, tolerance.rtol) * largest_finite(expected)


def may_be_passed_on(expected: Any, found: Difference, tolerance: Tolerance) -> bool:
    """Whether an output tolerates the error: no integer is wrong, and all errors are small for its scale."""
    if found.wrong_integers or not isinstance(expected, np.ndarray):
        return False
    return found.absolute <= tolerance.atol + tolerance.rtol * largest_finite(expected)


def noise_floors(side: ModelSide, places: Collection[Place]) -> dict[Place, float]:
    """For each place, the largest difference that rounding can explain, by Monte Carlo arithmetic.

    A tensor under `atol` passes the tolerance whatever it holds. It may be what is left when large terms cancel, and
    then two correct runtimes differ wholly in it. Or it may be small and accurate, and then a difference is a fault.
    To tell which, the model runs again with every operand moved by a few units in its last place.
    """
    floors: dict[Place, float] = defaultdict(float)
    for seed in range(_RUNS):
        perturb = functools.partial(_perturbed, np.random.default_rng(seed))
        plain, noisy = side.run(), Run(side.begin().with_kernels(perturb), side.max_steps)
        for (name, iterations, data), (*place, moved) in zip(plain.all_values(), noisy.all_values(), strict=False):
            if place != [name, iterations]:  # the noise has changed a loop or a branch
                break
            if (name, iterations) in places and (gap := difference(moved, data).absolute) < np.inf:
                floors[name, iterations] = max(floors[name, iterations], _MARGIN * gap)
    return floors


def _perturbed(random: np.random.Generator, node: Node, kernel: Kernel) -> Kernel:
    """Wraps the kernel of an arithmetic node, so that it gets slightly wrong operands."""

    def plus_noise(tensor: Any, scale: Any, ulps: int) -> Any:
        epsilon = machine_epsilon(tensor.dtype)
        return np.asarray(tensor + random.uniform(-ulps, ulps, tensor.shape) * epsilon * scale).astype(tensor.dtype)

    def moved(operand: Any) -> Any:
        """Round numbers are left alone, since they are exact and may be sizes."""
        if not _is_float(operand):
            return operand
        return plus_noise(operand, np.where(np.isfinite(operand) & (operand * 256 % 1 != 0), operand, 0), _ULPS)

    def run(*operands: Any) -> Any:
        result = kernel(*map(moved, operands))
        if node.op.category is Category.ACTIVATION and _is_float(result) and _is_float(operands[0]):
            # Runtimes approximate a saturated sigmoid with an absolute error, however small its value is.
            return plus_noise(result, np.abs(operands[0]).max(initial=0) > 1, ulps=1)
        return result

    return run if node.op.category in _ARITHMETIC else kernel


def _is_float(data: Any) -> bool:
    return isinstance(data, np.ndarray | np.generic) and is_float(data.dtype)
