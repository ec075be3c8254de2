"""Judges the outputs of a comparison by thresholds, for models that are meant to differ a little."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from explorer.analysis.compare.result import ComparisonResult
from explorer.analysis.compare.value_comparison import ValueComparison
from explorer.analysis.differences import sqnr
from explorer.errors import InputError
from explorer.notes import Note

_WIPED_OUT = 0.25  # the balanced error when one channel in 16 is lost
_HIDDEN = 3  # how many times the relative error that must be, for one norm to have hidden it
_RANGES = {"min_top1": (0, 1), "max_kl": (0, math.inf)}


@dataclass(frozen=True)
class Thresholds:
    min_sqnr: float | None = None
    min_channel_sqnr: float | None = None
    min_top1: float | None = None
    max_kl: float | None = None

    def __post_init__(self) -> None:
        for option, number in asdict(self).items():
            low, high = _RANGES.get(option, (-math.inf, math.inf))
            if number is not None and not (isinstance(number, numbers.Real) and low <= float(number) <= high):
                bounds = f" from {low} {'up' if high == math.inf else f'to {high}'}" if option in _RANGES else ""
                raise InputError(f"`{option}` must be a number{bounds}, not {number!r}.")

    def __bool__(self) -> bool:
        return any(number is not None for number in asdict(self).values())

    def violations(self, result: ComparisonResult) -> Iterator[Note]:
        """Yields each reason to fail. A threshold that nothing was measured for is such a reason."""
        if result.doubt or not result.outputs:
            yield Note(f"Nothing can be confirmed: {result.doubt or 'no output was compared'}.", "no_evidence")
        wants_scores = self.min_top1 is not None or self.max_kl is not None
        if wants_scores and all(output.top1 is None for output in result.outputs):
            yield Note("No output holds scores, so there is no top-1 agreement or KL divergence.", "no_evidence")
        for output in result.outputs:
            for kind, problem in self._problems(output):
                yield Note(f"The output '{output.name}' {problem}.", kind, [output.name])

    def _problems(self, output: ValueComparison) -> Iterator[tuple[str, str]]:
        relative, balanced, worst = output.relative or 0, output.balanced or 0, output.worst_slice
        where = f"at index {worst.position} of axis {worst.axis}" if worst else "as a whole"
        if math.isinf(output.absolute or 0):
            yield "not_comparable", f"cannot be measured: {output.remark or 'its elements differ'}"
            return
        if output.wrong_integers and 1 - output.wrong_integers / output.size < self._least_equal_share:
            yield "integers_differ", f"differs in {output.wrong_integers:,} whole numbers, which may be ids"
        if self.min_sqnr is not None:
            if sqnr(relative) < self.min_sqnr:
                yield "min_sqnr", f"has an SQNR of {sqnr(relative):.1f} dB, under {self.min_sqnr:g}"
            elif balanced >= max(_WIPED_OUT, _HIDDEN * relative) and sqnr(balanced) < self.min_sqnr:
                hidden = f"its SQNR of {sqnr(relative):.1f} dB hides"
                yield "min_sqnr", f"has channels or rows that are wiped out, which {hidden}; the worst is {where}"
        least = sqnr(max(relative, worst.relative if worst else 0))
        if self.min_channel_sqnr is not None and least < self.min_channel_sqnr:
            yield "min_channel_sqnr", f"has an SQNR of {least:.1f} dB {where}, under {self.min_channel_sqnr:g}"
        if self.min_top1 is not None and output.top1 is not None and output.top1 < self.min_top1:
            yield "min_top1", f"has a top-1 agreement of {output.top1:.4g}, under {self.min_top1:g}"
        if self.max_kl is not None and output.kl is not None and output.kl > self.max_kl:
            yield "max_kl", f"has a KL divergence of {output.kl:.3g}, over {self.max_kl:g}"

    @property
    def _least_equal_share(self) -> float:
        """An SQNR says nothing about labels, so they must be equal unless `min_top1` allows some to differ."""
        return 1.0 if self.min_top1 is None else self.min_top1
