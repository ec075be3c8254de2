"""Chooses the next token from a row of scores: greedily, or by seeded sampling."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array
from explorer.inputs.arguments import whole_number

_SUM_TOLERANCE = 0.01


@dataclass(frozen=True)
class Sampling:
    """A temperature of 0 is greedy."""

    temperature: float = 0
    top_k: int | None = None
    top_p: float = 1
    seed: int = 0

    @classmethod
    def of(cls, seed: Any, temperature: Any, top_k: Any, top_p: Any) -> Sampling:
        """Checks a user's options, of which None is one that is not given. Giving any of them asks for sampling."""
        if temperature is None:
            temperature = 0 if all(option is None for option in (seed, top_k, top_p)) else 1
        if not isinstance(temperature, numbers.Real) or not 0 <= float(temperature) < math.inf:
            raise InputError(f"`temperature` must be a number from 0 up, not {temperature!r}.")
        if top_p is not None and not (isinstance(top_p, numbers.Real) and 0 < float(top_p) <= 1):
            raise InputError(f"`top_p` must be a number above 0 and at most 1, not {top_p!r}.")
        top_k = None if top_k is None else whole_number(top_k, "top_k", 1)
        checked = cls(float(temperature), top_k, float(top_p or 1), whole_number(0 if seed is None else seed, "seed"))
        return checked if temperature else cls()

    def __str__(self) -> str:
        return f"sampled with seed {self.seed}" if self.temperature else "greedy"

    def choose(self, logits: Array, step: int) -> int:
        """Samples by adding Gumbel noise, which depends only on the seed and the step.

        So two models with nearly the same scores nearly always make the same choice, and can be compared.
        """
        if not self.temperature:
            return int(logits.argmax())
        with np.errstate(over="ignore"):
            scaled = (logits.astype(np.float64) - logits.max()) / self.temperature
        best = np.argsort(-scaled, kind="stable")[: self.top_k]
        chances = probabilities(scaled[best])
        if self.top_p < 1:
            best = best[np.cumsum(chances) - chances < self.top_p]
        noise = np.random.default_rng([self.seed, step]).gumbel(size=len(logits))
        return int(best[(scaled[best] + noise[best]).argmax()])


def as_logits(scores: Array) -> Array:
    """A row of scores as float32 logits. Probabilities are recognised by their sum."""
    row = scores.astype(np.float32)
    with np.errstate(all="ignore"):
        return np.log(row) if row.min() >= 0 and abs(row.sum() - 1) <= _SUM_TOLERANCE else row


def probabilities(logits: Array) -> Array:
    weights = np.exp(logits.astype(np.float64) - logits.max())
    return weights / weights.sum()
