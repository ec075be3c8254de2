"""BERT's uncased WordPiece tokeniser, from the `tokenizers` library."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array


class Tokeniser:
    """Turns sentences into the inputs of a BERT model."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        from tokenizers import Tokenizer, models, normalizers, pre_tokenizers  # only one lesson needs them

        self._vocabulary = vocabulary
        self._ids = {token: number for number, token in enumerate(vocabulary)}
        tokenizer = Tokenizer(models.WordPiece(self._ids, max_input_chars_per_word=100))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        self._tokenizer = tokenizer.compile()

    def tokens(self, sentence: str) -> list[str]:
        """The pieces of the sentence, between [CLS] and [SEP]. A piece that starts with ## continues a word."""
        return [self._vocabulary[number] for number in self._encode(sentence)]

    def inputs(self, *sentences: str) -> dict[str, Array]:
        """The model's inputs, with a row for each sentence. The shorter ones are padded."""
        if not sentences:
            raise InputError("Give at least one sentence.")
        rows = list(map(self._encode, sentences))
        ids = np.full((len(rows), max(map(len, rows))), self._ids["[PAD]"], np.int64)
        mask = np.zeros_like(ids)
        for at, row in enumerate(rows):
            ids[at, : len(row)], mask[at, : len(row)] = row, 1
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}

    def _encode(self, sentence: str) -> list[int]:
        if not isinstance(sentence, str):
            raise InputError(f"Give a sentence as a string, not a {type(sentence).__name__}.")
        return [self._ids["[CLS]"], *self._tokenizer.encode(sentence).ids, self._ids["[SEP]"]]
