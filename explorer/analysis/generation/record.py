"""The tokens of a generation with the scores that they were chosen from, and where two such records diverge."""

from __future__ import annotations

import enum
import numbers
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from explorer.analysis.generation.choice import Sampling
from explorer.errors import InputError, NodeError
from explorer.graph import Array
from explorer.inputs.text.tokenizer import Tokenizer


class Stop(enum.StrEnum):
    END = "end"
    LIMIT = "limit"
    FULL = "full"
    NOT_FINITE = "not_finite"
    FAILURE = "failure"

    @property
    def is_early(self) -> bool:
        return self not in (Stop.END, Stop.LIMIT)


@dataclass
class Record:
    model_name: str
    tokenizer: Tokenizer | None
    sampling: Sampling
    ids: list[int] = field(default_factory=list)
    logits: list[Array] = field(default_factory=list)
    stop: Stop = Stop.LIMIT
    error: NodeError | None = None

    @property
    def text(self) -> str | None:
        return self.tokenizer.decode(self.ids) if self.tokenizer else None

    def choose(self, logits: Array) -> int:
        """Adds the next token, and returns it."""
        self.ids.append(self.sampling.choose(logits, len(self.ids)))
        self.logits.append(logits)
        return self.ids[-1]

    def lead(self, step: int, rival: int) -> float:
        """By how much the logit of the chosen token exceeds that of another."""
        logits = self.logits[step]
        return float(logits[self.ids[step]] - logits[rival]) if rival < len(logits) else float("inf")

    def divergence(self, other: Any) -> TokenDivergence:
        """`other` is a Record, or ids."""
        theirs = other if isinstance(other, Record) else None
        if theirs and theirs.sampling != self.sampling:
            raise InputError(
                "The two generations choose their tokens differently. Give both the same seed and options."
            )
        ids = theirs.ids if theirs else _as_ids(other)
        token = next((at for at, pair in enumerate(zip(self.ids, ids, strict=False)) if pair[0] != pair[1]), None)
        return TokenDivergence(self, theirs, ids, token)


class TokenDivergence(NamedTuple):
    ours: Record
    theirs: Record | None
    other_ids: list[int]
    token: int | None
    """The number of the first token that differs."""

    @property
    def verdict(self) -> str:
        if self.token is not None:
            return "diverge"
        has_failed = any(each and each.stop in (Stop.NOT_FINITE, Stop.FAILURE) for each in (self.ours, self.theirs))
        return "agree" if self.other_ids == self.ours.ids != [] and not has_failed else "inconclusive"

    @property
    def ids(self) -> tuple[int, int] | None:
        return None if self.token is None else (self.ours.ids[self.token], self.other_ids[self.token])

    @property
    def margins(self) -> tuple[float | None, float | None]:
        if self.token is None or self.ids is None:
            return None, None
        other = self.theirs.lead(self.token, self.ids[0]) if self.theirs else None
        return self.ours.lead(self.token, self.ids[1]), other


def _as_ids(given: Any) -> list[int]:
    ids = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(ids, Iterable) and not isinstance(ids, str):
        ids = list(ids)
        if all(isinstance(token, numbers.Integral) and int(token) >= 0 for token in ids):
            return list(map(int, ids))
    raise InputError("A generation is compared with another generation, or with a flat list of new ids.")
