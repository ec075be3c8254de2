"""BERT's uncased tokeniser, so that the last lesson needs no other package."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Sequence

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array

_LONGEST_WORD = 100
_IDEOGRAPH = re.compile(
    "[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ceaf\U0002f800-\U0002fa1f]"
)


class Tokeniser:
    def __init__(self, vocabulary: Sequence[str]) -> None:
        self._ids = {token: number for number, token in enumerate(vocabulary)}

    def tokens(self, sentence: str) -> list[str]:
        """The pieces of the sentence, between [CLS] and [SEP]. A piece that starts with ## continues a word."""
        if not isinstance(sentence, str):
            raise InputError(f"Give a sentence as a string, not a {type(sentence).__name__}.")
        words = "".join(map(_normalised, unicodedata.normalize("NFD", sentence))).split()
        return ["[CLS]", *(piece for word in words for piece in self._pieces(word)), "[SEP]"]

    def inputs(self, *sentences: str) -> dict[str, Array]:
        """The model's inputs, with a row for each sentence. The shorter ones are padded."""
        if not sentences:
            raise InputError("Give at least one sentence.")
        rows = [[self._ids[token] for token in self.tokens(sentence)] for sentence in sentences]
        ids = np.full((len(rows), max(map(len, rows))), self._ids["[PAD]"], np.int64)
        mask = np.zeros_like(ids)
        for at, row in enumerate(rows):
            ids[at, : len(row)], mask[at, : len(row)] = row, 1
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}

    def _pieces(self, word: str) -> list[str]:
        """Each piece is the longest that the vocabulary has."""
        pieces, start = [], 0
        while start < len(word):
            prefix = "##" if start else ""
            ends = (end for end in range(len(word), start, -1) if prefix + word[start:end] in self._ids)
            if len(word) > _LONGEST_WORD or (end := next(ends, None)) is None:
                return ["[UNK]"]
            pieces.append(prefix + word[start:end])
            start = end
        return pieces


def _normalised(character: str) -> str:
    """Capitals, accents and control characters go, and a punctuation mark or an ideograph becomes a word."""
    category = unicodedata.category(character)
    if character in "\t\n\r":
        return " "
    if category in ("Mn", "Cc", "Cf", "Co") or character == "\ufffd":
        return ""
    stands_alone = category.startswith("P") or character in string.punctuation or _IDEOGRAPH.match(character)
    return f" {character} " if stands_alone else character.lower()
