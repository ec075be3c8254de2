"""The kinds of labels that the explorer finds. A plot treats them differently."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any


class TokenLabels(tuple[str, ...]):
    """The tokens that an axis runs over, in order."""

    __slots__ = ()


class BatchLabels(TokenLabels):
    """The tokens of several texts. Each label lists them all, and a view of one text shows only that text's."""

    rows: Sequence[TokenLabels]
    batch_axis: int | None
    """The tensor's axis that runs over the `rows`, if one is known."""

    @classmethod
    def of(cls, rows: Sequence[TokenLabels], batch_axis: int | None) -> BatchLabels:
        labels = cls(" | ".join(tokens) for tokens in zip(*rows, strict=True))
        labels.rows, labels.batch_axis = rows, batch_axis
        return labels


class ClassLabels(Sequence[str]):
    """The names of the classes or the vocabulary that an axis scores. Each is looked up only when it is read."""

    def __init__(self, size: int, name_of: Callable[[int], str]) -> None:
        self._numbers, self._name_of = range(size), name_of

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._numbers[index]
        return list(map(self._name_of, chosen)) if isinstance(chosen, range) else self._name_of(chosen)

    def __repr__(self) -> str:
        return f"<{len(self):,} labels: {', '.join(map(repr, self[:4]))}{', ...' if len(self) > 4 else ''}>"
