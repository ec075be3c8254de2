"""The real model of the last lesson, its tokeniser and its attention maps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.api.model import Model, load
from explorer.course.hub import HubFile
from explorer.errors import InputError
from explorer.graph import Array
from explorer.inputs.text.ports import Ports
from explorer.inputs.text.roles import Role
from explorer.inputs.text.tokenizer import Encoding, described_tokenizer
from explorer.solver import Fact

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
VOCABULARY = HubFile(
    _REPOSITORY,
    _REVISION,
    "vocab.txt",
    "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
    "0.2 MB",
    "minilm-vocab.txt",
)
MODEL = HubFile(
    _REPOSITORY,
    _REVISION,
    "onnx/model.onnx",
    "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
    "90 MB",
    "minilm.onnx",
)
_MAPS_IN_A_ROW = 4
_ROLES = {"input_ids": Role.IDS, "attention_mask": Role.MASK, "token_type_ids": Role.SEGMENTS}
_PORTS = Ports(dict.fromkeys(_ROLES, Fact()), _ROLES, {}, is_stateful=False)


class Tokeniser:
    """Turns sentences into the inputs of a BERT model, by uncased WordPiece."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        ids = {token: number for number, token in enumerate(vocabulary)}
        self._vocabulary, self._padding = vocabulary, ids["[PAD]"]
        pieces = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
        cleaning = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}
        ends = {"cls": ["[CLS]", ids["[CLS]"]], "sep": ["[SEP]", ids["[SEP]"]]}
        self.tokenizer = described_tokenizer(
            {
                "version": "1.0",
                "normalizer": {"type": "BertNormalizer", **cleaning},
                "pre_tokenizer": {"type": "BertPreTokenizer"},
                "model": {"type": "WordPiece", "vocab": ids, **pieces},
                "post_processor": {"type": "BertProcessing", **ends},
            }
        )

    def tokens(self, sentence: str) -> list[str]:
        """The pieces of the sentence, between [CLS] and [SEP]. A piece that starts with ## continues a word."""
        return [self._vocabulary[number] for number in self._encode(sentence).ids]

    def inputs(self, *sentences: str) -> dict[str, Array]:
        """The model's inputs, with a row for each sentence. The shorter ones are padded."""
        if not sentences:
            raise InputError("Give at least one sentence.")
        return _PORTS.for_tokens(list(map(self._encode, sentences)), padding=self._padding)

    def _encode(self, sentence: str) -> Encoding:
        if not isinstance(sentence, str):
            raise InputError(f"Give a sentence as a string, not a {type(sentence).__name__}.")
        return self.tokenizer.encoding(sentence)


def fetch_minilm() -> tuple[Model, Tokeniser]:
    """Returns the model all-MiniLM-L6-v2 and its tokeniser. The first call downloads 91 MB from the Hugging Face hub.

    >>> model, tokeniser = explorer.course.fetch_minilm()  # doctest: +SKIP
    """
    tokeniser = Tokeniser(VOCABULARY.fetch().read_text(encoding="utf-8").splitlines())
    return load(MODEL.fetch(), tokenizer=tokeniser.tokenizer), tokeniser


def plot_attention(weights: Any, tokens: Sequence[str]) -> Figure:
    """Returns a matplotlib Figure of attention weights, on a scale from 0 to 1.

    Args:
        weights: An array of shape [tokens, tokens], or [heads, tokens, tokens].
        tokens: The label of each token.

    >>> figure = explorer.course.plot_attention(np.eye(2), ["a", "cat"])
    """
    from explorer.views.tensors.canvases import NotebookFigure  # matplotlib is slow to import

    maps = np.asarray(weights)
    if maps.ndim not in (2, 3) or maps.shape[-2:] != (len(tokens),) * 2 or not maps.size:
        raise InputError(
            f"For {len(tokens)} tokens the weights must be [{len(tokens)}, {len(tokens)}], or one such map for each "
            f"head, but they are {list(maps.shape)}. Pick one sentence of the batch, as in weights[0]."
        )
    heads = maps.reshape(-1, *maps.shape[-2:])
    across = min(len(heads), _MAPS_IN_A_ROW)
    down, side = math.ceil(len(heads) / across), 4.2 if len(heads) == 1 else 2.1
    figure = NotebookFigure(figsize=(across * side + 1.4, down * side + 0.7), layout="constrained")
    for at, head in enumerate(heads):
        axes = figure.add_subplot(down, across, at + 1)
        image = axes.imshow(head, vmin=0, vmax=1, cmap="Blues")
        axes.set_title(f"head {at}" if maps.ndim == 3 else "", fontsize=9)
        axes.set(xticks=[], yticks=[])
        if at + across >= len(heads):
            axes.set_xticks(range(len(tokens)), tokens, rotation=90, fontsize=8, parse_math=False)
        if at % across == 0:
            axes.set_yticks(range(len(tokens)), tokens, fontsize=8, parse_math=False)
    figure.supylabel("this token…", fontsize=10)
    figure.supxlabel("…takes from this one", fontsize=10)
    figure.colorbar(image, ax=figure.axes, shrink=0.6, label="weight")
    return figure
