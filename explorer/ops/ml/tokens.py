"""Splitting text into tokens, as scikit-learn's vectorisers do once they are converted to ONNX."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import STRING
from explorer.graph.elements import Link, Tensor, along
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.patterns import compiled
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


def _after_character(text: bytes, start: int) -> int:
    """Where the UTF-8 character at `start` ends."""
    end = start + 1
    while end < len(text) and text[end] & 0xC0 == 0x80:
        end += 1
    return end


class Tokenise(Op):
    """Splits each string into tokens along a new last axis, and pads the shorter rows."""

    category = Category.OTHER

    pattern: str | None
    """A regular expression that each token matches."""
    separators: Sequence[str]
    """Without a pattern: regular expressions at which the text is cut, one after another. [""] gives characters."""
    min_length: int
    padding: str
    marks: bool
    """Each row's tokens stand between the control characters for the start and the end of a text."""

    def __post_init__(self) -> None:
        if bool(self.pattern) == bool(self.separators) or self.min_length < 1:
            raise OperandError("it needs either a token pattern or separators, and tokens of at least one character")

    def _is_long_enough(self, token: bytes) -> bool:
        return len(token.decode(errors="replace")) >= self.min_length

    def _matches(self, text: bytes, expression: str) -> Iterator[bytes]:
        pattern, start = compiled(expression.encode(), longest=True), 0
        while start < len(text) and (match := pattern.search(text, start)):
            if self._is_long_enough(match[0]):
                yield match[0]
                start = match.end()
            else:
                start = _after_character(text, match.start())

    def _pieces(self, text: bytes, separator: str) -> Iterator[bytes]:
        pattern, start = compiled(separator.encode(), longest=True), 0
        while start < len(text) and (match := pattern.search(text, start)):
            yield text[start : match.start()]
            start = match.end() if match[0] else _after_character(text, match.start())
        yield text[start:]

    def _tokens(self, text: str) -> list[str]:
        if list(self.separators) == [""]:
            return list(text)
        tokens = [text.encode(errors="surrogateescape")]
        if self.pattern:
            tokens = list(self._matches(tokens[0], self.pattern))
        for separator in self.separators:
            tokens = [
                piece for token in tokens for piece in self._pieces(token, separator) if self._is_long_enough(piece)
            ]
        return [token.decode(errors="surrogateescape") for token in tokens]

    def run(self, x: Array) -> Array:
        rows = list(map(self._tokens, x.ravel().tolist()))
        if self.marks and any(rows):
            rows = [["\x02", *row, "\x03"] for row in rows]
        width = max(map(len, rows), default=0)
        check_allocation((len(rows), width), STRING.itemsize)
        return np.array([row + [self.padding] * (width - len(row)) for row in rows], STRING).reshape(*x.shape, width)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, STRING)
        s.shaped(s.output, [*await x.shape, s.data_dependent("tokens")])

    def dependence(self, y: Tensor, x: Tensor) -> list[Link]:
        return [along(x, y, list(range(x.ndim)))]
