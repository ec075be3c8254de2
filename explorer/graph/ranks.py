"""The ranks that a format allows for an operand, and the notation in which its tables list them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

_T = TypeVar("_T")
_NOTATION = re.compile(r"(?P<low>\d)(?:-(?P<high>\d)|(?P<open>\+))?(?P<size>[!^]?)(?P<fed>\??)(?:/(?P<run>.+))?")
_NOUNS = {(0, 0): "a scalar", (0, 1): "a scalar or a vector", (1, 1): "a vector", (2, 2): "a matrix"}


@dataclass(frozen=True)
class Ranks:
    """Written `1`, `0-1` or `2+`, then `!` for `single` or `^` for `row`, `?` for `unless_constant`, and `/at_run`."""

    low: int
    high: float
    single: bool = False
    """The operand holds exactly one element."""
    row: bool = False
    """Every axis but the last has size 1."""
    unless_constant: bool = False
    """A constant only has to satisfy `at_run`."""
    at_run: Ranks | None = None
    """What the runtime's kernel accepts, if that is more than its shape inference accepts when it loads the model."""

    @classmethod
    def parse(cls, text: str) -> Ranks:
        match = _NOTATION.fullmatch(text)
        assert match, text
        high = math.inf if match["open"] else int(match["high"] or match["low"])
        at_run = cls.parse(match["run"]) if match["run"] else None
        return cls(int(match["low"]), high, match["size"] == "!", match["size"] == "^", bool(match["fed"]), at_run)

    def unit_axes(self, dims: Sequence[_T]) -> Sequence[_T]:
        """Those of an operand's dims that must be 1."""
        return dims if self.single else dims[:-1] if self.row else ()

    def __contains__(self, rank: int) -> bool:
        return self.low <= rank <= self.high

    def __str__(self) -> str:
        span = f"{self.low} or more" if self.high == math.inf else f"{self.low} to {self.high}"
        noun = _NOUNS.get((self.low, self.high), f"of rank {self.low if self.low == self.high else span}")  # type: ignore[arg-type]
        if self.single:
            return "a single element" if self.high == math.inf else f"{noun} with one element"
        return "a vector, or a matrix of one row" if self.row else noun
