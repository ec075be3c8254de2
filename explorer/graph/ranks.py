"""The ranks that a format allows for an operand, and the notation in which its tables list them."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

_NOTATION = re.compile(r"(?P<low>\d)(?:-(?P<high>\d)|(?P<open>\+))?(?P<single>!)?(?P<lenient>\?)?")
_NOUNS = {(0, 0): "a scalar", (0, 1): "a scalar or a vector", (1, 1): "a vector", (2, 2): "a matrix"}


@dataclass(frozen=True)
class Ranks:
    """Written `1`, `0-1` or `2+`, and then `!` for `single` and `?` for `unless_constant`."""

    low: int
    high: float
    single: bool = False
    """The operand holds exactly one element."""
    unless_constant: bool = False
    """The runtime takes a constant of any rank."""

    @classmethod
    def parse(cls, text: str) -> Ranks:
        match = _NOTATION.fullmatch(text)
        assert match, text
        high = math.inf if match["open"] else int(match["high"] or match["low"])
        return cls(int(match["low"]), high, bool(match["single"]), bool(match["lenient"]))

    def __contains__(self, rank: int) -> bool:
        return self.low <= rank <= self.high

    def __str__(self) -> str:
        span = f"{self.low} or more" if self.high == math.inf else f"{self.low} to {self.high}"
        noun = _NOUNS.get((self.low, self.high), f"of rank {self.low if self.low == self.high else span}")  # type: ignore[arg-type]
        if self.single:
            return "a single element" if self.high == math.inf else f"{noun} with one element"
        return noun
