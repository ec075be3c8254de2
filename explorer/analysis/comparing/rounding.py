"""Keeps the rounding of sums from counting as a divergence.

A sum of large terms that cancel is near 0, but has the terms' rounding error. In MiniLM's attention scores, which are
about 20, two correct runtimes differ by 8e-5 in elements so small that no `rtol` of their own size would allow it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.analysis.differences import Difference, Tolerance, difference, is_inexact

_SHARE = 0.01  # of `rtol`


def beyond_rounding(actual: Any, expected: Any, tolerance: Tolerance) -> Difference:
    """Also allows a hundredth of `rtol` of the median size of the elements that differ, if then all agree."""
    found, share = difference(actual, expected, tolerance), _SHARE * tolerance.rtol
    if found.agrees or found.relative > share or not (isinstance(expected, np.ndarray) and is_inexact(expected)):
        return found
    usual = float(np.median(np.abs(expected[(actual != expected) & np.isfinite(expected)])))
    lenient = difference(actual, expected, tolerance._replace(atol=tolerance.atol + share * usual))
    return lenient if lenient.agrees else found
