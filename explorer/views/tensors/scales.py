"""Scales, which map a tensor's numbers to colours and heights."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, TypeAlias

from explorer.errors import InputError
from explorer.views import palette
from explorer.views.tensors.summary import Bounds, Summary

RANGES = {"whole": "whole tensor", "usual": "without outliers", "shown": "what is shown"}
"""What a scale can span, with the words for it."""

ScaleSpec: TypeAlias = str | Bounds | None
"""One of RANGES, two numbers, or None for what suits the plot."""


class Scale(NamedTuple):
    low: float
    high: float
    spans: str
    """One of RANGES, or "given"."""
    clips_low: bool
    clips_high: bool
    """Whether some elements lie beyond that end."""

    @classmethod
    def of(cls, summary: Summary, scale_spec: str | Bounds, shown: Bounds | None = None, margin: float = 0) -> Scale:
        """The scale that `scale_spec` asks for. `margin` widens the usual range at each end, by that fraction."""
        if not isinstance(scale_spec, str):
            spans, (low, high) = "given", scale_spec
        elif scale_spec == "shown" and shown is not None:
            return cls(*shown, scale_spec, False, False)
        else:
            low, high = summary.usual if scale_spec == "usual" else summary.bounds
            padding = margin * high - margin * low
            low, high = max(low - padding, summary.bounds[0]), min(high + padding, summary.bounds[1])
            spans = "whole" if (low, high) == summary.bounds else "usual"
        return cls(low, high, spans, False, False)._clipping(summary)

    @property
    def is_signed(self) -> bool:
        return self.low < 0 < self.high

    @property
    def colours(self) -> tuple[str, ...]:
        return palette.DIVERGING if self.is_signed else palette.SEQUENTIAL

    def centred(self, summary: Summary) -> Scale:
        """The scale made symmetric about 0 if the data is signed, so that 0 gets the neutral colour."""
        if summary.array.dtype.kind == "b":
            return self._replace(low=0.0, high=1.0)
        # The usual elements may all have one sign and the outliers the other.
        if not (self.is_signed or (self.spans == "usual" and summary.low < 0 < summary.high)):
            return self
        reach = max(abs(self.low), abs(self.high))
        centred = self._replace(low=-reach, high=reach)
        return centred if self.spans == "shown" else centred._clipping(summary)

    def _clipping(self, summary: Summary) -> Scale:
        low, high = summary.bounds if summary.finite else (self.low, self.high)
        return self._replace(clips_low=low < self.low, clips_high=high > self.high)


def as_bounds(scale: Any) -> Bounds | None:
    if scale is None:
        return None
    try:
        low, high = map(float, () if isinstance(scale, str) else scale)
        if math.isfinite(low) and math.isfinite(high) and low < high:
            return low, high
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"`scale` is two finite numbers, the lower first, like (-1, 1), and cannot be {scale!r}.")
