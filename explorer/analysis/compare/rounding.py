"""Tells the differences that rounding can explain.

A sum of large terms that cancel is near 0, but has the terms' rounding error. In MiniLM's attention scores, which are
about 20, two correct runtimes differ by 8e-5 in elements so small that no `rtol` of their own size would allow it.
A small change to a bias looks just the same, so this excuses nothing unless both sides run the same graph.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.analysis.differences import Difference, Tolerance, difference, is_inexact, largest_finite
from explorer.graph import Node

_SHARE = 0.01  # of `rtol`
_TRANSFORM_ULPS = 8  # for each point: onnxruntime's error grows with the length, unless that is a power of 2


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
